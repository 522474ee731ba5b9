"""A tiny decoder with each kind of cache, and models that carry their state."""

from __future__ import annotations

import json
from collections.abc import Callable

import numpy as np
import onnx_saving
import torch
from saving import ROOT, Example, save, shrink
from torch import Tensor, nn
from torch.export import Dim

FOLDER = ROOT / "tests" / "end-to-end" / "fixtures" / "serving"
VOCABULARY, WIDTH, HEADS, BLOCKS, CACHE_LENGTH = 128, 32, 2, 2, 1024
PROMPT = torch.tensor([[5, 99, 17, 64, 3, 120]])
STEPS = 12


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))
        # Large weights make each token depend on all those before it.
        for weight in (self.qkv.weight, self.mlp[0].weight, self.mlp[2].weight):
            nn.init.normal_(weight, std=0.3)

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        heads = self.qkv(self.norm(x)).unflatten(2, (3 * HEADS, -1)).transpose(1, 2)
        return heads.chunk(3, dim=1)

    def attend(self, x: Tensor, query: Tensor, key: Tensor, value: Tensor, seen: Tensor) -> Tensor:
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, seen)
        return x + self.mlp(mixed.transpose(1, 2).flatten(2))


class Uncached(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.lm_head = nn.Linear(WIDTH, VOCABULARY)

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.embedding(tokens) + torch.sin(positions[..., None] * torch.arange(WIDTH))

    def hidden(self, tokens: Tensor) -> Tensor:
        positions = torch.arange(tokens.shape[1])
        x = self.embed(tokens, positions)
        for layer in self.layers:
            x = layer.attend(x, *layer.project(x), positions <= positions[:, None])
        return x

    def forward(self, input_ids: Tensor) -> Tensor:
        return self.lm_head(self.hidden(input_ids))


class Static(Uncached):
    """Keeps its cache in buffers, as Hugging Face's static-cache export does."""

    def __init__(self) -> None:
        super().__init__()
        for name in ("key", "value"):
            for index in range(BLOCKS):
                empty = torch.zeros(1, HEADS, CACHE_LENGTH, WIDTH // HEADS)
                self.register_buffer(f"{name}_cache_{index}", empty, persistent=False)

    def forward(self, input_ids: Tensor, cache_position: Tensor) -> Tensor:  # type: ignore[override]
        x = self.embed(input_ids, cache_position)
        seen = torch.arange(CACHE_LENGTH) <= cache_position[:, None]
        for index, layer in enumerate(self.layers):
            query, key, value = layer.project(x)
            # This adds to the cache, so that a cache which was not reset gives other tokens.
            keys = self.get_buffer(f"key_cache_{index}").index_add_(2, cache_position, key)
            values = self.get_buffer(f"value_cache_{index}").index_add_(2, cache_position, value)
            x = layer.attend(x, query, keys, values, seen)
        return self.lm_head(x)


class Recomputing(Uncached):
    """Keeps only the tokens, and works through all of them again at each step."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("tokens", torch.zeros(1, CACHE_LENGTH, dtype=torch.int64))

    def forward(self, input_ids: Tensor, cache_position: Tensor) -> Tensor:  # type: ignore[override]
        tokens = self.tokens.index_copy_(1, cache_position, input_ids)
        return self.lm_head(self.hidden(tokens).index_select(1, cache_position))


class WithPast(Uncached):
    def forward(  # type: ignore[override]
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        position_ids: Tensor,
        use_cache_branch: Tensor,
        num_logits_to_keep: Tensor,
        past: list[Tensor],
    ) -> list[Tensor]:
        x, present = self.embed(input_ids, position_ids), []
        is_earlier = torch.arange(attention_mask.shape[1]) <= position_ids[:, None, :, None]
        seen = is_earlier & (attention_mask[:, None, None] == 1)
        for index, layer in enumerate(self.layers):
            query, key, value = layer.project(x)
            present += [
                torch.cat([past[2 * index + n], new], 2) for n, new in enumerate([key, value])
            ]
            x = layer.attend(x, query, present[-2], present[-1], seen)
        # A wrong `use_cache_branch` or `num_logits_to_keep` changes the tokens, so a test sees it.
        sign = torch.where(use_cache_branch == (position_ids[0, :1] > 0), num_logits_to_keep, -1)
        return [self.lm_head(x) * sign, *present]


class Recurrent(nn.Module):
    """A language model whose state is a pair."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 16)
        self.lstm = nn.LSTM(16, 16, batch_first=True)
        self.lm_head = nn.Linear(16, VOCABULARY, bias=False)
        for weight in self.parameters():
            nn.init.normal_(weight)

    def forward(
        self, input_ids: Tensor, state: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        hidden, state = self.lstm(self.embedding(input_ids), state)
        return self.lm_head(hidden), state


class Stream(nn.Module):
    """Its state grows by each chunk."""

    def forward(self, chunk: Tensor, state_in: Tensor) -> dict[str, Tensor]:
        return {"level": chunk.mean(), "state_out": torch.cat([state_in, chunk])}


class Hoarder(nn.Module):
    """Keeps 32 KiB in every call, if its input is 64 x 64."""

    def __init__(self) -> None:
        super().__init__()
        self.kept = [torch.ones(1)]

    def forward(self, x: Tensor) -> Tensor:
        self.kept.append(x.repeat(2, 1))
        return (x @ x).relu()


def with_positions(model: nn.Module, length: int | None = None) -> Example:
    any_length = Dim("length", max=CACHE_LENGTH - 1)
    return Example(
        model,
        kwargs={"input_ids": PROMPT[:, :length], "cache_position": torch.arange(length or 6)},
        dynamic_shapes=None if length else ({1: any_length}, {0: any_length}),
    )


def write_with_past() -> None:
    names = [f"{layer}.{part}" for layer in range(BLOCKS) for part in ("key", "value")]
    past = [torch.zeros(2, HEADS, 4, WIDTH // HEADS) for _ in names]
    mask, positions = torch.ones(2, 10, dtype=torch.int64), torch.arange(4, 10).repeat(2, 1)
    sizes = [{0: "batch", 1: length} for length in ("new", "all", "new")]
    torch.onnx.export(
        WithPast().eval(),
        (PROMPT.repeat(2, 1), mask, positions, torch.tensor([True]), torch.tensor(1), past),
        FOLDER / "decoder.onnx",
        input_names=["input_ids", "attention_mask", "position_ids"]
        + ["use_cache_branch", "num_logits_to_keep"]
        + [f"past_key_values.{name}" for name in names],
        output_names=["logits"] + [f"present.{name}" for name in names],
        dynamic_shapes=(*sizes, {}, {}, [{0: "batch", 2: "past"}] * len(past)),
        external_data=False,
        verbose=False,
    )
    onnx_saving.tidy(FOLDER / "decoder.onnx")


def write_streams() -> None:
    chunk, state = torch.ones(4096), torch.ones(3)
    example = Example(Stream(), (chunk, state), dynamic_shapes=({}, {0: Dim("kept")}))
    for form in ("scripted", "exported"):
        shrink(save(example, form, FOLDER / "stream"))
    torch.onnx.export(
        example.model.eval(),
        example.args,
        FOLDER / "stream.onnx",
        output_names=["level", "state_out"],
        dynamic_shapes=({}, {0: "kept"}),
        external_data=False,
        verbose=False,
    )
    onnx_saving.tidy(FOLDER / "stream.onnx")


def write_greedy_tokens(recurrent: Recurrent) -> None:
    """Each from the whole text so far, with no cache at all."""
    start = (torch.zeros(1, 1, 16), torch.zeros(1, 1, 16))
    generated = {}
    models: dict[str, Callable[[Tensor], Tensor]] = {
        "decoder": Uncached(),
        "recurrent": lambda tokens: recurrent(tokens, start)[0],
    }
    for name, logits in models.items():
        tokens = PROMPT
        for _ in range(STEPS):
            tokens = torch.cat([tokens, logits(tokens)[:, -1:].argmax(-1)], 1)
        generated[name] = tokens[0].tolist()
    np.save(FOLDER / "prompt.npy", PROMPT.numpy())
    (FOLDER / "tokens.json").write_text(json.dumps(generated))


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    recurrent = Recurrent()
    shrink(save(with_positions(Static()), "exported", ROOT / "models" / "decoder"))
    for name, form, example in [
        ("one_token", "decomposed", with_positions(Static(), length=1)),
        ("recomputing", "exported", with_positions(Recomputing())),
        ("recurrent", "scripted", Example(recurrent)),
        ("hoarder", "scripted", Example(Hoarder())),
    ]:
        shrink(save(example, form, FOLDER / name))
    write_with_past()
    write_streams()
    write_greedy_tokens(recurrent)


if __name__ == "__main__":
    torch.manual_seed(0)
    main()
