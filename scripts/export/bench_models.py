"""Models for the benchmarks. Run this file to write the committed ones into benches/models/."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from saving import ROOT, Example, save, shrink
from torch import Tensor, nn


class Rung(nn.Module):
    """Repeats one unit of work, so that a variant's extra time is known by construction."""

    def __init__(self, repeats: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((32, 32, 3, 3), 1 / 256))
        self.repeats = repeats

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(self.repeats):
            x = F.conv2d(x, self.weight, padding=1).relu()
        return x


def ladder(each: int, eighth: int) -> Example:
    return Example(nn.Sequential(*(Rung(eighth if index == 7 else each) for index in range(20))))


def deep(layers: int) -> Example:
    """Blocks of 49 small layers, `layers` modules in all."""
    blocks = (nn.Sequential(*(nn.Linear(16, 16) for _ in range(49))) for _ in range(layers // 50))
    return Example(nn.Sequential(*blocks), (torch.randn(1, 16),))


def main() -> None:
    for name, example in {
        "ladder": ladder(5, 5),
        "ladder_one_layer_tenfold": ladder(5, 50),
    }.items():
        shrink(save(example, "scripted", ROOT / "benches" / "models" / name))


if __name__ == "__main__":
    main()
