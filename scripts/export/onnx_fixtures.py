"""The ONNX files that the tests read. Run this file to write them alone."""

from __future__ import annotations

import shutil

import onnx_graphs
import torch
from onnx_saving import both_exporters, export, quantise, tidy, write_references
from saving import ROOT, Example, save, shrink
from torch import Tensor, nn

FOLDER = ROOT / "tests" / "end-to-end" / "fixtures" / "onnx"


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv_1 = nn.Conv2d(16, 16, 3, padding=1, groups=16, bias=False)
        self.bn = nn.BatchNorm2d(16)
        self.relu = nn.ReLU()
        self.conv = nn.Conv2d(16, 16, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.relu(self.conv(self.relu(self.bn(self.conv_1(x)))) + x)


class Net(nn.Module):
    """With names that the older exporter blurs: a list, a second call, and a module passed over."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU())
        self.blocks = nn.ModuleList([Block(), Block()])
        self.mixer = nn.Linear(16, 16)
        self.gate = nn.Linear(16, 16, bias=False)
        self.heads = nn.ModuleDict({"label": nn.Linear(16, 4)})

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for block in self.blocks:
            x = block(x)
        tokens = self.gate(self.mixer(x.flatten(2).transpose(1, 2)).tanh())
        return self.heads["label"](tokens.mean(1))


class Convolutions(nn.Module):
    def __init__(self, taps: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(16, 16, 3, padding=1)
        self.middle = nn.Conv2d(16, 16, taps, padding=taps // 2)
        self.last = nn.Conv2d(16, 16, 3, padding=1)
        self.relu = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        x = self.relu(self.first(x))
        x = self.relu(self.middle(x))
        return self.relu(self.last(x))


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    net = Example(Net(), (torch.randn(1, 3, 8, 8),))
    # Fit the batch norms, or the exporters would drop their biases as equal.
    net.model.train()(torch.randn(8, 3, 8, 8))
    files = both_exporters(net, FOLDER / "net")
    files += [quantise(it, net, form) for it in files for form in ("dynamic", "qdq", "qoperator")]
    files.append(quantise(files[0], net, "half"))
    write_references(net, FOLDER / "net", files)
    for form in ("exported", "traced"):
        shrink(save(net, form, FOLDER / "net"))
    image = (torch.randn(1, 16, 64, 64),)
    for name, taps in [("light", 1), ("heavy", 9)]:
        files.append(export(Example(Convolutions(taps), image), FOLDER / name / "convs.onnx"))
    for file in files:
        tidy(file)
    onnx_graphs.write(FOLDER)


if __name__ == "__main__":
    main()
