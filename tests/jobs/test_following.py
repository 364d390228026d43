"""`report --listen`, on a directory and on a topic."""

import json
import os
import signal
import subprocess
import threading
import time

import numpy as np
import pytest
from river import linear_model

import streamregret as sr
from benchmarks.broker import Noida, new_name
from benchmarks.servers import wait_for
from streamregret.cli import main
from streamregret.export.server import serve
from streamregret.jobs.following import Follower
from streamregret.regret.report import ranking
from tests.export.followers import Following
from tests.export.tools import START, get, scrape
from tests.runtime.feeds import job, rounds, run, write_lines
from tests.runtime.workers import Worker

EVENTS = [*rounds(600, keys=3)]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def play(tmp_path, state):
    def play(events, checkpoint=str(state), **settings):
        source = write_lines(tmp_path / "events.jsonl", events)
        return run(source, key="shop", checkpoint=checkpoint, **settings)

    return play


@pytest.fixture
def follower(state):
    return Follower(str(state), job())


@pytest.fixture
def url(follower):
    with serve(follower.status, "0") as server:
        yield server.url


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_waits_follows_and_reports_on_a_signal(play, state, tmp_path, number):
    with Following(state, "--html", page := tmp_path / "report.html") as following:
        waiting = 503, f"there is no checkpoint in {state}\n"
        wait_for(lambda: following.get("/healthz") == waiting)
        assert following.get("/")[0] == 200 and not state.exists()
        expected = play(EVENTS).to_dict()
        wait_for(lambda: following.rounds() == len(EVENTS))
        assert following.get("/healthz")[0] == 200
        assert all(name in following.get("/")[1] for name in expected["streams"])
        following.send_signal(number)
        assert following.result() == json.loads(json.dumps(expected)) and page.exists()


