"""AOTInductor packages with their archives. They are machine code, so are built where they run."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from reference import write_reference
from saving import Example, save
from small_models import encoder
from torch import Tensor, nn


class Mixer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())
        self.body = nn.Conv2d(8, 8, 3, padding=1)
        self.head = nn.Linear(16, 24)

    def forward(self, image: Tensor, columns: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        return self.body(self.stem(image)), self.head(columns.sin()) + offsets


def mixer() -> Example:
    """Its inputs are channels-last, transposed, and with gaps."""
    image = torch.randn(1, 3, 16, 16).contiguous(memory_format=torch.channels_last)
    return Example(Mixer(), (image, torch.randn(16, 12).t(), torch.randn(12, 48)[:, ::2]))


def plant(example: Example, after: str, *layers: nn.Module) -> None:
    parts = OrderedDict(kept=example.model.get_submodule(after), planted=nn.Sequential(*layers))
    example.model.set_submodule(after, nn.Sequential(parts))


def with_source(example: Example, stem: Path, forms: list[str]) -> None:
    # A package has its number of threads compiled in.
    torch.set_num_threads(1)
    save(example, "exported", stem)
    write_reference(example, stem, [save(example, form, stem) for form in forms])


def small(folder: Path) -> None:
    with_source(encoder(), folder / "encoder", ["compiled"])
    example = mixer()
    with_source(example, folder / "mixer", ["profiled"])
    save(example, "decomposed", folder / "mixer")
    save(mixer(), "exported", folder / "mixer_retrained")
    plant(example, "body", nn.Conv2d(8, 8, 63, padding=31))
    with_source(example, folder / "mixer_heavy", ["profiled"])


def full_size(folder: Path, models: Mapping[str, Callable[[], Example]]) -> None:
    for name, after, layers in [
        ("mobilenet_v3_small", "features.5", [nn.Conv2d(40, 40, 9, padding=4)]),
        (
            "minilm",
            "encoder.layer.3.output.LayerNorm",
            [nn.Linear(384, 3072), nn.Linear(3072, 384)],
        ),
    ]:
        example = replace(models[name](), dynamic_shapes=None)
        with_source(example, folder / name, ["compiled", "profiled"])
        plant(example, after, *layers)
        with_source(example, folder / f"{name}_heavy", ["profiled"])


def quantized(stem: Path, example: Example) -> None:
    """Only freezing turns the reference form into integer kernels."""
    from quantizing import by_pt2e

    torch.set_num_threads(1)
    versions = {stem: example, stem.with_name(f"{stem.name}_int8"): by_pt2e(example)}
    with torch.no_grad(), torch._inductor.config.patch(freezing=True):
        for path, version in versions.items():
            for form in ("exported", "profiled"):
                save(version, form, path)
