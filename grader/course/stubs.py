"""Generate stubs from the solutions, and read the function signatures that they declare."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from grader.course import Course
from grader.errors import GraderError

DEFINITION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@cache
def load_stub(course: Course, exercise: str) -> str:
    if course.is_handout:
        return (course.recorded_directory / f"{exercise}.stub").read_text(encoding="utf-8")
    source = (course.solutions_directory / f"{exercise}.py").read_text(encoding="utf-8")
    return generate_stub(source, {task.name for task in course.get_tasks([exercise])})


def generate_stub(source: str, task_names: set[str]) -> str:
    """Remove the bodies of the task functions, and all other code that a solution defines.

    Imports and constants stay. A function, class or lambda is removed together with the comments
    above it and the statements that refer to it.
    """
    lines = source.split("\n")
    stub_lines: list[str] = []
    removed_names: set[str] = set()
    start_index = 0
    for statement in ast.parse(source).body:
        end_index = _find_block_end(lines, statement)
        if isinstance(statement, ast.FunctionDef) and statement.name in task_names:
            if ast.get_docstring(statement) is None:
                raise GraderError(f"The solution of {statement.name} needs a docstring.")
            decorator_indices = {
                index
                for decorator in statement.decorator_list
                if _is_solution_code(decorator, removed_names)
                for index in range(decorator.lineno - 1, decorator.end_lineno or 0)
            }
            header_indices = range(start_index, statement.body[0].end_lineno or 0)
            stub_lines += [lines[i] for i in header_indices if i not in decorator_indices]
            stub_lines.append(f'    raise NotImplementedError("{statement.name} is still to do")')
        elif _is_solution_code(statement, removed_names):
            removed_names |= _find_defined_names(statement)
        else:
            stub_lines += lines[start_index:end_index]
        start_index = end_index
    return "\n".join([*stub_lines, ""])


def _find_block_end(lines: list[str], statement: ast.stmt) -> int:
    """Return the index of the line after `statement` and any indented comments that follow it."""
    end_index = statement.end_lineno or 0
    for index in range(end_index, len(lines)):
        if re.match(r"\s+#", lines[index]):
            end_index = index + 1
        elif lines[index].strip():
            break
    return end_index


def _is_solution_code(tree: ast.AST, removed_names: set[str]) -> bool:
    return any(
        isinstance(node, (*DEFINITION_NODES, ast.Lambda))
        or (isinstance(node, ast.Name) and node.id in removed_names)
        for node in ast.walk(tree)
    )


def _find_defined_names(node: ast.AST) -> set[str]:
    if isinstance(node, DEFINITION_NODES):
        return {node.name}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    return set().union(*map(_find_defined_names, ast.iter_child_nodes(node)))


@dataclass(frozen=True)
class Parameters:
    names: list[str]
    defaults: dict[str, Any]  # those that are literals
    nullable_names: set[str]  # those whose annotation or default allows None


@cache
def get_parameters(course: Course, task_id: str) -> Parameters:
    arguments = _parse_function(course, task_id).args
    nodes = arguments.posonlyargs + arguments.args
    defaults = {}
    for node, default in zip(nodes[::-1], arguments.defaults[::-1], strict=False):
        with suppress(ValueError):
            defaults[node.arg] = ast.literal_eval(default)
    nullable_names = {
        node.arg
        for node in nodes
        if ast.unparse(node).endswith("| None") or defaults.get(node.arg, ...) is None
    }
    return Parameters([node.arg for node in nodes], defaults, nullable_names)


def get_return_names(course: Course, task_id: str) -> Any:
    """Return ("output", "weights") for a docstring that says "Returns (output, weights)"."""
    docstring = ast.get_docstring(_parse_function(course, task_id)) or ""
    match = re.search(r"Returns[^(\n]*(\([a-z_ -]+(, ([a-z_ -]+|\([a-z_, ]+\)))+\))", docstring)
    return ast.literal_eval(re.sub(r"[a-z_][a-z_ -]*", r'"\g<0>"', match[1])) if match else ()


@cache
def _parse_function(course: Course, task_id: str) -> ast.FunctionDef:
    exercise, name = task_id.split(".")
    statements = ast.parse(load_stub(course, exercise)).body
    functions = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
    if name not in functions:
        raise GraderError(f"A check calls {task_id}, which is not a task with a solution.")
    return functions[name]
