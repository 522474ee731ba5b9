"""The calibration workloads of Python models, whose times tell how fast this machine is.

Users' profiles store those times under the numbers 4 and 5, so the work must never change.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Workload(NamedTuple):
    # This is read as the core's `Workload`.
    identity: dict[str, Any]
    run: Callable[[], None]


def for_pytorch() -> Workload:
    """Mixes arithmetic, memory traffic and dispatch from Python, as a small model does."""
    torch = sys.modules["torch"]
    shapes = [(1, 32, 28, 28), (32, 32, 3, 3), (1 << 18,), (32, 32)]
    image, filters, stream, small = (
        torch.full(shape, 0.5, dtype=torch.float32, device="cpu") for shape in shapes
    )

    def run() -> None:
        torch.conv2d(image, filters, padding=1)
        stream.mul(stream)
        for _ in range(16):
            small.matmul(small).relu()

    version = str(torch.__version__).partition("+")[0]
    return Workload({"number": 4, "build": version, "threads": torch.get_num_threads()}, run)


def for_plain_python() -> Workload:
    """Counts words in a dictionary, which exercises the interpreter as a tokeniser would."""
    text = " ".join(str(number * number % 251) for number in range(4096))

    def run() -> None:
        counts: dict[str, int] = {}
        for word in text.split():
            counts[word] = counts.get(word, 0) + 1

    return Workload({"number": 5, "build": "{}.{}".format(*sys.version_info), "threads": None}, run)
