"""The catalogue of known mistakes. Each is a small edit that makes a solution wrong."""

import ast
import tomllib
from copy import replace
from dataclasses import dataclass
from functools import cache
from importlib.util import decode_source
from itertools import permutations
from pathlib import Path
from types import CodeType

from grader.course import Task
from grader.errors import GraderError
from grader.submission import Sources


@dataclass(frozen=True)
class Mistake:
    id: str
    exercise: str
    task: str
    edits: dict[str, str]  # maps original text to its replacement, within the task's function

    def apply_edits(self, solutions: Sources) -> Sources:
        head, body, tail = _split_source(solutions[self.exercise], self.task)
        return solutions | {self.exercise: (head + self.edit_body(body) + tail).encode()}

    def find_first_edit(self, solutions: Sources) -> int:
        """Return the offset in the function's body at which the mistake starts."""
        body = _split_source(solutions[self.exercise], self.task)[1]
        return min(map(body.find, self.edits))

    def edit_body(self, body: str) -> str:
        for original, replacement in self.edits.items():
            if original not in body:
                raise GraderError(
                    f"The mistake {self.id} edits {original!r}, which {self.task} lacks."
                )
            body = body.replace(original, replacement)
        return body


@cache
def load_mistakes() -> dict[str, Mistake]:
    """Return every mistake, by id."""
    catalogue = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        mistake_id: Mistake(mistake_id, exercise, task, edits)
        for exercise, tasks in catalogue.items()
        for task, mistakes in tasks.items()
        for mistake_id, edits in mistakes.items()
    }


def get_task_mistakes(task: Task) -> list[Mistake]:
    return [
        mistake
        for mistake in load_mistakes().values()
        if (mistake.exercise, mistake.task) == (task.exercise, task.name)
    ]


@cache
def compile_mistakes(
    solution: bytes, task_name: str, mistake_ids: tuple[str, ...]
) -> CodeType | None:
    """Compile the task's `def` with all these mistakes, or return None if their edits conflict."""
    for ordered_ids in permutations(mistake_ids):
        body = _split_source(solution, task_name)[1]
        try:
            for mistake_id in ordered_ids:
                body = load_mistakes()[mistake_id].edit_body(body)
            return compile(format_header(solution, task_name) + body, "<mistake>", "exec")
        except GraderError, SyntaxError:
            if len(mistake_ids) == 1:
                raise
    return None


@cache
def format_header(solution: bytes, task_name: str) -> str:
    return ast.unparse(replace(_parse_functions(solution)[task_name], body=[])) + "\n"


@cache
def _split_source(solution: bytes, task_name: str) -> tuple[str, str, str]:
    """Split around the body of the task's function, which starts after its docstring."""
    function = _parse_functions(solution)[task_name]
    lines = decode_source(solution).splitlines(keepends=True)
    start, end = function.body[0].end_lineno, function.end_lineno
    return "".join(lines[:start]), "".join(lines[start:end]), "".join(lines[end:])


@cache
def _parse_functions(source: bytes) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
