"""Split a module into top-level statements that can run, or be skipped, one at a time."""

import __future__

import ast
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType

from grader.submission.cells import Cell, guess_bound_names, split_cells


@dataclass
class Statement:
    node: ast.stmt
    file_name: str
    future_flags: int

    @cached_property
    def code(self) -> CodeType:
        """Raises SyntaxError for a statement that parses but does not compile."""
        module = ast.Module([self.node], [])
        return compile(module, self.file_name, "exec", self.future_flags, dont_inherit=True)

    @property
    def is_definition(self) -> bool:
        """Whether it is an undecorated `def` or a docstring, which takes no time to run."""
        match self.node:
            case ast.FunctionDef(decorator_list=[]) | ast.Expr(ast.Constant()):
                return True
        return False

    @property
    def bound_names(self) -> set[str]:
        """The global names that it would bind. "*" stands for any name."""
        return set(_iterate_bound_names(self.node))


@dataclass
class InvalidCell(Statement):
    """A notebook cell that does not parse. `node` is a placeholder at its first line."""

    cell: Cell

    @cached_property
    def code(self) -> CodeType:
        # The cell is compiled alone, so that a line number in the message is within the cell.
        try:
            return compile(self.cell.code, "<cell>", "exec", dont_inherit=True)
        except (SyntaxError, MemoryError, RecursionError) as error:
            line_number = min(getattr(error, "lineno", 1) or 1, self.cell.code.count("\n") + 1)
            position = self.file_name, self.cell.line_offset + line_number, None, None
            raise SyntaxError(getattr(error, "msg", str(error)), position) from None

    @property
    def bound_names(self) -> set[str]:
        return guess_bound_names(self.cell.code)


@lru_cache(32)
def parse_statements(text: str, file_name: str) -> list[Statement]:
    """Parse `text`. An import of several names becomes one statement for each."""
    nodes: list[ast.stmt] = []
    future_flags = 0
    for node in ast.parse(text, file_name).body:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            nodes += [replace(node, names=[alias]) for alias in node.names]
        else:
            nodes.append(node)
        is_future_import = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        if is_future_import and "annotations" in _iterate_bound_names(node):
            future_flags = __future__.annotations.compiler_flag
    statements = [Statement(node, file_name, future_flags) for node in nodes]
    statements += [
        InvalidCell(ast.Pass(lineno=cell.line_offset + 1), file_name, future_flags, cell)
        for cell in split_cells(text)
        if not cell.is_valid
    ]
    return sorted(statements, key=lambda statement: statement.node.lineno)


def _iterate_bound_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.Name(name, ast.Store()):
            yield name
        case ast.alias(name, alias):
            yield alias or name.partition(".")[0]
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _iterate_bound_names(child)
