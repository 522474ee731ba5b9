"""Uses the HTML report in Chromium. Run by scripts/check-outputs."""

import re
from pathlib import Path

import pytest
from conftest import AWKWARD, OpenPage
from pages import PHONE, attribute, box, rows, section
from playwright.sync_api import Locator, Page


@pytest.fixture
def page(open_page: OpenPage, out: Path) -> Page:
    return open_page(out)


def layers_of(page: Page) -> tuple[Locator, Locator]:
    table = page.locator("#profile-0 details", has=page.locator("table.layers"))
    return table, table.locator("tbody tr:visible td:first-child")


def test_names_stay_text_in_both_themes(page: Page) -> None:
    assert page.locator("section").first.get_attribute("id") == "failures"
    assert AWKWARD in page.locator("#failures").inner_text()
    assert page.locator("img").count() == 0
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


@pytest.mark.parametrize(
    ("profile", "culprit"), [("paired", "middle"), ("copied", "the model's own code")]
)
def test_the_charts_first_row_is_the_messages_first_culprit(
    page: Page, profile: str, culprit: str
) -> None:
    card = page.locator("article", has=page.get_by_role("link", name=f"{profile} · Whole model"))
    in_message = re.search(r"^(\+\S+ \S+) +(.+?): (.+)$", card.locator("pre").inner_text(), re.M)
    row = page.locator(attribute(card.get_by_role("link"), "href")).locator(".change").first
    in_chart = tuple(row.locator(part).inner_text() for part in (".added", ".name", ".cause"))
    assert in_message and in_chart == in_message.groups()
    assert in_chart[1] == culprit


def test_a_culprit_opens_into_its_work_before_and_after(page: Page) -> None:
    conv = page.locator("details.change", has=page.get_by_text("conv", exact=True))
    conv.locator("summary").click()
    conv2d = next(row for row in rows(conv) if row["Before → after"] == "Operator conv2d")
    assert list(conv2d.values())[2:6] == ["1", "65.5 k", "float32", "channels-last → contiguous"]


def test_errors_share_a_card_below_the_slowdowns_and_show_in_the_navigation(page: Page) -> None:
    cards = page.locator("#failures article")
    assert "lost" not in "".join(cards.all_inner_texts()[:-1])
    cards.last.get_by_text("5 more failures like this one").click()
    cards.last.get_by_role("link", name="lost_1").first.click()
    assert page.locator(":target h2").inner_text() == "lost_1 failed"
    links = page.locator("nav a").all_inner_texts()
    assert {"sweep::batch_1", "paired", "absent", "lost_0 (error)"} <= set(links)
    assert section(page, "absent").locator(".badge").inner_text() == "skipped"


def test_the_icicle_zooms_by_mouse_and_by_keyboard(page: Page) -> None:
    icicle, status = page.locator("#profile-0 .icicle"), page.locator("#profile-0 .status")
    features = icicle.get_by_role("button", name="features")

    def fills_it() -> bool:
        return box(features)["width"] > box(icicle)["width"] - 1

    assert not fills_it()
    features.click()
    assert fills_it()
    assert not icicle.get_by_text("fc1").is_visible()
    page.keyboard.press("ArrowDown")
    assert re.match(r"features\.0 Conv2d: .*, own time ", status.inner_text())
    page.keyboard.press("Escape")
    assert not fills_it()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    assert fills_it()


def test_filters_take_patterns_match_names_and_types_and_survive_back(page: Page) -> None:
    table, names = layers_of(page)
    convolutions = [row["Layer"] for row in rows(table) if row["Type"] == "Conv2d"]
    assert "features.0" in convolutions
    for text, expected in (
        ("linear", ["fc1", "fc2", "fc3"]),
        ("ms", []),
        ("*tures*0*", ["features.0", "features.10"]),
        ("*conv2*", convolutions),
        ("Conv2d", convolutions),
        ("FC", ["fc1", "fc2", "fc3"]),
        ("**.0", ["features.0"]),
        ("f*s", ["features"]),
        ("0*", ["features.0"]),
        ("(*", []),
        ("fc?", ["fc1", "fc2", "fc3"]),
    ):
        table.locator("input").fill(text)
        assert names.all_inner_texts() == expected, text
    page.goto("about:blank")
    page.go_back()
    assert names.all_inner_texts() == ["fc1", "fc2", "fc3"]
    assert table.locator("output").inner_text() == f"3 of {table.locator('tbody tr').count()}"


def test_sorting_scrolls_to_the_top(page: Page) -> None:
    page.set_viewport_size({"width": 1200, "height": 200})
    table, names = layers_of(page)
    assert table.locator(".scroll").evaluate("it => (it.scrollTop = 99, it.scrollTop)") > 0
    table.get_by_role("button", name="Parameters").dispatch_event("click")
    assert names.all_inner_texts()[:2] == ["fc1", "features"]
    assert table.locator(".scroll").evaluate("it => it.scrollTop") == 0


def test_a_phone_keeps_the_bars_and_the_first_column(page: Page) -> None:
    page.set_viewport_size(PHONE)
    page.locator(".change .name").first.evaluate("it => it.textContent = 'long.name.'.repeat(12)")
    assert box(page.locator(".bar").first)["width"] > 200
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    table, names = layers_of(page)
    assert table.locator(".scroll").evaluate("it => (it.scrollLeft = 300, it.scrollLeft)") == 300
    assert 0 <= box(names.first)["x"] < 20


def test_charts_have_names(page: Page) -> None:
    assert page.locator(".sweep polyline").count() == 2
    assert page.locator("#profile-0 circle.warmup").count() > 0
    assert page.get_by_role("img", name="Median time by batch").count() == 1
    assert page.locator("[role=img]:not([aria-label])").count() == 0
