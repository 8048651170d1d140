"""Derive module names from file names and from import statements."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from grader.submission.magics import COMMENT_PATTERN, STRING_PATTERN

# What browsers, file managers, Jupyter, Colab and Canvas add to the name of a duplicate file.
COPY_AFFIX_PATTERN = re.compile(
    r"^(?:copy[ _]of[ _])+|(?:-\d+|[ _]?\(\d+\)| \d+|(?: -)? copy|-copy\d+)+$", re.IGNORECASE
)
PYTHON_SUFFIX_PATTERN = re.compile(r"(?:\.py|\.ipynb(?:\.json)?)+(?:\.txt)?$", re.IGNORECASE)


def get_module_name(file_name: str, exercises: Collection[str]) -> str | None:
    """Return "mla" for "MLA (2).py" or "mla.ipynb", and None for any other type of file."""
    visible_name = "".join(char for char in file_name if unicodedata.category(char) != "Cf")
    stem, suffix_count = PYTHON_SUFFIX_PATTERN.subn("", visible_name.strip())
    if not suffix_count:
        return None
    stem = COPY_AFFIX_PATTERN.sub("", stem.strip()[:255])
    normalized_stem = re.sub("[- ]", "_", stem.lower())
    return normalized_stem if normalized_stem in exercises else stem


def get_file_names(module: str) -> tuple[str, str]:
    """Return the usual names of the Python file and of the notebook for `module`."""
    return f"{module}.py", f"{module}.ipynb"


def is_notebook_name(file_name: str) -> bool:
    return bool(re.search(r"(?i)\.ipynb(?:\.json|\.txt)?\W*$", file_name))


def find_imported_names(source: bytes) -> set[str]:
    """Return a superset of the module names that `source` imports. It need not parse.

    A comment or a docstring, such as "copied from draft", imports nothing. Any other string may,
    as in import_module("helper").
    """
    text = re.sub(
        f"{STRING_PATTERN}|{COMMENT_PATTERN}",
        lambda token: "" if token[0].startswith(("#", '"""', "'''")) else token[0],
        b"\n".join(source.splitlines()).decode(errors="replace"),
    )
    statements = re.findall(r"(?:from|import)(?:\\\s+|[^\n(])*+(?:\([^)]*)?", text)
    return set(re.findall(r"\w+", " ".join(statements)))


def find_reachable_names(sources: Mapping[str, bytes], root_names: Iterable[str]) -> set[str]:
    """Return `root_names` and the names that they import, directly or through `sources`."""
    names = {*root_names, "__init__"}
    unread_sources = dict(sources)
    while reached := [module for module in unread_sources if module.partition(".")[0] in names]:
        names.update(*(find_imported_names(unread_sources.pop(module)) for module in reached))
    return names


def get_import_name(module: str) -> str:
    """Return the word that an import of `module` contains: "lib" for "lib.__init__"."""
    return module.removesuffix(".__init__").rpartition(".")[2]
