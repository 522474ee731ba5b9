"""Export a Hugging Face language model with its cache: export.py NAME FILE.pt2 or FILE.onnx."""

import sys

import torch
from torch import Tensor, nn
from torch.export import Dim
from transformers import AutoModelForCausalLM, DynamicCache
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

# The prompt and the generated tokens must fit in this together.
CACHE_LENGTH = 256
TOKENS = torch.tensor([[1, 2, 3]])


def score_only_the_last_position(model: nn.Module) -> None:
    """As `generate` does. Scoring the whole prompt would add a product for each of its tokens."""
    head = model.get_output_embeddings()
    head.register_forward_pre_hook(lambda _, arguments: (arguments[0][:, -1:],))


def export_archive(model: nn.Module, path: str) -> None:
    model.generation_config.use_cache = True
    model.generation_config.cache_implementation = "static"
    length = Dim("length", max=CACHE_LENGTH - 1)
    program = torch.export.export(
        TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=CACHE_LENGTH),
        args=(),
        kwargs={"input_ids": TOKENS, "cache_position": torch.arange(3)},
        dynamic_shapes={"input_ids": {1: length}, "cache_position": {0: length}},
    )
    torch.export.save(program, path)


class WithPast(nn.Module):
    """Takes and returns the cache as plain tensors: a key and a value for each layer."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, past: list[Tensor]
    ) -> list[Tensor]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.model(
            input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=cache,
        ).logits
        return [logits, *flatten(cache)]


def flatten(cache: DynamicCache) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def export_onnx(model: nn.Module, path: str) -> None:
    past = flatten(model(TOKENS[:, :2], use_cache=True).past_key_values)
    names = [f"{layer}.{part}" for layer in range(len(past) // 2) for part in ("key", "value")]
    torch.onnx.export(
        WithPast(model).eval(),
        (TOKENS, torch.ones(1, 5, dtype=torch.int64), torch.tensor([[2, 3, 4]]), past),
        path,
        input_names=["input_ids", "attention_mask", "position_ids"]
        + [f"past_key_values.{name}" for name in names],
        output_names=["logits"] + [f"present.{name}" for name in names],
        dynamic_shapes=({1: "new"}, {1: "all"}, {1: "new"}, [{2: "past"}] * len(past)),
        verbose=False,
    )


if __name__ == "__main__":
    name, path = sys.argv[1:]
    with torch.no_grad():
        loaded = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        score_only_the_last_position(loaded)
        (export_onnx if path.endswith(".onnx") else export_archive)(loaded, path)
