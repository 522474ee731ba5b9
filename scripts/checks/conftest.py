"""One run of the harness, whose outputs the tests read."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXPORTS = "csv,junit,markdown,trace,tensorboard,bencher,github-benchmark"
AWKWARD = '=1+1 <img src=x onerror=alert(1)>&"|`@all`,%0A'
PROFILES = f"""
[profile.sweep]
model = '{ROOT}/models/narrow_alexnet.scripted.pt'
sweep.batch = [1, 2]
input_shape = ["batch", 3, 224, 224]
layers.fc1 = "1s"

[profile.paired]
model = '{ROOT}/tests/end-to-end/fixtures/stack_heavy.scripted.pt'
baseline = '{ROOT}/tests/end-to-end/fixtures/stack.scripted.pt'
input_shape = [128, 128]
total.slowdown = "100%"

[profile.copied]
model = '{ROOT}/tests/end-to-end/fixtures/culprits/copied.pt2'
baseline = '{ROOT}/tests/end-to-end/fixtures/culprits/frames.pt2'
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


@pytest.fixture(scope="session")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "profiles.toml").write_text(PROFILES)
    command = ["cargo", "run", "--quiet", "--bin", "harness", "--", "--export", EXPORTS]
    command += ["--profiles", folder / "profiles.toml", "--out", folder]
    for flags, status in ((["--step", "1", "batch_1"], 0), (["--step", "2"], 101)):
        assert subprocess.run([*command, *flags], cwd=ROOT).returncode == status
    return folder
