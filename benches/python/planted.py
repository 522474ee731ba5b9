"""A team's repository around MiniLM, in which slowdowns of known sizes can be planted.

A slowdown is a loop of extra operators in one small module. How many turns make 1% of the model's
time is measured first, on this machine.
"""

from __future__ import annotations

import functools
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch

COMMAND = str(Path(sys.executable).with_name("latency-budget"))
STAGES = ("scale", "mix", "pool")

MODEL = """\
import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
{stages}

class Embedder(nn.Module):
    def __init__(self):
        super().__init__()
        self.bert = AutoModel.from_pretrained(MINILM)
        self.scale, self.mix, self.pool = Scale(), Mix(), Pool()

    def forward(self, **tokens):
        return self.pool(self.mix(self.scale(self.bert(**tokens).last_hidden_state)))


def embed():
    tokenize = AutoTokenizer.from_pretrained(MINILM)
    return Embedder(), tokenize(["word " * 126], return_tensors="pt")

# {remark}
"""

STAGE = """

class {name}(nn.Module):
    def forward(self, x):
        extra = [torch.erf(x).sum() for _ in range({turns})]
        return x + 0
"""


def source(turns: dict[str, int], remark: str = "") -> str:
    stages = (STAGE.format(name=name.title(), turns=turns.get(name, 0)) for name in STAGES)
    return MODEL.format(stages="".join(stages), remark=remark)


def line_of(stage: str) -> str:
    """Returns the `FILE:LINE` at which a slowdown of this stage is planted."""
    return f"net.py:{source({}).splitlines().index(f'class {stage.title()}(nn.Module):') + 3}"


@functools.cache
def turns_in_one_percent() -> float:
    turns = 200
    torch.set_num_threads(1)
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file, torch.inference_mode():
        file.write(source({"pool": turns}))
        file.flush()
        model, tokens = runpy.run_path(file.name)["embed"]()
        ratios = []
        for _ in range(100):
            start = time.perf_counter()
            hidden = model.eval().bert(**tokens).last_hidden_state
            middle = time.perf_counter()
            model.pool(hidden)
            ratios.append((time.perf_counter() - middle) / (middle - start))
    return turns / (100 * statistics.median(ratios))


@dataclass
class Repository:
    """It starts with the gate on `main`, as `init` writes it, and with a tag `v1`."""

    folder: Path
    # The time of each stage, as a percentage of MiniLM's own.
    percents: dict[str, float] = field(default_factory=dict)
    remark: str = ""

    def __post_init__(self) -> None:
        self.folder.mkdir()
        self.write_model()
        self.git("init", "-b", "main")
        self.run("init", "net.py:embed").check_returncode()
        self.commit("Add the gate")
        self.git("tag", "v1")

    def git(self, *arguments: str) -> str:
        git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", *arguments]
        return subprocess.check_output(git, cwd=self.folder, text=True).strip()

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [COMMAND, *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def commit(self, subject: str) -> str:
        self.git("add", "-A")
        self.git("commit", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def write_model(self) -> None:
        turns = {name: round(it * turns_in_one_percent()) for name, it in self.percents.items()}
        (self.folder / "net.py").write_text(source(turns, self.remark))

    def slow_down(self, stage: str, percent: float) -> None:
        """Has one stage make the whole model this much slower than it is now."""
        whole = 100 + sum(self.percents.values())
        self.percents[stage] = self.percents.get(stage, 0) + whole * percent / 100
        self.write_model()
