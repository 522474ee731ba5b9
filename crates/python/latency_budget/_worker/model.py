"""A loaded model with its inputs. This is the Python half of `Model`, in python_model.rs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import compiler_log, values
from .errors import Refusal
from .lines import LineClock
from .runner import Runner, Variant
from .target import Target

if TYPE_CHECKING:
    from .pytorch.devices import Device
    from .pytorch.layers import Layers
    from .pytorch.operators import Operators


class Model(Runner):
    def __init__(self, targets: list[Target], find_device: Callable[[], Device | None]) -> None:
        super().__init__([])
        # There is one for each variant, though they may all be the same.
        self.targets = targets
        # A function may import torch as late as its first run.
        self.find_device = find_device
        self.known_operators: Operators | None = None
        # This has the lines of the last traced run.
        self.line_clock = LineClock()

    # Its inputs.

    def input_types(self) -> list[str | None]:
        """Returns the floating-point type of each variant that needs the profile's inputs."""
        if all(target.own_inputs for target in self.targets):
            return [None] * len(self.targets)
        from .pytorch import tensors

        return [None if it.own_inputs else tensors.float_type(it.module) for it in self.targets]

    def set_inputs(self, inputs: list[Any]) -> None:
        """`inputs` has what Rust has made for each of those variants."""
        self.variants = [self.variant_with(*pair) for pair in zip(self.targets, inputs)]

    def variant_with(self, target: Target, inputs: Any) -> Variant:
        if inputs is None:
            assert target.own_inputs
            return Variant(target, target.own_inputs, [])
        from .pytorch import tensors

        device = self.find_device()
        assert device
        if not inputs:
            check_needs_no_inputs(target)
        return Variant(target, *tensors.make_arguments(inputs, device.name))

    def borrow_inputs(self, variant: int, inputs: Any) -> None:
        """Replaces a variant's inputs with those that another model has run on."""
        if self.targets[variant].module is None:
            raise Refusal("it is a function, which makes its own inputs")
        self.variants[variant] = self.variant_with(self.targets[variant], inputs)

    def inputs_to_lend(self, variant: int) -> list[tuple[str | None, Any]] | None:
        named = self.variants[variant].named_inputs()
        if named is None or not values.is_plain(named):
            return None
        return [(name, values.with_contents(value)) for name, value in named]

    def input_shapes(self, variant: int) -> list[tuple[str | None, Any]] | None:
        named = self.variants[variant].named_inputs()
        return None if named is None else [(name, self.shapes_of(value)) for name, value in named]

    def caller(self) -> Runner:
        return Runner([variant.for_another_thread() for variant in self.variants])

    # Its results.

    def shapes_of(self, value: Any) -> Any:
        return values.as_operand(values.describe(value))

    def contents_of(self, value: Any) -> dict[str, Any]:
        return values.with_contents(value)

    def check_result(self, result: Any) -> None:
        """Fails if the run has left its work undone, or has done it on another device."""
        if kind := values.unfinished_work(result):
            raise Refusal(
                f"it returned a {kind}, whose work is not done until it is awaited or iterated; "
                "do that within the function"
            )
        if device := self.find_device():
            device.check_is_the_one_in_use()

    def is_finite(self, result: Any) -> bool:
        if not self.find_device():
            return True
        from .pytorch import tensors

        return tensors.are_finite(result)

    # Instrumented runs. Each of these follows `prepare`, and `finish` undoes it.

    def find_layers(self, variant: int) -> Layers | None:
        """This comes before `prepare`, since it may have to run the model."""
        target = self.targets[variant]
        if target.layers is None and self.find_device():
            from .pytorch.layers import Layers

            target.layers = Layers(target.module, lambda: self.run_untimed(variant))
        return target.layers

    def time_layers(self, variant: int) -> None:
        if layers := self.targets[variant].layers:
            self.for_this_run.enter_context(layers.timed())

    def operators(self) -> Operators | None:
        if self.known_operators is None and self.find_device():
            from .pytorch.operators import Operators

            self.known_operators = Operators()
        return self.known_operators

    def time_operators(self, variant: int) -> None:
        layers, operators = self.targets[variant].layers, self.operators()
        if layers and operators:
            self.for_this_run.enter_context(layers.showing_whole_operators())
            self.for_this_run.enter_context(operators.timed())

    def trace(self, variant: int) -> None:
        """Has the run note its lines, and each operator with the operators that it calls."""
        self.line_clock = LineClock()
        layers, operators = self.targets[variant].layers, self.operators()
        if layers and operators:
            self.for_this_run.enter_context(layers.traced())
            self.for_this_run.enter_context(layers.showing_whole_operators())
            self.for_this_run.enter_context(operators.traced(self.line_clock))
        self.for_this_run.enter_context(self.line_clock.tracing())

    def findings(self, variant: int) -> dict[str, Any]:
        """Returns what the last traced run showed. `Findings`, in inspection.rs, has the fields."""
        layers, operators = self.targets[variant].layers, self.known_operators
        return {
            "modules": layers.describe() if layers else None,
            "calls": operators.calls if operators else None,
            "lines": self.line_clock.lines(),
            "compilation": compiler_log.events(),
        }

    # Untimed runs.

    def run_untimed(self, variant: int) -> None:
        try:
            self.prepare(variant, 0)()
        finally:
            self.finish()

    def peak_bytes(self, variant: int) -> int | None:
        device = self.find_device()
        try:
            call = self.prepare(variant, 0)
            return device.peak_bytes(call) if device else None
        finally:
            self.finish()

    def has_compiled(self) -> bool:
        return compiler_log.has_compiled()


def check_needs_no_inputs(target: Target) -> None:
    module = getattr(target.module, "_orig_mod", target.module)
    try:
        inspect.signature(
            module.forward if target.function is target.module else target.function
        ).bind()
    except (TypeError, ValueError):
        raise Refusal(
            "the module has no inputs; return it together with them, "
            "or give `input_shape` or `inputs`, which are --input-shape and --input as flags"
        ) from None
