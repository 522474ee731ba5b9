"""Gets one thread's calls of a model ready, outside the timer. Rust makes the call itself."""

from __future__ import annotations

import contextlib
import copy
import functools
import sys
from collections.abc import Callable
from typing import Any

from .snapshot import Snapshot
from .target import Arguments, Target

# A random input, and the longer series of values from which each run's are copied.
Series = tuple[Any, Any]


class Variant:
    """A target together with one set of inputs."""

    def __init__(self, target: Target, arguments: Arguments, series: list[Series]) -> None:
        self.target, self.arguments, self.series = target, arguments, series
        self.snapshot = Snapshot(arguments)
        positional, keywords = arguments
        self.call = functools.partial(target.function, *positional, **keywords)

    def named_inputs(self) -> list[tuple[str | None, Any]] | None:
        """Returns each input with its keyword, or `None` for a function, which makes its own."""
        positional, keywords = self.arguments
        named = [*((None, value) for value in positional), *keywords.items()]
        return None if self.target.module is None else named

    def reset_inputs(self, window_start: int) -> None:
        self.snapshot.restore()
        for tensor, values in self.series:
            tensor.copy_(values[window_start : window_start + tensor.numel()].view(tensor.shape))
        self.snapshot.accept_tensors()

    def for_another_thread(self) -> Variant:
        """Inputs that nothing writes to can be shared."""
        if not (self.series or self.snapshot.has_seen_a_change):
            return self
        with serving_mode(self.target):
            self.reset_inputs(0)
        shared_series = {id(values): values for _, values in self.series}
        return Variant(self.target, *copy.deepcopy((self.arguments, self.series), shared_series))


def serving_mode(target: Target) -> contextlib.AbstractContextManager[Any]:
    """A module runs in inference mode, and a function in whatever mode it chooses."""
    if target.module is None:
        return contextlib.nullcontext()
    mode: contextlib.AbstractContextManager[Any] = sys.modules["torch"].inference_mode()
    return mode


class Runner:
    def __init__(self, variants: list[Variant]) -> None:
        self.variants = variants
        # This undoes whatever has been set up for the present run.
        self.for_this_run = contextlib.ExitStack()

    def prepare(self, variant: int, window_start: int) -> Callable[[], Any]:
        """Returns the function to time. `finish` must follow, even if that fails."""
        chosen = self.variants[variant]
        self.for_this_run.enter_context(serving_mode(chosen.target))
        chosen.reset_inputs(window_start)
        return chosen.call

    def finish(self) -> None:
        self.for_this_run.close()
