"""Sets a worker up for one profile, and loads its model. This is the Python half of `Runtime`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import platform
import random
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import latency_budget

from . import imports, stages, workloads
from .errors import Refusal
from .model import Model
from .set_up import SetUp
from .settings import Call, Settings
from .target import Target

if TYPE_CHECKING:
    from .pytorch.devices import Device

# `torch.__version__` compares as a version, and not as text.
OLDEST_PYTORCH = "2.3"

WHAT_A_SET_UP_RETURNS = (
    "a module, a module and its inputs, or a function of no arguments that does the work to time"
)


def seed_numpy(seed: int) -> None:
    sys.modules["numpy.random"].seed(seed % 2**32)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    if "numpy.random" in sys.modules:
        seed_numpy(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def is_module(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


class Runtime:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = Settings(**settings)
        self.warnings: list[str] = []
        # This is `None` for as long as the user's code has not imported torch.
        self.device: Device | None = None
        latency_budget._stages = stages
        seed_everything(self.settings.seed)
        imports.once_imported("torch", self.configure_pytorch)
        imports.once_imported("numpy.random", lambda: seed_numpy(self.settings.seed))
        if self.settings.device not in ("cpu", "auto") or self.settings.custom_ops:
            importlib.import_module("torch")

    def configure_pytorch(self) -> None:
        torch = sys.modules["torch"]
        if torch.__version__ < OLDEST_PYTORCH:
            found = f"{sys.executable} has {torch.__version__}"
            raise Refusal(f"PyTorch {OLDEST_PYTORCH} or later is needed, and {found}")
        from .pytorch.devices import Device

        self.device = Device(self.settings)
        torch.manual_seed(self.settings.seed)
        stages.is_compiling = torch.compiler.is_compiling

    def device_name(self) -> str:
        return self.device.name if self.device else "cpu"

    def version(self) -> str:
        python = f"Python {platform.python_version()}"
        return f"PyTorch {sys.modules['torch'].__version__}, {python}" if self.device else python

    def load(self, call: dict[str, Any], variants: list[dict[str, int]]) -> Model:
        """Runs the set-up: once for each value of a `mix` that it takes, and otherwise once.

        `variants` has the values of the variables, for each variant of the inputs.
        """
        set_up = SetUp(Call(**call))
        offered = self.offer(set_up)
        made: dict[str, Target] = {}
        targets = []
        for variables in variants:
            taken = str([item for item in variables.items() if set_up.takes(item[0])])
            if taken not in made:
                seed_everything(self.settings.seed)
                made[taken] = self.target_of(set_up.call({**offered, **variables}), set_up)
            targets.append(made[taken])
        seed_everything(self.settings.runtime_seed)
        if self.device:
            self.warnings += self.device.restore_threads()
            self.device.synchronize()
        return Model(targets, lambda: self.device)

    def offer(self, set_up: SetUp) -> dict[str, Any]:
        """Returns the settings that a set-up can ask for by the names of its parameters."""
        if set_up.takes("device") and self.settings.device == "auto":
            importlib.import_module("torch")
        offered: dict[str, Any] = {"device": self.device_name()}
        if set_up.takes("dtype") and self.settings.dtype:
            offered["dtype"] = getattr(importlib.import_module("torch"), self.settings.dtype)
        return offered

    def target_of(self, result: Any, set_up: SetUp) -> Target:
        if is_module(result):
            return self.module_target(result, None)
        if isinstance(result, (tuple, list)) and len(result) == 2 and is_module(result[0]):
            set_up.refuse("inputs", f"`{set_up.name}` returns its own")
            return self.module_target(*result)
        if isinstance(result, tuple) and len(result) == 2:
            raise Refusal(
                f"`{set_up.name}` returned a {type(result[0]).__name__} with inputs, and that is "
                "no nn.Module; return a function that calls it, such as `lambda: model(x)`"
            )
        if not callable(result):
            kind = "nothing" if result is None else f"a {type(result).__name__}"
            raise Refusal(
                f"`{set_up.name}` returned {kind}; it must return {WHAT_A_SET_UP_RETURNS}"
            )
        return self.function_target(result, set_up)

    def module_target(self, module: Any, inputs: Any) -> Target:
        from .pytorch import tensors

        assert self.device
        dtype = tensors.dtype_named(self.settings.dtype)
        # The module of an exported program refuses this, and has its mode fixed already.
        with contextlib.suppress(NotImplementedError):
            module.eval()
        self.device.place_module(module, dtype)
        method = self.settings.method
        if not callable(getattr(module, method, None)):
            raise Refusal(f"`method` is `{method}`, which a {type(module).__name__} does not have")
        target = Target(module if method == "forward" else getattr(module, method), module)
        if inputs is not None:
            place = functools.partial(tensors.placed, device=self.device.name, dtype=dtype)
            if isinstance(inputs, Mapping):
                target.own_inputs = ((), place(dict(inputs)))
            else:
                target.own_inputs = (place(inputs if type(inputs) is tuple else (inputs,)), {})
        return target

    def function_target(self, function: Callable[[], Any], set_up: SetUp) -> Target:
        returns_one = f"`{set_up.name}` returns a function"
        set_up.refuse("inputs", f"{returns_one}, which makes its own")
        set_up.refuse("method", f"{returns_one}, and not a module")
        if not set_up.takes("dtype"):
            set_up.refuse("dtype", f"{returns_one}, and has no parameter `dtype` to pass it")
        is_deferred = inspect.iscoroutinefunction, inspect.isgeneratorfunction
        if any(test(function) for test in (*is_deferred, inspect.isasyncgenfunction)):
            raise Refusal(
                f"{returns_one} that does its work only when awaited or iterated; wrap it"
            )
        return Target(function, None, own_inputs=((), {}))

    def calibration_workload(self) -> workloads.Workload:
        return workloads.for_pytorch() if self.device else workloads.for_plain_python()
