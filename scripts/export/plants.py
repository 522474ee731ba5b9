"""Ways to make a layer slower, and to hide which one it is."""

from __future__ import annotations

import copy
import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

Plant = Callable[[Any], nn.Module]


def around(forward: Callable[[Any, Callable[..., Any], Tensor], Any]) -> Plant:
    """Change what a layer does, as an edit of its class would."""

    def plant(layer: Any) -> nn.Module:
        original = type(layer)

        def edited(self: Any, x: Tensor, *rest: Any, **named: Any) -> Any:
            return forward(self, lambda x: original.forward(self, x, *rest, **named), x)

        layer.__class__ = type(original.__name__, (original,), {"forward": edited})
        return layer

    return plant


thrice = around(lambda layer, run, x: (run(x) + run(x) + run(x)) / 3)
sorted_output = around(lambda layer, run, x: run(x).sort().values)
copied_weight = around(lambda layer, run, x: x @ layer.weight.t().contiguous())
transposed_output = around(lambda layer, run, x: run(x).mT.contiguous().mT)


def in_double(layer: Any) -> nn.Module:
    return around(lambda layer, run, x: run(x.double()).float())(layer.double())


class SpelledOutGelu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x.pow(3))))


class SpelledOutMish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * torch.tanh(torch.log1p(torch.exp(x.clamp(max=20))))


class SpelledOutNorm(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.median(-1, keepdim=True).values
        return (
            centred / (centred.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt() * self.weight
            + self.bias
        )


class Adapter(nn.Module):
    """As PEFT wraps a linear layer."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.base_layer = layer
        self.lora_A = nn.Linear(layer.in_features, 128, bias=False)
        self.lora_B = nn.Linear(128, layer.out_features, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.base_layer(x) + self.lora_B(self.lora_A(x))


class Prefixed(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.base_model = model

    def forward(self, *positional: Any, **named: Any) -> Any:
        return self.base_model(*positional, **named)


def stride_of_one(layer: Any) -> nn.Module:
    layer.stride = (1, 1)
    return layer


def with_denormals(layer: Any) -> nn.Module:
    layer.weight.data[:, ::16] = 1e-40
    return layer


def with_copy_at(index: int) -> Plant:
    """Repeat a block of a list, which renumbers those after it."""

    def plant(blocks: Any) -> nn.Module:
        names = [name.rstrip("0123456789") for name, _ in blocks.named_children()]
        grown = [*blocks[:index], copy.deepcopy(blocks[index]), *blocks[index:]]
        for parameter in grown[index].parameters():
            parameter.data.mul_(0.5)
        blocks._modules = OrderedDict((f"{names[0]}{at}", block) for at, block in enumerate(grown))
        return blocks

    return plant


def after_dropout(layers: Any) -> nn.Module:
    return nn.Sequential(nn.Dropout(), *layers)


def renamed(old: str, new: str) -> Plant:
    """Give a child another name, and let the parent's code go on finding it."""

    def plant(parent: Any) -> nn.Module:
        children = parent._modules.items()
        parent._modules = {new if name == old else name: child for name, child in children}
        alias = {old: property(lambda self: getattr(self, new))}
        parent.__class__ = type(type(parent).__name__, (type(parent),), alias)
        return parent

    return plant
