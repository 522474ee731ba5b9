"""Reads each output of the harness back with a real consumer. Run by scripts/check-outputs."""

import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import tomllib
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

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

[profile."@a|<b>"]
model.rust = "awkward"
input_shape = [4]
layers."*" = "1ns"

[profile.absent]
model = "none.pt"
device = "cuda:99"
if_unavailable = "skip"
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "profiles.toml").write_text(PROFILES)
    command = ["cargo", "run", "--quiet", "--bin", "harness", "--", "--export", EXPORTS]
    command += ["--profiles", folder / "profiles.toml", "--out", folder]
    for flags, status in ((["--step", "1", "batch_1"], 0), (["--step", "2"], 101)):
        assert subprocess.run([*command, *flags], cwd=ROOT).returncode == status
    return folder


def load(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def report(out):
    return load(out / "report.json")


@pytest.fixture(scope="module")
def fc1(report):
    return next(layer for layer in report["profiles"][0]["layers"] if layer["name"] == "fc1")


def test_report_meets_its_schema(report):
    schema = load(ROOT / "schemas/report.schema.json")
    jsonschema.validate(report, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**report, "cases": [{"name": "x", "verdict": "fine"}]}, schema)


def test_profiles_meet_their_schema():
    schema = load(ROOT / "schemas/profiles.schema.json")
    manual = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/profiles.md").read_text(), re.DOTALL)
    for text in [(ROOT / "profiles.toml").read_text(), PROFILES, *manual]:
        jsonschema.validate(tomllib.loads(text), schema)
    for mistake in ("thread = 1", "total.share = '4%'", "total.latency = 5"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(f"[profile.m]\n{mistake}"), schema)


def test_csv(out, fc1):
    with open(out / "report.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    row = next(row for row in rows if row["name"] == "fc1")
    assert (float(row["p50_ns"]), int(row["macs"])) == (fc1["latency_ns"]["p50"], 73_728)
    assert {row["name"] for row in rows if row["profile"] == "'@a|<b>"} == {
        "",
        f"'{AWKWARD}",
        "relu",
    }


def test_junit(out, report):
    cases = [case for suite in JUnitXml.fromfile(str(out / "junit.xml")) for case in suite]
    assert [case.name for case in cases] == [case["name"] for case in report["cases"]]
    results = [[type(result).__name__ for result in case.result] for case in cases]
    assert results == [[], [], ["Failure"], ["Failure"], ["Skipped"]]


def test_markdown(out):
    html = MarkdownIt("commonmark").enable("table").render((out / "report.md").read_text())
    assert "<td><code>@a|&lt;b&gt;</code></td>" in html
    assert "<img" not in html
    assert "@" not in re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL)


def test_trace_nests(out):
    events = load(out / "trace.json")["traceEvents"]
    spans = [event for event in events if event["ph"] == "X" and event["pid"] == 1]
    open_spans, paths = [], []
    for span in spans:
        while open_spans and open_spans[-1]["ts"] + open_spans[-1]["dur"] <= span["ts"] + 1e-4:
            open_spans.pop()
        assert all(span["ts"] + span["dur"] <= it["ts"] + it["dur"] + 1e-4 for it in open_spans)
        open_spans.append(span)
        paths.append([it["name"] for it in open_spans])
    assert ["sweep::batch_1", "features", "features.0", "conv2d"] in paths


def test_tensorboard_forms_a_history(out, fc1):
    events = EventAccumulator(str(out / "tensorboard"), {"histograms": 0}).Reload()
    scalars = events.Scalars("sweep::batch_1/layer::fc1/p50_ms")
    assert [scalar.step for scalar in scalars] == [1, 2]
    assert scalars[-1].value == pytest.approx(fc1["latency_ns"]["p50"] / 1e6)
    histogram = events.Histograms("sweep::batch_1/layer::fc1/ms")[-1].histogram_value
    assert histogram.bucket_limit[4] == pytest.approx(scalars[-1].value)
    assert sum(histogram.bucket) == pytest.approx(histogram.num)


def test_bencher(out, fc1):
    def each(schema):
        return {"type": "object", "minProperties": 1, "additionalProperties": schema}

    # What Bencher's schemas for formats 0 and 1 require, and no empty benchmark.
    measures = each({**each({"type": "number"}), "required": ["value"]})
    variant = {"properties": {"measures": measures}, "required": ["measures"]}
    flat, with_parameters = load(out / "bencher.json"), load(out / "bencher-v1.json")
    jsonschema.validate(flat, each(measures))
    jsonschema.validate(with_parameters, each({"type": "array", "items": variant}))
    assert flat["sweep::batch_1::layer::fc1"]["latency"]["value"] == fc1["latency_ns"]["p50"]
    parameters = [variant["parameters"] for variant in with_parameters["sweep::total"]]
    assert parameters == [{"batch": 1}, {"batch": 2}]


def test_github_benchmark(out, fc1):
    entries = {entry["name"]: entry for entry in load(out / "github-benchmark.json")}
    entry = entries["sweep::batch_1::layer::fc1"]
    assert (entry["value"], entry["unit"]) == (fc1["latency_ns"]["p50"], "ns")


def test_html_in_chromium(out):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install chromium, or set CHROMIUM"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto((out / "report.html").as_uri())

        assert page.locator("section").first.get_attribute("id") == "failures"
        assert AWKWARD in page.locator("#failures").inner_text()
        assert page.locator("img").count() == 0
        assert page.locator(".sweep polyline").count() == 2
        assert page.locator(".changes span").first.inner_text() == "middle"
        assert page.locator("#profile-0 circle.warmup").count() > 0

        layers = page.locator("#profile-0 details", has=page.locator("table.layers"))
        names = layers.locator("tbody tr:visible td:first-child")
        layers.get_by_role("button", name="Params").click()
        assert names.all_inner_texts()[:2] == ["fc1", "features"]
        layers.locator("input").fill("linear")
        assert names.all_inner_texts() == ["fc1", "fc2", "fc3"]

        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert (len(backgrounds), len(requests), errors) == (2, 1, [])
