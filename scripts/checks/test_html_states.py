"""What the HTML report says in each state that a profile can be in."""

import json
import re
from pathlib import Path

import pytest
from conftest import Json, OpenPage
from pages import PHONE, attribute, box, colour, figures, nanoseconds, rows, section, tone
from playwright.sync_api import Page


@pytest.fixture
def page(open_page: OpenPage, states: Path) -> Page:
    return open_page(states)


@pytest.fixture(scope="module")
def profiles(states: Path) -> Json:
    report = json.loads((states / "report.json").read_text())
    return {profile["name"]: profile for profile in report["profiles"]}


def test_a_mix_keeps_each_time_beside_the_shapes_that_it_is_from(page: Page) -> None:
    mix = section(page, "mix")
    small, large = (nanoseconds(row["Median"]) for row in rows(mix.locator("table.inputs")))
    of_all, of_largest = (figures(group) for group in mix.locator(".groups > div").all())
    assert "FLOPs" not in of_all
    assert nanoseconds(of_all["median time"]) < large / 10
    assert (nanoseconds(of_largest["median time"]), of_largest["FLOPs"]) == (large, "805 M")
    assert mix.locator("summary", has_text="Operators for rows 8192").count() == 1
    slowest = rows(mix.locator("table.operators"))[0]
    assert slowest["Input shapes"].startswith("8192×128")
    assert nanoseconds(slowest["Time"]) > 10 * small
    layer = rows(mix.locator("table.layers"))[0]
    assert nanoseconds(layer["Time for rows 8192"]) > 10 * nanoseconds(layer["Time"])


def test_the_table_of_a_mix_has_the_percentile_that_failed(page: Page) -> None:
    inputs = section(page, "mix").locator("table.inputs")
    assert all(row["p99.9 (limit 1 ns)"] for row in rows(inputs))
    assert [tone(cell) for cell in inputs.locator("td:nth-child(4)").all()] == ["red", "red"]
    assert tone(inputs.locator("td:nth-child(3)").last) == "plain", "its p99 is within the limit"
    assert "p99.9 time" in figures(section(page, "mix"))


def test_a_model_that_raised_is_not_said_to_have_failed_to_load(page: Page) -> None:
    assert "raises (error)" in page.locator("nav a").all_text_contents()
    assert "load" not in section(page, "raises").inner_text()
    assert "shapes cannot be multiplied" in rows(section(page, "raises").locator("table"))[0]["Why"]


def test_a_queue_has_one_rate_and_its_parts_have_a_total(page: Page) -> None:
    queue = section(page, "loads::rate_200::callers_1")
    assert "keeps up with 200 requests a second" in queue.locator("p.load").inner_text()
    assert figures(queue)["items per second"] == "200"
    waiting, running, total = rows(queue.locator("table.requests"))
    assert (total["Part"], total["Median"]) == ("Total", figures(queue)["median time"])
    parts = nanoseconds(waiting["Mean"]) + nanoseconds(running["Mean"])
    assert parts == pytest.approx(nanoseconds(total["Mean"]), rel=0.02)


def test_a_sweep_of_loads_draws_the_rates_that_were_sustained(page: Page) -> None:
    sweep = page.locator("section.sweep")
    chart = sweep.get_by_role("img", name="Time of a request by items served per second")
    drawn = [title.split(":")[0] for title in chart.locator("circle title").all_text_contents()]
    assert drawn == ["rate 200, callers 1", "rate 200, callers 2"]
    points = {row["Point"]: row for row in rows(sweep.locator("table"))}
    overloaded = points["rate 1000000, callers 1"]
    assert (overloaded["Result"], overloaded["Median time"]) == ("failed", "")
    assert overloaded["Under load"].startswith("cannot keep up with 1 M requests a second")


def test_a_sweeps_curves_have_their_own_colours_a_key_and_a_table(page: Page) -> None:
    sweep = page.locator("section.sweep")
    chart = sweep.locator("figure", has_text="Items per second by rate")
    curves = [colour(curve) for curve in chart.locator("svg .curve").all()]
    names = chart.locator(".key .curve")
    assert len(set(curves)) == 2
    assert [colour(name) for name in names.all()] == curves
    assert names.all_inner_texts() == ["● callers 1", "● callers 2"]
    first, second = (box(name) for name in names.all())
    assert first["x"] + first["width"] <= second["x"]
    assert [row["Items per second"] for row in rows(sweep.locator("table"))][:2] == ["200", "200"]
    sweep.get_by_role("link", name="rate 200, callers 2").click()
    assert page.locator(":target h2").inner_text().startswith("loads::rate_200::callers_2")


def test_a_generation_speaks_of_tokens(page: Page, states: Path) -> None:
    prefill, decode = section(page, "llm::prefill"), section(page, "llm::decode")
    assert "median time to first token" in figures(prefill)
    assert {"median time per token", "tokens per second"} <= set(figures(decode))
    assert rows(decode.locator("table.cases"))[0]["Limit"] == "at least 1 tokens/s"
    assert "has a time to first token of" in page.locator("#failures").inner_text()
    assert not re.search("items|first run", prefill.inner_text() + decode.inner_text())
    terminal = (states / "terminal.txt").read_text()
    assert re.search(r"time +to first token: median .* tokens/s", terminal)


