"""MiniLM from Hugging Face, with its activations replaced by this package's own."""

import torch
from torch import nn
from transformers import AutoConfig, AutoModel

from net.activation import Activation

NAME = "sentence-transformers/all-MiniLM-L6-v2"


class Encoder(nn.Module):
    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        self.embeddings, self.layers = bert.embeddings, bert.encoder.layer
        for layer in self.layers:
            layer.intermediate.intermediate_act_fn = Activation()

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        hidden, mask = self.embeddings(input_ids), attention_mask[:, None, None, :].bool()
        for layer in self.layers:
            hidden = layer(hidden, mask)
        return hidden


def load(trained: bool) -> nn.Module:
    if trained:
        return Encoder(AutoModel.from_pretrained(NAME))
    return Encoder(AutoModel.from_config(AutoConfig.from_pretrained(NAME)))
