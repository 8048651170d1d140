"""Decide whether a score may be low because of a missing file, and so needs a review."""

import sys
from collections.abc import Iterable, Mapping

from grader.classroom.names import sanitize_text
from grader.report.messages import format_problem, format_warning
from grader.result import Result

# `import x` may name a package, or a student's file that is not in the upload.
# An import of one of these is scored. Any other name is flagged.
KNOWN_PACKAGES = sys.stdlib_module_names | {
    *("IPython", "PIL", "attnlab", "cupy", "cv2", "einops", "flax", "google", "grader", "jax"),
    *("jaxtyping", "keras", "matplotlib", "mlx", "numba", "numpy", "pandas", "pytest", "requests"),
    *("scipy", "seaborn", "sklearn", "solutions", "sympy", "tensorflow", "torch", "tqdm"),
    *("transformers", "typing_extensions"),
    *("altair", "bokeh", "import_ipynb", "ipywidgets", "mpl_toolkits", "nbimporter", "plotly"),
}
MAX_NOTE_LENGTH = 500
MAX_LOAD_FAILURE_COUNT = 6


def get_review_reason(
    result: Result, conflicts: Mapping[str, str], missing_file_advice: str
) -> str:
    """Return why the score of `result` must not be recorded, or "" if it is the grade.

    `conflicts` has the reason for each module that several files could be.
    """
    unknown_imports = _find_unknown_imports(result)
    missing_modules = unknown_imports & conflicts.keys()
    missing_modules.update(file_name.removesuffix(".py") for file_name in result.missing_imports)
    reasons = [
        f"The code imports `{name}`, which is neither an allowed package nor a .py file of "
        f"the upload, and so earns {result.score}."
        for name in sorted(unknown_imports - missing_modules)
    ]
    if missing_modules:
        file_names = ", ".join(f"{module}.py" for module in sorted(missing_modules))
        reasons.append(f"The code needs {file_names}, and without that earns {result.score}.")
    for module in sorted(missing_modules.difference(task.exercise for task in result.tasks)):
        reasons.append(conflicts.get(module, missing_file_advice))
    return format_notes(dict.fromkeys(reasons))


def format_load_failures(result: Result) -> list[str]:
    """Name each file that does not load, and each skipped statement that may have cost points."""
    notes = [
        f"{task.file_name} does not load: {format_problem(failure.problem, 'en').splitlines()[0]}"
        for task in result.tasks
        if (failure := task.failure) and failure.on_import
    ]
    if result.score < result.max_score:
        notes += [format_warning(warning, "en") for warning in result.warnings]
    return list(dict.fromkeys(notes))[:MAX_LOAD_FAILURE_COUNT]


def format_notes(notes: Iterable[str]) -> str:
    """Truncate, escape and join `notes`, which may quote a student's file names."""
    return " ".join(sanitize_text(note[:MAX_NOTE_LENGTH]) for note in notes)


def _find_unknown_imports(result: Result) -> set[str]:
    imported_names = {
        problem.details["package"].partition(".")[0]
        for problem in result.problems
        if problem.kind == "package"
    }
    return imported_names - KNOWN_PACKAGES
