"""Latency and FLOPs budgets for Python models.

The package installs the command `latency-budget`, and the flag `--latency` for pytest. The only
name that a model's own code needs is `layer`.
"""

from __future__ import annotations

import contextlib
from typing import Any

__all__ = ["layer"]

# A worker sets this before it imports the user's code. It is `None` in any other process.
_stages: Any = None


class layer(contextlib.ContextDecorator):
    """Marks a stage of a measured function as a layer, which can have budgets of its own.

        with latency_budget.layer("tokenize"):
            tokens = tokenizer(text, return_tensors="pt")

    Names nest, so that a stage's time includes all that runs in it: a stage or a module `fc` within
    the stage `head` is the layer `head.fc`. It also works as a decorator. Outside a measurement it
    does nothing.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._is_timed = False

    def _recreate_cm(self) -> layer:
        """Gives each call of a decorated function a stage of its own, since calls may overlap."""
        return layer(self.name)

    def __enter__(self) -> None:
        if _stages is not None and not _stages.is_compiling():
            self._is_timed = _stages.enter(self.name)

    def __exit__(self, *exception: object) -> None:
        if self._is_timed:
            self._is_timed = False
            _stages.leave()
