"""Detect solution code that was pasted into a lesson, or saved under a published path."""

import ast
from collections.abc import Collection, Iterator

from grader.course import Course
from grader.course.stubs import DEFINITION_NODES
from grader.errors import GraderError
from grader.publish.files import Files
from grader.submission.loader import load_submission

# A body as short as `return x @ w` may also occur in a lesson or a routine.
MIN_BODY_LENGTH = 60


def require_no_solution_code(
    course: Course, files: Files, released_solutions: Collection[str] = ()
) -> None:
    """Raise GraderError if one of `files` contains a function body of an unreleased solution."""
    contents_by_path = {path: _remove_whitespace(content) for path, content in files.items()}
    for module, source in load_submission(course, course.solutions_directory).sources.items():
        if module in released_solutions:
            continue
        lines = source.splitlines()
        for name, function in _walk_functions(ast.parse(source), module):
            first_statement = function.body[0]
            has_docstring = ast.get_docstring(function) is not None
            start_index = (
                first_statement.end_lineno if has_docstring else first_statement.lineno - 1
            )
            body = _remove_whitespace(b"".join(lines[start_index : function.end_lineno]))
            for path, text in contents_by_path.items():
                if len(body) >= MIN_BODY_LENGTH and body in text:
                    raise GraderError(
                        f"{path} contains the solution of {name}, and would be published to "
                        "students. Remove that code, or move the file."
                    )


def _walk_functions(
    node: ast.AST, qualified_name: str
) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    """Yield each function, method and nested function under `node`, with its qualified name."""
    if isinstance(node, DEFINITION_NODES):
        qualified_name += f".{node.name}"
        if not isinstance(node, ast.ClassDef):
            yield qualified_name, node
    for child in ast.iter_child_nodes(node):
        yield from _walk_functions(child, qualified_name)


def _remove_whitespace(content: bytes) -> bytes:
    return b"".join(content.split())
