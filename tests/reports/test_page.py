"""The page of a scan, in a browser."""

import pytest

import jaxlaws as jl
from jaxlaws._reports.report import LEGEND
from jaxlaws._reports.views.page import render_reports
from jaxlaws._scan.views import render_scan
from tests.specimens.scans import DOMAIN, LONG, MARKUP, SCAN

pytestmark = pytest.mark.xdist_group("page")

WIDTHS = 1300, 1200, 900, 390
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"
BROKEN_WORDS = """() => {
    const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (new Set([...range.getClientRects()].map(each => each.top)).size > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""
RIGHTMOST = "cells => Math.max(...cells.map(cell => cell.getBoundingClientRect().right))"


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def page(tab):
    tab.set_viewport_size({"width": WIDTHS[0], "height": 800})
    tab.set_content(render_scan(SCAN))
    return tab


def test_a_closed_finding_says_what_is_wrong(page):
    closed = page.locator(".cause").all_inner_texts()
    assert closed[0].splitlines() == [
        "ordinary sqrt at lib.py:7",
        "grad failed: got nan, expected 1",
        f"in {LONG}, lib.norm",
    ]
    assert [text.split()[0] for text in closed] == ["ordinary", "boundary", "boundary", "extreme", "ordinary"]
    assert page.get_by_text(LEGEND).is_visible()
    page.locator(".cause > summary").first.click()
    assert "input: x = float32[] 0" in page.locator(".cause").first.inner_text()


@pytest.mark.parametrize("width", WIDTHS)
def test_no_word_is_broken_and_no_law_is_cut_off(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate(OPEN_ALL)
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.locator("td").evaluate_all(RIGHTMOST) <= width
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("[data-column=backend]").first.is_visible()


def test_a_hundred_laws_fit_too(page):
    results = tuple(jl.Result(f"dynamic_slice_{n}", jl.Status.REFUSED) for n in range(100))
    page.set_content(render_reports([jl.Report("array type", "types", results)]))
    assert page.locator("td.refused").count() == 100
    assert page.locator("td").evaluate_all(RIGHTMOST) <= WIDTHS[0]


def test_a_row_opens_to_its_domain_and_a_cell_to_its_finding(page):
    row = page.locator("tbody tr").first
    row.locator("summary").click()
    assert row.locator("th").inner_text().splitlines() == [LONG, *DOMAIN.splitlines()]
    row.get_by_role("button", name="failed boundary").click()
    assert page.locator(":popover-open h3").inner_text() == f"{LONG}: jit failed (boundary)"


def test_what_was_not_checked_is_grouped_by_its_reason(page):
    assert page.locator("#left-out").inner_text() == "Not checked (31)"
    groups = [text.strip() for text in page.locator(".left-out").all_inner_texts()]
    assert groups == ["30 functions: no call was recorded", f"lib.greet: {MARKUP}"]


def test_users_text_stays_text(page):
    page.evaluate(OPEN_ALL)
    assert (page.locator("img").count(), page.locator("body").inner_text().count(MARKUP)) == (0, 5)
