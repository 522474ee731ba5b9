"""Write pairs of models whose difference is easy to blame on the wrong layer, with their lines.

The tests find those lines by their text, so write the files again after any edit.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections import OrderedDict
from pathlib import Path

import torch
from saving import ROOT, Example, save, shrink
from torch import Tensor, nn

FOLDER = ROOT / "tests" / "end-to-end" / "fixtures" / "culprits"
WIDTH = 256


def linear(inputs: int = WIDTH, outputs: int = WIDTH) -> nn.Linear:
    """Zeros compress, and leave only the structure to pair layers by."""
    layer = nn.Linear(inputs, outputs)
    layer.weight.data.zero_()
    layer.bias.data.zero_()
    return layer


class Adapted(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.base_layer = linear()
        self.down, self.up = linear(outputs=16 * WIDTH), linear(inputs=16 * WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        result = self.base_layer(x)
        return result + self.up(self.down(x))


class Frames(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(64, 4, 1, stride=8)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x.permute(0, 3, 1, 2))


class CopiedFrames(Frames):
    def forward(self, x: Tensor) -> Tensor:
        copied = x.permute(0, 3, 1, 2).contiguous()
        return self.conv(copied)


class Rows(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.view(1024, 1024)


class Columns(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.view(1024, 1024).t()


class Consumer(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.contiguous()[0] + 1


def examples() -> dict[str, Example]:
    def mlp(*first: nn.Module) -> nn.Sequential:
        return nn.Sequential(*first, nn.ReLU(), linear(), nn.ReLU(), linear())

    def feeding(producer: nn.Module) -> Example:
        layers = OrderedDict(producer=producer, consumer=Consumer())
        return Example(nn.Sequential(layers), (torch.zeros(1024 * 1024),))

    rows, frames = torch.zeros(128, WIDTH), torch.zeros(1, 128, 128, 64)
    return {
        "mlp": Example(mlp(linear()), (rows,)),
        "shifted": Example(mlp(nn.Dropout(), linear()), (rows,)),
        "adapted": Example(nn.Sequential(OrderedDict(wrapped=mlp(Adapted()))), (rows,)),
        "bfloat16": Example(mlp(linear()).bfloat16(), (rows.bfloat16(),)),
        "frames": Example(Frames(), (frames,)),
        "copied": Example(CopiedFrames(), (frames,)),
        "rows": feeding(Rows()),
        "columns": feeding(Columns()),
    }


def write() -> None:
    torch.manual_seed(0)
    for name, example in examples().items():
        for form in ("exported", "traced", "scripted"):
            shrink(save(example, form, FOLDER / name), keep_sources=True)


def main() -> None:
    """Import everything through links, so that the paths in the files are no real machine's."""
    with tempfile.TemporaryDirectory(prefix="exporter-") as folder:
        project, packages = Path(folder, "project"), Path(folder, "site-packages")
        project.symlink_to(ROOT)
        packages.symlink_to(Path(torch.__file__).parents[1])
        environment = os.environ | {"PYTHONPATH": f"{project}/scripts/export:{packages}"}
        command = [sys.executable, "-c", "import culprit_models; culprit_models.write()"]
        subprocess.run(command, cwd=folder, env=environment, check=True)


if __name__ == "__main__":
    main()
