"""Runs the installed wheel's command, for the benchmarks beside this file."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Run(NamedTuple):
    is_green: bool
    seconds: float
    report: dict[str, Any]


def run_the_gate(folder: Path) -> Run:
    command = [str(Path(sys.executable).with_name("latency-budget")), "test"]
    start = time.perf_counter()
    finished = subprocess.run(command, cwd=folder, capture_output=True)
    seconds = time.perf_counter() - start
    report = json.loads((folder / "target/latency/report.json").read_bytes())
    return Run(finished.returncode == 0, seconds, report)


def write_profile(folder: Path, set_up: str, settings: str) -> None:
    """Writes a profile for one of the functions in models.py."""
    model = f"{{ python = 'models.py:{set_up}', folder = '{Path(__file__).parent.resolve()}' }}"
    (folder / "profiles.toml").write_text(f"[profile.{set_up}]\nmodel = {model}\n{settings}\n")
