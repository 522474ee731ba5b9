"""Makes tensors from the bytes that Rust has generated or read, and describes tensors for Rust."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ..runner import Series
from ..target import Arguments
from ..values import Description


def dtype_named(name: str | None) -> torch.dtype | None:
    return getattr(torch, name) if name else None


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def float_type(module: torch.nn.Module) -> str:
    """Returns the type that a module's floating-point inputs have unless the profile gives one."""
    types = (it.dtype for it in module.parameters() if it.is_floating_point() and it.itemsize > 1)
    return name_of(next(types, torch.float32))


def placed(value: Any, device: str, dtype: torch.dtype | None) -> Any:
    """Moves the tensors within `value` to the device, and converts those of floats to `dtype`."""

    # A tensor that is passed twice must stay one, as attention tests whether `query is key`.
    done: dict[int, torch.Tensor] = {}

    def place(tensor: torch.Tensor) -> torch.Tensor:
        moved = tensor.to(device) if tensor.is_cpu else tensor
        converted = moved.to(dtype) if dtype and tensor.is_floating_point() else moved
        return done.setdefault(id(tensor), converted)

    return value if device == "cpu" and not dtype else tree_map_only(torch.Tensor, place, value)


def make_tensor(array: dict[str, Any], device: str, series: list[Series]) -> torch.Tensor:
    """`array` is a `Tensor` of inputs.rs. If it has a whole series, that is added to `series`."""
    shape, order, dtype = array["shape"], array["order"], dtype_named(array["dtype"])
    tensor = torch.empty_permuted(shape, order, dtype=dtype, device=device)
    if tensor.numel():
        stored = torch.frombuffer(bytearray(array["bytes"]), dtype=dtype_named(array["stored_as"]))
        values = stored.to(device, dtype)
        tensor.copy_(values[: tensor.numel()].view(shape))
        if values.numel() > tensor.numel():
            series.append((tensor, values))
    return tensor


def make_arguments(inputs: list[Any], device: str) -> tuple[Arguments, list[Series]]:
    """Each of `inputs` is a name or `None`, and an `Argument` of inputs.rs."""
    series: list[Series] = []

    def make(argument: Any) -> Any:
        if argument == "None":
            return None
        ((kind, contents),) = argument.items()
        if kind == "Tensor":
            return make_tensor(contents, device, series)
        if kind == "Dict":
            return {key: make(item) for key, item in contents}
        if kind in ("List", "Tuple"):
            return (list if kind == "List" else tuple)(map(make, contents))
        return contents

    positional = tuple(make(argument) for name, argument in inputs if name is None)
    return (positional, {name: make(it) for name, it in inputs if name is not None}), series


def layout_of(tensor: torch.Tensor) -> str:
    if tensor.layout != torch.strided:
        return "Special"
    if tensor.is_contiguous():
        return "Contiguous"
    formats = (torch.channels_last, torch.channels_last_3d)
    if any(tensor.is_contiguous(memory_format=it) for it in formats):
        return "ChannelsLast"
    expected_stride = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size != 1 and stride != expected_stride:
            return "Strided"
        expected_stride *= size
    return "Transposed"


def elements_of(tensor: torch.Tensor) -> bytes:
    dense = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    numbers = dense.cpu().to(torch.float64).contiguous()
    return ctypes.string_at(numbers.data_ptr(), numbers.nbytes)


def describe(
    value: Any, elements: list[bytes] | None, describe_any: Callable[..., Description]
) -> Description | None:
    """Describes a tensor or another of PyTorch's own values, or returns `None`."""
    if isinstance(value, torch.Tensor):
        if value.is_nested:
            return "Ragged", tuple(tuple(part.shape) for part in value.unbind())
        if elements is not None:
            value = torch.view_as_real(value.resolve_conj()) if value.is_complex() else value
            elements.append(elements_of(value))
        return "Tensor", (tuple(value.shape), name_of(value.dtype), layout_of(value))
    if isinstance(value, torch.ScriptObject):
        # This is how a quantized layer's packed weight shows its shape.
        can_be_opened = value._has_method("__getstate__")
        return describe_any(value.__getstate__(), elements) if can_be_opened else "Opaque"
    if isinstance(value, (torch.dtype, torch.device, torch.layout, torch.memory_format)):
        return "Text", str(value).removeprefix("torch.")
    return None


def are_finite(value: Any) -> bool:
    tensors = (it for it in tree_leaves(value) if isinstance(it, torch.Tensor))
    floats = (it for it in tensors if it.is_floating_point() and it.itemsize > 1)
    return all(
        it.isfinite().all() for it in floats if it.layout == torch.strided and not it.is_nested
    )
