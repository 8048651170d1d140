"""The definition of a stub: a function whose body has only placeholder statements."""

import ast
import warnings
from collections.abc import Collection
from functools import lru_cache

from grader.submission.cells import guess_bound_names, split_cells

MAX_STUB_BYTES = 32 << 10  # far above any stub, and quick to parse whatever the file contains


def is_stub_function(function: ast.FunctionDef) -> bool:
    return all(map(_is_placeholder, function.body))


def find_unimplemented_tasks(source: bytes, task_names: Collection[str]) -> set[str]:
    """Return the `task_names` that `source` does not define, or whose last definition is a stub."""
    statements = _parse_statements(source)
    if statements is None:
        return set()
    definitions = _classify_definitions(statements, task_names)
    return {name for name in task_names if definitions.get(name, True)} - _find_attempted_names(
        source
    )


def is_stub_module(source: bytes, task_names: Collection[str]) -> bool:
    """Whether `source` implements none of `task_names`. A source that does not parse is no stub."""
    statements = _parse_statements(source)
    if statements is None or _find_attempted_names(source).intersection(task_names):
        return False
    if definitions := _classify_definitions(statements, task_names):
        return all(definitions.values())
    return all(map(_is_placeholder, statements))


def _find_attempted_names(source: bytes) -> set[str]:
    """Return the names in a notebook's cells that do not parse."""
    cells = split_cells(source.decode(errors="replace"))
    return set().union(*(guess_bound_names(cell.code) for cell in cells if not cell.is_valid))


@lru_cache(32)
def _parse_statements(source: bytes) -> list[ast.stmt] | None:
    if len(source) > MAX_STUB_BYTES:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.decode("utf-8-sig", "replace")).body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def _classify_definitions(
    statements: list[ast.stmt], task_names: Collection[str]
) -> dict[str, bool]:
    """Map each task name that `statements` bind to whether its last binding is a stub."""
    definitions: dict[str, bool] = {}
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            if statement.name in task_names:
                definitions[statement.name] = is_stub_function(statement)
        else:  # an implementation may also be assigned, or imported from a helper module
            bound_names = set(map(_get_bound_name, ast.walk(statement)))
            definitions |= {name: False for name in task_names if bound_names & {name, "*"}}
    return definitions


def _is_placeholder(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Raise(ast.Name(exception_name) | ast.Call(ast.Name(exception_name))):
            return exception_name == "NotImplementedError"
    return False


def _get_bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name):
            return name
        case ast.alias(name, alias):
            return alias or name
    return None
