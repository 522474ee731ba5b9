"""Test models for exact counts. Each child of `Kinds` is one form of a counted operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.ao.nn.quantized as quantized
import torch.nn.functional as F
from torch import Tensor, nn


class Apply(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


class Kinds(nn.Module):
    """Calls each child on inputs of its own shapes."""

    def __init__(self, children: dict[str, tuple[Any, ...]]) -> None:
        super().__init__()
        self.shapes = {name: shapes for name, (_, *shapes) in children.items()}
        for name, (child, *_) in children.items():
            self.add_module(name, child if isinstance(child, nn.Module) else Apply(child))

    def forward(self, seed: Tensor) -> tuple[Tensor, ...]:
        outputs = []
        for name, child in self.named_children():
            output = child(*(seed.expand(shape).contiguous() for shape in self.shapes[name]))
            outputs.append(output[0] if isinstance(output, tuple) else output)
        return tuple(outputs)


def zeroed(module: nn.Module) -> nn.Module:
    """Zeros compress to nothing, and count the same."""
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    return module


def thrice() -> nn.Module:
    class Thrice(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.fc = nn.Linear(100, 100)

        def forward(self, x: Tensor) -> Tensor:
            return self.fc(self.fc(self.fc(x)))

    return Thrice()


def tied() -> nn.Module:
    first, second = nn.Linear(32, 32, bias=False), nn.Linear(32, 32, bias=False)
    second.weight = first.weight
    return nn.Sequential(first, second)


def packed(lstm: nn.LSTM) -> nn.Module:
    class Packed(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lstm = lstm

        def forward(self, x: Tensor) -> Tensor:
            return self.lstm(nn.utils.rnn.pack_padded_sequence(x, torch.tensor([5, 3, 1])))[0].data

    return Packed()


def float_kinds() -> nn.Module:
    attend = F.scaled_dot_product_attention
    encoder_layer = nn.TransformerEncoderLayer(512, 4, 512, batch_first=True)
    attention = nn.MultiheadAttention(16, 2, batch_first=True)
    children: dict[str, tuple[Any, ...]] = {
        "conv1d": (nn.Conv1d(4, 6, 3, stride=2), (2, 4, 11)),
        "conv2d_same": (nn.Conv2d(3, 4, 3, padding="same", dilation=2), (1, 3, 8, 8)),
        "conv2d_reflect": (nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"), (1, 3, 8, 8)),
        "conv2d_grouped": (nn.Conv2d(4, 8, 3, groups=2), (1, 4, 6, 6)),
        "conv2d_unbatched": (nn.Conv2d(3, 4, 3), (3, 6, 6)),
        "conv3d": (nn.Conv3d(2, 3, 2), (1, 2, 4, 4, 4)),
        "transposed1d_unbatched": (nn.ConvTranspose1d(4, 2, 3, 2, output_padding=1), (4, 5)),
        "transposed2d": (nn.ConvTranspose2d(3, 1, 2, stride=2), (1, 3, 2, 2)),
        "transposed2d_grouped": (nn.ConvTranspose2d(6, 6, 2, stride=2, groups=3), (2, 6, 8, 8)),
        "transposed3d": (nn.ConvTranspose3d(2, 3, 2), (1, 2, 3, 3, 3)),
        "linear_long": (nn.Linear(64, 256), (1, 22528, 64)),
        "linear_vector": (nn.Linear(6, 4), (6,)),
        "thrice": (thrice(), (1, 100)),
        "tied": (tied(), (4, 32)),
        "dot": (torch.matmul, (7,), (7,)),
        "matrix_vector": (torch.matmul, (3, 7), (7,)),
        "vector_batch": (torch.matmul, (7,), (2, 7, 3)),
        "broadcast": (torch.matmul, (2, 1, 3, 4), (5, 4, 6)),
        "addmm": (torch.addmm, (5,), (3, 4), (4, 5)),
        "addmv": (torch.addmv, (3,), (3, 4), (4,)),
        "baddbmm": (torch.baddbmm, (1,), (2, 3, 4), (2, 4, 5)),
        "addbmm": (torch.addbmm, (1,), (2, 3, 4), (2, 4, 5)),
        "tensordot": (torch.tensordot, (2, 3, 4), (3, 4, 5)),
        "einsum": (lambda a, b: torch.einsum("bij,bjk->bik", a, b), (2, 8, 16), (2, 16, 4)),
        "einsum_chain": (lambda *m: torch.einsum("ij,jk,kl->il", *m), (4, 4), (4, 4), (4, 4)),
        "bilinear": (nn.Bilinear(3, 4, 5), (2, 3), (2, 4)),
        "attention": (attend, *[(1, 12, 64, 64)] * 3),
        "attention_causal": (lambda *qkv: attend(*qkv, is_causal=True), *[(1, 2, 8, 4)] * 3),
        "attention_cross": (attend, (2, 3, 4), (2, 5, 4), (2, 5, 6)),
        "attention_grouped": (
            lambda *qkv: attend(*qkv, enable_gqa=True),
            (1, 8, 4, 16),
            *[(1, 2, 6, 16)] * 2,
        ),
        "multi_head": (attention, (2, 3, 16), (2, 5, 16), (2, 5, 16)),
        "encoder_layer": (encoder_layer, (1, 64, 512)),
        "lstm": (nn.LSTM(10, 20), (5, 3, 10)),
        "lstm_deep": (nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3), (5, 2, 4)),
        "gru": (nn.GRU(4, 6, 2, batch_first=True, bias=False), (2, 5, 4)),
        "rnn_unbatched": (nn.RNN(4, 6, bidirectional=True), (5, 4)),
        "rnn_relu": (nn.RNN(4, 6, nonlinearity="relu"), (5, 2, 4)),
        "lstm_cell": (nn.LSTMCell(4, 6), (2, 4)),
        "gru_cell": (nn.GRUCell(4, 6), (2, 4)),
    }
    return zeroed(Kinds(children))


def torchscript_only_kinds() -> nn.Module:
    def dynamic(module: nn.Module) -> nn.Module:
        return torch.ao.quantization.quantize_dynamic(nn.Sequential(module))

    def static(module: nn.Module) -> nn.Module:
        return nn.Sequential(
            quantized.Quantize(0.1, 0, torch.quint8), module, quantized.DeQuantize()
        )

    children: dict[str, tuple[Any, ...]] = {
        "dynamic_linear": (dynamic(nn.Linear(64, 32)), (1, 64)),
        "dynamic_lstm": (dynamic(nn.LSTM(10, 20, 2, bidirectional=True)), (5, 3, 10)),
        "dynamic_gru": (dynamic(nn.GRU(4, 6)), (5, 2, 4)),
        "dynamic_cell": (dynamic(nn.LSTMCell(4, 6)), (2, 4)),
        "static_linear": (static(quantized.Linear(8, 4)), (3, 8)),
        "static_conv1d": (static(quantized.Conv1d(4, 6, 3)), (1, 4, 7)),
        "static_conv2d": (static(quantized.Conv2d(4, 8, 3, groups=2)), (1, 4, 6, 6)),
        "static_transposed": (static(quantized.ConvTranspose2d(3, 1, 2, stride=2)), (1, 3, 2, 2)),
        "packed_lstm": (packed(nn.LSTM(4, 6)), (5, 3, 4)),
    }
    return Kinds(children)


class SelfAttention(nn.Module):
    """Scripted, this takes MultiheadAttention's fused path."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(16, 2, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.attention(x, x, x, need_weights=False)[0]
