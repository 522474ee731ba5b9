"""Write pairs of models whose cause is easy to miss, and graphs whose branches share their names.

Run this file to write them alone.
"""

from __future__ import annotations

import shutil
from collections import OrderedDict
from typing import Any

import numpy as np
import onnx
import torch
from onnx import GraphProto, ModelProto, NodeProto, numpy_helper
from onnx_graphs import BOOL, FLOAT, declare, graph, model, node, small
from saving import ROOT, Example, save, shrink
from torch import Tensor, nn
from torch.nn import functional as F

FOLDER = ROOT / "tests" / "end-to-end" / "fixtures" / "causes"


class Normalised(nn.Module):
    """A wrapper that adds work of its own."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x / x.abs().median(dim=-1, keepdim=True).values)


class Attention(nn.Module):
    def __init__(self, masked: bool) -> None:
        super().__init__()
        self.mask = nn.Buffer(torch.zeros(64, 64)) if masked else None

    def forward(self, x: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(x, x, x, attn_mask=self.mask)


class Sorting(nn.Module):
    """An activation that takes over ten times as long as a ReLU."""

    def forward(self, x: Tensor) -> Tensor:
        return x.sort().values


def pytorch_examples() -> dict[str, Example]:
    def named(**layers: nn.Module) -> nn.Sequential:
        return nn.Sequential(OrderedDict(layers))

    def blocks(activation: type[nn.Module]) -> nn.Module:
        return named(blocks=nn.Sequential(*(named(act=activation()) for _ in range(3))))

    rows, heads = (torch.ones(2048, 16),), (torch.zeros(1, 2, 64, 8),)
    return {
        "plain": Example(named(stem=nn.ReLU(), fc=nn.Linear(16, 2)), rows),
        "wrapped": Example(named(stem=nn.ReLU(), fc=Normalised(nn.Linear(16, 2))), rows),
        "unmasked": Example(named(attention=Attention(False)), heads),
        "masked": Example(named(attention=Attention(True)), heads),
        "blocks": Example(blocks(nn.ReLU), rows),
        "sorting_blocks": Example(blocks(Sorting), rows),
    }


def linear(is_wrapped: bool) -> ModelProto:
    """As `plain` and `wrapped` above, with a sort for the median that ONNX lacks."""
    nodes, weights = [node("Relu", "x", "a", "/stem/Relu")], {"w": small(16, 2)}
    if is_wrapped:
        weights["all"] = np.array([16])
        nodes.append(node("TopK", "a,all", "b,order", "/fc/TopK"))
        nodes.append(node("MatMul", "b,w", "y", "/fc/inner/MatMul"))
    else:
        nodes.append(node("MatMul", "a,w", "y", "/fc/MatMul"))
    return model(graph(nodes, {"x": [2048, 16]}, weights, ["y"]))


def with_attributes(is_new: bool) -> ModelProto:
    """One layer for each kind of attribute. `same` only writes its defaults out."""

    def either(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        return new if is_new else old

    level = either({"accuracy_level": 4}, {}) | {"K": 32, "N": 8, "bits": 4, "block_size": 32}
    defaults = either({}, {"strides": [1, 1], "pads": [0] * 4, "group": 1, "kernel_shape": [1, 1]})
    count = 400 if is_new else 20
    table: dict[str, Any] = {"keys_floats": [float(it) for it in range(count)]}
    table["values_floats"] = table["keys_floats"]
    nodes = [
        node("com.microsoft:MatMulNBits", "x,packed,scales", "a", "/fc/MatMul_Q4", **level),
        node("Softmax", "x", "b", "/softmax/Softmax", **either({}, {"axis": 0})),
        node("Pad", "x,pads", "c", "/pad/Pad", mode="edge" if is_new else "reflect"),
        node("LeakyRelu", "x", "d", "/act/LeakyRelu", alpha=0.2 if is_new else 0.1),
        node("ai.onnx.ml:LabelEncoder", "x", "e", "/table/LabelEncoder", **table),
        node("Conv", "image,filters", "f", "/same/Conv", **defaults),
    ]
    weights = {
        "packed": np.ones((8, 1, 16), np.uint8),
        "scales": small(8),
        "pads": np.ones(4, np.int64),
        "filters": small(16, 16, 1, 1),
    }
    proto = model(graph(nodes, {"x": [256, 32], "image": [1, 16, 16, 16]}, weights))
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 2))
    return proto


def convolution(weights_are_inputs: bool) -> ModelProto:
    """The second form is what `keep_initializers_as_inputs=True` writes."""
    statistics = {f"bn.{name}": small(16) for name in ("weight", "bias", "mean", "var")}
    nodes = [
        node("Conv", "x,conv.weight", "a", "/conv/Conv"),
        node("BatchNormalization", ",".join(["a", *statistics]), "y", "/bn/BatchNormalization"),
    ]
    weights = {"conv.weight": small(16, 16, 1, 1)} | statistics
    main = graph(nodes, {"x": [1, 16, 64, 64]}, weights, ["y"])
    if weights_are_inputs:
        main.input.extend(declare(name, FLOAT, array.shape) for name, array in weights.items())
    return model(main)


def choice(with_cache: list[NodeProto], without: list[NodeProto], output: str = "y") -> NodeProto:
    def branch(nodes: list[NodeProto]) -> GraphProto:
        return graph(nodes, {}, outputs=[nodes[-1].output[0]])

    branches = {"then_branch": branch(with_cache), "else_branch": branch(without)}
    return node("If", "use_cache_branch", output, f"if_{output}", **branches)


def merged(root: NodeProto, fixed_choice: bool | None = None) -> ModelProto:
    """As Optimum's decoder_model_merged.onnx. `step` is 1 token, and `prompt` is 4."""
    weights = {"fc.weight": small(8, 8), "head.weight": small(8, 10)}
    main = graph([root], {"step": [1, 8], "prompt": [4, 8]}, weights)
    if fixed_choice is None:
        main.input.append(declare("use_cache_branch", BOOL, [1]))
    else:
        flag = numpy_helper.from_array(np.array([fixed_choice]), "use_cache_branch")
        main.initializer.append(flag)
    proto = model(main)
    proto.producer_name = "pytorch"
    return proto


