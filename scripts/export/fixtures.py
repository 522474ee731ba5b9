"""Write the models and files that the tests read into tests/end-to-end/fixtures/."""

from __future__ import annotations

import shutil

import cause_models
import count_models as counts
import culprit_models
import decoders
import gpu_export
import numpy as np
import onnx_fixtures
import purpose_fixtures
import rarer_fixtures
import shipped_fixtures
import structure_models as structures
import torch
from parity import EXPORTS, parity_examples, write_parity
from safetensors.torch import save_file
from saving import ROOT, Example, export, save, shrink
from torch import nn
from torch.export.passes import move_to_device_pass

FIXTURES = ROOT / "tests" / "end-to-end" / "fixtures"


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


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for name, (example, forms) in parity_examples().items():
        write_parity(example, forms, FIXTURES / "parity" / name)
    for name, (example, forms) in other_examples().items():
        for form in forms:
            shrink(save(example, form, FIXTURES / name))
    other_device()
    gpu_export.main(FIXTURES)
    wrong_files()
    culprit_models.main()
    cause_models.main()
    onnx_fixtures.main()
    decoders.main()
    purpose_fixtures.main(FIXTURES / "purposes")
    rarer_fixtures.main(FIXTURES)
    shipped_fixtures.main(FIXTURES / "shipped")
    np.save(FIXTURES / "ones.npy", np.ones((1, 4), np.float32))
    np.savez(FIXTURES / "signs.npz", plus=np.ones((1, 4), "f"), minus=-np.ones((1, 4), "f"))


if __name__ == "__main__":
    main()
