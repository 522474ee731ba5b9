"""Compares the harness's total with a plain loop, and its layer timers with the other ways to time.

Usage: OMP_NUM_THREADS=1 python benches/python/overhead.py [ROUNDS]    where the wheel is installed
"""

from __future__ import annotations

import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import models
import torch
from gate import run_the_gate, write_profile

RUNS = 200


def nanos(call: Callable[[], Any]) -> int:
    start = time.perf_counter_ns()
    result = call()
    end = time.perf_counter_ns()
    del result
    return end - start


@contextlib.contextmanager
def forward_hooks(module: torch.nn.Module) -> Iterator[None]:
    times: list[int] = []

    def note(*arguments: object) -> None:
        times.append(time.perf_counter_ns())

    with contextlib.ExitStack() as hooks:
        for layer in module.modules():
            hooks.enter_context(layer.register_forward_pre_hook(note))
            hooks.enter_context(layer.register_forward_hook(note))
        yield


def cost_of(watching: Callable[[], Any], call: Callable[[], Any]) -> float:
    """Returns the median ratio of a watched run to the plain one before it."""
    ratios = []
    for _ in range(RUNS // 2):
        call()
        plain = nanos(call)
        with watching():
            call()
            ratios.append(nanos(call) / plain)
    return statistics.median(ratios)


def print_row(set_up: str, rounds: int, folder: Path) -> None:
    # Weights that are made in inference mode are quicker to dispatch on, and a server's are not.
    with torch.inference_mode(False):
        module, inputs = getattr(models, set_up)()
    module.eval()

    def call() -> Any:
        return module(**inputs) if isinstance(inputs, Mapping) else module(*inputs)

    def plain_loop() -> float:
        return statistics.median(nanos(call) for _ in range(RUNS))

    write_profile(folder, set_up, f"samples = {RUNS}\ntotal = '1s'\nlayers.'*' = '1s'")
    loops, totals, timers = [plain_loop()], [], []
    for _ in range(rounds):
        profile = run_the_gate(folder).report["profiles"][0]
        loops.append(plain_loop())
        totals.append(profile["total"]["latency_ns"]["p50"] / statistics.mean(loops[-2:]))
        timers.append(1 + profile["probe_cost"])
    print(*(f"{it - 1:+.1%}" for it in totals), file=sys.stderr)
    ratios = [
        statistics.median(totals),
        statistics.median(timers),
        cost_of(lambda: forward_hooks(module), call),
        cost_of(torch.profiler.profile, call),
    ]
    cells = [f"{statistics.median(loops) / 1e6:.2f} ms", *(f"{it - 1:+.1%}" for it in ratios)]
    print(f"| {set_up} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    assert torch.get_num_threads() == 1, "set OMP_NUM_THREADS=1, as the harness does"
    print("| Model | Plain loop | The total | Layer timers | Forward hooks | torch.profiler |")
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        for set_up in ["mobilenet", "minilm"]:
            print_row(set_up, int(sys.argv[1]) if sys.argv[1:] else 9, Path(folder))


if __name__ == "__main__":
    main()
