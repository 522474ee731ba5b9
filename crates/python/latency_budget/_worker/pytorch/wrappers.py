"""Puts a wrapper around each module's `forward` for one run, and takes it off again afterwards.

A forward hook would cost several times as much, and would turn off fused paths such as that of
`TransformerEncoderLayer`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from torch.nn import Module

from latency_budget import _native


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
    first_names = {id(module): name for name, module in reversed(modules.items())}
    for name, module in modules.items():
        # A module that two others hold has the first of its names.
        if name == first_names[id(module)]:
            timers.add(module, functools.partial(_native.LayerTimer, name))
    return timers
