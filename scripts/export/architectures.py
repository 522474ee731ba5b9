"""Export tiny architectures into zoo/architectures/, each with PyTorch's own figures beside it."""

from __future__ import annotations

import copy
import json
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
from architecture_table import ARCHITECTURES, Builder
from reference import write_reference
from saving import ROOT, Example
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

FOLDER = ROOT / "zoo" / "architectures"


def outputs_of(model: nn.Module, example: Example) -> list[Tensor]:
    args, kwargs = copy.deepcopy((example.args, example.kwargs))
    with torch.no_grad():
        return [leaf for leaf in tree_leaves(model(*args, **kwargs)) if isinstance(leaf, Tensor)]


def enliven(example: Example) -> None:
    """Make every part of an untrained model show in its outputs."""
    model = example.model.eval()
    # Heads, gates and codebooks that start at zero would hide whatever feeds them.
    codebooks = [buffer for name, buffer in model.named_buffers() if name.endswith(".embed")]
    for tensor in [*model.parameters(), *codebooks]:
        if not tensor.any():
            nn.init.normal_(tensor, std=0.02)
    # Untrained batch norms let activations fade. Fit them to the inputs.
    for module in model.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.train().momentum = None
    outputs_of(model, example)
    model.eval()


def require_telling_outputs(example: Example) -> None:
    outputs = outputs_of(example.model, example)
    if not outputs:
        raise ValueError("it returns no tensor")
    for index, output in enumerate(outputs):
        if not output.isfinite().all() or (output.is_floating_point() and not output.any()):
            raise ValueError(f"output {index} is all zero or not finite")


class Refusal(Exception):
    """PyTorch failed at one step of the round trip."""


def round_trip(example: Example, exporter: Callable[..., Any], path: Path) -> ExportedProgram:
    step = "export"
    try:
        program = exporter(copy.deepcopy(example.model), example.args, example.kwargs)
        step = "save"
        torch.export.save(program, path)
        step = "load"
        program = torch.export.load(path)
        step = "run"
        outputs_of(program.module(), example)
    except Exception as error:
        path.unlink(missing_ok=True)
        first_line = str(error).strip().partition("\n")[0]
        raise Refusal(f"cannot {step} it: {type(error).__name__}: {first_line}") from error
    return program


def libraries_for(program: ExportedProgram) -> dict[str, Any]:
    if not any(str(node.target).startswith("torchvision.") for node in program.graph.nodes):
        return {}
    return {
        "custom_ops": [str(path) for path in Path(torchvision.__file__).parent.glob("_C*.so")],
        "library_path": str(Path(torch.__file__).parent / "lib"),
    }


def export_somehow(example: Example, path: Path) -> dict[str, Any]:
    """Returns the exporter that took the model and the libraries needed, or each one's error."""
    errors = []
    # Where a branch depends on a tensor's values, `draft_export` takes the example's branch.
    for exporter in (torch.export.export, torch.export.draft_export):
        try:
            program = round_trip(example, exporter, path)
            return {"exporter": exporter.__name__, **libraries_for(program)}
        except Refusal as refusal:
            path.with_suffix(f".{exporter.__name__}.txt").write_text(traceback.format_exc())
            errors.append(f"`{exporter.__name__}` {refusal}")
    return {"refusal": "; ".join(errors)}


def export_one(name: str, build: Builder) -> str:
    """Write NAME.export.json last, so that it stands for a finished attempt."""
    stem = FOLDER / name
    for stale in FOLDER.glob(f"{name}.*"):
        stale.unlink()
    torch.manual_seed(0)
    example = build()
    enliven(example)
    require_telling_outputs(example)
    archive = stem.with_suffix(".pt2")
    write_reference(example, stem, [archive])
    outcome = export_somehow(example, archive)
    stem.with_suffix(".export.json").write_text(json.dumps(outcome) + "\n")
    return outcome.get("refusal") or f"saved from `{outcome['exporter']}`"


def main(names: list[str]) -> None:
    builders = {name: build for group in ARCHITECTURES.values() for name, build in group.items()}
    if unknown := [name for name in names if name not in builders]:
        sys.exit(f"no such architecture: {', '.join(unknown)}. There are: {', '.join(builders)}")
    torch.set_num_threads(1)
    FOLDER.mkdir(parents=True, exist_ok=True)
    index = [[field, name] for field, group in ARCHITECTURES.items() for name in group]
    (FOLDER / "index.json").write_text(json.dumps(index) + "\n")
    for name in names or builders:
        start = time.monotonic()
        try:
            outcome = export_one(name, builders[name])
        except Exception:
            # This is a mistake in architecture_table.py and not a limit of PyTorch. No files are
            # written, so the comparison fails.
            outcome = f"not built\n{traceback.format_exc(limit=-3)}"
        print(f"{name} ({time.monotonic() - start:.0f} s): {outcome}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
