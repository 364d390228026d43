import gc
import subprocess
import sys
import threading

import pytest
from prometheus_client.openmetrics import parser as openmetrics

import streamregret as sr
from streamregret.export.server import serve
from streamregret.runtime.status import Status
from tests.export.tools import Scrape, get, scrape, tracked


def test_two_exporters_work_in_one_process_and_on_loopback():
    with sr.serve_metrics(tracked(3), 0) as one, sr.serve_metrics(tracked(4), 0) as other:
        assert one.socket.getsockname()[0] == "127.0.0.1"
        assert [scrape(server.url).value("rounds_total") for server in (one, other)] == [3, 4]


def test_a_scraper_may_ask_for_openmetrics():
    with sr.serve_metrics(tracked(worse_from=1000), 0) as server:
        _, text = get(f"{server.url}/metrics", Accept="application/openmetrics-text;version=1.0.0")
        plain = scrape(server.url)
    families = openmetrics.text_string_to_metric_families(text)
    ours = [s for family in families for s in family.samples if "streamregret" in s.name]
    assert ours == [s for s in plain.samples if "streamregret" in s.name]


def test_a_scraper_may_name_the_metrics_it_wants():
    names = ["streamregret_rounds_total", "process_open_fds"]
    with sr.serve_metrics(tracked(3), 0) as server:
        _, text = get(f"{server.url}/metrics?name[]={names[0]}&name[]={names[1]}")
        expected = {sample.name for sample in scrape(server.url).samples} & set(names)
    assert names[0] in expected and {sample.name for sample in Scrape(text).samples} == expected


def test_a_closed_server_frees_its_port():
    with sr.serve_metrics(tracked(3), 0) as server:
        scrape(server.url)
    with serve({}, f":{server.port}") as again:
        assert again.url == server.url


def test_scrapes_are_consistent_while_learning_goes_on():
    tracker, done = sr.RegretTracker(), threading.Event()

    def learn():
        t = 0
        while not done.is_set():
            tracker.update(2.0, {"steady": 1.0, f"passing {(t := t + 1) // 50}": 3.0})

    learner = threading.Thread(target=learn)
    with sr.serve_metrics(tracker, 0) as server:
        learner.start()
        try:
            scrapes = [scrape(server.url) for _ in range(8)]
        finally:
            done.set()
            learner.join()
    for found in scrapes:
        rounds = found.value("rounds_total")
        assert found.value("loss", window="all") == 2 * rounds
        assert found.value("regret", window="all", kind="static") == rounds
    assert scrapes[0].value("rounds_total") < scrapes[-1].value("rounds_total")


def test_a_scrape_and_a_page_leave_the_interpreter_settings_alone():
    def settings():
        return sys.getswitchinterval(), gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()

    class Observed(sr.RegretTracker):
        def report(self, detail=True):
            seen.append(settings())
            return super().report(detail)

    before, seen = settings(), []
    with sr.serve_metrics(Observed(), 0) as server:
        for path in "/metrics", "/":
            count = len(seen)
            assert get(server.url + path)[0] == 200 and len(seen) > count
    assert {*seen, settings()} == {before}


FIRST_REQUESTS = """
import sys
import streamregret as sr
from streamregret.compiled import cache
from tests.export.tools import get, tracked

def loaded():
    return {*sys.modules, *cache._loaded}

streams = {}
with sr.serve_metrics(streams, 0) as server:
    streams["late"] = tracked(windows=(100, 500, "1h"))
    get(f"{server.url}/healthz")
    before = loaded()
    assert get(f"{server.url}/metrics")[0] == get(server.url)[0] == 200
    print(sorted(loaded() - before))
"""


def test_the_first_scrape_and_page_load_no_module_and_no_kernel():
    assert subprocess.check_output([sys.executable, "-c", FIRST_REQUESTS], text=True) == "[]\n"


def test_health_names_the_problem():
    statuses = [Status()]
    with serve(lambda: statuses[-1], "127.0.0.1:0") as server:
        assert get(f"{server.url}/healthz") == (200, "ok\n")
        statuses.append(Status(problem="the broker is down"))
        assert get(f"{server.url}/healthz") == (503, "the broker is down\n")
        assert get(f"{server.url}/other") == (404, "There are /, /metrics and /healthz.\n")


def test_on_loopback_only_local_names_are_answered():
    with sr.serve_metrics(tracked(3), 0) as server:
        assert get(f"{server.url}/metrics", Host=f"localhost:{server.port}")[0] == 200
        status, text = get(f"{server.url}/metrics", Host="localhost.example")
        assert status == 403 and "ask for it as localhost" in text


def test_refusals():
    with sr.serve_metrics({}, 0) as server, pytest.raises(OSError, match=r"127.0.0.1:\d+: .* use"):
        sr.serve_metrics({}, server.port)
    with pytest.raises(OSError, match="write it as HOST:PORT"):
        serve({}, "localhost")
    with pytest.raises(OSError, match="there is no such port"):
        serve({}, "127.0.0.1:99999")
