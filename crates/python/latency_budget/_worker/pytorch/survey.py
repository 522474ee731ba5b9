"""Finds out which modules a run calls, and which of them it calls from compiled code."""

from __future__ import annotations

import contextlib
import copy
import functools
import gc
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any
from unittest import mock

import torch
from torch.nn import Module

from .. import compiler_log, stages
from ..errors import Refusal
from .wrappers import Wrappers


def outermost_modules() -> list[Module]:
    """Returns every module of this process that no other holds."""
    # The collector does not list the objects that it has been told to leave alone.
    was_frozen = gc.get_freeze_count() > 0
    gc.unfreeze()
    found = [it for it in gc.get_objects() if issubclass(type(it), Module)]
    if was_frozen:
        gc.freeze()
    modules = [module for module in found if "_modules" in vars(module)]
    held = {id(child) for module in modules for child in module._modules.values()}
    return [module for module in modules if id(module) not in held]


def is_in_compiled_code() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        code = frame.f_code
        if code.co_filename.endswith("_dynamo/eval_frame.py") and code.co_name != "__call__":
            return True
        frame = frame.f_back
    return False


def uncompiled() -> contextlib.AbstractContextManager[Any]:
    """Within this, compiled code runs as it was written, and nothing is compiled."""
    if not compiler_log.has_compiled():
        return contextlib.nullcontext()
    if not hasattr(torch.compiler, "set_stance"):
        raise Refusal(f"a compiled model needs PyTorch 2.6 or later, and not {torch.__version__}")
    stance: contextlib.AbstractContextManager[Any] = torch.compiler.set_stance("force_eager")
    return stance


class Noting:
    """Stands in for an entry point as `LayerTimer` does, but calls `note` first."""

    def __init__(self, note: Callable[[], None], entry_point: Callable[..., Any]) -> None:
        self.note, self.entry_point = note, entry_point

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.note()
        return self.entry_point(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.entry_point, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self.entry_point, memo)


class Survey:
    """What one run shows of how its modules are called."""

    def __init__(self) -> None:
        # The `id` of each module that ran, in order, and whether compiled code called it.
        self.ran: dict[int, bool] = {}
        self.uses_autograd = False
        self.has_uncompiled_stages = False

    def watch(self, roots: list[Module], run: Callable[[], None]) -> None:
        wrappers = Wrappers()
        for key, module in {id(it): it for root in roots for it in root.modules()}.items():
            wrappers.add(module, functools.partial(Noting, functools.partial(self.note, key)))
        # Every way to compute gradients ends in this function.
        backward = mock.patch.object(
            torch.autograd, "_engine_run_backward", wraps=torch.autograd._engine_run_backward
        )
        noting_stages = mock.patch.object(stages, "enter", self.note_stage)
        with uncompiled(), wrappers, noting_stages, backward as watched:
            run()
        self.uses_autograd |= watched.called

    def note(self, key: int) -> None:
        is_compiled = compiler_log.has_compiled() and is_in_compiled_code()
        self.ran[key] = self.ran.get(key) or is_compiled
        self.uses_autograd |= torch.is_grad_enabled()

    def note_stage(self, name: str) -> None:
        self.has_uncompiled_stages |= not is_in_compiled_code()
