"""What a set-up has returned, in one form whether it was a module or a function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .pytorch.layers import Layers

# The positional and the keyword arguments of a call.
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass
class Target:
    # A timed run is one call of this.
    function: Callable[..., Any]
    # This is `None` if the set-up returned a function.
    module: Any
    # This is `None` for a module that takes the profile's inputs.
    own_inputs: Arguments | None = None
    # The modules to time are found before the first instrumented run.
    layers: Layers | None = None
