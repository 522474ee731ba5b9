"""Watches the operators that a run calls, through a dispatch mode.

Unlike a forward hook or a function mode, a dispatch mode leaves PyTorch's fused paths on, so it
sees the operators of a plain run. Rust applies the counting formulas to what is described here.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from latency_budget import _native

from ..lines import LineClock
from ..locations import innermost_model_line
from ..values import as_operand, describe

Handler = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]


class Mode(TorchDispatchMode):
    """Has `handle` make each call of an operator."""

    # Otherwise `torch.cond` and its like would refuse to run.
    supports_higher_order_operators = True

    def __init__(self, handle: Handler) -> None:
        super().__init__()
        self.handle = handle

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled while operators are watched, and guarding against it costs time."""
        return False

    def __torch_dispatch__(
        self, operator: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return self.handle(operator, args, kwargs or {})


class Schema:
    """What is the same for every call of an operator."""

    def __init__(self, operator: Any) -> None:
        schema = getattr(operator, "_schema", None)
        self.name = schema.name if schema else f"higher_order::{operator.name()}"
        arguments = schema.arguments if schema else []
        self.defaults = {argument.name: argument.default_value for argument in arguments}
        self.is_elementwise = torch.Tag.pointwise in getattr(operator, "tags", ())
        # Operators such as `prim::device` are not known to the dispatcher.
        self.is_composite = bool(
            schema
            and torch._C._dispatch_has_kernel(operator.name())
            and operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
        )
        self.needs_its_calls = _native.counts_through_its_calls(self.name, self.is_elementwise)

    def can_show_its_calls(self, args: tuple[Any, ...]) -> bool:
        """A nested tensor may have a kernel of its own, in place of the composite one."""
        return self.is_composite and not any(getattr(it, "is_nested", False) for it in args)

    def describe_inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        rest = list(self.defaults.items())[len(args) :]
        return tuple(map(describe, [*args, *(kwargs.get(name, default) for name, default in rest)]))


schema_of = functools.cache(Schema)


class Operators:
    def __init__(self) -> None:
        # Each distinct combination of an operator and its operands has a number.
        self.numbers: dict[tuple[Any, ...], int] = {}
        # The number of each call of the last run that timed the operators.
        self.timed_calls: list[int] = []
        # The calls of the last traced run, in the order in which they began.
        self.calls: list[dict[str, Any]] = []

    def number(self, schema: Schema, is_composite: bool, inputs: Any, result: Any) -> int:
        outputs = tuple(map(describe, result if isinstance(result, tuple) else [result]))
        return self.numbers.setdefault((schema, is_composite, inputs, outputs), len(self.numbers))

    def signatures(self, first: int) -> list[dict[str, Any]]:
        """Returns the combinations from this number on, as serde reads a `CallSignature`."""
        return [
            {
                "name": schema.name,
                "composite": is_composite,
                "elementwise": schema.is_elementwise,
                "names": list(schema.defaults),
                "inputs": list(map(as_operand, inputs)),
                "outputs": list(map(as_operand, outputs)),
            }
            for schema, is_composite, inputs, outputs in list(self.numbers)[first:]
        ]

    def timed(self) -> Mode:
        self.timed_calls = []
        return Mode(self.time_call)

    def time_call(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = None
        _native.begin_operator()
        try:
            result = operator(*args, **kwargs)
        finally:
            _native.end_operator()
            schema = schema_of(operator)
            inputs = schema.describe_inputs(args, kwargs)
            self.timed_calls.append(
                self.number(schema, schema.can_show_its_calls(args), inputs, result)
            )
            _native.resume_layer()
        return result

    def idle_calls(self) -> Callable[[], None]:
        """Returns a run that does nothing between its operators but pass through a mode."""
        tensor = torch.zeros(1, device="cpu")

        def run() -> None:
            with Operators().timed():
                for _ in range(200):
                    tensor.add(tensor)

        return run

    def traced(self, line_clock: LineClock) -> Mode:
        self.calls = []
        return Tracer(self, line_clock).mode


class Tracer:
    """Notes each call of one run with its line, and the calls whose results it read."""

    def __init__(self, operators: Operators, line_clock: LineClock) -> None:
        self.operators, self.line_clock = operators, line_clock
        self.mode = Mode(self.trace_call)
        self.depth = 0
        # The call that returned each tensor, by its `id`. A stale entry is harmless, since whatever
        # reuses that address is the result of a later call and replaces it.
        self.producers: dict[int, int] = {}

    def trace_call(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.line_clock.pause()
        schema = schema_of(operator)
        is_composite = schema.can_show_its_calls(args)
        inputs = schema.describe_inputs(args, kwargs)
        index = len(self.operators.calls)
        call: dict[str, Any] = {"depth": self.depth, "layer": _native.current_layer()}
        self.operators.calls.append(call)
        if self.depth == 0:
            call["source"] = innermost_model_line(sys._getframe())
            read = [self.producers[it] for it in tensor_ids((args, kwargs)) if it in self.producers]
            call["producers"] = list(dict.fromkeys(read))
        result = None
        self.depth += 1
        try:
            if is_composite and schema.needs_its_calls:
                with self.mode:
                    result = operator.decompose(*args, **kwargs)
            else:
                result = operator(*args, **kwargs)
        finally:
            self.depth -= 1
            call["operator"] = self.operators.number(schema, is_composite, inputs, result)
        if self.depth == 0:
            self.producers.update(dict.fromkeys(tensor_ids(result), index))
            self.line_clock.resume()
        return result


def tensor_ids(value: Any) -> list[int]:
    return [id(leaf) for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]
