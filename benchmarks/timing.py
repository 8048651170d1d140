"""Measure time and memory, and print each measurement with its target."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

type Timer = Callable[[], float]  # runs a workload once, and returns the elapsed seconds
type Samples = dict[str, list[float]]  # elapsed seconds, by label


def create_command_timer(
    *command: str | Path, cwd: Path | None = None, expected_output: str = ""
) -> Timer:
    """The timer raises RuntimeError unless `command` succeeds and prints `expected_output`."""

    def time_command() -> float:
        start_time = time.perf_counter()
        process = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        elapsed_seconds = time.perf_counter() - start_time
        output = process.stdout + process.stderr
        if process.returncode or expected_output not in output:
            raise RuntimeError(
                f"{command} exited with {process.returncode}; "
                f"expected 0 and the output {expected_output!r}:\n{output}"
            )
        return elapsed_seconds

    return time_command


def collect_samples(timers: dict[str, Timer], round_count: int, warm_up: bool = True) -> Samples:
    """Interleave `timers`, so that changes in load affect all equally, and print their medians."""
    samples: Samples = {label: [] for label in timers}
    for round_index in range(round_count + warm_up):
        for label, timer in timers.items():
            elapsed_seconds = timer()
            if round_index >= warm_up:
                samples[label].append(elapsed_seconds)
    for label, durations in samples.items():
        min_ms, max_ms = 1000 * min(durations), 1000 * max(durations)
        median_ms = 1000 * statistics.median(durations)
        n_decimals = 0 if median_ms >= 100 else 2
        range_text = f"{min_ms:,.{n_decimals}f} to {max_ms:,.{n_decimals}f}, n={len(durations)}"
        print(f"  {label:<52}{median_ms:>10,.{n_decimals}f} ms  ({range_text})", flush=True)
    return samples


def print_ratio(
    samples: Samples, numerator: str, denominator: str, at_least: float = 0, at_most: float = 0
) -> None:
    ratio = statistics.median(samples[numerator]) / statistics.median(samples[denominator])
    print_metric(f"{numerator} / {denominator}", ratio, at_least, at_most)


def print_metric(label: str, value: float, at_least: float = 0, at_most: float = 0) -> None:
    target_text = ""
    if at_least or at_most:
        is_met = value >= at_least if at_least else value <= at_most
        bound_text = f"at least {at_least}" if at_least else f"at most {at_most}"
        target_text = f"  ({bound_text}: {'met' if is_met else 'MISSED'})"
    print(f"  => {label}: {value:.2f}{target_text}", flush=True)


def measure_time_and_memory(*command: str | Path) -> tuple[float, float]:
    """Return the elapsed seconds, and the peak total resident size of the process tree in MB."""
    peak_bytes, start_time = 0, time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = [parent, *parent.children(recursive=True)]
                resident_bytes = sum(process.memory_info().rss for process in processes)
                peak_bytes = max(peak_bytes, resident_bytes)
            time.sleep(0.05)
    if parent.returncode:
        raise RuntimeError(f"{command} exited with {parent.returncode}")
    return time.perf_counter() - start_time, peak_bytes / 1e6


@contextmanager
def limit_cpu_affinity(core_count: int) -> Iterator[None]:
    original_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(original_cores)[:core_count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, original_cores)
