"""The lab's training runs with the solutions, cached under a fingerprint of their code."""

import ast
import hashlib
import io
import tokenize
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from grader.course import load_course
from grader.lab.experiments import head_sweep, mla
from grader.lab.runner import ExperimentRunner
from grader.paths import PACKAGE_DIRECTORY, PROJECT_DIRECTORY

from .display_formats import Values, build_table

SOURCE_FILES = [
    *(
        PROJECT_DIRECTORY / "solutions" / f"{name}.py"
        for name in ("attention", "head_sweep", "mla")
    ),
    *(
        PACKAGE_DIRECTORY / "course" / "routines" / f"{name}.py"
        for name in ("datasets", "head_sweep", "mla", "model", "training")
    ),
    *(PACKAGE_DIRECTORY / "lab" / "experiments" / f"{name}.py" for name in ("head_sweep", "mla")),
]
IGNORED_TOKENS = (tokenize.COMMENT, tokenize.NL)


def compute_fingerprint(files: Iterable[Path]) -> str:
    """Hash the tokens of `files`, without comments, docstrings and whitespace.

    The tokens are concatenated, so the digest does not depend on how a Python version splits them.
    """
    digest = hashlib.sha256()
    for file in files:
        source = file.read_text(encoding="utf-8")
        docstring_lines = {
            line
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            and ast.get_docstring(node) is not None
            for line in range(node.body[0].lineno, (node.body[0].end_lineno or 0) + 1)
        }
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            if token.type in (tokenize.INDENT, tokenize.DEDENT):
                digest.update(tokenize.tok_name[token.type].encode())
            elif token.type not in IGNORED_TOKENS and token.start[0] not in docstring_lines:
                digest.update(token.string.encode())
    return digest.hexdigest()


def run_training() -> Values:
    course = load_course()
    with ExperimentRunner(course, course.solutions_directory) as runner:
        return {
            "fingerprint": compute_fingerprint(SOURCE_FILES),
            "head_sweep": head_sweep.measure_head_sweep(runner),
            "mla": mla.measure_ranks(runner),
            "text": mla.measure_text_losses(runner),
        }


def summarize_runs(training_runs: Values) -> Values:
    """Return the tables and numbers that the lessons quote from the stored runs."""
    sweep_run, rank_run, text_run = (
        training_runs["head_sweep"],
        training_runs["mla"],
        training_runs["text"],
    )

    def summarize_task(name: str) -> Values:
        task_data = sweep_run["tasks"][name]
        curves = np.array(task_data["curves"])
        mean_losses, final_losses = curves.mean(axis=-1), curves[..., -1].mean(axis=-1)
        rows = zip(
            sweep_run["head_counts"],
            mean_losses.min(axis=1),
            mean_losses.max(axis=1),
            final_losses,
            strict=True,
        )
        return {
            "costs": build_table("@heads @best @worst @final", rows),
            "steps": task_data["steps"][-1],
            "verdict": task_data["verdict"],
            "offsets": task_data["offsets"],
        }

    return {
        "seeds": sweep_run["n_seeds"],
        "copy": summarize_task("copy"),
        "fetch": summarize_task("fetch"),
        "mha": np.mean(rank_run["mha_losses"]),
        "rank_steps": rank_run["steps"],
        "rank_seeds": len(rank_run["mha_losses"]),
        "rank_1": np.mean(rank_run["losses"][0]),
        "passing": rank_run["passing"],
        "lowest_passing": min(rank_run["passing"]),
        "highest_passing": max(rank_run["passing"]),
        "text": text_run
        | {"gap": round(text_run["no_attention_loss"], 2) - round(text_run["mha_loss"], 2)},
    }
