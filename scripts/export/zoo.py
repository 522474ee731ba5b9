"""Export full-size models into zoo/, each with PyTorch's own figures beside it."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import compiled_zoo
import gate_models
import llm_zoo
import onnx_zoo
import regressions
import torch
import torchvision
from bench_models import deep
from reference import write_reference
from saving import ROOT, Example, save
from torch import Tensor, nn
from torch.export import Dim

ZOO = ROOT / "zoo"


def vision(name: str) -> Example:
    model = torchvision.models.get_model(name)
    images = torch.randn(4, 3, 224, 224)
    # Untrained batch norms let activations fade into denormals. Fit them to one batch.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        model.train()(images)
    if name.startswith("vit"):
        # The head starts at zero, and all-zero outputs would match anything.
        nn.init.normal_(model.heads.head.weight, std=0.02)
    return Example(model, (images[:1].clone(),))


def tokens(batch: int, length: int) -> dict[str, Tensor]:
    return {
        "input_ids": torch.randint(1000, 30000, (batch, length)),
        "attention_mask": torch.ones(batch, length, dtype=torch.int64),
    }


def minilm() -> Example:
    from transformers import AutoModel

    model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    dims = {0: Dim("batch", min=1, max=64), 1: Dim("length", min=2, max=512)}
    inputs = tokens(2, 32)
    return Example(model, kwargs=inputs, dynamic_shapes=dict.fromkeys(inputs, dims))


class LastHiddenState(nn.Module):
    """Tracing needs positional inputs and tensor outputs."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(input_ids=input_ids, attention_mask=attention_mask)
        return output.last_hidden_state, output.pooler_output


def minilm_positional() -> Example:
    example = minilm()
    return Example(LastHiddenState(example.model), tuple(example.kwargs.values()))


def distilgpt2() -> Example:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    return Example(model, kwargs={**tokens(1, 64), "use_cache": False})


def whisper() -> Example:
    from transformers import WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    inputs = {
        "input_features": torch.randn(1, 80, 3000),
        "decoder_input_ids": torch.randint(1000, (1, 8)),
        "use_cache": False,
    }
    return Example(model, kwargs=inputs)


def detector() -> None:
    """A scripted Faster R-CNN, and a link to the library with the operators that it needs."""
    model = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights=None, weights_backbone=None
    )
    save(Example(model), "scripted", ZOO / "detector")
    for name, package in (("torchvision", "torchvision"), ("pytorch", "torch")):
        spec = importlib.util.find_spec(package)
        assert spec and spec.origin
        (ZOO / name).unlink(missing_ok=True)
        (ZOO / name).symlink_to(Path(spec.origin).parent)


def with_reference(name: str, build: Callable[[], Example], forms: list[str]) -> None:
    example = build()
    write_reference(example, ZOO / name, [save(example, form, ZOO / name) for form in forms])


ALL_FORMS = ["scripted", "traced", "exported"]
MODELS: dict[str, tuple[Callable[[], Example], list[str]]] = {
    "resnet18": (partial(vision, "resnet18"), [*ALL_FORMS, "decomposed"]),
    "resnet50": (partial(vision, "resnet50"), ALL_FORMS),
    "mobilenet_v3_small": (partial(vision, "mobilenet_v3_small"), [*ALL_FORMS, "decomposed"]),
    "alexnet": (partial(vision, "alexnet"), ALL_FORMS),
    "vit_b_16": (partial(vision, "vit_b_16"), ["exported"]),
    "minilm": (minilm, ["exported", "decomposed"]),
    "minilm_positional": (minilm_positional, ["traced", "exported"]),
    "distilgpt2": (distilgpt2, ["exported"]),
    "whisper_tiny": (whisper, ["exported"]),
}


def deep_models() -> None:
    for layers in (500, 5000):
        for form in ("scripted", "exported"):
            save(deep(layers), form, ZOO / f"deep_{layers}")


def for_the_gate_benchmark() -> None:
    names = ("resnet50", "minilm", "mobilenet_v3_small")
    gate_models.write(ZOO / "gate", {name: MODELS[name][0] for name in names})


def for_the_culprits_benchmark() -> None:
    models = {name: build for name, (build, _) in MODELS.items()}
    models["minilm"] = lambda: Example(minilm().model, kwargs=tokens(1, 128))
    regressions.write(ZOO / "regressions", models)
    regressions.write_shifted(ZOO / "regressions", deep(5000))


def main(names: list[str]) -> None:
    jobs: dict[str, Callable[[], None]] = {
        name: partial(with_reference, name, *recipe) for name, recipe in MODELS.items()
    }
    jobs |= {"detector": detector, "deep": deep_models}
    jobs["compiled"] = partial(compiled_zoo.small, ZOO / "compiled")
    jobs["onnx"] = partial(onnx_zoo.write, ZOO / "onnx", vision, minilm)
    jobs["tiny_llm"] = partial(llm_zoo.tiny, ZOO / "llm")
    usual = list(jobs)
    if "for-tests" in names:
        # Only the benchmarks read the deep models.
        for_tests = [name for name in usual if name != "deep"]
        names = for_tests + [name for name in names if name != "for-tests"]
    jobs["llm"] = partial(llm_zoo.both, ZOO / "llm")
    jobs |= {"gate": for_the_gate_benchmark, "regressions": for_the_culprits_benchmark}
    builders = {name: build for name, (build, _) in MODELS.items()}
    jobs["packages"] = partial(compiled_zoo.full_size, ZOO / "packages", builders)
    jobs["int8"] = lambda: compiled_zoo.quantized(ZOO / "packages" / "vgg11_bn", vision("vgg11_bn"))
    if unknown := [name for name in names if name not in jobs]:
        sys.exit(f"no such model: {', '.join(unknown)}. There are: {', '.join(jobs)}")
    for name in names or usual:
        print(f"exporting {name}", flush=True)
        torch.manual_seed(0)
        jobs[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
