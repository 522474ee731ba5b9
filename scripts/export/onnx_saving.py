"""Save a model as ONNX, quantise it, and record what Python's onnxruntime makes of it."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path

import numpy as np
import onnx
import torch
from reference import write_reference
from saving import ROOT, Example
from torch import Tensor

# This must be set before onnxruntime is imported, so the functions below import it themselves.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
logging.getLogger().setLevel(logging.ERROR)


def export(example: Example, path: Path, apart: bool = True) -> Path:
    """With `dynamo=False` if the name ends in .legacy.onnx. `apart` gives external data."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        example.model.eval(),
        example.args,
        path,
        kwargs=example.kwargs,
        dynamo=not path.name.endswith(".legacy.onnx"),
        dynamic_shapes=example.dynamic_shapes,
        external_data=apart,
        verbose=False,
    )
    return path


def both_exporters(example: Example, stem: Path) -> list[Path]:
    return [export(example, stem.with_suffix(suffix)) for suffix in (".onnx", ".legacy.onnx")]


def tidy(path: Path) -> None:
    """Ready a file for committing, without this machine's paths."""
    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        for entry in node.metadata_props:
            installed = re.sub(r'"[^"]*/site-packages/', '"/site-packages/', entry.value)
            entry.value = installed.replace(f"{ROOT}/", "")
    path.write_bytes(model.SerializeToString())


def feeds(path: Path, example: Example) -> dict[str, np.ndarray]:
    names = [it.name for it in onnx.load(path, load_external_data=False).graph.input]
    tensors = dict(zip(names, example.args, strict=False)) | example.kwargs
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def quantise(path: Path, example: Example, form: str) -> Path:
    """`form` is dynamic, qdq, qoperator or half."""
    from onnxruntime import quantization
    from onnxruntime.transformers import float16

    class OneBatch(quantization.CalibrationDataReader):
        batches = iter([feeds(path, example)])

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.batches, None)

    quantised, unsigned = path.with_suffix(f".{form}.onnx"), quantization.QuantType.QUInt8
    if form == "half":
        onnx.save(float16.convert_float_to_float16(onnx.load(path), keep_io_types=True), quantised)
    elif form == "dynamic":
        quantization.quantize_dynamic(path, quantised, weight_type=unsigned)
    else:
        layout = quantization.QuantFormat["QDQ" if form == "qdq" else "QOperator"]
        quantization.quantize_static(
            path, quantised, OneBatch(), quant_format=layout, activation_type=unsigned
        )
    return quantised


def write_references(example: Example, stem: Path, files: list[Path]) -> None:
    """PyTorch's figures, and the outputs of each file under FILE/N."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    outputs: dict[str, Tensor] = {}
    for file in files:
        results = onnxruntime.InferenceSession(file, options).run(None, feeds(file, example))
        outputs |= {f"{file.name}/{n}": torch.from_numpy(it) for n, it in enumerate(results)}
    write_reference(example, stem, files, outputs)
