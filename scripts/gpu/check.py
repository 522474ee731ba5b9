"""Compare the packed harness with PyTorch. The exit status is 0 if every comparison agrees."""

from __future__ import annotations

import argparse
import copy
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import by_pytorch
import networks
import torch
from torch import nn

PACK = Path(__file__).resolve().parent
DTYPES = ("float32", "float16")
FORMATS = {"resnet": ("torchscript", "pt2", "rust"), "encoder": ("torchscript", "pt2")}
SECONDS_ALLOWED = 530
MEMORY_TOLERANCE = 1.05
Report = dict[str, Any]


@dataclass
class Margins:
    time_factor: float
    share_points: float
    unchanged_limit: str
    planted_repeats: int
    max_time: str


ON_A_GPU = Margins(1.15, share_points=3, unchanged_limit="5%", planted_repeats=6, max_time="auto")
# A run on the CPU only tests this script, on small inputs and perhaps on a busy machine.
ON_A_CPU = Margins(10, share_points=30, unchanged_limit="100%", planted_repeats=40, max_time="60s")


class Check:
    def __init__(self, device: str, margins: Margins, folder: Path, out: Path) -> None:
        self.device, self.margins, self.folder, self.out = device, margins, folder, out
        self.on_gpu, self.failures = device != "cpu", 0
        self.deadline = time.monotonic() + SECONDS_ALLOWED
        # These inputs keep a GPU busy, so that kernels are timed and not their launches.
        self.shapes = {"resnet": [256, 3, 224, 224], "encoder": [128, 256, 768]}
        if not self.on_gpu:
            self.shapes = {"resnet": [2, 3, 32, 32], "encoder": [2, 32, 256]}
        encoder = networks.encoder(12 if self.on_gpu else 3, self.shapes["encoder"][-1])
        self.models = {"resnet": networks.resnet(), "encoder": encoder}
        self.models |= {
            "twin": networks.resnet(),
            "planted": networks.resnet(margins.planted_repeats),
        }

    def say(self, agrees: bool, trial: str, what: str, figures: str) -> None:
        self.failures += not agrees
        print(f"{'ok' if agrees else 'FAIL':5}{trial:40}{what:16}{figures}", flush=True)

    def shape_of(self, network: str) -> list[int]:
        return self.shapes.get(network, self.shapes["resnet"])

    def save(self) -> None:
        for name, model in self.models.items():
            x = torch.randn(self.shape_of(name), device=self.device)
            model.to(self.device).requires_grad_(False)
            torch.jit.trace(model, x, check_trace=False).save(self.folder / f"{name}.torchscript")
            torch.export.save(torch.export.export(model, (x,)), self.folder / f"{name}.pt2")

    def table(self, name: str, network: str, form: str, dtype: str) -> str:
        model = f"'{network}.{form}'"
        if form == "rust":
            model = f"{{ rust = '{'planted' if network == 'planted' else 'resnet'}' }}"
        settings = f"dtype = '{dtype}'\nseed = {int(network == 'twin')}\n"
        settings += f"max_time = '{self.margins.max_time}'\n"
        return f"[profile.{name}]\nmodel = {model}\ndevice = '{self.device}'\n{settings}"

    def harness(self, trial: str, profiles: str) -> Report:
        """Runs the profile `m`."""
        file, out = self.folder / "profiles.toml", self.out / trial.replace(" ", "-")
        file.write_text(profiles)
        libraries = [str(Path(torch.__file__).with_name("lib")), os.environ.get("LD_LIBRARY_PATH")]
        environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, libraries))}
        environment["PLANTED_REPEATS"] = str(self.margins.planted_repeats)
        command = [str(PACK / "harness"), "m::", "--profiles", str(file), "--out", str(out)]
        (out / "report.json").unlink(missing_ok=True)
        left = self.deadline - time.monotonic()
        run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=left)
        if not (out / "report.json").exists():
            sys.exit(f"error: the harness wrote no report\n{run.stdout}{run.stderr}")
        report: Report = json.loads((out / "report.json").read_text())
        for message in {case["message"] for case in report["cases"] if case["verdict"] == "error"}:
            self.say(False, trial, "runs", message)
        return report

    def as_pytorch_runs(self, network: str, form: str, dtype: torch.dtype) -> nn.Module:
        path = self.folder / f"{network}.{form}"
        if form == "rust":
            return copy.deepcopy(self.models[network]).to(dtype)
        loaded = torch.export.load(path).module() if form == "pt2" else torch.jit.load(path)
        return loaded.to(dtype)

    def measurements(self, network: str, form: str, dtype: str) -> None:
        batch, *rest = self.shapes[network]
        # A .pt2 archive takes only the batch size that it was exported with.
        batches = [batch] if form == "pt2" else [batch // 2, batch]
        budgets = f"input_shape = {['batch', *rest]}\nsweep.batch = {batches}\nsamples = 30\n"
        budgets += "total = '60s'\nlayers.'*' = '60s'\n"
        trial, kind = f"{network} {form} {dtype}", getattr(torch, dtype)
        report = self.harness(trial, self.table("m", network, form, dtype) + budgets)
        eager = self.as_pytorch_runs(network, "rust", kind)
        loaded = self.as_pytorch_runs(network, form, kind)
        for ours in report["profiles"]:
            x = torch.randn(ours["sweep"]["batch"], *rest, device=self.device, dtype=kind)
            self.compare(f"{trial} batch {len(x)}", ours, eager, loaded, x)

    def compare(
        self, trial: str, ours: Report, eager: nn.Module, loaded: nn.Module, x: torch.Tensor
    ) -> None:
        total, theirs = ours["total"]["latency_ns"]["p50"], by_pytorch.total(loaded, x)
        agrees = max(total / theirs, theirs / total) <= self.margins.time_factor
        self.say(agrees, trial, "total", f"{total / 1e6:.3f} ms against {theirs / 1e6:.3f}")

        layers = {layer["name"]: layer for layer in ours["layers"]}
        times = by_pytorch.layer_times(eager, x)
        own = {name: layers[name]["latency_ns"]["p50"] for name in times}
        ratio = sum(own.values()) / sum(times.values())
        gaps = {name: abs(own[name] - ratio * times[name]) / sum(own.values()) for name in times}
        worst = max(gaps, key=gaps.__getitem__)
        agrees = 100 * gaps[worst] <= self.margins.share_points
        agrees &= max(ratio, 1 / ratio) <= self.margins.time_factor
        figures = f"{ratio:.2f} times in all; {worst}'s share is {100 * gaps[worst]:.1f} points off"
        self.say(agrees, trial, "layers", figures)

        counts = by_pytorch.counts(eager, x)
        wrong = [
            it for it in counts if (layers[it].get("macs"), layers[it]["params"]) != counts[it]
        ]
        macs = sum(count for count, _ in counts.values())
        figures = f"{ours['total'].get('macs')} MACs against {macs} {' '.join(wrong)}"
        self.say(not wrong and ours["total"].get("macs") == macs, trial, "counts", figures)

        peak, (least, most) = ours["total"]["memory_bytes"], by_pytorch.memory(loaded, x)
        agrees = least / MEMORY_TOLERANCE <= peak <= most * MEMORY_TOLERANCE
        self.say(agrees, trial, "memory", f"{peak} bytes against {least} to {most}")

        warned = any("without synchronisation" in it for it in ours.get("warnings", []))
        early = ours.get("unsynchronised_ns", {}).get("p50")
        figures = f"{early / 1e6:.3f} ms" if early else "not measured"
        self.say(warned == self.on_gpu, trial, "unsynchronised", f"{figures}, warned: {warned}")

    def pair(self, network: str, form: str, dtype: str) -> None:
        shape, is_planted = f"input_shape = {self.shapes['resnet']}\n", network == "planted"
        limit = ON_A_GPU.unchanged_limit if is_planted else self.margins.unchanged_limit
        profiles = self.table("base", "resnet", form, dtype) + shape
        profiles += self.table("m", network, form, dtype) + shape
        profiles += f"baseline.profile = 'base'\ntotal.slowdown = '{limit}'\n"
        trial = f"{network} {form} {dtype}"
        report = self.harness(trial, profiles)
        for ours in report["profiles"]:
            verdict, compared = report["cases"][0]["verdict"], ours["baseline"]
            first = next((it["name"] for it in compared["ranking"] if is_planted), "")
            is_blamed = first.split(".")[0] == networks.PLANTED_LAYER
            agrees = verdict == "fail" and is_blamed if is_planted else verdict == "pass"
            figures = f"{compared['total']['slowdown']:+.1%} against {limit}: {verdict} {first}"
            self.say(agrees, trial, "paired", figures)

    def archives(self) -> None:
        """One that keeps tensors on the CPU, and one from this device on the CPU."""
        trials = [("mixed devices", PACK / "gpu.pt2", self.device, "[int64 3×2, float32 1×4]")]
        outputs = f"[float32 {self.shapes['resnet'][0]}×1000]"
        trials += [("archive on the cpu", self.folder / "resnet.pt2", "cpu", outputs)]
        for trial, model, device, expected in trials:
            profile = f"[profile.m]\nmodel = '{model}'\ndevice = '{device}'\nthreads = 'all'\n"
            for ours in self.harness(trial, profile + "total.params = '1P'")["profiles"]:
                has_inputs = not any("example inputs" in it for it in ours.get("warnings", []))
                self.say(has_inputs and ours["outputs"] == expected, trial, "runs", ours["outputs"])

    def run(self) -> None:
        self.save()
        self.archives()
        for network, dtype in product(FORMATS, DTYPES):
            for form in FORMATS[network]:
                self.measurements(network, form, dtype)
        for network, form, dtype in product(("twin", "planted"), FORMATS["resnet"], DTYPES):
            self.pair(network, form, dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--out", type=Path, help="a folder to keep the harness's reports in")
    arguments, began = parser.parse_args(), time.monotonic()
    packed_for = (PACK / "pytorch-version").read_text().strip()
    if torch.__version__.split("+")[0] != packed_for:
        sys.exit(f"error: this pack is for PyTorch {packed_for}, and this is {torch.__version__}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no GPU; `--device cpu` tries the script without one")
    warnings.simplefilter("ignore")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    torch.set_num_threads(1)
    where = torch.cuda.get_device_name() if arguments.device == "cuda" else "the CPU"
    print(f"PyTorch {torch.__version__} on {where}")
    with tempfile.TemporaryDirectory() as name:
        margins, folder = ON_A_CPU if arguments.device == "cpu" else ON_A_GPU, Path(name)
        check = Check(arguments.device, margins, folder, (arguments.out or folder).resolve())
        try:
            check.run()
        except subprocess.TimeoutExpired:
            check.say(False, "the rest", "runs", f"not within {SECONDS_ALLOWED} s")
    print(f"{check.failures} comparisons failed, in {time.monotonic() - began:.0f} s")
    sys.exit(check.failures > 0)


if __name__ == "__main__":
    main()
