"""Adds `--latency` to pytest, which then collects the cases of `profiles.toml` as tests.

The harness lists the cases, and measures those of a file that are selected in one run, when the
first of them is reached. Each test then reports its own case's verdict.
"""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

PROFILE_FILE = "profiles.toml"
HAS_A_FILE = pytest.StashKey[bool]()
GATE_CHANGES = pytest.StashKey[list[dict[str, Any]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--latency", action="store_true", help=f"also check the budgets in {PROFILE_FILE}"
    )


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("latency"):
        return
    if getattr(config.option, "numprocesses", None):
        raise pytest.UsageError("--latency would be timed beside the other tests; add -n 0")
    # The paths to test usually leave out the root, where the profile file is.
    file = Path(os.environ.get("LATENCY_PROFILES") or config.rootpath / PROFILE_FILE).absolute()
    paths = [config.invocation_params.dir / it.partition("::")[0] for it in config.args]
    leads_to_one = (it.name == file.name or (it / file.name).exists() for it in paths)
    if file.is_file() and not any(leads_to_one) and set(file.parents).isdisjoint(paths):
        config.args.append(str(file))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> ProfileFile | None:
    name = Path(os.environ.get("LATENCY_PROFILES") or PROFILE_FILE).name
    # A folder that holds the harness's cache has the profile files of other revisions.
    is_in_a_cache = any((folder / "CACHEDIR.TAG").exists() for folder in file_path.parents)
    if parent.config.getoption("latency") and file_path.name == name and not is_in_a_cache:
        return ProfileFile.from_parent(parent, path=file_path)
    return None


def pytest_collection_finish(session: pytest.Session) -> None:
    if session.config.getoption("latency") and HAS_A_FILE not in session.config.stash:
        raise pytest.UsageError(f"--latency found no {PROFILE_FILE} among the paths to test")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    for gate in config.stash.get(GATE_CHANGES, []):
        terminalreporter.section(f"this change loosens the latency gate, against {gate['base']}")
        for change in gate["changes"]:
            parts = change["profile"], change["description"], change.get("reason")
            terminalreporter.line(" ".join(": ".join(filter(None, parts)).split()))


class ProfileFile(pytest.File):
    def run_harness(self, *flags: str) -> subprocess.CompletedProcess[str]:
        command = Path(__file__).with_name("__main__.py")
        return subprocess.run(
            [sys.executable, str(command), "test", "--profiles", str(self.path), *flags],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    def collect(self) -> Iterator[Group | Case]:
        self.config.stash[HAS_A_FILE] = True
        return children(self, "", self.case_names)

    @functools.cached_property
    def case_names(self) -> list[str]:
        listed = self.run_harness("--list")
        if listed.returncode != 0:
            raise self.CollectError(listed.stderr)
        lines = listed.stdout.splitlines()
        return [line.removesuffix(": test") for line in lines if line.endswith(": test")]

    @functools.cached_property
    def results(self) -> tuple[dict[str, dict[str, Any]], str]:
        """Returns the report's entry for each case, and what the harness said besides."""
        selected = [
            it.case for it in self.session.items if isinstance(it, Case) and it.path == self.path
        ]
        folder = Path(os.environ.get("LATENCY_OUT") or self.path.parent / "target/latency")
        report = folder / "report.json"
        report.unlink(missing_ok=True)
        filters = [] if len(selected) == len(self.case_names) else ["--exact", "--", *selected]
        finished = self.run_harness("--out", str(folder), *filters)
        contents = json.loads(report.read_bytes()) if report.exists() else {}
        if "gate_changes" in contents:
            self.config.stash.setdefault(GATE_CHANGES, []).append(contents["gate_changes"])
        cases = contents.get("cases", [])
        # A run can fail although no case does, as when it has checked nothing.
        if finished.returncode != 0 and not any(case["failed"] for case in cases):
            cases = []
        return {case["name"]: case for case in cases}, finished.stderr


def children(parent: pytest.Collector, prefix: str, names: list[str]) -> Iterator[Group | Case]:
    """Nests the cases by the parts of their names, so that pytest can select one by its ID."""
    groups: dict[str, list[str]] = {}
    for name in names:
        part, is_within, _ = name.removeprefix(prefix).partition("::")
        if is_within:
            groups.setdefault(part, []).append(name)
        else:
            yield Case.from_parent(parent, name=part, case=name)
    for part, members in groups.items():
        yield Group.from_parent(parent, name=part, prefix=f"{prefix}{part}::", names=members)


class Group(pytest.Collector):
    def __init__(self, *, prefix: str, names: list[str], **keywords: Any) -> None:
        super().__init__(**keywords)
        self.prefix, self.names = prefix, names

    def collect(self) -> Iterator[Group | Case]:
        return children(self, self.prefix, self.names)


class Case(pytest.Item):
    def __init__(self, *, case: str, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.case = case

    def runtest(self) -> None:
        file = self.getparent(ProfileFile)
        assert file
        cases, errors = file.results
        if self.case not in cases:
            # A profile that did not load has its patterns as cases, in place of their layers.
            profile = self.case.partition("::")[0] + "::"
            others = (case for name, case in cases.items() if name.startswith(profile))
            why = next((case["message"] for case in others if case["failed"]), errors)
            pytest.fail(why or "the harness did not run this case", pytrace=False)
        case = cases[self.case]
        if case["failed"]:
            pytest.fail(case["message"], pytrace=False)
        if case["verdict"] != "pass":
            pytest.skip(case["message"])

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.case
