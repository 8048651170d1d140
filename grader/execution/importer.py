"""Import a submission from memory, so that its code needs no access to its directory."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from grader.submission import MAX_SOURCE_BYTES, Sources
from grader.submission.cells import find_unreadable_kind

PACKAGE_NAME = "exercises"
# A student's file with one of these names is importable only through the package.
LIBRARY_NAMES = sys.stdlib_module_names | {"numpy"}


class UnreadableSourceError(Exception):
    """The arguments are the problem kind and the file name."""


class SourceImporter(Loader):
    """Provides each source as both `exercises.NAME` and `NAME` while it is active.

    A source's name may be dotted: "lib.core" is lib/core.py, and "lib.__init__" its package.
    """

    def __init__(self, sources: Sources, extra_names: Iterable[str] = ()) -> None:
        self.sources = sources
        self.source_lines: dict[str, list[str]] = {}  # by file name, for tracebacks
        self._modules: dict[str, ModuleType] = {}
        self._package_names = {
            name.rsplit(".", depth)[0]
            for name in sources
            for depth in range(1, name.count(".") + 1)
        }
        self.local_names = {*sources, *extra_names, *self._package_names}
        self._module_names = {
            PACKAGE_NAME,
            *(f"{PACKAGE_NAME}.{name}" for name in self.local_names),
            *(name for name in self.local_names if not _is_reserved_name(name)),
        }

    @contextmanager
    def activate_modules(self) -> Iterator[None]:
        """Swap these modules into sys.modules, so that several importers can share a process."""
        shadowed_modules = self._swap_modules(self._modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = self._swap_modules(shadowed_modules)

    def import_module(self, name: str) -> ModuleType:
        if name.startswith("__"):  # this method is also the package's __getattr__
            raise AttributeError(name)
        return import_module(f"{PACKAGE_NAME}.{name}")

    def get_loaded_modules(self) -> list[ModuleType]:
        """This importer must be active."""
        return [sys.modules[name] for name in self._module_names if name in sys.modules]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._module_names:
            return None
        local_name = name.removeprefix(f"{PACKAGE_NAME}.")
        is_package = name == PACKAGE_NAME or local_name in self._package_names
        return ModuleSpec(name, self, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        package, _, name = module.__name__.partition(".")
        if package != PACKAGE_NAME:
            sys.modules[module.__name__] = self.import_module(module.__name__)
        elif name and name not in self._package_names:
            self._execute_module(name, module)
        else:
            if not name:  # with this, the error from `from . import attention` names the file
                vars(module)["__getattr__"] = self.import_module
            if (init_name := f"{name}.__init__".lstrip(".")) in self.sources:
                self._execute_module(init_name, module)

    def find_definition(self, code: CodeType) -> ast.FunctionDef | None:
        """Return the top-level function of the sources that `code` was compiled from."""
        lines = self.source_lines.get(code.co_filename, [])
        return _parse_functions("\n".join(lines)).get((code.co_name, code.co_firstlineno))

    def _execute_module(self, name: str, module: ModuleType) -> None:
        text = self._read_source(name, module)
        exec(compile(text, get_file_name(name), "exec", dont_inherit=True), vars(module))

    def _read_source(self, name: str, module: ModuleType) -> str:
        source, file_name = self.sources[name], get_file_name(name)
        if len(source) > MAX_SOURCE_BYTES:
            raise UnreadableSourceError("large_file", file_name)
        if problem_kind := find_unreadable_kind(source):
            raise UnreadableSourceError(problem_kind, file_name)
        if b"\0" in source:
            raise UnreadableSourceError("encoding", file_name)
        try:
            text = decode_source(source)
        except SyntaxError, UnicodeError, LookupError:
            raise UnreadableSourceError("encoding", file_name) from None
        self.source_lines[file_name] = text.split("\n")
        # An absolute path has parents. In a worker, it is in the scratch directory.
        module.__file__ = str(Path(file_name).absolute())
        return text

    def _swap_modules(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        previous_modules = {
            name: sys.modules.pop(name) for name in self._module_names if name in sys.modules
        }
        sys.modules.update(modules)
        return previous_modules


def get_file_name(module_name: str) -> str:
    return module_name.replace(".", "/") + ".py"


def _is_reserved_name(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    return package in LIBRARY_NAMES or package == "grader"


@lru_cache(32)
def _parse_functions(source: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """Index the top-level functions by name and first line, which may be a decorator's."""
    return {
        (node.name, (node.decorator_list[0] if node.decorator_list else node).lineno): node
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef)
    }
