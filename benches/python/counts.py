"""Profiles each model of models.py, and compares its FLOPs with those of PyTorch's own counter.

Usage: python benches/python/counts.py [SET_UP...]      in an environment that has the wheel
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import models
import torch
from gate import run_the_gate, write_profile
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

SET_UPS = "sentence_embedding whisper t5 detr compiled_resnet18 longformer switch encodec retinanet"


def flops_by_pytorch(set_up: str) -> int:
    """The counter has formulas for attention and for an LSTM only as plain matrix products."""
    torch.manual_seed(0)
    made = getattr(models, set_up)()
    with (
        torch.no_grad(),
        torch.compiler.set_stance("force_eager"),
        torch.backends.mkldnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        if not isinstance(made, tuple):
            made()
        elif isinstance(made[1], Mapping):
            made[0].eval()(**made[1])
        else:
            made[0].eval()(*made[1])
    return int(counter.get_total_flops())


def main() -> None:
    print("| Set-up | Median | Layers timed | FLOPs | By PyTorch's counter | The command took |")
    with tempfile.TemporaryDirectory() as folder:
        for set_up in sys.argv[1:] or SET_UPS.split():
            write_profile(Path(folder), set_up, "")
            run = run_the_gate(Path(folder))
            if not run.is_green:
                print(f"| {set_up} | {run.report['cases'][0]['message']} |", flush=True)
                continue
            profile = run.report["profiles"][0]
            total = profile["total"]
            cells = [
                f"{total['latency_ns']['p50'] / 1e6:.0f} ms",
                sum("latency_ns" in layer for layer in profile["layers"]),
                total.get("flops", "not counted"),
                flops_by_pytorch(set_up),
                f"{run.seconds:.0f} s",
            ]
            print(f"| {set_up} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
