import json
import re
import signal
import socket
import sys
from itertools import takewhile
from urllib.request import urlopen

import numpy as np
import pytest

from streamregret.cli import demos
from streamregret.cli.demos import replay, sensors
from streamregret.runtime.status import Status


@pytest.fixture
def taken():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_the_demo_ends_by_itself_though_its_port_is_taken(command, taken, monkeypatch):
    monkeypatch.setattr(demos, "ADDRESSES", (taken, *demos.ADDRESSES[1:]))
    status, out, err = command("demo polls --seconds 0")
    assert status == 0
    assert re.search(r"Live page: http://(\S+)", err)[1] != taken
    assert re.search(r"Over 1,001 rounds, what was served had \S+ less loss", out)


def test_a_port_that_was_asked_for_is_not_swapped(command, taken):
    status, _, err = command(f"demo --listen {taken}")
    assert status == 1
    assert f"streamregret: cannot listen on {taken}: " in err


def test_the_demo_stays_if_told_to(start):
    process = start("demo --seconds 0 --stay --listen 127.0.0.1:0")
    said = "".join(takewhile(lambda line: "Still serving" not in line, process.stderr))
    with urlopen(re.search(r"Metrics: +(\S+)", said)[1]) as scrape:
        assert 'streamregret_rounds_total{stream="default"} 3400.0' in scrape.read().decode()
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0


def narration(err):
    """Each line's round and its words."""
    lines = re.findall(r"^round ([\d,]+) +(.*?)\n\n", err, re.MULTILINE | re.DOTALL)
    return [(int(round.replace(",", "")), " ".join(words.split())) for round, words in lines]


def test_the_served_model_goes_bad_and_is_replaced(command, tmp_path):
    status, out, err = command("demo --seconds 0 --listen 127.0.0.1:0 --json --html page.html")
    assert status == 0
    _, held = json.loads(out)["streams"]["default"]["served"]
    assert held["cause"] == "on the alert"
    stages = [
        "No challenger is winning",
        "INJECTS A FAULT",
        "going bad",
        f"THE ALARM FIRES, and the run PROMOTES {held['name']}",
        "has recovered",
    ]
    rounds = [next(n for n, words in narration(err) if stage in words) for stage in stages]
    assert rounds == sorted(set(rounds))
    assert (rounds[1], rounds[3]) == (sensors.HEALTHY + 1, held["start"] - 1)
    assert "No challenger is winning" in narration(err)[-1][1]
    assert 'class="card served alarmed"' in (tmp_path / "page.html").read_text()

    seconds = np.cumsum([0, *sensors.SCENES.values()])
    told_at = np.interp([*rounds, sensors.READINGS], [0, *sensors.SCENES], seconds)
    assert min(np.diff(told_at)) > 4  # Long enough to read each, and to look at the page.


def test_no_alarm_is_told_of_if_the_fault_does_no_harm(command, monkeypatch):
    monkeypatch.setattr(sensors, "FACTOR", 1)
    status, _, err = command("demo --seconds 0 --listen 127.0.0.1:0")
    assert status == 0
    assert [n for n, _ in narration(err) if n > sensors.HEALTHY] == [sensors.HEALTHY + 1]


@pytest.mark.parametrize(("terminal", "seconds"), [(True, 60), (False, 8)])
def test_only_a_terminal_is_kept_for_a_minute(terminal, seconds, monkeypatch):
    def play(session, stay):
        while not sources[0].finished:
            sent.extend(offset for batch in sources[0].poll() for offset in batch.offsets)

    def source(story, seconds, status):
        sources.append(replay.Replay(story, seconds, Status))
        return sources[0]

    sources, sent, pauses = [], [], []
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(replay.time, "sleep", pauses.append)
    monkeypatch.setattr(demos, "Replay", source)
    monkeypatch.setattr(demos, "execute", play)
    demos.demo({})
    assert sum(pauses) == pytest.approx(seconds, abs=0.1)
    assert sent == [*range(sensors.READINGS)]
