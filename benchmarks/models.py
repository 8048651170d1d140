"""The speed of the solutions themselves: training, and decoding at N = 2048."""

import json
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import get_peer_executable
from benchmarks.timing import Timer, collect_samples, print_metric, print_ratio
from solutions import attention, mla, mqa


def benchmark_sweep(_temporary_directory: Path) -> None:
    """The head sweep, on one thread"""
    script_path = Path(__file__).with_name("torch_sweep.py")
    reports: dict[str, list[Any]] = {"numpy": [], "torch": []}

    def time_process(python_path: str | Path, backend: str, seed_count: int) -> float:
        start_time = time.perf_counter()
        output = subprocess.check_output(
            [python_path, script_path, backend, f"--seeds={seed_count}"]
        )
        reports[backend].append(json.loads(output))
        return time.perf_counter() - start_time

    for seed_count in (1, 5):
        numpy_label, torch_label = f"ours, {seed_count} seed(s)", f"PyTorch, {seed_count} seed(s)"
        timers: dict[str, Timer] = {
            numpy_label: partial(time_process, sys.executable, "numpy", seed_count),
            torch_label: partial(time_process, get_peer_executable("torch"), "torch", seed_count),
        }
        print_ratio(collect_samples(timers, 3, warm_up=False), torch_label, numpy_label, at_least=2)
    step_timers: dict[str, Timer] = {
        f"one step, {backend}": iter(
            [report["step_seconds"] for report in backend_reports]
        ).__next__
        for backend, backend_reports in reports.items()
    }
    print_ratio(
        collect_samples(step_timers, 6, warm_up=False),
        "one step, torch",
        "one step, numpy",
        at_least=1.5,
    )
    loss_differences = np.subtract(
        reports["numpy"][-1]["final_losses"], reports["torch"][-1]["final_losses"]
    )
    print_metric(
        "largest difference in final loss, in thousandths of a bit",
        1000 * abs(loss_differences).max(),
    )


def benchmark_decoding(_temporary_directory: Path) -> None:
    """Attention for one new token at N = 2048, with 16 heads of 64"""
    sample_normal = np.random.default_rng(0).standard_normal
    q, (k, v) = sample_normal((16, 1, 64)), sample_normal((2, 2, 2048, 64))
    mla_arguments = q, sample_normal((2048, 128)), *sample_normal((2, 128, 1024)) / 10
    attention_variants: dict[str, Callable[[], np.ndarray]] = {
        "GQA, 2 KV heads, repeated": lambda: attention.scaled_dot_product_attention(
            q, k.repeat(8, axis=0), v.repeat(8, axis=0)
        )[0],
        "GQA, 2 KV heads, grouped": lambda: mqa.grouped_query_attention(q, k, v)[0],
        "MLA, rank 128, expanded": lambda: mla.latent_attention(*mla_arguments),
        "MLA, rank 128, absorbed": lambda: mla.absorbed_attention(*mla_arguments),
    }

    def time_call(function: Callable[[], np.ndarray]) -> float:
        return timeit.timeit(function, number=10) / 10

    samples = collect_samples(
        {name: partial(time_call, function) for name, function in attention_variants.items()}, 11
    )
    variant_names = list(attention_variants)
    for slow_name, fast_name, min_ratio in zip(
        variant_names[::2], variant_names[1::2], (3, 20), strict=True
    ):
        np.testing.assert_allclose(
            attention_variants[slow_name](), attention_variants[fast_name](), atol=1e-9
        )
        print_ratio(samples, slow_name, fast_name, at_least=min_ratio)