def merged_decoders() -> dict[str, ModelProto]:
    def decoder(tokens: str, head: str = "/head/MatMul") -> list[NodeProto]:
        return [
            node("MatMul", f"{tokens},fc.weight", "hidden", "/fc/MatMul"),
            node("MatMul", "hidden,head.weight", "scores", head),
        ]

    step, prompt = decoder("step"), decoder("prompt")
    # The optimiser removes the one node that tells these branches apart.
    copying = [node("Identity", "step", "copy", "/Identity"), *decoder("copy")]
    # One name is a product in one branch, and an activation in the other.
    swapped = [node("Relu", "step", "hidden", "/fc/MatMul"), step[1]]
    inner = [[choice(it, it, "inner")] for it in (step, prompt)]
    return {
        "merged": merged(choice(step, prompt)),
        "merged_alike_once_optimised": merged(choice(copying, prompt)),
        "merged_with_other_types": merged(choice(swapped, prompt)),
        "merged_nested": merged(choice(inner[0], inner[1])),
        "merged_fixed_true": merged(choice(decoder("step", "/head/MatMul_1"), prompt), True),
        "merged_fixed_false": merged(choice(decoder("step", "/head/MatMul_1"), prompt), False),
    }


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, example in pytorch_examples().items():
        for form in ("exported", "traced"):
            shrink(save(example, form, FOLDER / name))
    graphs = merged_decoders() | {
        "plain": linear(False),
        "wrapped": linear(True),
        "attributes_old": with_attributes(False),
        "attributes_new": with_attributes(True),
        "constant_weights": convolution(False),
        "weights_as_inputs": convolution(True),
    }
    for name, proto in graphs.items():
        onnx.save(proto, FOLDER / f"{name}.onnx")


if __name__ == "__main__":
    main()
