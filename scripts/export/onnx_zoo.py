"""The zoo's ONNX models."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path

import torch
from onnx_saving import both_exporters, export, quantise, write_references
from saving import Example
from torch import nn

QUANTISED = {"resnet18": ["qdq"], "mobilenet_v3_small": ["dynamic"], "vit_b_16": []}


def published_minilm(folder: Path, example: Example) -> None:
    from huggingface_hub import hf_hub_download

    files = []
    for theirs, ours in [("model", "minilm"), ("model_quantized", "minilm.dynamic")]:
        fetched = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{theirs}.onnx")
        files.append(Path(shutil.copyfile(fetched, folder / f"{ours}.onnx")))
    # The downloaded files have no pooler, so PyTorch's model must not have one either.
    example.model.pooler = None
    types = torch.zeros_like(example.kwargs["input_ids"])
    example = Example(example.model, kwargs=example.kwargs | {"token_type_ids": types})
    write_references(example, folder / "minilm", files)


def tiny_kernels(folder: Path) -> None:
    """300 kernels, each far shorter than the profiler's work on it."""
    links = [layer for _ in range(150) for layer in (nn.Linear(16, 16), nn.Tanh())]
    export(Example(nn.Sequential(*links), (torch.zeros(1, 16),)), folder / "chain.legacy.onnx")


def write(folder: Path, vision: Callable[[str], Example], minilm: Callable[[], Example]) -> None:
    for name, forms in QUANTISED.items():
        example = vision(name)
        files = both_exporters(example, folder / name)
        files += [quantise(files[0], example, form) for form in forms]
        write_references(example, folder / name, files)
        if name == "resnet18":
            # A 7×13 kernel does ten times the work of the 3×3 one that it replaces.
            heavy = nn.Conv2d(128, 128, (7, 13), padding=(3, 6), bias=False)
            example.model.set_submodule("layer2.1.conv1", heavy)
            export(example, folder / "resnet18_heavy.onnx")
    published_minilm(folder, minilm())
    tiny_kernels(folder)
