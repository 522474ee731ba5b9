"""Test models with rarer operators, with a cache of results, or that ask for too much memory."""

from __future__ import annotations

from pathlib import Path

import torch
import transformers
from count_models import Apply, rarer_kinds, scaled_by_recipe
from reference import write_reference
from saving import Example, save, shrink
from torch import Tensor, nn


class Mixture(nn.Module):
    """One Mixtral layer, which sends each token to two of four experts."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        config = transformers.MixtralConfig(
            vocab_size=8,
            hidden_size=16,
            intermediate_size=24,
            num_hidden_layers=1,
            num_attention_heads=2,
            num_key_value_heads=2,
            num_local_experts=4,
            num_experts_per_tok=2,
            initializer_range=0.5,
        )
        self.block = transformers.MixtralModel(config).layers[0].mlp.to(dtype)
        self.dtype = dtype

    def forward(self, x: Tensor) -> Tensor:
        return self.block(x.to(self.dtype))


class Greedy(nn.Module):
    """Asks for 4 PiB for each row."""

    def forward(self, x: Tensor) -> Tensor:
        return x.new_zeros([x.shape[0], 1 << 50])


class Remembering(nn.Module):
    """Keeps its last input and result, and does its 4,096 MACs only for another input."""

    def __init__(self, example: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(32, 32))
        self.last_input = nn.Buffer(example.clone())
        self.last_result = nn.Buffer(torch.zeros(4, 32))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = torch.cond(
            (x == self.last_input).all(),
            lambda x, kept: kept.clone(),
            lambda x, kept: x.float() @ self.weight,
            (x, self.last_result),
        )
        self.last_input.copy_(x)
        self.last_result.copy_(result.detach())
        return result


def write_remembering(fixtures: Path) -> None:
    """Each is saved with the result for its own example input already kept."""
    torch.manual_seed(0)
    inputs = {
        "signal": torch.randn(4, 32),
        "tokens": torch.randint(100, (4, 32)),
        "zeros": torch.zeros(4, 32),
    }
    for name, x in inputs.items():
        shrink(save(Example(Remembering(x), (x,)), "exported", fixtures / f"remembers_{name}"))


def main(fixtures: Path) -> None:
    torch.manual_seed(0)
    tokens = (torch.randn(1, 5, 16),)
    by_recipe = Example(Apply(scaled_by_recipe), (torch.zeros(16, 32), torch.zeros(48, 32)))
    examples = {
        "rarer_kinds": (Example(rarer_kinds(), (torch.zeros(1),)), ["exported", "decomposed"]),
        "scaled_by_recipe": (by_recipe, ["exported", "decomposed"]),
        "mixture_bfloat16": (Example(Mixture(torch.bfloat16), tokens), ["exported"]),
        "greedy": (Example(Greedy(), (torch.zeros(1),)), ["scripted", "exported"]),
    }
    for name, (example, forms) in examples.items():
        for form in forms:
            shrink(save(example, form, fixtures / name))
    # The harness supplies this model's operator itself, so its outputs are compared too.
    mixture, stem = Example(Mixture(torch.float32), tokens), fixtures / "experts" / "mixture"
    file = save(mixture, "exported", stem)
    write_reference(mixture, stem, [file])
    shrink(file)
    write_remembering(fixtures)