def test_the_charts_draw_as_many_runs_as_their_headings_say(page: Page, profiles: Json) -> None:
    decode, runs = section(page, "llm::decode"), profiles["llm::decode"]["samples"]
    assert f"from {runs:,} runs" in decode.locator(".conditions").inner_text()
    bars = decode.get_by_role("img", name=f"How long the {runs:,} runs took").locator("rect title")
    assert sum(int(re.sub(r"\D", "", bar)) for bar in bars.all_text_contents()) == runs
    timeline = decode.get_by_role("img", name=f"of the {runs:,} runs, picked at random")
    stated = int(attribute(timeline, "aria-label").split()[0].replace(",", ""))
    assert timeline.locator("circle.mark, circle.disturbed").count() == stated


def test_an_undecided_budget_says_why_and_whether_it_fails(page: Page) -> None:
    for profile, result, shade in (
        ("mix", "undecided, which fails", "red"),
        ("doubtful", "undecided", "amber"),
    ):
        cases = section(page, profile).locator("table.cases")
        assert rows(cases)[0]["Result"] == result
        assert "needs at least" in rows(cases)[0]["Against the limit"]
        assert tone(cases.locator("td.result").first) == shade
    assert section(page, "doubtful").locator(".badge").inner_text() == "undecided"
    assert page.locator("#failures").get_by_role("link", name="doubtful").count() == 0


def test_a_warning_is_shown_as_one(page: Page) -> None:
    warning = section(page, "doubtful").locator(".warning", has_text="no budget that uses one")
    assert warning.inner_text().startswith("Warning: it has a baseline")
    assert warning.locator("code").inner_text() == 'slowdown = "3%"'


def test_a_removed_layer_is_named_with_the_time_that_it_saves(page: Page) -> None:
    removed = section(page, "removed")
    assert "wrapped.0.down" in removed.locator("p", has_text="Removed from the model").inner_text()
    change = removed.locator("details.change", has=page.locator(".name", has_text="0.down"))
    assert change.locator(".added").inner_text().startswith("-")
    assert rows(change.locator("table"))[0]["Calls"] == "1 → none"


def test_a_changed_data_type_and_shape_are_shown_before_and_after(page: Page) -> None:
    change = section(page, "retyped").locator("details.change", has_text="Operator linear").first
    linear = next(row for row in rows(change) if row["Before → after"] == "Operator linear")
    assert linear["Data type"] == "float32 → bfloat16"
    assert re.fullmatch(r"4×256, .* → 1024×256, .*", linear["Input shapes"])
    assert section(page, "retyped").get_by_text("They differ in inputs").count() == 1


def test_one_cause_has_one_card_and_a_line_for_each_other_budget(page: Page) -> None:
    card = page.locator("#failures article", has_text="retyped")
    assert card.count() == 1
    assert card.locator("pre:visible").count() == 1
    others = card.locator(".brief summary").all_inner_texts()
    assert len(others) == 3
    assert all(re.fullmatch(r"retyped · Layer \d: .* should be at most 10%", it) for it in others)
    assert page.locator("#failures article", has_text="cannot sustain").count() == 1


def test_failed_profiles_come_first_and_only_failures_are_red(page: Page) -> None:
    badges = page.locator("section.profile .badge").all_inner_texts()
    assert badges == sorted(badges, key=["failed", "undecided", "passed"].index)
    assert page.locator("nav b").all_inner_texts() == ["Failed", "Undecided", "Passed"]
    tally = {it.inner_text().split()[1]: tone(it) for it in page.locator(".tally span").all()}
    assert tally == {"failed": "red", "undecided": "amber", "passed": "green"}


def test_no_word_needs_the_manual(page: Page) -> None:
    page.locator("details").evaluate_all("all => all.forEach(it => it.open = true)")
    jargon = (
        r"\bUsed\b|allocator|lateness|kept in each|disturbed|inconclusive|items/s|probed|\bSelf\b"
    )
    assert re.findall(jargon, page.locator("body").inner_text()) == []
    result = rows(section(page, "llm::prefill").locator("table.cases"))[0]["Result"]
    assert re.fullmatch(r"failed: \S+ \S+ over", result)
    assert "Freed memory was kept for reuse" in section(page, "doubtful").inner_text()


def test_nothing_is_cut_off_on_a_laptop(page: Page) -> None:
    page.locator("details").evaluate_all("all => all.forEach(it => it.open = true)")
    line = section(page, "retyped").locator("table.layers td:last-child").first
    line.evaluate("it => it.textContent = 'site-packages/a_long_folder_name/'.repeat(4) + 'a.py:1'")
    too_wide = "all => all.filter(it => it.scrollWidth > it.clientWidth).map(it => it.innerText)"
    assert page.locator(".scroll").evaluate_all(too_wide) == []


def test_the_reason_for_an_error_is_on_a_phones_screen(page: Page) -> None:
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    reasons = page.locator(".reason").all()
    assert len(reasons) >= 3
    for place in map(box, reasons):
        assert 0 <= place["x"] and place["x"] + place["width"] <= PHONE["width"]
