"""Save a model in each format that the harness reads."""

from __future__ import annotations

import json
import warnings
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

ROOT = Path(__file__).resolve().parents[2]
SUFFIXES = {
    "scripted": ".scripted.pt",
    "traced": ".traced.pt",
    "frozen": ".frozen.pt",
    "exported": ".pt2",
    "decomposed": ".decomposed.pt2",
    "functional": ".functional.pt2",
    "strict": ".strict.pt2",
    "compiled": ".compiled.pt2",
    "profiled": ".profiled.pt2",
}
KERNEL_PROFILING = {"cpp.enable_kernel_profile": True, "trace.provenance_tracking_level": 1}

# TorchScript is deprecated, and says so on every call.
warnings.filterwarnings("ignore", category=DeprecationWarning)
warnings.filterwarnings("ignore", category=FutureWarning)


@dataclass
class Example:
    """A model, with inputs that it accepts."""

    model: nn.Module
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    dynamic_shapes: Any = None


def export(example: Example, decompose: bool) -> torch.export.ExportedProgram:
    program = torch.export.export(
        example.model, example.args, example.kwargs, dynamic_shapes=example.dynamic_shapes
    )
    return program.run_decompositions() if decompose else program


def save(example: Example, form: str, stem: Path) -> Path:
    path = stem.with_name(stem.name + SUFFIXES[form])
    path.parent.mkdir(parents=True, exist_ok=True)
    model = example.model.eval()
    if form == "scripted":
        torch.jit.script(model).save(path)
    elif form == "traced":
        torch.jit.trace(model, example.args, strict=False, check_trace=False).save(path)
    elif form == "frozen":
        torch.jit.freeze(torch.jit.script(model)).save(path)
    elif form == "functional":
        torch.export.save(export(example, False).run_decompositions({}), path)
    elif form == "strict":
        program = torch.export.export(model, example.args, example.kwargs, strict=True)
        torch.export.save(program, path)
    elif form == "profiled":
        torch._inductor.aoti_compile_and_package(
            export(example, False), package_path=str(path), inductor_configs=dict(KERNEL_PROFILING)
        )
    elif form == "compiled":
        torch._inductor.aoti_compile_and_package(export(example, False), package_path=str(path))
    else:
        torch.export.save(export(example, form == "decomposed"), path)
    return path


def without_stacks(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in ("stack_trace", "from_node")}


def shrink(path: Path, keep_sources: bool = False) -> None:
    """Compress an archive for committing, without the source maps that name this machine."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            if name.endswith("models/model.json") and not keep_sources:
                content = json.dumps(json.loads(content, object_hook=without_stacks)).encode()
            is_source_map = name.endswith(".debug_pkl") and not keep_sources
            if not is_source_map and not name.endswith("serialization_id"):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
