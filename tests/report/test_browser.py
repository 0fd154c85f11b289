"""The report in headless Chromium. One visit serves all, so that Chromium starts once."""

import csv
from pathlib import Path

from tests.report.runs import COLUMN, MATE, NO, SHOWN, YES

PATIENCE = 300_000
"""Milliseconds, for a loaded machine."""


def test_a_visit(browser, hostile_report):
    page = browser.new_context(offline=True, viewport={"width": 1400, "height": 900}).new_page()
    page.set_default_timeout(PATIENCE)
    complaints, requests = [], []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(hostile_report.as_uri())
    page.wait_for_selector("body[data-drawn]")

    all_charts_are_drawn(page)
    text_stays_text(page)
    the_leaderboard_sorts(page)
    errors_sort_and_search(page)
    errors_download_as_text(page)
    an_error_leads_to_its_attention(page)
    one_switch_moves_all(page)
    assert complaints == []
    assert [url for url in requests if not url.startswith("blob:")] == [hostile_report.as_uri()]


def column(page, table, number):
    return page.locator(f"{table} > tbody > tr > td:nth-child({number})").all_text_contents()


def all_charts_are_drawn(page):
    marks = page.eval_on_selector_all(
        ".plot", "all => all.map(p => p.querySelectorAll('.point, .js-line, .hm image').length)"
    )
    assert len(marks) > 15
    assert min(marks) > 0
    tools = page.eval_on_selector_all(".modebar-btn", "all => all.map(b => b.dataset.title)")
    assert len(set(tools)) == 2, "one to save a picture and one to reset, but none to upload"


def text_stays_text(page):
    assert page.evaluate("window.broken") is None
    assert page.locator("main :is(img, a, b, i, u):not(.modebar *)").count() == 0
    assert all(text.endswith(SHOWN) for text in column(page, ".errors table", 3))
    assert {COLUMN, MATE} <= set(page.locator(".errors th").all_text_contents())
    assert MATE in page.locator("#members .ytick").all_text_contents()
    assert MATE in page.locator("#agreement .legendtext").all_text_contents()
    assert {YES, NO} <= set(page.locator("#quality .xtick").all_text_contents())
    tokens = page.locator("#attention .xtick").all_text_contents()
    assert {"微粒贷怎么还款", "{{7*7}}", "&amp;"} <= set(tokens)
    page.locator("#quality .nsewdrag").first.hover(position={"x": 60, "y": 30}, force=True)
    assert page.locator("#quality .hovertext").text_content().startswith(f"{NO} × {NO}: ")


def the_leaderboard_sorts(page):
    table = "#leaderboard .panel:first-child table"
    for falling in (True, False):
        page.locator(f"{table} th").nth(2).click()
        scores = [float(text.split()[0]) for text in column(page, table, 3)]
        assert scores == sorted(scores, reverse=falling)


def errors_sort_and_search(page):
    table = ".errors table"
    page.locator(f"{table} th", has_text="resim-word").click()
    cells = column(page, table, 10)
    scores = [float(cell) for cell in cells if cell != "–"]
    assert scores == sorted(scores, reverse=True)
    assert set(cells[len(scores) :]) == {"–"}

    lefts = column(page, table, 2)
    word = lefts[0].split()[2]
    page.fill(".errors input", f"{word.upper()} 还款 [bold]")
    assert 0 < sum(word in left for left in lefts) <= len(column(page, table, 2)) < len(lefts)
    assert set(page.locator(".errors mark").all_text_contents()) == {word, "还款", "[bold]"}
    page.fill(".errors input", "")
    page.select_option(".errors select", f"{YES} taken for {NO}")
    assert set(column(page, table, 4)) == {YES}
    page.select_option(".errors select", index=0)


def errors_download_as_text(page):
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row[COLUMN] for row in rows] == ["'" + x for x in column(page, ".errors table", 2)]
    assert {row["label"] for row in rows} == {YES, "'" + NO}
    assert all(row["id"].startswith("'=") and row["question2"].endswith(SHOWN) for row in rows)


def an_error_leads_to_its_attention(page):
    row = page.locator(".errors .row:has(.link)").last
    row.locator(".link").click()
    left = row.locator("td").nth(1).text_content()
    assert page.locator(".attention .typed").first.text_content() == left


def one_switch_moves_all(page):
    page.locator("#quality").get_by_role("button", name="validation", exact=True).first.click()
    assert " of 80 validation rows" in page.locator(".errors .count").text_content()
    page.locator("#quality .heatmap-label").first.wait_for()
    page.wait_for_function(
        "() => document.querySelector('#quality .plot').data[0].text.flat()"
        ".reduce((sum, cell) => sum + parseInt(cell), 0) === 80"
    )
