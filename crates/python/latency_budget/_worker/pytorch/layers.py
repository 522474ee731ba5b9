"""Finds the modules that are a model's layers, and times them.

For an instrumented run, each module gets a timer from Rust as its own `forward`, and loses it again
afterwards. A forward hook would cost several times as much, and would turn off fused paths such as
that of `TransformerEncoderLayer`. A module that compiled code calls never has a timer while that
code runs, since PyTorch would compile it again.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any
from unittest import mock

import torch
from torch.nn import Module

from latency_budget import _native

from .. import compiler_log, stages
from ..errors import Refusal
from . import weights

# The attribute under which `torch.compile` keeps the module that it was given.
ORIGINAL = "_orig_mod"


def modules_by_name(root: Module, prefix: str) -> dict[str, Module]:
    """Names the modules as `named_modules` would if none of them were compiled."""
    named: dict[str, Module] = {}
    for name, module in root.named_modules(prefix=prefix):
        named.setdefault(".".join(part for part in name.split(".") if part != ORIGINAL), module)
    return named


def class_of(module: Module) -> str:
    inner = module._modules.get(ORIGINAL, module)
    return str(getattr(inner, "original_name", type(inner).__name__))


def is_training(root: Module) -> bool:
    """Whether any part of a module is in training mode, and of a kind that then does other work."""
    kinds = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)
    return any(it.training and isinstance(it, kinds) for it in root.modules())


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


class Wrappers:
    """A replacement for the entry point of each of some modules, which `with` puts in place."""

    def __init__(self) -> None:
        # Each has a module's attributes, the entry point's name, its own value and the wrapper.
        self.replacements: list[tuple[dict[str, Any], str, Any, Any]] = []

    def add(self, module: Module, wrap: Callable[[Callable[..., Any]], Any]) -> None:
        # `Module.compile` leaves the compiled code in this attribute.
        name = "_compiled_call_impl" if vars(module).get("_compiled_call_impl") else "forward"
        if entry_point := getattr(module, name, None):
            wrapper = wrap(entry_point)
            # Libraries such as transformers read the signature of `forward`.
            wrapper.__wrapped__ = entry_point
            self.replacements.append((vars(module), name, vars(module).get(name), wrapper))

    def __enter__(self) -> None:
        for attributes, name, _, wrapper in self.replacements:
            attributes[name] = wrapper

    def __exit__(self, *exception: object) -> None:
        for attributes, name, own, _ in self.replacements:
            if own is None:
                attributes.pop(name, None)
            else:
                attributes[name] = own


def timers_for(modules: dict[str, Module]) -> Wrappers:
    timers = Wrappers()
    # A module that two others hold has the first of its names.
    for name, module in {id(it): (name, it) for name, it in reversed(modules.items())}.values():
        timers.add(module, functools.partial(_native.LayerTimer, name))
    return timers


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

    def watch(self, roots: list[Module], run: Callable[[], None]) -> None:
        wrappers = Wrappers()
        for key, module in {id(it): it for root in roots for it in root.modules()}.items():
            wrappers.add(module, functools.partial(Noting, functools.partial(self.note, key)))
        # Every way to compute gradients ends in this function.
        backward = mock.patch.object(
            torch.autograd, "_engine_run_backward", wraps=torch.autograd._engine_run_backward
        )
        with uncompiled(), wrappers, backward as watched:
            run()
        self.uses_autograd |= watched.called

    def note(self, key: int) -> None:
        is_compiled = compiler_log.has_compiled() and is_in_compiled_code()
        self.ran[key] = self.ran.get(key) or is_compiled
        self.uses_autograd |= torch.is_grad_enabled()


def name_roots(roots: list[Module], ran: dict[int, bool]) -> dict[str, Module]:
    """Names the outermost modules of which any part ran, in the order in which they first did."""
    # Of two that share a part, it belongs to one that ran itself, or else to the larger.
    ranked = sorted(roots, key=lambda root: (id(root) in ran, len(list(root.modules()))))
    holders = {id(module): root for root in ranked for module in root.modules()}
    used = list({id(holders[key]): holders[key] for key in ran}.values())
    if len(used) == 1:
        return {"": used[0]}
    named, seen = {}, Counter[str]()
    for root in used:
        name = class_of(root)
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}_{seen[name]}"] = root
    return named


class Layers:
    """The layers of a module, or with `None` those of the function that `run` calls."""

    def __init__(self, module: Module | None, run: Callable[[], None]) -> None:
        roots = outermost_modules() if module is None else [module]
        survey = Survey()
        if module is None or compiler_log.has_compiled():
            survey.watch(roots, run)
        ran = survey.ran
        self.needs_no_autograd = bool(ran) and not survey.uses_autograd
        self.roots = name_roots(roots, ran) if module is None else {"": module}
        self.modules = {
            name: module
            for prefix, root in self.roots.items()
            for name, module in modules_by_name(root, prefix).items()
        }
        self.compiled = [name for name, module in self.modules.items() if ran.get(id(module))]
        compiled = set(self.compiled)
        outside = {name: it for name, it in self.modules.items() if name not in compiled}
        self.timers = timers_for(outside)
        self.is_all_compiled = bool(compiled) and not any(
            name and id(module) in ran for name, module in outside.items()
        )

    def showing_whole_operators(self) -> contextlib.AbstractContextManager[Any]:
        """Under `no_grad`, autograd would show `linear` as the operators that it is made of."""
        if not self.needs_no_autograd:
            return contextlib.nullcontext()
        guard: contextlib.AbstractContextManager[Any] = torch._C._AutoDispatchBelowAutograd()
        return guard

    def timed(self) -> Wrappers:
        return self.timers

    @contextlib.contextmanager
    def traced(self) -> Iterator[None]:
        """Compiled code runs uncompiled. Its layers are shown only if no others can be timed."""
        is_compiling = stages.is_compiling
        if compiler_log.has_compiled() and not self.is_all_compiled:
            stages.is_compiling = is_in_compiled_code
        try:
            with uncompiled(), timers_for(self.modules) if self.is_all_compiled else self.timers:
                yield
        finally:
            stages.is_compiling = is_compiling

    def describe(self) -> dict[str, Any]:
        """`Modules`, in inspection.rs, has the fields."""
        return {
            "classes": [(name, class_of(module)) for name, module in self.modules.items()],
            "parameters": [
                {"owner": ".".join(part for part in name.split(".") if part != ORIGINAL), **weight}
                for prefix, root in self.roots.items()
                for name, module in root.named_modules(prefix=prefix, remove_duplicate=False)
                for weight in weights.of(module)
            ],
            "compiled": self.compiled,
            "is_all_compiled": self.is_all_compiled,
            "in_training": [class_of(root) for root in self.roots.values() if is_training(root)],
        }
