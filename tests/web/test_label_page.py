"""The labelling page in headless Chromium."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.web.people import MARKUP, PATIENCE, User, people, saved

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def page(browser):
    page = browser.new_page()
    page.set_default_timeout(PATIENCE * 1000)
    yield page
    page.close()


def shown_ids(page):
    return page.locator("#pair thead th").all_text_contents()[1:]


def press(page, key, answers):
    page.keyboard.press(key)
    expect(page.locator("#progress")).to_contain_text(f": {answers} answer")


def test_a_visit(page, labelling):
    url, complaints, requests = labelling(people(suffix=MARKUP)).url, [], []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    expect(page.locator("#pair tbody")).to_contain_text(MARKUP)
    assert page.locator("#pair mark").count() > 0

    answers = []
    for key, label in (("y", "1"), ("N", "0"), ("u", "unsure")):
        answers.append([*shown_ids(page), label])
        press(page, key, len(answers))
        assert saved() == answers
        assert shown_ids(page) != answers[-1][:2]
    press(page, "z", 2)
    assert (saved(), shown_ids(page)) == (answers[:2], answers[2][:2])

    page.click("#show-clusters")
    cluster = page.locator("#clusters details", has=page.locator("tr:nth-child(4)")).last
    cluster.locator("summary").click()
    expect(cluster.locator("table")).to_contain_text(MARKUP)
    expect(cluster.locator("button")).to_be_disabled()
    cluster.locator("input").first.check()
    leaving = cluster.locator("td").nth(1).text_content()
    cluster.locator("button").click()
    expect(page.locator("#progress")).to_contain_text(": 4 answers")
    assert all(leaving in row and row[2] == "0" for row in saved()[2:])
    expect(page.locator("#clusters details[open]")).to_have_count(0)
    page.keyboard.press("y")  # no pair is in sight
    press(page, "z", 2)

    assert page.evaluate("window.broken") is None
    assert page.locator("main img").count() == 0
    assert complaints == []
    assert [one for one in requests if not one.startswith(url)] == []


def test_the_reasons_sum_to_the_models_opinion(page, labelling):
    page.goto(labelling().url)
    page.click("#why summary")
    *parts, total = page.locator("#why td:nth-child(2)").all_text_contents()
    *parts, total = (float(part.replace("−", "-")) for part in (*parts, total))
    assert len(parts) > 1
    assert sum(parts) == pytest.approx(total, abs=0.05 * (len(parts) + 1))


def test_a_window_that_fell_behind_catches_up(page, labelling):
    url = labelling().url
    page.goto(url)
    expect(page.locator("#progress")).to_contain_text(": 0 answers")
    first = User(url).answer()
    press(page, "n", 1)
    expect(page.locator("#error")).to_contain_text("another window")
    second = [*shown_ids(page), "0"]
    press(page, "n", 2)
    assert saved() == [first, second]


def test_it_works_in_the_frame_of_a_notebook(page, labelling):
    cell = labelling()._repr_html_().encode()

    class Notebook(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + cell)

    with HTTPServer(("127.0.0.1", 0), Notebook) as notebook:
        Thread(target=notebook.serve_forever, daemon=True).start()
        page.goto(f"http://localhost:{notebook.server_port}/")
        frame = page.frame_locator("iframe")
        frame.locator("#pair tbody").click()
        page.keyboard.press("y")
        expect(frame.locator("#progress")).to_contain_text(": 1 answer, 1 match")
        page.goto("about:blank")
        notebook.shutdown()
    assert len(saved()) == 1
