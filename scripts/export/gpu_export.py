"""An archive as PyTorch would save it on a GPU, made without one."""

from __future__ import annotations

import io
import json
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from saving import Example, save, shrink
from torch import Tensor, nn

ON_THE_CPU = ("b_scale", "rows")


class Mixed(nn.Module):
    """`head` is a view of `table`. `scale` and `rows` are to stay on the CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(2, 4))
        self.register_buffer("head", self.table[0])
        self.register_buffer("scale", torch.tensor(2.0))

    def forward(self, x: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        self.head.copy_(x * self.scale)
        return self.table.nonzero(), self.table[rows]


def with_devices(program: dict[str, Any]) -> dict[str, Any]:
    for name, meta in program["graph_module"]["graph"]["tensor_values"].items():
        if name not in ON_THE_CPU:
            meta["device"] = {"type": "cuda", "index": 0}
    return program


def main(fixtures: Path) -> None:
    arguments = (torch.tensor([1.0, 0.0, 1.0, 1.0]), torch.tensor([1]))
    path, samples = save(Example(Mixed(), arguments), "exported", fixtures / "gpu"), io.BytesIO()
    with mock.patch("torch.serialization.location_tag", side_effect=["cuda:0", "cpu"]):
        torch.save((arguments, {}), samples)
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            if name.endswith("models/model.json"):
                content = json.dumps(with_devices(json.loads(content))).encode()
            archive.writestr(name, samples.getvalue() if "sample_inputs" in name else content)
    shrink(path)
