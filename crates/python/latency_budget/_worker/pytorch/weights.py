"""Lists the weights that one module holds itself, with a sample that identifies each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from latency_budget import _native


def sample_of(weight: torch.Tensor) -> list[float]:
    is_plain = type(weight) in (torch.Tensor, torch.nn.Parameter) and weight.layout == torch.strided
    if not is_plain or weight.is_meta or not weight.is_floating_point():
        return []
    places = _native.places_in_a_fingerprint(weight.numel())
    sample: list[float] = weight.detach().flatten()[places].float().tolist()
    return sample


def of(module: torch.nn.Module) -> Iterator[dict[str, Any]]:
    """Tied weights have the same `identity`."""
    for weight in module.parameters(recurse=False):
        if not torch.nn.parameter.is_lazy(weight):
            yield {"identity": id(weight), "elements": weight.numel(), "sample": sample_of(weight)}
    # A quantized layer has packed its weight and its bias into one object, which is no parameter.
    packed = vars(module).get("_packed_params")
    if isinstance(packed, torch.ScriptObject):
        unpacked = module._weight_bias() if hasattr(module, "_weight_bias") else packed.unpack()
        elements = sum(tensor.numel() for tensor in unpacked if tensor is not None)
        yield {"identity": id(packed), "elements": elements, "sample": []}
