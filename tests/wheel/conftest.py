"""A user's project in a temporary folder, and the ways to run the installed wheel in it.

scripts/check-wheel runs these tests, in an environment that has the wheel and PyTorch.
"""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PREAMBLE = "import time, torch, latency_budget; from torch import nn\n"


class Run:
    def __init__(self, finished, report):
        self.green = finished.returncode == 0
        self.printed = finished.stdout + finished.stderr
        self.report = json.loads(report.read_text()) if report.exists() else {}

    def case(self, name):
        found = [case for case in self.report.get("cases", []) if case["name"] == name]
        assert found, self.printed
        return found[0]

    def message(self, name):
        return self.case(name)["message"]

    def profile(self, name):
        found = [it for it in self.report.get("profiles", []) if it["name"] == name]
        assert found, self.printed
        return found[0]

    def layers(self, name):
        return {layer["name"]: layer for layer in self.profile(name)["layers"]}


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def bench(self, text):
        """Writes bench.py, with one line of imports before the text."""
        self.write("bench.py", PREAMBLE + textwrap.dedent(text).lstrip("\n"))

    def profiles(self, **settings):
        """Writes a profile for each of these functions of bench.py."""
        tables = (
            f'[profile.{name}]\nmodel.python = "bench.py:{name}"\n{textwrap.dedent(lines)}\n'
            for name, lines in settings.items()
        )
        self.write("profiles.toml", "".join(tables))

    def replace(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def git(self, *arguments):
        user = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *user, *arguments], cwd=self.folder, text=True)

    def start_a_pull_request(self):
        self.git("init", "-qb", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "base")
        self.git("checkout", "-qb", "work")

    def run(self, program, *arguments, in_ci=False):
        """Runs a command of this environment, which is not activated. There is no Rust either."""
        variables = {name: value for name, value in os.environ.items() if "LATENCY" not in name}
        folders = [it for it in os.get_exec_path() if not (Path(it) / "cargo").exists()]
        variables.update(PATH=os.pathsep.join(folders), LATENCY_LOCK=f"{self.folder}.lock")
        variables["CI"] = "true" if in_ci else ""
        finished = subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            cwd=self.folder,
            env=variables,
            capture_output=True,
            text=True,
        )
        return Run(finished, self.folder / "target/latency/report.json")

    def test(self, *flags):
        return self.run("latency-budget", "test", *flags)


@pytest.fixture
def project(tmp_path):
    # The name has a space and an accent, as a user's folder may.
    return Project(tmp_path / "projét 1")
