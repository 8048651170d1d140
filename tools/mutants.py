"""Mutate the solutions, and list the mutants that survive the public checks.

    python -m tools.mutants [EXERCISE...]

mutmut generates the mutants, and the grader grades them. The exit status is 1 if a surviving
mutant is not listed in equivalent_mutants.toml, or if a listed mutant is killed.
"""

import difflib
import os
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import libcst
from tqdm import tqdm
lazy from mutmut.mutation.file_mutation import create_mutations, deep_replace

from grader.api import GradingOptions, grade_submission
from grader.course import Course, load_course
from grader.edition_loader import load_edition
from grader.execution.launcher import WorkerLauncher
from grader.execution.subprocess_executor import SubprocessExecutor
from grader.paths import PROJECT_DIRECTORY
from grader.submission import Submission
from grader.submission.loader import load_submission

EQUIVALENT_MUTANTS_PATH = Path(__file__).with_name("equivalent_mutants.toml")


@dataclass(frozen=True)
class Mutant:
    function_id: str  # such as "attention.softmax"
    mutated_lines: str
    source: str
    line_numbers: range  # in `source`


def generate_mutants(
    exercise: str, source: str, is_sampled: Callable[[], bool] = lambda: True
) -> Iterator[Mutant]:
    with chdir(PROJECT_DIRECTORY):  # mutmut reads its settings from the working directory
        module, mutations, _, _ = create_mutations(f"{exercise}.py", source)
    for mutation in mutations:
        function = mutation.contained_by_top_level_function
        if not (isinstance(function, libcst.FunctionDef) and is_sampled()):
            continue
        mutated_module = deep_replace(module, mutation.original_node, mutation.mutated_node)
        assert isinstance(mutated_module, libcst.Module)
        mutated_source = mutated_module.code
        lines, new_lines = source.split("\n"), mutated_source.split("\n")
        diff = difflib.unified_diff(lines, new_lines, n=0)
        _header, *added_lines = (line[1:] for line in diff if line.startswith("+"))
        first_line = len(os.path.commonprefix([lines, new_lines])) + 1
        line_numbers = range(first_line, first_line + max(len(added_lines), 1))
        mutated_lines = " ".join(line.partition("  #")[0].strip() for line in added_lines)
        yield Mutant(
            f"{exercise}.{function.name.value}", mutated_lines, mutated_source, line_numbers
        )


def find_survivors(course: Course, exercise: str) -> tuple[int, list[Mutant]]:
    """Return the mutant count of `exercise`, and the mutants whose task still passes."""
    solutions = load_submission(course, course.solutions_directory).sources
    mutants = list(generate_mutants(exercise, solutions[exercise].decode()))

    def is_survivor(mutant: Mutant, options: GradingOptions) -> bool:
        submission = Submission(solutions | {exercise: mutant.source.encode()})
        tasks = grade_submission(submission, options).tasks
        # A helper function has no task, so any failing task kills its mutant.
        relevant_tasks = [task for task in tasks if task.id == mutant.function_id] or tasks
        return all(task.status == "passed" for task in relevant_tasks)

    with WorkerLauncher() as launcher:
        create_executor = partial(SubprocessExecutor, launcher)
        options = GradingOptions(course, load_edition(course), create_executor, [exercise])
        return len(mutants), [mutant for mutant in mutants if is_survivor(mutant, options)]


def load_equivalent_mutants(exercises: Sequence[str]) -> set[tuple[str, str]]:
    """Return (function_id, mutated_lines) pairs."""
    tables = tomllib.loads(EQUIVALENT_MUTANTS_PATH.read_text(encoding="utf-8"))
    return {
        (f"{exercise}.{function_name}", mutated_lines)
        for exercise in exercises
        for function_name, reasons in tables.get(exercise, {}).items()
        for mutated_lines in reasons
    }


def run_mutation_tests(course: Course, exercises: Sequence[str]) -> int:
    """Print a report, and return the exit status."""
    allowlist = load_equivalent_mutants(exercises)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    mutant_count, survivors = 0, []
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        results = pool.map(partial(find_survivors, course), exercises)
        for exercise_mutant_count, mutants in tqdm(results, "Exercises", len(exercises)):
            mutant_count += exercise_mutant_count
            survivors += [(mutant.function_id, mutant.mutated_lines) for mutant in mutants]
    unlisted_mutants, killed_mutants = set(survivors) - allowlist, allowlist - set(survivors)
    for label, entries in (("Survives", unlisted_mutants), ("Listed but killed", killed_mutants)):
        for function_id, mutated_lines in sorted(entries):
            print(f"{label}: {function_id}: {mutated_lines}")
    print(
        f"{mutant_count} mutants: {mutant_count - len(survivors)} killed, "
        f"{len(survivors)} survive, of which {len(unlisted_mutants)} are not listed as equivalent."
    )
    return int(bool(unlisted_mutants or killed_mutants))


def main() -> None:
    course = load_course()
    sys.exit(run_mutation_tests(course, sys.argv[1:] or course.exercises))


if __name__ == "__main__":
    main()
