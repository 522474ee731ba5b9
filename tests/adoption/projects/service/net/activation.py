"""The activation of both encoders, which a test's pull request makes slower."""

import torch


class Activation(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.gelu(x)
