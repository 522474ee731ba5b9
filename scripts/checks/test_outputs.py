"""Reads each output of the harness back with a real consumer. Run by scripts/check-outputs."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import jsonschema
import pytest
import tomllib
from conftest import AWKWARD, PROFILES, ROOT, Json
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def load(path: Path) -> Any:
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def report(out: Path) -> Json:
    return load(out / "report.json")


@pytest.fixture(scope="module")
def fc1(report: Json) -> Json:
    return next(layer for layer in report["profiles"][0]["layers"] if layer["name"] == "fc1")


def test_report_meets_its_schema(report: Json) -> None:
    schema = load(ROOT / "schemas/report.schema.json")
    jsonschema.validate(report, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**report, "cases": [{"name": "x", "verdict": "fine"}]}, schema)


def test_profiles_meet_their_schema() -> None:
    schema = load(ROOT / "schemas/profiles.schema.json")
    page = (ROOT / "docs/reference/profiles.md").read_text()
    manual = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    for text in [(ROOT / "profiles.toml").read_text(), PROFILES, *manual]:
        jsonschema.validate(tomllib.loads(text), schema)
    for mistake in ("thread = 1", "total.share = '4%'", "total.latency = 5"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(f"[profile.m]\n{mistake}"), schema)


def test_csv(out: Path, fc1: Json) -> None:
    with open(out / "report.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    row = next(row for row in rows if row["name"] == "fc1")
    assert (float(row["p50_ns"]), int(row["macs"])) == (fc1["latency_ns"]["p50"], 73_728)
    assert {row["name"] for row in rows if row["profile"] == "'@a|<b>"} == {
        "",
        f"'{AWKWARD}",
        "relu",
    }


def test_junit(out: Path, report: Json) -> None:
    cases = [case for suite in JUnitXml.fromfile(str(out / "junit.xml")) for case in suite]
    assert [case.name for case in cases] == [case["name"] for case in report["cases"]]
    results = [[type(result).__name__ for result in case.result] for case in cases]
    assert results == [[], [], *[["Failure"]] * 3, ["Skipped"], *[["Error"]] * 6]


def test_markdown(out: Path) -> None:
    html = MarkdownIt("commonmark").enable("table").render((out / "report.md").read_text())
    assert "<td><code>@a|&lt;b&gt;</code></td>" in html
    assert "<img" not in html
    assert "@" not in re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL)


def test_trace_nests(out: Path) -> None:
    events = load(out / "trace.json")["traceEvents"]
    spans = [event for event in events if event["ph"] == "X" and event["pid"] == 1]
    open_spans: list[Json] = []
    paths = []
    for span in spans:
        while open_spans and open_spans[-1]["ts"] + open_spans[-1]["dur"] <= span["ts"] + 1e-4:
            open_spans.pop()
        assert all(span["ts"] + span["dur"] <= it["ts"] + it["dur"] + 1e-4 for it in open_spans)
        open_spans.append(span)
        paths.append([it["name"] for it in open_spans])
    assert ["sweep::batch_1", "features", "features.0", "conv2d"] in paths


def test_tensorboard_forms_a_history(out: Path, fc1: Json) -> None:
    events = EventAccumulator(str(out / "tensorboard"), {"histograms": 0}).Reload()
    scalars = events.Scalars("sweep::batch_1/layer::fc1/p50_ms")
    assert [scalar.step for scalar in scalars] == [1, 2]
    assert scalars[-1].value == pytest.approx(fc1["latency_ns"]["p50"] / 1e6)
    histogram = events.Histograms("sweep::batch_1/layer::fc1/ms")[-1].histogram_value
    assert histogram.bucket_limit[4] == pytest.approx(scalars[-1].value)
    assert sum(histogram.bucket) == pytest.approx(histogram.num)


def test_bencher(out: Path, fc1: Json) -> None:
    def each(schema: Json) -> Json:
        return {"type": "object", "minProperties": 1, "additionalProperties": schema}

    # These ask what Bencher's schemas for formats 0 and 1 do, and that no benchmark is empty.
    measures = each({**each({"type": "number"}), "required": ["value"]})
    variant = {"properties": {"measures": measures}, "required": ["measures"]}
    flat, with_parameters = load(out / "bencher.json"), load(out / "bencher-v1.json")
    jsonschema.validate(flat, each(measures))
    jsonschema.validate(with_parameters, each({"type": "array", "items": variant}))
    assert flat["sweep::batch_1::layer::fc1"]["latency"]["value"] == fc1["latency_ns"]["p50"]
    parameters = [variant["parameters"] for variant in with_parameters["sweep::total"]]
    assert parameters == [{"batch": 1}, {"batch": 2}]


def test_github_benchmark(out: Path, fc1: Json) -> None:
    entries = {entry["name"]: entry for entry in load(out / "github-benchmark.json")}
    entry = entries["sweep::batch_1::layer::fc1"]
    assert (entry["value"], entry["unit"]) == (fc1["latency_ns"]["p50"], "ns")
