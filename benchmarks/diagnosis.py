"""Benchmarks of grading code that fails, with its diagnoses."""

import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

from benchmarks.grading import ATTNLAB_EXECUTABLE, get_peer_suite, open_watch_timer
from benchmarks.peers import PYTEST_COMMAND
from benchmarks.timing import Timer, collect_samples, create_command_timer, print_ratio

# Edits of the solution. Each function has callers or probes that add to the cost.
FAULTS = {
    "a known mistake in softmax": ("x - x.max(axis=axis, keepdims=True)", "x - x.max()"),
    "a wrong variable in attention": ("softmax(scores)\n", "softmax(q @ k.mT)\n"),
    "a wrong formula in multi-head": ("@ w_o, weights", "@ np.sin(w_o) ** 2, weights"),
}


def benchmark_diagnoses(temporary_directory: Path) -> None:
    """Code that fails, with its diagnoses"""
    peer_suite = get_peer_suite(temporary_directory)
    solution = peer_suite.solution_path.read_text(encoding="utf-8")
    create_timer = partial(create_command_timer, ATTNLAB_EXECUTABLE, "grade", "attention", "--dir")
    timers = {"passing": create_timer(peer_suite.directory, expected_output="15/15")}
    paths = {}
    for label, edit in FAULTS.items():
        path = paths[label] = temporary_directory / f"failing {label}" / "attention.py"
        (path.parent / "tests").mkdir(parents=True)
        path.write_text(solution.replace(*edit), encoding="utf-8")
        timers[label] = create_timer(path.parent, expected_output="See line")
    samples = collect_samples(timers, 11)
    for label in FAULTS:
        print_ratio(samples, label, "passing", at_most=1.5)

    def time_pytest(directory: Path) -> float:
        # Beside the original test file, pytest would import the solution.
        command = (*PYTEST_COMMAND, shutil.copy(peer_suite.pytest_path, directory / "tests"))
        start_time = time.perf_counter()
        process = subprocess.run(command, cwd=directory, capture_output=True, check=False)
        assert process.returncode == 1, process.stdout
        return time.perf_counter() - start_time

    for label, path in paths.items():
        with open_watch_timer(path, "See line") as time_regrade:
            watch_timers: dict[str, Timer] = {
                "bare pytest": partial(time_pytest, path.parent),
                f"save, {label}": time_regrade,
            }
            samples = collect_samples(watch_timers, 9)
        print_ratio(samples, "bare pytest", f"save, {label}", at_least=3)
