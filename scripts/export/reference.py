"""Record what PyTorch itself says of a model, for the parity tests to compare against."""

from __future__ import annotations

import copy
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from saving import Example
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

# This matches the names of operators that sum products. Leaving one out only makes the comparison
# with PyTorch stricter.
PRODUCTS = re.compile(
    r"(?<![a-z])([a-z]*mm|(add)?mv|v?dot|matmul|[a-z]*linear(?!_?[123]d)|conv([123]d|olution)?"
    r"|attention|rnn|lstm|gru|fft|[cp]dist|euclidean)(?![a-z])"
)


class OperatorWatcher(TorchDispatchMode):
    """Reports each operator that runs."""

    supports_higher_order_operators = True

    def __init__(self, report: Callable[[Any], None]) -> None:
        super().__init__()
        self.report = report

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.report(getattr(func, "overloadpacket", func))
        return func(*args, **(kwargs or {}))


def lineage(name: str) -> list[str]:
    parts = name.split(".") if name else []
    return [".".join(parts[:length]) for length in range(len(parts) + 1)]


def layers_that_ran(example: Example) -> dict[str, dict[str, Any]]:
    """Each layer's calls, parameters and FLOPs, children included. The model's name is ""."""
    # The counter fails on a layer that is given a view of a trainable weight.
    model = copy.deepcopy(example.model).requires_grad_(False)
    counter = FlopCounterMode(display=False)
    calls: Counter[str] = Counter()
    flops: Counter[str] = Counter()
    operators: defaultdict[str, set[Any]] = defaultdict(set)
    running: list[str] = []
    booked = 0

    def book() -> None:
        nonlocal booked
        for name in lineage(running[-1]) if running else []:
            flops[name] += counter.get_total_flops() - booked
        booked = counter.get_total_flops()

    def note(operator: Any) -> None:
        for name in lineage(running[-1]) if running else []:
            operators[name].add(operator)

    def remarks(name: str) -> dict[str, Any]:
        """Whether a layer ran no operator, and which of its products the counter passed over."""
        without_formula = map(str, operators[name] - counter.flop_registry.keys())
        uncounted = sorted(filter(PRODUCTS.search, without_formula))
        found = {"idle": not operators[name], "uncounted": uncounted}
        return {key: value for key, value in found.items() if value}

    def enter(name: str, *_: object) -> None:
        book()
        running.append(name)
        calls[name] += 1

    def leave(*_: object) -> None:
        book()
        running.pop()

    for name, module in model.named_modules():
        module.register_forward_pre_hook(partial(enter, name))
        module.register_forward_hook(leave)
    args, kwargs = copy.deepcopy((example.args, example.kwargs))
    # The counter has no formula for the CPU's fused attention, so take the unfused one.
    torch.backends.mha.set_fastpath_enabled(False)
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), OperatorWatcher(note), counter:
        model(*args, **kwargs)
    torch.backends.mha.set_fastpath_enabled(True)

    ran = {ancestor for name in calls for ancestor in lineage(name)}
    return {
        name: {
            "type": type(module).__name__,
            "calls": calls[name],
            "params": sum(parameter.numel() for parameter in module.parameters()),
            "flops": flops[name],
            **remarks(name),
        }
        for name, module in model.named_modules()
        if name in ran
    }


def input_as_toml(value: Any, file: str, tensors: dict[str, Tensor], name: str = "") -> str:
    """Describe `value` in the `inputs` grammar, collecting its tensors."""
    if isinstance(value, Tensor):
        key = f"input{len(tensors)}"
        tensors[key] = value.clone().contiguous()
        body = f'file = "{file}", key = "{key}"'
    elif isinstance(value, (list, tuple)):
        items = ", ".join(input_as_toml(item, file, tensors) for item in value)
        body = f"{type(value).__name__} = [{items}]"
    elif isinstance(value, dict):
        items = ", ".join(f"{k} = {input_as_toml(v, file, tensors)}" for k, v in value.items())
        body = f"dict = {{ {items} }}"
    else:
        body = f"value = {json.dumps(value)}"
    return f'{{ name = "{name}", {body} }}' if name else f"{{ {body} }}"


def write_reference(
    example: Example,
    stem: Path,
    files: list[Path],
    more: dict[str, Tensor] | None = None,
    with_layers: bool = True,
) -> None:
    """Write STEM.json, and the inputs, the outputs and any `more` to STEM.safetensors."""
    data = stem.with_suffix(".safetensors")
    tensors: dict[str, Tensor] = {}
    inputs = [input_as_toml(value, data.name, tensors) for value in example.args]
    inputs += [input_as_toml(v, data.name, tensors, k) for k, v in example.kwargs.items()]
    model, args, kwargs = copy.deepcopy((example.model.eval(), example.args, example.kwargs))
    with torch.no_grad():
        leaves = tree_leaves(model(*args, **kwargs))
    outputs = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    for index, output in enumerate(outputs):
        tensors[f"output{index}"] = output.clone().contiguous()
    save_file(tensors | (more or {}), data)
    reference = {
        "files": [file.name for file in files],
        "inputs": f"[{', '.join(inputs)}]",
        "layers": layers_that_ran(example) if with_layers else {},
    }
    stem.with_suffix(".json").write_text(json.dumps(reference, indent=1) + "\n")
