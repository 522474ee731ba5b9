"""The gate benchmark's models. Twins have other weights, so that nothing passes by identity."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from pathlib import Path

import onnx
import torch
from saving import Example, save
from torch import Tensor, nn


class TwiceConv2d(nn.Conv2d):
    """Does its work again with other weights, which adds its own share of the model's time."""

    again: Tensor

    def forward(self, x: Tensor) -> Tensor:
        self._conv_forward(x, self.again, None)
        return super().forward(x)


class WastefulLinear(nn.Linear):
    """Computes further outputs and drops them, so their number sets the time that it adds."""

    wasted: Tensor

    def forward(self, x: Tensor) -> Tensor:
        nn.functional.linear(x, self.wasted)
        return super().forward(x)


class Stalling(nn.Module):
    """Does `products` matrix products in each call, and `extra` more in one call of `period`."""

    def __init__(self, products: int, extra: int, period: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(128, 128)))
        self.products, self.extra, self.period, self.calls = products, extra, period, 0

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        for _ in range(self.products + (self.extra if self.calls % self.period == 0 else 0)):
            x = x @ self.weight
        return x


def fifty_layers() -> Example:
    layers = [nn.Conv2d(48, 48, 3, padding=1, bias=False) for _ in range(50)]
    for layer in layers:
        # Orthogonal weights keep the activations from fading into denormals or overflowing.
        nn.init.orthogonal_(layer.weight)
    return Example(nn.Sequential(*layers), (torch.randn(1, 48, 16, 16),))


def twin(example: Example) -> Example:
    other = copy.deepcopy(example)
    with torch.no_grad():
        for parameter in other.model.parameters():
            parameter.mul_(1 + 0.01 * torch.randn_like(parameter))
    return other


# Each of these layers takes about 2% of its model's time.
GUILTY_LAYERS = {"resnet50": "layer3.0.conv1", "fifty_layers": "7"}
# Each key is a percentage of MiniLM's time, and its value is how many wasted outputs add that.
WASTED_OUTPUTS = {2: 830, 6: 1790}
PRODUCTS_IN_A_MILLISECOND = 35
# Each pair has the milliseconds of a call, and the number of calls from one stall to the next.
STALLS = [(1, 10), (10, 10), (100, 10), (1, 50), (10, 50)]


def write_wasteful_minilm(example: Example, folder: Path) -> None:
    layer = example.model.get_submodule("encoder.layer.3.intermediate.dense")
    layer.__class__ = WastefulLinear
    for percent, outputs in WASTED_OUTPUTS.items():
        layer.register_buffer("wasted", torch.randn(outputs, 384))
        save(example, "exported", folder / f"minilm_plus_{percent}")


def write_minilm_in_onnx(example: Example, folder: Path) -> None:
    for side, model in {"base": example, "same": twin(example)}.items():
        path = folder / f"minilm_{side}.onnx"
        torch.onnx.export(model.model.eval(), (), path, kwargs=model.kwargs, external_data=False)


def write_stalling_models(folder: Path) -> None:
    """Each stall adds a fifth to the mean."""
    for millis, period in STALLS:
        products = millis * PRODUCTS_IN_A_MILLISECOND
        for side, extra in {"base": 0, "slow": products * period // 5}.items():
            stem = folder / f"stalls_{millis}ms_{period}_{side}"
            save(Example(Stalling(products, extra, period)), "scripted", stem)


def write_chain_of_nodes(folder: Path) -> None:
    """An ONNX graph of 2,000 tiny kernels, each of which costs its profiler more than its run."""
    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    nodes = [
        helper.make_node(("Sin", "Tanh")[at % 2], [f"x{at}"], [f"x{at + 1}"], f"/step.{at}/op")
        for at in range(2000)
    ]
    first, last = (helper.make_tensor_value_info(name, real, [1, 16]) for name in ("x0", "x2000"))
    graph = helper.make_graph(nodes, "chain", [first], [last])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, folder / "chain_2000.onnx")


def write(folder: Path, full_size: Mapping[str, Callable[[], Example]]) -> None:
    write_stalling_models(folder)
    write_chain_of_nodes(folder)
    for name, build in {**full_size, "fifty_layers": fifty_layers}.items():
        example = build()
        save(example, "exported", folder / f"{name}_base")
        changed = twin(example)
        save(changed, "exported", folder / f"{name}_same")
        if name == "minilm":
            write_wasteful_minilm(changed, folder)
            write_minilm_in_onnx(example, folder)
        if name in GUILTY_LAYERS:
            layer = changed.model.get_submodule(GUILTY_LAYERS[name])
            layer.__class__ = TwiceConv2d
            layer.register_buffer("again", layer.get_parameter("weight").detach().flip(0))
            save(changed, "exported", folder / f"{name}_slow")
