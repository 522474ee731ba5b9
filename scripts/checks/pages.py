"""Ways to find things in the HTML report, as a reader does."""

from playwright.sync_api import FloatRect, Locator, Page, ViewportSize

PHONE: ViewportSize = {"width": 390, "height": 800}


def section(page: Page, profile: str) -> Locator:
    """The part of the page that is headed by this profile's name."""
    return page.locator(f"section.profile:has(> h2:text-is('{profile}'))")


def rows(table: Locator) -> list[dict[str, str]]:
    """Each visible row, as its cells by their headings."""
    headings = table.locator("th").all_text_contents()
    cells = table.locator("tbody tr:not([hidden])").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [dict(zip(headings, row, strict=True)) for row in cells]


def figures(within: Locator) -> dict[str, str]:
    """The large figures at the top of a section, by their labels."""
    labels, values = (within.locator(f".figures {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(labels, values, strict=True))


def box(element: Locator) -> FloatRect:
    """Where the element is drawn. It must be visible."""
    found = element.bounding_box()
    assert found
    return found


def attribute(element: Locator, name: str) -> str:
    value = element.get_attribute(name)
    assert value is not None
    return value


def nanoseconds(text: str) -> float:
    number, unit = text.split()
    return float(number) * {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}[unit]


def colour(element: Locator) -> str:
    return element.evaluate("it => getComputedStyle(it).color")


def tone(element: Locator) -> str:
    """Which of the page's colours the element has."""
    red, green, blue = map(int, colour(element).strip("rgb()").split(","))
    if max(red, green, blue) - min(red, green, blue) < 40:
        return "plain"
    return "green" if green > red else "red" if green < red / 3 else "amber"
