import re
import signal
import socket
from itertools import takewhile
from urllib.request import urlopen

import pytest

from streamregret.cli import demos


@pytest.fixture
def taken():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_the_demo_ends_by_itself_though_its_port_is_taken(command, taken, monkeypatch):
    monkeypatch.setattr(demos, "ADDRESSES", (taken, *demos.ADDRESSES[1:]))
    status, out, err = command("demo --seconds 0")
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
        assert 'streamregret_rounds_total{stream="default"} 1001.0' in scrape.read().decode()
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
