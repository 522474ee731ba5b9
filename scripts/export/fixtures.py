"""Write the models and files that the tests read into tests/end-to-end/fixtures/."""

from __future__ import annotations

import shutil
from pathlib import Path

import count_models as counts
import culprit_models
import decoders
import numpy as np
import onnx_fixtures
import rarer_fixtures
import structure_models as structures
import torch
from reference import write_reference
from safetensors.torch import save_file
from saving import ROOT, Example, export, save, shrink
from small_models import encoder
from torch import nn
from torch.export import Dim
from torch.export.passes import move_to_device_pass

FIXTURES = ROOT / "tests" / "end-to-end" / "fixtures"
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


def other_examples() -> dict[str, tuple[Example, list[str]]]:
    seed = (torch.zeros(1),)
    denormal = nn.Sequential(nn.Linear(8, 8))
    nn.init.constant_(denormal[0].weight, 1e-40)
    fused = counts.zeroed(nn.TransformerEncoderLayer(512, 4, 512, batch_first=True))
    square = (torch.zeros(128, 128),)
    return {
        "stack": (Example(structures.Stack(1), square), ["scripted", "exported"]),
        "stack_heavy": (Example(structures.Stack(100)), ["scripted"]),
        "stack_grown": (Example(structures.Stack(100, extra=True)), ["scripted"]),
        "busy_parent": (Example(nn.Sequential(structures.BusyParent())), ["scripted"]),
        "changes_its_input": (Example(structures.ChangesItsInput()), ["scripted"]),
        "forks": (Example(structures.Forks()), ["scripted"]),
        "inverts": (Example(structures.Inverts()), ["scripted"]),
        "misbehaves": (Example(structures.Misbehaves()), ["scripted"]),
        "denormal": (Example(denormal), ["scripted"]),
        "wrapped": (Example(structures.Wrapped(), (torch.ones(2, 4),)), EXPORTS),
        "loops": (Example(structures.Loops(), (torch.ones(2),)), ["exported"]),
        "linear": (Example(nn.Sequential(nn.Linear(2, 3))), ["frozen"]),
        "kinds": (Example(counts.float_kinds(), seed), ["traced", *EXPORTS]),
        "quantized": (Example(counts.torchscript_only_kinds(), seed), ["traced"]),
        "fused_encoder_layer": (Example(fused), ["scripted"]),
        "fused_attention": (Example(counts.SelfAttention()), ["scripted"]),
    }


def other_device() -> None:
    """An export whose every device is one that no machine can run on."""
    program = export(parity_examples()["symbolic"][0], decompose=False)
    weights = dict(program.state_dict)
    program = move_to_device_pass(program, "meta")
    program.state_dict.update(weights)
    torch.export.save(program, FIXTURES / "other_device.pt2")
    shrink(FIXTURES / "other_device.pt2")


def wrong_files() -> None:
    model = nn.Sequential(nn.Linear(4, 4), nn.Dropout())
    torch.save(model.state_dict(), FIXTURES / "state_dict.pt")
    torch.save(model, FIXTURES / "pickled_module.pt")
    torch.save(model.state_dict(), FIXTURES / "legacy.pt", _use_new_zipfile_serialization=False)
    save_file(model.state_dict(), FIXTURES / "weights.safetensors")
    torch.jit.trace(model.train(), torch.ones(1, 4), check_trace=False).save(
        FIXTURES / "training.traced.pt"
    )
    shrink(FIXTURES / "training.traced.pt")

    @torch.library.custom_op("acme::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    double.register_fake(torch.empty_like)
    example = Example(counts.Apply(torch.ops.acme.double), (torch.ones(2),))
    for form in ("traced", "exported"):
        shrink(save(example, form, FIXTURES / "custom_op"))


def write_parity(example: Example, forms: list[str], stem: Path) -> None:
    files = [save(example, form, stem) for form in forms]
    write_reference(example, stem, files)
    for file in files:
        shrink(file)


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for name, (example, forms) in parity_examples().items():
        write_parity(example, forms, FIXTURES / "parity" / name)
    for name, (example, forms) in other_examples().items():
        for form in forms:
            shrink(save(example, form, FIXTURES / name))
    other_device()
    wrong_files()
    culprit_models.main()
    onnx_fixtures.main()
    decoders.main()
    rarer_fixtures.main(FIXTURES)
    np.save(FIXTURES / "ones.npy", np.ones((1, 4), np.float32))
    np.savez(FIXTURES / "signs.npz", plus=np.ones((1, 4), "f"), minus=-np.ones((1, 4), "f"))


if __name__ == "__main__":
    main()
