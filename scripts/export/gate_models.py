"""The gate benchmark's models. Twins have other weights, so that nothing passes by identity."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from saving import Example, save
from torch import Tensor, nn


class TwiceConv2d(nn.Conv2d):
    """Does its work again with other weights, which adds its own share of the model's time."""

    again: Tensor

    def forward(self, x: Tensor) -> Tensor:
        self._conv_forward(x, self.again, None)
        return super().forward(x)


def fifty_layers() -> Example:
    layers = [nn.Conv2d(48, 48, 3, padding=1, bias=False) for _ in range(50)]
    for layer in layers:
        # Neither fading into denormals nor overflowing.
        nn.init.orthogonal_(layer.weight)
    return Example(nn.Sequential(*layers), (torch.randn(1, 48, 16, 16),))


def seconds_long() -> Example:
    layers = [nn.Linear(2048, 2048, bias=False) for _ in range(4)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight)
    return Example(nn.Sequential(*(layers * 5)), (torch.randn(2048, 2048),))


def twin(example: Example) -> Example:
    other = copy.deepcopy(example)
    with torch.no_grad():
        for parameter in other.model.parameters():
            parameter.mul_(1 + 0.01 * torch.randn_like(parameter))
    return other


# The layer of each that takes about 2% of its time.
GUILTY_LAYERS = {"resnet50": "layer3.0.conv1", "fifty_layers": "7"}


def write(folder: Path, full_size: Mapping[str, Callable[[], Example]]) -> None:
    save(seconds_long(), "exported", folder / "seconds_long")
    for name, build in {**full_size, "fifty_layers": fifty_layers}.items():
        example = build()
        save(example, "exported", folder / f"{name}_base")
        changed = twin(example)
        save(changed, "exported", folder / f"{name}_same")
        if name in GUILTY_LAYERS:
            layer = changed.model.get_submodule(GUILTY_LAYERS[name])
            layer.__class__ = TwiceConv2d
            layer.register_buffer("again", layer.get_parameter("weight").detach().flip(0))
            save(changed, "exported", folder / f"{name}_slow")
