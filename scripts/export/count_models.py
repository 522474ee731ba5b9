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


def ends(*rows: int) -> Tensor:
    return torch.tensor(rows, dtype=torch.int32)


def grouped(left: Tensor, right: Tensor) -> Tensor:
    """A plain matrix is shared out among four groups."""
    shared = left.shape[0] if right.dim() == 3 else right.shape[0 if left.dim() == 2 else 1]
    offsets = None if left.dim() == right.dim() == 3 else ends(8, 8, 16, shared)
    return torch._grouped_mm(left.bfloat16(), right.bfloat16(), offsets)


def scaled(left: Tensor, right: Tensor) -> Tensor:
    eight_bits, one = torch.float8_e4m3fn, torch.ones(())
    return torch._scaled_mm(
        left.to(eight_bits), right.to(eight_bits).t(), one, one, out_dtype=torch.float32
    )


def scaled_by_recipe(left: Tensor, right: Tensor) -> Tensor:
    eight_bits, recipe = torch.float8_e4m3fn, (torch.ones(1), F.ScalingType.TensorWise)
    return F.scaled_mm(left.to(eight_bits), right.to(eight_bits).t(), *recipe, *recipe)


def eight_bit_weights(x: Tensor) -> Tensor:
    return torch._weight_int8pack_mm(x, torch.ones(16, 64, dtype=torch.int8), torch.ones(16))


def four_bit_weights(x: Tensor) -> Tensor:
    weight = torch._convert_weight_to_int4pack_for_cpu(torch.ones(16, 64, dtype=torch.int32), 2)
    return torch._weight_int4pack_mm_for_cpu(x, weight, 32, torch.ones(2, 16, 2))


def four_bit_dynamic(x: Tensor) -> Tensor:
    nibbles, sizes = torch.ones(16, 32, dtype=torch.uint8), (64, 64, 16)
    weight = torch._dyn_quant_pack_4bit_weight(nibbles, torch.ones(16, 1), None, *sizes)
    return torch._dyn_quant_matmul_4bit(x, weight, *sizes)


def short_time_spectrum(signal: Tensor) -> Tensor:
    return torch.stft(signal, 14, window=torch.ones(14), return_complex=True)


def rarer_kinds() -> nn.Module:
    magnitudes = Apply(lambda signal: short_time_spectrum(signal).abs().mT)
    children: dict[str, tuple[Any, ...]] = {
        "experts": (grouped, (32, 16), (4, 16, 24)),
        "grouped_columns": (grouped, (4, 8, 16), (16, 24)),
        "grouped_sums": (grouped, (8, 32), (32, 24)),
        "grouped_stacks": (grouped, (4, 8, 16), (4, 16, 24)),
        "scaled": (scaled, (16, 32), (48, 32)),
        "eight_bit_weights": (eight_bit_weights, (3, 64)),
        "four_bit_weights": (four_bit_weights, (3, 64)),
        "four_bit_dynamic": (four_bit_dynamic, (3, 64)),
        "cdist": (torch.cdist, (2, 3, 4), (5, 4)),
        "cdist_manhattan": (lambda a, b: torch.cdist(a, b, p=1), (30, 4), (5, 4)),
        "cdist_by_product": (torch.cdist, (30, 4), (5, 4)),
        "pdist": (F.pdist, (5, 4)),
        "conv_tbc": (torch.conv_tbc, (7, 2, 4), (3, 4, 6), (6,)),
        "vecdot": (lambda a, b: torch.linalg.vecdot(a, b, dim=-2), (2, 3, 1), (3, 5)),
        "spectrum": (nn.Sequential(magnitudes, nn.Linear(8, 8)), (1, 90)),
        "there_and_back": (lambda x: torch.istft(short_time_spectrum(x), 14), (1, 90)),
        "affine_grid": (lambda x: F.affine_grid(x, [1, 1, 4, 4], False), (1, 2, 3)),
    }
    return zeroed(Kinds(children))


class SelfAttention(nn.Module):
    """Scripted, this takes MultiheadAttention's fused path."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(16, 2, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.attention(x, x, x, need_weights=False)[0]
