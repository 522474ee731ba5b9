"""Chooses the modules that are a model's layers, and names them.

A module that compiled code calls never has a timer while that code runs, since PyTorch would
compile it again.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import Module

from .. import compiler_log, stages
from . import weights
from .survey import Survey, is_in_compiled_code, outermost_modules, uncompiled
from .wrappers import Wrappers, timers_for

# The attribute under which `torch.compile` keeps the module that it was given.
ORIGINAL = "_orig_mod"


def plain_name(name: str) -> str:
    """Returns the name that a module would have if nothing around it were compiled."""
    return ".".join(part for part in name.split(".") if part != ORIGINAL)


def modules_by_name(root: Module, prefix: str) -> dict[str, Module]:
    """A compiled module has the same name as the one that it wraps, and stands for it."""
    named: dict[str, Module] = {}
    for name, module in root.named_modules(prefix=prefix):
        named.setdefault(plain_name(name), module)
    return named


def class_of(module: Module) -> str:
    inner = dict(module.named_children()).get(ORIGINAL, module)
    return str(getattr(inner, "original_name", type(inner).__name__))


def is_training(root: Module) -> bool:
    """Whether any part of a module is in training mode, and of a kind that then does other work."""
    kinds = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)
    return any(it.training and isinstance(it, kinds) for it in root.modules())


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
        can_time_some = survey.has_uncompiled_stages or any(
            name and id(module) in ran for name, module in outside.items()
        )
        self.is_all_compiled = bool(compiled) and not can_time_some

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
                {"owner": plain_name(name), **weight}
                for prefix, root in self.roots.items()
                for name, module in root.named_modules(prefix=prefix, remove_duplicate=False)
                for weight in weights.of(module)
            ],
            "compiled": self.compiled,
            "is_all_compiled": self.is_all_compiled,
            "in_training": [class_of(root) for root in self.roots.values() if is_training(root)],
        }
