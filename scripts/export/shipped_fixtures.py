"""Write the fixtures for quantised, looping and otherwise awkward files, and for refused ones."""

from __future__ import annotations

import copy
import zipfile
from pathlib import Path

import shipped_models as models
import torch
from count_models import Apply
from parity import write_parity
from quantizing import by_pt2e
from reference import write_reference
from saving import Example, export, save, shrink
from torch import Tensor, nn
from torch._subclasses import FakeTensorMode
from torch.export import Dim
from torchao import quantization


def convolutional() -> Example:
    layers = (nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Linear(4, 5))
    return Example(nn.Sequential(*layers), (torch.randn(1, 3, 6, 6),))


def masked() -> Example:
    inputs = (torch.randn(8, 1), torch.randn(5, 4), torch.randn(3, 4), torch.randn(15))
    return Example(models.Masked(), inputs, dynamic_shapes=({0: Dim.AUTO},) * 4)


def with_outputs_only(folder: Path) -> None:
    """Hooks see no layers in these, so the tests have their counts."""
    rows, matrix = (torch.randn(3, 4),), torch.randn(6, 8)
    narrow = (torch.arange(3).to(torch.uint16), torch.randn(3).to(torch.float8_e4m3fn))
    for name, example, forms in [
        ("looping", Example(models.Looping(), rows), ["exported", "strict", "decomposed"]),
        ("narrow", Example(models.Narrow(), narrow), ["exported"]),
        ("quantizers", Example(models.EveryQuantizer(), (matrix,)), ["exported"]),
        ("quantizers_half", Example(models.EveryQuantizer(), (matrix.half(),)), ["exported"]),
        ("affine", Example(models.EveryAffine(), (matrix,)), ["exported"]),
        ("pt2e", by_pt2e(convolutional()), ["exported", "decomposed"]),
        ("pt2e_dynamic", by_pt2e(convolutional(), dynamic=True), ["exported"]),
        ("pt2e_integer", by_pt2e(convolutional(), integer_form=True), ["exported"]),
    ]:
        write_parity(example, forms, folder / name, with_layers=False)


def functionalized(stem: Path) -> None:
    """Both generations of the wrapper, around aten's operators in place of the custom ones."""
    example, files = Example(models.Wrapped(), (torch.randn(3, 4),)), []
    for version in (1, 2):
        with torch._export.config.patch(enable_auto_functionalized_v2_for_export=version == 2):
            files.append(save(example, "functional", stem.with_name(f"{stem.name}_v{version}")))
        with zipfile.ZipFile(files[-1]) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(files[-1], "w") as archive:
            for name, content in entries.items():
                archive.writestr(name, content.replace(b"torch.ops.acme.", b"torch.ops.aten."))
        shrink(files[-1])
    write_reference(example, stem, files, with_layers=False)


def without_weights(folder: Path) -> None:
    def build() -> Example:
        layers = (nn.Embedding(9, 8), nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 2))
        return Example(nn.Sequential(*layers), (torch.zeros(3, dtype=torch.int64),))

    with torch.device("meta"):
        shrink(save(build(), "exported", folder / "meta"))
    with FakeTensorMode():
        example = build()
    shrink(save(example, "exported", folder / "fake"))


def refused_and_mended(refused: Path, mended: Path) -> None:
    """Each of `refused` has a namesake in `mended`, made by following the error's advice."""
    rows = (torch.randn(3, 4),)
    vmapped = Example(models.Vmapped(), rows)
    shrink(save(vmapped, "exported", refused / "vmap"))
    write_parity(vmapped, ["functional"], mended / "vmap", with_layers=False)
    shrink(save(Example(models.PrefixSums("pointwise"), rows), "exported", refused / "prefix_sums"))
    generic = Example(models.PrefixSums("generic"), rows)
    write_parity(generic, ["functional"], mended / "prefix_sums", with_layers=False)

    for name, config in {
        "torchao": quantization.Int8WeightOnlyConfig(),
        "torchao_dynamic": quantization.Int8DynamicActivationInt8WeightConfig(),
        "torchao_grouped": quantization.Int8DynamicActivationIntxWeightConfig(),
        "torchao_float8": quantization.Float8WeightOnlyConfig(),
    }.items():
        subclassed = Example(nn.Sequential(nn.Linear(32, 8)), (torch.randn(2, 32),))
        quantization.quantize_(subclassed.model, config)
        if name == "torchao":
            shrink(save(subclassed, "exported", refused / name))
        # The oldest libtorch that is accepted has no product of unsigned bytes.
        folder = mended / "newest" if name == "torchao_dynamic" else mended
        write_parity(subclassed, ["functional"], folder / name, with_layers=False)

    def tripled(x: Tensor) -> Tensor:
        return x * 3

    operator = torch.library.custom_op("acme::tripled", tripled, mutates_args=())
    operator.register_fake(torch.empty_like)
    custom = Example(Apply(torch.ops.acme.tripled), rows)
    for form in ("exported", "traced"):
        shrink(save(custom, form, refused / "python_op"))
    program = export(custom, False).run_decompositions({torch.ops.acme.tripled.default: tripled})
    files = [
        mended / "python_op.pt2",
        save(Example(Apply(tripled), rows), "traced", mended / "python_op"),
    ]
    torch.export.save(program, files[0])
    write_reference(custom, mended / "python_op", files, with_layers=False)

    plain = convolutional()
    scripted = torch.jit.script(copy.deepcopy(plain.model).eval())
    files.append(refused / "optimized.pt")
    torch.jit.optimize_for_inference(scripted).save(files[-1])
    write_parity(plain, ["frozen"], mended / "optimized", with_layers=False)
    for file in files:
        shrink(file)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    sliced = Example(models.Sliced(), (torch.randn(2, 4),))
    write_parity(sliced, ["exported", "decomposed"], folder / "layers" / "sliced")
    write_parity(masked(), ["exported"], folder / "layers" / "masked")
    with_outputs_only(folder / "outputs")
    functionalized(folder / "outputs" / "wrapped")
    without_weights(folder)
    counts = Example(models.ReturnsNarrow(), (torch.arange(3).to(torch.uint32),))
    shrink(save(counts, "exported", folder / "unsigned"))
    refused_and_mended(folder / "refused", folder / "mended")
