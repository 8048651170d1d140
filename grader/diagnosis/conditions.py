"""Find a condition on the arguments that separates the failing calls from the passing ones."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from grader.course.stubs import Parameters
from grader.diagnosis.probes import Arguments, Complication, bind_with_defaults, find_complications
from grader.engine.records import CallRecord
from grader.result import Diagnosis

MAX_PROBE_COUNT = 3
# The chance that some condition separates this many calls by coincidence must be below this.
MAX_COINCIDENCE_PROBABILITY = 0.002
MAX_LISTED_VALUE_COUNT = 4

# Runs a record's call without a complication. Returns whether it then passes.
type ProbeRunner = Callable[[CallRecord, Complication], bool]


@dataclass(frozen=True)
class Split:
    """Every failing call is among the `match_count` calls that satisfy `failing_condition`."""

    failing_condition: str
    passing_condition: str
    match_count: int


def find_condition(
    parameters: Parameters,
    failing: Sequence[CallRecord],
    passing: Sequence[CallRecord],
    run_probe: ProbeRunner,
) -> Diagnosis | None:
    """Probes simplify `failing[0]`."""
    if not (failing and passing):
        return None
    split = _find_probed_split(parameters, failing, passing, run_probe)
    if split is None or split.match_count > len(failing):
        arguments = [
            [bind_with_defaults(parameters, record.call) for record in group]
            for group in (failing, passing)
        ]
        split = _find_exact_split(*arguments) or split
    if split is None or split.match_count > 3 * len(failing):
        return None
    details = {"passing": split.passing_condition, "failing": split.failing_condition}
    if split.match_count == len(failing):
        return Diagnosis("diagnoses.condition", details)
    counts = {"failing_count": str(len(failing)), "match_count": str(split.match_count)}
    return Diagnosis("diagnoses.partial_condition", details | counts)


def _find_probed_split(
    parameters: Parameters,
    failing: Sequence[CallRecord],
    passing: Sequence[CallRecord],
    run_probe: ProbeRunner,
) -> Split | None:
    def list_conditions(record: CallRecord) -> set[str]:
        return {item.condition for item in find_complications(parameters, record.call)}

    complications = list(find_complications(parameters, failing[0].call))
    for record in failing[1:]:
        if complications:
            conditions = list_conditions(record)
            complications = [item for item in complications if item.condition in conditions]
    passing_conditions = list(map(list_conditions, passing)) if complications else []

    def count_passing(complication: Complication) -> int:
        return sum(complication.condition in conditions for conditions in passing_conditions)

    for item in sorted(complications, key=count_passing)[:MAX_PROBE_COUNT]:
        if count_passing(item) < len(passing) and run_probe(failing[0], item):
            return Split(item.condition, item.simple_condition, len(failing) + count_passing(item))
    return None


def _find_exact_split(failing: list[Arguments], passing: list[Arguments]) -> Split | None:
    """The checks vary one dimension at a time, so their calls serve as probes too."""
    columns: dict[str, list[Any]] = defaultdict(list)
    for arguments in failing + passing:
        for expression, value in _measure_arguments(arguments):
            columns[expression].append(value)
    call_count = len(failing) + len(passing)
    columns = {name: values for name, values in columns.items() if len(values) == call_count}
    sizes = [
        name for name in columns if type(columns[name][0]) is int and not name.endswith("ndim")
    ]
    for first, second in combinations(sizes, 2):
        pairs = zip(columns[first], columns[second], strict=True)
        columns[f"{first} == {second}"] = [a == b for a, b in pairs]
    arrangement_count = math.comb(call_count, len(failing))
    for index, (expression, values) in enumerate(columns.items(), 1):
        if index > arrangement_count * MAX_COINCIDENCE_PROBABILITY:
            break
        if conditions := _separate_values(
            expression, {*values[: len(failing)]}, {*values[len(failing) :]}
        ):
            return Split(*conditions, len(failing))
    return None


def _separate_values(
    expression: str, failing: set[Any], passing: set[Any]
) -> tuple[str, str] | None:
    """Return the failing and the passing condition."""
    if failing & passing:
        return None
    if type(next(iter(failing))) is bool:
        negation = expression.replace(" == ", " != ")
        return (expression, negation) if True in failing else (negation, expression)
    if (
        min(len(failing), len(passing)) == 1
        and len(failing | passing) <= MAX_LISTED_VALUE_COUNT + 1
    ):
        return _list_values(expression, failing), _list_values(expression, passing)
    if min(failing) > max(passing):
        return f"{expression} >= {min(failing)}", f"{expression} <= {max(passing)}"
    if max(failing) < min(passing):
        return f"{expression} <= {max(failing)}", f"{expression} >= {min(passing)}"
    return None


def _list_values(expression: str, values: set[Any]) -> str:
    return (
        f"{expression} in {tuple(sorted(values))}"
        if len(values) > 1
        else f"{expression} == {min(values)!r}"
    )


def _measure_arguments(arguments: Arguments) -> Iterator[tuple[str, Any]]:
    """Yield expressions and their values, the likeliest causes first."""
    arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
    for name, array in arrays.items():
        yield f"{name}.ndim", array.ndim
    for name, value in arguments.items():
        if isinstance(value, list):
            yield f"len({name})", len(value)
        elif isinstance(value, (int, float)):
            yield name, value
    for name, array in arrays.items():
        for axis in range(-1, -min(array.ndim, 3) - 1, -1):
            yield f"{name}.shape[{axis}]", array.shape[axis]
        yield f"{name}.dtype", array.dtype.name
