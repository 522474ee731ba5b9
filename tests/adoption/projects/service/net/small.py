"""An encoder that is small enough to train and export in a moment."""

import torch
from torch import nn

from net.activation import Activation


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(256, 256)
        self.up = nn.Linear(256, 1024)
        self.activation = Activation()
        self.down = nn.Linear(1024, 256)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        hidden = self.down(self.activation(self.up(self.embedding(input_ids))))
        return hidden * attention_mask.unsqueeze(-1)


def load(trained: bool) -> nn.Module:
    model, ids = Encoder(), torch.arange(256).unsqueeze(0)
    optimiser = torch.optim.SGD(model.parameters(), lr=1.0)
    for _ in range(10 if trained else 0):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(ids, torch.ones_like(ids))[0], ids[0]).backward()
        optimiser.step()
    return model
