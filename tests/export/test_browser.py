import threading

import pytest
from selenium.webdriver.common.by import By

import streamregret as sr
from benchmarks.servers import wait_for
from streamregret.export import page
from streamregret.regret.report import KINDS
from streamregret.runtime.status import Status
from tests.export.browser import emulate, start
from tests.export.tools import HOSTILE, promoted, scrape, tracked

ODD_STREAM = "b&b #1 </a>"


@pytest.fixture(scope="module")
def chromium():
    browser = start()
    yield browser
    browser.quit()


@pytest.fixture
def browser(chromium):
    """Fails the test on any console error, which a blocked request or script would be too."""
    emulate(chromium, 1200)
    yield chromium
    chromium.get("about:blank")
    assert chromium.get_log("browser") == []


@pytest.fixture
def streams():
    losing = tracked(worse_from=1280, names=(HOSTILE, "b"))
    return {"calm": tracked(), ODD_STREAM: losing}


def text(browser, selector):
    """Of the visible matches, read in one step because the page changes under the test."""
    script = "return [...document.querySelectorAll(arguments[0])]"
    script += ".filter(e => e.checkVisibility()).map(e => e.innerText).join('|')"
    return browser.execute_script(script, selector)


def regrets(browser):
    script = "return [...document.querySelectorAll('[data-kind]')]"
    script += ".filter(e => e.checkVisibility()).map(e => e.dataset.value)"
    return [*map(float, browser.execute_script(script))]


def follow(browser, link):
    browser.find_element(By.LINK_TEXT, link).click()
    wait_for(lambda: link in text(browser, "[aria-current]"))


def test_the_live_page_follows_a_running_stream_and_matches_the_metrics(browser, streams):
    def scraped(**labels):
        found = scrape(server.url)
        return [found.value("regret", kind=kind, **labels) for kind in KINDS]

    def learn():
        while not done.wait(0.005):
            streams[ODD_STREAM].update(1.5, {HOSTILE: 0.7, "b": 1.6})

    done, learner = threading.Event(), threading.Thread(target=learn)
    with sr.serve_metrics(streams, 0) as server:
        learner.start()
        try:
            browser.get(server.url)
            browser.execute_script("window.neverReloaded = true")
            seen = set()
            wait_for(lambda: seen.add(text(browser, "[data-fact=rounds]")) or len(seen) == 3)
        finally:
            done.set()
            learner.join()
        assert browser.execute_script("return window.neverReloaded")
        assert text(browser, "h1") == f"What is served is losing to {HOSTILE}."
        assert not browser.find_elements(By.TAG_NAME, "img")

        follow(browser, "All rounds")
        assert regrets(browser) == scraped(stream=ODD_STREAM, window="all")
        streams[ODD_STREAM].update(9.0, {HOSTILE: 0.7, "b": 1.6})
        expected = scraped(stream=ODD_STREAM, window="all")
        wait_for(lambda: regrets(browser) == expected)

        follow(browser, "calm")
        follow(browser, "Last 1,000 rounds")
        assert text(browser, ".stream") == "calm"
        assert regrets(browser) == scraped(stream="calm", window="1000")
        browser.get("about:blank")


def test_an_empty_page_fills_and_says_when_its_server_has_gone(browser):
    streams = {}
    with sr.serve_metrics(streams, 0) as server:
        browser.get(server.url)
        assert text(browser, "h1") == "No rounds yet."
        streams["default"] = tracked()
        wait_for(lambda: regrets(browser))
        assert not text(browser, "#lost")
    wait_for(lambda: "has not answered since" in text(browser, "#lost"))
    browser.get("about:blank")
    assert all("net::ERR_" in entry["message"] for entry in browser.get_log("browser"))


def test_the_saved_page_works_with_no_server_on_a_phone_and_in_the_dark(browser, streams, tmp_path):
    def expected(stream, window):
        return [getattr(streams[stream].report().windows[window], kind).regret for kind in KINDS]

    page.save(Status(streams), path := tmp_path / "report.html")
    browser.get(path.as_uri())
    assert HOSTILE in text(browser, "h1") and regrets(browser) == expected(ODD_STREAM, "all")
    follow(browser, "calm")
    follow(browser, "Last 1,000 rounds")
    assert regrets(browser) == expected("calm", "1000")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []

    colours = set()
    for scheme in "light", "dark":
        emulate(browser, 340, scheme=scheme)
        browser.get(path.as_uri())
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 340
        colours.add(browser.find_element(By.TAG_NAME, "body").value_of_css_property("color"))
    assert len(colours) == 2


def test_a_promotion_shows_on_the_live_page_and_the_models_fit_a_phone(browser):
    monitor = promoted(HOSTILE)
    emulate(browser, 340)
    with sr.serve_metrics(monitor, 0) as server:
        browser.get(server.url)
        assert text(browser, ".serving") == HOSTILE
        monitor.promote("mean")
        wait_for(lambda: text(browser, ".serving") == "mean")
        assert text(browser, ".served td:first-child") == f"mean|{HOSTILE}|previous"
        assert "RMSE" in text(browser, ".models") and not browser.find_elements(By.TAG_NAME, "img")
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 340
        browser.get("about:blank")


def test_a_notebook_s_output_leaves_the_notebook_s_look_alone(browser, streams, tmp_path):
    output = streams[ODD_STREAM].report()._repr_html_()
    path = tmp_path / "notebook.html"
    path.write_text(f"<!doctype html><meta charset=utf-8><h1>Mine</h1>{output}", encoding="utf-8")
    browser.get(path.as_uri())
    assert browser.find_element(By.TAG_NAME, "h1").value_of_css_property("font-size") == "32px"
    assert len(regrets(browser)) == 4
    browser.find_element(By.TAG_NAME, "summary").click()
    assert len(regrets(browser)) == 8
