"""A team's models, as pull_requests.py copies them into a repository and then edits them."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Gelu(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.gelu(x)


class Pool(nn.Module):
    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return hidden.mean(1)


class Embedder(nn.Module):
    def __init__(self, bert: Any) -> None:
        super().__init__()
        self.bert, self.pool = bert, Pool()
        for layer in bert.encoder.layer:
            layer.intermediate.intermediate_act_fn = Gelu()

    def forward(self, **tokens: torch.Tensor) -> Any:
        return self.pool(self.bert(**tokens).last_hidden_state)


def minilm() -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    tokenize = AutoTokenizer.from_pretrained(MINILM)
    tokens = tokenize(["word " * 126] * 2, return_tensors="pt")
    return Embedder(AutoModel.from_pretrained(MINILM)), tokens


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
        self.stack = nn.TransformerEncoder(layer, 4)

    def forward(self, x: torch.Tensor, padding: torch.Tensor) -> Any:
        return self.stack(x)


def encoder() -> tuple[Any, Any]:
    padding = torch.arange(128) >= torch.tensor([[128], [128], [120], [112]])
    return Encoder(), (torch.randn(4, 128, 256), padding)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(256, 256)

    def forward(self, x: torch.Tensor) -> Any:
        x = self.fc(x).relu()
        return x * 2


def compiled() -> tuple[Any, Any]:
    return torch.compile(nn.Sequential(Block(), Block())), (torch.randn(64, 256),)