def test_a_job_file_s_address_does_not_make_it_follow(play, state, tmp_path, capsys):
    play(EVENTS)
    (config := tmp_path / "job.toml").write_text('listen = "127.0.0.1:0"')
    assert main(["report", str(state), "--config", str(config), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["total"]["rounds"] == len(EVENTS)


def test_an_address_that_is_taken_is_refused(state, url, capsys):
    assert main(["report", str(state), "--listen", url.removeprefix("http://")]) == 1
    assert "cannot listen on 127.0.0.1" in capsys.readouterr().err


def test_only_the_streams_that_changed_are_loaded_again(play, follower):
    play(EVENTS[:-1])
    follower.read()
    before = follower.status().streams
    expected = play(EVENTS).to_dict()
    follower.read()
    after = follower.status()
    assert {n for n in before if before[n] is not after.streams[n]} == {EVENTS[-1]["shop"]}
    assert after.to_dict() == expected


MODELS = {"model": linear_model.LinearRegression(), "metrics": ["MAE"], "segment": "shop"}


@pytest.mark.parametrize("more", [{}, {"served": "a"}, {"interval": 0.9}, {"key": "shop"}, MODELS])
@pytest.mark.parametrize("delay", [50, "1m"])
def test_the_labels_that_a_delay_holds_count_as_they_did_in_the_run(
    state, follower, tmp_path, capsys, delay, more
):
    for count in 300, 600:
        source = write_lines(tmp_path / "events.jsonl", EVENTS[:count])
        result = sr.run(source, checkpoint=state, delay=delay, ignore=["id"], **more)
        expected = {name: report.to_dict() for name, report in result.reports.items()}
        for _ in range(2):  # A second reading must not score them again.
            follower.read()
            assert follower.status().to_dict()["streams"] == expected
        assert sr.load(state).total.rounds == count
        assert main(["report", str(state), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["total"]["rounds"] == count


def test_a_directory_s_age_is_known_from_the_first_reading(play, state, follower, url):
    play(EVENTS)
    for file in state.iterdir():
        os.utime(file, (time.time() - 3600,) * 2)
    follower.read()
    assert follower.status().checkpoint_age == pytest.approx(3600, abs=60)
    assert scrape(url).find("total_headline_state", state="stale")


def test_a_resumed_run_names_the_files_of_earlier_commands_too(state, follower, tmp_path):
    days = [write_lines(tmp_path / f"{n}.jsonl", EVENTS[n * 300 : n * 300 + 300]) for n in (0, 1)]
    for day in days:
        status = run(day, checkpoint=str(state))
    follower.read()
    assert status.sources == follower.status().sources == (", ".join(days),)


def test_a_saved_learner_is_followed_too(state, follower, url):
    tracker = sr.RegretTracker()
    for count in 1, 2:
        tracker.update(1.0, {"a": 0.5})
        sr.save(tracker, state)
        follower.read()
        assert scrape(url).value("total_rounds_total") == count


@pytest.mark.parametrize(
    ("pattern", "damage", "reason"),
    [
        ("*.records", lambda data: data[:-9], "it was cut short"),
        ("*.records", lambda data: data[:-9] + b"x" * 9, "its checksum does not match"),
        ("*.checkpoint", lambda data: b"", "is not a streamregret checkpoint"),
    ],
)
def test_the_last_reading_outlasts_a_torn_one(play, state, follower, url, pattern, damage, reason):
    play(EVENTS[:300])
    follower.read()
    play(EVENTS)
    (file,) = state.glob(pattern)
    file.write_bytes(damage(whole := file.read_bytes()))
    follower.read()
    (code, text), found = get(f"{url}/healthz"), scrape(url)
    assert code == 503 and reason in text
    assert (found.value("follower_healthy"), found.value("total_rounds_total")) == (0, 300)

    file.write_bytes(whole)
    follower.read()
    assert get(f"{url}/healthz")[0] == 200
    wait_for(lambda: scrape(url).value("total_rounds_total") == 600)


def test_a_checkpoint_that_stops_moving_goes_stale(play, follower, url, monkeypatch):
    def is_stale():
        return bool(scrape(url).find("total_headline_state", state="stale"))

    play(EVENTS[:300])
    follower.read()
    age = follower.status().checkpoint_age
    follower.read()
    assert follower.status().checkpoint_age > age and not is_stale()
    monkeypatch.setattr(ranking, "QUIET_SECONDS", 0.0)
    assert is_stale() and get(f"{url}/healthz")[0] == 200


def test_a_reading_that_hangs_is_a_problem(play, state, monkeypatch):
    follower, release = Follower(str(state), job(commit_timeout=0.01)), threading.Event()
    play(EVENTS)
    follower.read()
    read_all = follower.reader.store.read_all
    monkeypatch.setattr(follower.reader.store, "read_all", lambda: release.wait() and read_all())
    (thread := threading.Thread(target=follower.read, daemon=True)).start()
    assert "has hung for" in wait_for(lambda: follower.status().problem)
    release.set()
    thread.join()
    assert follower.status().problem is None


@pytest.mark.usefixtures("broker")
def test_the_last_reading_outlasts_the_broker(play, tmp_path):
    own = Noida(tmp_path / "broker")
    try:
        topic = own.url(new_name())
        follower = Follower(topic, job(kafka={"bootstrap_timeout_ms": 1000}))
        follower.read()
        assert follower.status().problem == f"there is no checkpoint in {topic}"
        play(EVENTS, topic)
        follower.read()
        own.server.stop()
        follower.read()
        assert "cannot reach Kafka" in follower.status().problem
        assert follower.status().read == len(EVENTS)
        own.server.start()
        wait_for(lambda: follower.read() or follower.status().problem is None)
    finally:
        own.close()


def impressions(count=60_000, seed=24):
    """Four items are shown at random, and 1% are clicked. The challenger's gets a third more.

    With this seed one worker alarms and no partition does.
    """
    rng = np.random.default_rng(seed)
    items = rng.integers(4, size=count)
    clicks = rng.random(count) < 0.01 * np.where(items == 0, 4 / 3, 8 / 9)
    for n, (item, click) in enumerate(zip(items.tolist(), clicks.tolist(), strict=True)):
        yield {
            "time": START + n,
            "item": item,
            "propensity": 0.25,
            "click": +click,
            "choice.new": 0,
        }


def test_a_lift_that_no_partition_shows_alarms_in_the_group_s_total(broker, tmp_path):
    log, settings = [*impressions()], {"learner": "logs", "target": "click"}

    def one_worker(count):
        source = write_lines(tmp_path / "log.jsonl", log[:count])
        return run(source, checkpoint=str(tmp_path / "alone"), **settings).total().report()

    needed = next(n for n in range(1000, len(log), 1000) if one_worker(n).alert.state == "losing")
    allowed, whole = needed * 3 // 2, one_worker(len(log))
    assert allowed < len(log)

    topic, checkpoint = broker.topic(8), broker.url(new_name())
    group = {"source": broker.url(topic), "checkpoint": checkpoint, "checkpoint_every": 0.2}
    kafka = {"heartbeat_interval_ms": 500, "session_timeout_ms": 10_000}
    group |= settings | {"group": new_name(), "kafka": kafka}
    with (
        Worker(tmp_path, group, stderr=subprocess.PIPE) as first,
        Worker(tmp_path, group, stderr=subprocess.PIPE) as second,
        Following(checkpoint) as following,
    ):
        workers = first, second
        wait_for(
            lambda: all(w.get("/metrics")[1].count("events_read_total{") == 4 for w in workers)
        )
        for start, stop in (0, allowed), (allowed, len(log)):
            broker.send(topic, log[start:stop], key="time")
            wait_for(lambda stop=stop: following.rounds() == stop, 120)
            assert following.scrape().value("total_alert_regret", candidate="new") > 0
        assert not any("streamregret_total_" in worker.get("/metrics")[1] for worker in workers)
        for process in following, *workers:
            process.terminate()
        found = following.result()
        # A worker that is fenced says so, and tries again.
        assert not any("trying again" in worker.communicate()[1] for worker in workers)

    assert [stream["alert"]["episodes"] for stream in found["streams"].values()] == [0] * 8
    total, alone = found["total"]["windows"]["all"], whole.to_dict()["windows"]["all"]
    for name in "rounds", "loss", "candidates":
        assert total[name] == alone[name]
    assert total["estimates"]["new"]["ips"] == pytest.approx(alone["estimates"]["new"]["ips"])
