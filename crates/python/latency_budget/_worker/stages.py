"""What `latency_budget.layer` calls in a worker."""

from __future__ import annotations

import sys
from collections.abc import Callable

from latency_budget import _native

from .locations import innermost_model_line, source_line

# A stage in compiled code does nothing, or timing it would change the graph. This is replaced with
# `torch.compiler.is_compiling` as soon as torch is imported. Until then, `bool()` says no.
is_compiling: Callable[[], bool] = bool

leave = _native.leave_stage


def enter(name: str) -> bool:
    """Returns whether the stage is timed, which it is only in an instrumented run."""
    marked_at = innermost_model_line(sys._getframe()) or source_line("", 0)
    return _native.enter_stage(name, marked_at["file"], marked_at["line"])
