"""The runs of the harness whose outputs the tests read, and the browser that opens them."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

Json = dict[str, Any]
OpenPage = Callable[[Path], Page]
# This is a browser's tab, with the requests, errors and console messages that it has had.
Tab = tuple[Page, list[object]]

ROOT = Path(__file__).resolve().parents[2]
EXPORTS = "csv,junit,markdown,trace,tensorboard,bencher,github-benchmark"
AWKWARD = '=1+1 <img src=x onerror=alert(1)>&"|`@all`,%0A'
PROFILES = f"""
[defaults]
warmup = 3
confidence = 0.9

[profile.sweep]
model = '{ROOT}/models/narrow_alexnet.scripted.pt'
sweep.batch = [1, 2]
input_shape = ["batch", 3, 224, 224]
samples = 20
layers.fc1 = "1s"

[profile.paired]
model = '{ROOT}/tests/end-to-end/fixtures/stack_heavy.scripted.pt'
baseline = '{ROOT}/tests/end-to-end/fixtures/stack.scripted.pt'
input_shape = [128, 128]
samples = 40
total.slowdown = "100%"

[profile.copied]
model = '{ROOT}/tests/end-to-end/fixtures/culprits/copied.pt2'
baseline = '{ROOT}/tests/end-to-end/fixtures/culprits/frames.pt2'
samples = 40
total.slowdown = "10%"

[profile."@a|<b>"]
model.rust = "awkward"
input_shape = [4]
layers."*" = "1ns"

[profile.absent]
model = "none.pt"
device = "cuda:99"
if_unavailable = "skip"
""" + "".join(
    f"[profile.lost_{number}]\nmodel = 'lost/{number}.pt'\ntotal = {{ latency = '1s', macs = 1 }}\n"
    for number in range(3)
)
FIXTURES = f"{ROOT}/tests/end-to-end/fixtures"
# There is a profile for each state that the page can show. Each verdict has a tenfold margin.
STATES = f"""
[defaults]
warmup = 3
confidence = 0.9

[profile.removed]
model = '{FIXTURES}/culprits/mlp.pt2'
baseline = '{FIXTURES}/culprits/adapted.pt2'
samples = 20
total.slowdown = "900%"

[profile.doubtful]
model = '{FIXTURES}/culprits/mlp.scripted.pt'
baseline = '{FIXTURES}/culprits/mlp.scripted.pt'
input_shape = [4, 256]
allocator = "steady"
samples = 5
inconclusive = "skip"
total.latency.p99 = "1s"

[profile.retyped]
model = '{FIXTURES}/culprits/bfloat16.scripted.pt'
baseline.profile = "doubtful"
inputs = [{{ shape = [1024, 256], dtype = "bfloat16" }}]
allocator = "steady"
total.slowdown = "10%"
layers = {{ 0.slowdown = "10%", 2.slowdown = "10%", 4.slowdown = "10%" }}

[profile.mix]
model = '{FIXTURES}/stack.scripted.pt'
input_shape = ["rows", 128]
mix.rows = [1, 1, 1, 8192]
samples = 24
total.latency = {{ p99 = "10s", p99_9 = "1ns" }}

[profile.llm]
model = '{ROOT}/models/decoder.pt2'
generate = {{ prompt = 8, tokens = 16 }}
at.decode.samples = 1600
at.prefill.total.latency = "1us"
at.decode.total.throughput = 1

[profile.loads]
model = '{FIXTURES}/stack.scripted.pt'
input_shape = [1, 64, 128]
sweep = {{ rate = [200, 1_000_000], callers = [1, 2] }}
load = {{ rate = "rate", concurrency = "callers" }}
samples = 40

[profile.raises]
model = '{ROOT}/models/skip_mlp.scripted.pt'
input_shape = [1, 7]
total.latency = "1s"
"""


@pytest.fixture(scope="session")
def harness() -> list[str]:
    """The command that runs the end-to-end tests' harness.

    `cargo run` would give the dependencies other features than `cargo test` does, and so would
    compile the library again. This takes the program that the tests use.
    """
    build = "cargo test --test suite --no-run --message-format json-render-diagnostics".split()
    messages = [json.loads(line) for line in subprocess.check_output(build, cwd=ROOT).splitlines()]
    programs = [it["executable"] for it in messages if it.get("executable")]
    program = next(it for it in programs if Path(it).name == "harness")
    linked = (path.split("=")[-1] for it in messages for path in it.get("linked_paths", []))
    variable = "DYLD_FALLBACK_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
    return ["env", f"{variable}={':'.join(linked)}", program]


@pytest.fixture(scope="session")
def out(harness: list[str], tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("run")
    (folder / "profiles.toml").write_text(PROFILES)
    command = [*harness, "--export", EXPORTS]
    command += ["--profiles", str(folder / "profiles.toml"), "--out", str(folder)]
    for flags, status in ((["--step", "1", "batch_1"], 0), (["--step", "2"], 101)):
        assert subprocess.run([*command, *flags], cwd=ROOT).returncode == status
    return folder


@pytest.fixture(scope="session")
def states(harness: list[str], tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("states")
    (folder / "profiles.toml").write_text(STATES)
    command = [*harness, "--profiles", str(folder / "profiles.toml"), "--out", str(folder)]
    with open(folder / "terminal.txt", "w") as terminal:
        assert subprocess.run(command, cwd=ROOT, stdout=terminal).returncode == 101
    return folder


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install chromium, or set CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def tab(browser: Browser) -> Tab:
    """All the tests share one, since a new one takes longer than most of them do."""
    tab = browser.new_page()
    faults: list[object] = []
    tab.set_default_timeout(10_000)
    tab.on("request", lambda it: None if it.url.startswith("file:") else faults.append(it))
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: faults.append(message.text))
    return tab, faults


@pytest.fixture
def open_page(tab: Tab) -> Iterator[OpenPage]:
    """Opens a folder's report afresh. It must ask for nothing else, and raise no error."""
    page, faults = tab
    faults.clear()

    def open_report(folder: Path) -> Page:
        page.goto("about:blank")
        page.set_viewport_size({"width": 1280, "height": 720})
        page.emulate_media(color_scheme="light")
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_report
    assert faults == []
