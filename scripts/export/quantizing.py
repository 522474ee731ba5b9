"""Quantise a model by PT2E, as PyTorch's guide for x86 does."""

from __future__ import annotations

import torch
from saving import Example, export
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86


def by_pt2e(example: Example, dynamic: bool = False, integer_form: bool = False) -> Example:
    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=dynamic)
    example.model.eval()
    graph = export(example, decompose=False).module()
    observed = prepare_pt2e(graph, x86.X86InductorQuantizer().set_global(config))
    with torch.no_grad():
        observed(*example.args, **example.kwargs)
    model = convert_pt2e(observed, use_reference_representation=integer_form)
    # The model was exported in eval mode, and an exported model's own `eval` raises an error.
    model.eval = lambda: model
    return Example(model, example.args, example.kwargs)
