"""A Python function with two stages. It needs no package, so it runs wherever there is a Python."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import latency_budget


def most_common(words: int) -> Callable[[], list[tuple[str, int]]]:
    """The set-up, which is not timed. `words` comes from the profile's `sweep`."""
    text = " ".join(f"word{number * number % 97}" for number in range(words))

    def run() -> list[tuple[str, int]]:
        with latency_budget.layer("split"):
            tokens = text.split()
        with latency_budget.layer("count"):
            return Counter(tokens).most_common(3)

    return run
