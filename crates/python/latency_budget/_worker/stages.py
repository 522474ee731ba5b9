"""What `latency_budget.layer` calls in a worker."""

from __future__ import annotations

import sys
from collections.abc import Callable

from latency_budget import _native

# A stage in compiled code does nothing, or timing it would change the graph. This is replaced with
# `torch.compiler.is_compiling` as soon as torch is imported.
is_compiling: Callable[[], bool] = bool

leave = _native.leave_stage


def enter(name: str) -> bool:
    """Returns whether the stage is timed, which it is only in an instrumented run."""
    caller = sys._getframe(2)
    return _native.enter_stage(name, caller.f_code.co_filename, caller.f_lineno)
