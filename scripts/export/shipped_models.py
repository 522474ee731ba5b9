"""Small models of the kinds that teams ship: quantised, looping, and of unusual types and sizes."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops.hints_wrap import hints_wrapper
from torch._higher_order_ops.out_dtype import out_dtype
from torch.ao.quantization.fx import _decomposed  # noqa: F401 (defines the operators)


class Cell(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc, self.act = nn.Linear(4, 4), nn.Tanh()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.fc(x))


class Looping(nn.Module):
    """For three rows, `repeated` runs 5 times on all, `scanned` 3 times, and `nested` 6 times."""

    def __init__(self) -> None:
        super().__init__()
        self.repeated, self.scanned, self.nested, self.never = Cell(), Cell(), Cell(), Cell()

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        def turns(count: int, cell: nn.Module, first: Tensor, second: Tensor) -> list[Tensor]:
            def swap(i: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
                return i + 1, b.clone(), cell(a) + b

            start = torch.zeros((), dtype=torch.int64)
            return while_loop(lambda i, a, b: i < count, swap, (start, first, second))[1:]

        def step(state: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
            return self.scanned(state) + row, state * 2

        def each_row(row: Tensor, offset: Tensor) -> Tensor:
            looped = turns(2, self.nested, row.clone(), offset.clone())[1]
            return torch.cond(looped.sum() > 0, torch.sin, torch.cos, (looped,))

        repeated = turns(5, self.repeated, x, x * 2)
        scanned = scan(step, x[0].clone(), x, reverse=True)
        mapped = map_rows(each_row, x, x[1].clone())
        return *repeated, *scanned, mapped, *turns(0, self.never, x, x + 1)


def relu(x: Tensor) -> None:
    x.relu_()


def negate(tensors: list[Tensor]) -> None:
    for tensor in tensors:
        tensor.neg_()


# These operators have aten's names, so that an archive can be edited to call aten's instead.
LIBRARY = torch.library.Library("acme", "FRAGMENT")
LIBRARY.define("relu_(Tensor(a!) self) -> ()")
LIBRARY.define("_foreach_neg_(Tensor(a!)[] self) -> ()")
LIBRARY.impl("relu_", relu, "CompositeExplicitAutograd")
LIBRARY.impl("_foreach_neg_", negate, "CompositeExplicitAutograd")


class Wrapped(nn.Module):
    """Custom operators that write to views, an effect, and a product with a wider sum."""

    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        y, z = self.fc(x), x * 3
        before = y + 0
        torch.ops.acme.relu_(y[0])
        torch.ops.acme.relu_(y[:, 1:3])
        torch.ops.acme._foreach_neg_([y.t(), z])
        torch.ops.aten._print("an effect")
        small = (x * 40).clamp(-127, 127).to(torch.int8)
        product = out_dtype(torch.ops.aten.mm.default, torch.int32, small, small.t())
        return before, y, z, product, hints_wrapper(torch.sin, (x,), {}, hints={"a": 1})


class Sliced(nn.Module):
    """Export spells out slices only where some module has two names."""

    def __init__(self) -> None:
        super().__init__()
        self.listed = nn.ModuleList(Cell() for _ in range(4))
        self.chained = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Sigmoid())
        self.first_name = self.second_name = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        for layer in [*self.listed[:2], *self.listed[::-1][:3], *self.chained[1:]]:
            x = layer(x)
        return self.first_name(x)


class Masked(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(
        self, mask: Tensor, past: Tensor, new: Tensor, grid: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.fc(torch.cat([past, new]) * mask), (past @ new.t()).flatten() + grid


class Narrow(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for name in ("uint16", "uint32", "uint64", "float8_e4m3fnuz", "float8_e8m0fnu"):
            self.register_buffer(name + "s", torch.tensor([1, 2, 4]).to(getattr(torch, name)))
        self.weight = nn.Parameter(torch.randn(3).to(torch.float8_e5m2), requires_grad=False)

    def forward(self, counts: Tensor, scales: Tensor) -> Tensor:
        return sum(it.float() for it in (counts, scales, self.weight, *self.buffers()))


class ReturnsNarrow(nn.Module):
    def forward(self, counts: Tensor) -> Tensor:
        return (counts.float() + 1).to(torch.uint16)


class Vmapped(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = Cell()

    def forward(self, x: Tensor) -> Tensor:
        return torch.vmap(self.cell)(x)


class PrefixSums(nn.Module):
    def __init__(self, mode: str) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, x: Tensor) -> Tensor:
        return associative_scan(torch.add, x, 0, combine_mode=self.mode)


class EveryQuantizer(nn.Module):
    """Each operator of `quantized_decomposed`, for one matrix of 8 columns."""

    def forward(self, x: Tensor) -> list[Tensor]:
        ops, found = torch.ops.quantized_decomposed, []
        signed, unsigned = (-128, 127, torch.int8), (0, 255, torch.uint8)
        fixed = ops.quantize_per_tensor(x, 0.013, 3, *signed)
        found += [fixed, ops.dequantize_per_tensor(fixed, 0.013, 3, *signed, out_dtype=x.dtype)]
        float8 = (0.01, 0, -448, 448, torch.float8_e4m3fn)
        found.append(ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *float8), *float8))
        for choose in (ops.choose_qparams, ops.choose_qparams_symmetric):
            for least, most, dtype in (signed, unsigned):
                chosen = choose.tensor(x, least, most, 1e-5, dtype)
                levels = ops.quantize_per_tensor.tensor(x, *chosen, least, most, dtype)
                bounds = (torch.full((), least), torch.full((), most), dtype)
                found += [*chosen, levels, ops.quantize_per_tensor.tensor2(x, *chosen, *bounds)]
                found.append(ops.dequantize_per_tensor.tensor(levels, *chosen, least, most, dtype))
                found.append(ops.dequantize_per_tensor.tensor2(levels, *chosen, *bounds))

        scales, zeros = x.abs().amax(0).double() / 100, torch.arange(8)
        levels = ops.quantize_per_channel(x, scales, zeros, 1, *signed)
        found += [levels, ops.dequantize_per_channel(levels, scales, zeros, 1, *signed)]
        found.append(ops.dequantize_per_channel(levels, scales, None, 1, *signed))
        found.append(ops.fake_quant_per_channel(x.float(), scales, zeros, 1, -128, 127))

        for choose in (ops.choose_qparams_per_token, ops.choose_qparams_per_token_asymmetric):
            chosen = choose(x, torch.int8)
            levels = ops.quantize_per_token(x, *chosen, *signed)
            found += [*chosen, levels, ops.dequantize_per_token(levels, *chosen, *signed, x.dtype)]

        scales = x.unflatten(1, (2, 4)).abs().amax(2) / 7
        nibbles = (-8, 7, torch.int8, 4)
        levels = ops.quantize_per_channel_group(x, scales, scales.sign(), *nibbles)
        found += [levels, ops.convert_element_type.no_fuse(x, torch.float64)]
        for centres in (scales.sign(), None):
            found.append(
                ops.dequantize_per_channel_group(levels, scales, centres, *nibbles, x.dtype)
            )
        return found


class EveryAffine(nn.Module):
    """Each of torchao's operators, for one matrix of 6 rows and 8 columns."""

    def forward(self, x: Tensor) -> list[Tensor]:
        ops, found = torch.ops.torchao, []
        for mapping in ("SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR", "ASYMMETRIC"):
            for block, bounds in (([1, 4], (-8, 7)), ([6, 1], (None, None)), ([3, 8], (-8, 7))):
                chosen = ops.choose_qparams_affine(
                    x, mapping, block, torch.int8, *bounds, keepdim=block[0] == 3
                )
                levels = ops.quantize_affine(x, block, *chosen, torch.int8, *bounds)
                restored = ops.dequantize_affine(levels, block, *chosen, torch.int8, *bounds)
                found += [*chosen, levels, restored]
        for block, kind in (([1, 8], torch.float32), ([2, 4], torch.float8_e8m0fnu)):
            scale = ops.choose_scale_float8(x, block, scale_dtype=kind, hp_value_ub=1.5)
            levels = ops.quantize_affine_float8_non_decomposed(x, scale)
            found += [scale, ops.dequantize_affine_float8_non_decomposed(levels, scale)]
        return found
