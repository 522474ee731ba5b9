"""Full-size models with a regression planted in each, and what should be blamed for it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import plants
from gate_models import twin
from plants import Plant
from saving import Example, save
from torch import nn

Edit = tuple[str, Plant]


@dataclass
class Regression:
    """Edits go to the layers whose names match, and `culprit` matches those to blame."""

    name: str
    edits: list[Edit]
    culprit: str
    cause: str
    disguises: list[Edit] = field(default_factory=list)


def linear(inputs: int, outputs: int) -> Plant:
    return lambda _: nn.Linear(inputs, outputs)


def with_disguise(name: str, layers: str, plant: Plant, cause: str) -> Regression:
    prefix: Edit = ("", plants.Prefixed)
    return Regression(name, [(layers, plant)], rf"base_model\.{layers}", cause, [prefix])


def plain(name: str, layers: str, plant: Plant, cause: str) -> Regression:
    return Regression(name, [(layers, plant)], layers, cause)


def inserted(blocks: str, index: int, new: str) -> Regression:
    """An equal neighbour cannot be told from the copy once the weights have changed."""
    return Regression("block", [], new, "new layer", [(blocks, plants.with_copy_at(index))])


VIT = r"encoder\.layers\.encoder_layer_"
BERT = r"encoder\.layer\."
GPT = r"transformer\.h\."
REGRESSIONS = {
    "resnet18": [
        plain("kernel", r"layer3\.0\.conv2", lambda _: nn.Conv2d(256, 256, 5, padding=2), "5×5"),
        plain("stride", "conv1", plants.stride_of_one, "stride"),
        plain("double", r"layer1\.0\.conv1", plants.in_double, "float32 → float64"),
        with_disguise(
            "mish", r"layer\d\.\d\.relu", lambda _: plants.SpelledOutMish(), "relu became"
        ),
        inserted("layer2", 1, r"layer2\.[12](\..*)?"),
        Regression(
            "thrice",
            [(r"layer4\.1\.conv1", plants.thrice)],
            r"head\.1\.conv1",
            "conv2d is called 3 times",
            [("", plants.renamed("layer4", "head"))],
        ),
    ],
    "vit_b_16": [
        plain("gelu", VIT + r"\d+\.mlp\.1", lambda _: plants.SpelledOutGelu(), "gelu became"),
        Regression(
            "wider",
            [(VIT + r"5\.mlp\.0", linear(768, 9216)), (VIT + r"5\.mlp\.3", linear(9216, 768))],
            VIT + r"5\.mlp\.0",
            "9216×768",
        ),
        plain("layout", VIT + r"\d+\.mlp\.0", plants.transposed_output, "contiguous"),
        with_disguise("norm", VIT + r"\d+\.ln_1", plants.SpelledOutNorm, "layer_norm became"),
        inserted(r"encoder\.layers", 0, VIT + r"\d+(\..*)?"),
        Regression(
            "thrice",
            [(VIT + r"3\.mlp\.3", plants.thrice)],
            VIT + r"3\.mlp\.4",
            "linear is called 3 times",
            [(VIT + r"\d+\.mlp", plants.after_dropout)],
        ),
    ],
    "minilm": [
        plain(
            "gelu",
            BERT + r"\d\.intermediate\.intermediate_act_fn",
            lambda _: plants.SpelledOutGelu(),
            "gelu became",
        ),
        plain("denormal", BERT + r"2\.output\.dense", plants.with_denormals, "the same work"),
        plain("double", BERT + r"\d\.attention\.output\.dense", plants.in_double, "→ float64"),
        Regression(
            "adapters",
            [(BERT + r"\d\.attention\.self\.(query|value)", plants.Adapter)],
            r".*\.lora_[AB]",
            "new layer",
            [("", plants.Prefixed)],
        ),
        Regression(
            "wider",
            [
                (BERT + r"3\.intermediate\.dense", linear(384, 6144)),
                (BERT + r"3\.output\.dense", linear(6144, 384)),
            ],
            r"body\.layer\.3\.intermediate\.dense",
            "6144×384",
            [("", plants.renamed("encoder", "body"))],
        ),
        Regression(
            "sort",
            [(BERT + r"4\.output\.LayerNorm", plants.sorted_output)],
            BERT + r"4\.output\.norm",
            "new sort",
            [(BERT + r"\d\.output", plants.renamed("LayerNorm", "norm"))],
        ),
    ],
    "distilgpt2": [
        plain("vocabulary", "lm_head", linear(768, 64000), "64000×768"),
        plain("double", GPT + r"\d\.mlp\.c_fc", plants.in_double, "float32 → float64"),
        plain("sort", GPT + r"1\.mlp\.act", plants.sorted_output, "new sort"),
        with_disguise("copy", "lm_head", plants.copied_weight, "contiguous"),
        inserted(r"transformer\.h", 2, GPT + r"\d(\..*)?"),
        Regression(
            "thrice",
            [(GPT + r"[24]\.attn\.c_attn", plants.thrice)],
            GPT + r"[24]\.attention\.c_attn",
            "linear is called 3 times",
            [(GPT + r"\d", plants.renamed("attn", "attention"))],
        ),
    ],
}


def edited(model: nn.Module, layers: str, plant: Plant) -> nn.Module:
    if not layers:
        return plant(model)
    names = [name for name, _ in model.named_modules() if re.fullmatch(layers, name)]
    assert names, f"no layer matches {layers}"
    for name in names:
        model.set_submodule(name, plant(model.get_submodule(name)))
    return model


def write(folder: Path, models: Mapping[str, Callable[[], Example]]) -> None:
    """Every changed model has other weights throughout, so that they give no layer away."""
    index = []
    for model, regressions in REGRESSIONS.items():
        base = models[model]()
        save(base, "exported", folder / model)
        for regression in regressions:
            changed, name = twin(base), f"{model}_{regression.name}"
            for layers, plant in regression.edits + regression.disguises:
                changed.model = edited(changed.model, layers, plant)
            save(changed, "exported", folder / name)
            index.append(
                {"name": name, "baseline": model, "is_disguised": bool(regression.disguises)}
                | {"culprit": regression.culprit, "cause": regression.cause}
            )
    (folder / "index.json").write_text(json.dumps(index, indent=1))


def write_shifted(folder: Path, deep: Example) -> None:
    """The hardest to pair: equal layers with other weights, of which none keeps its name."""
    save(deep, "exported", folder / "deep")
    changed = twin(deep)
    changed.model = plants.Prefixed(edited(changed.model, r"\d+", plants.after_dropout))
    save(changed, "exported", folder / "deep_shifted")
