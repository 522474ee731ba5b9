"""The models that every format, and every version of PyTorch, is compared on."""

from __future__ import annotations

from pathlib import Path

import structure_models as structures
import torch
from reference import write_reference
from saving import Example, save, shrink
from small_models import encoder
from torch.export import Dim

EXPORTS = ["exported", "decomposed"]
ALL_FORMS = ["scripted", "traced", *EXPORTS]


def parity_examples() -> dict[str, tuple[Example, list[str]]]:
    """Models that are compared with what PyTorch says of them."""
    rows = 2 * Dim("half", min=2, max=32)
    symbolic = Example(
        structures.Symbolic(),
        (torch.randn(6, 4), torch.randn(7, 4)),
        dynamic_shapes=({0: rows}, {0: rows + 1}),
    )
    nested_inputs = Example(
        structures.NestedInputs(),
        ([torch.randn(1, 4), torch.randn(2, 4)], (torch.randn(4), torch.randn(4))),
        {"named": {"a": torch.randn(4), "b": torch.randn(4)}, "scale": 0.5, "mode": "abc"}
        | {"flip": True},
    )
    return {
        "nested": (Example(structures.Nested(), (torch.randn(2, 4),)), ALL_FORMS),
        "branches": (Example(structures.Branches(), (torch.ones(1, 4),)), ["scripted"]),
        "convolutions": (Example(structures.Convolutions(), (torch.randn(2, 3, 8, 8),)), ALL_FORMS),
        "nested_inputs": (nested_inputs, ["scripted", "exported"]),
        "stateful": (Example(structures.Stateful(), (torch.randn(2, 4),)), EXPORTS),
        "symbolic": (symbolic, EXPORTS),
        "encoder": (encoder(), EXPORTS),
    }


def write_parity(example: Example, forms: list[str], stem: Path, with_layers: bool = True) -> None:
    files = [save(example, form, stem) for form in forms]
    write_reference(example, stem, files, with_layers=with_layers)
    for file in files:
        shrink(file)
