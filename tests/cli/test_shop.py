import json
import re
import signal
from itertools import takewhile
from urllib.request import urlopen

import pytest

from streamregret.cli import main
from streamregret.cli.demos import logged_shop, served_shop
from streamregret.cli.demos.shoppers import BLIND_RATE, FAVOURITE_RATE, ITEMS


def test_the_demo_finds_the_change_of_taste_through_the_join(capsys):
    assert main(["demo", "recommendations", "--seconds", "0", "--json"]) == 0
    out, err = capsys.readouterr()
    found = json.loads(out)
    alert = found["streams"]["default"]["alert"]
    assert "SIMULATED" in err
    assert min(found["events"]["outcomes"][what] for what in ("duplicate", "late")) > 0
    assert (alert["state"], alert["candidate"], alert["audit"]) == ("losing", "rainwear", "passed")
    assert alert["episodes"] == 1
    assert abs(alert["since_time"] - logged_shop.NOON) < 1800


def test_the_service_loses_clicks_when_tastes_change_and_wins_them_back(start, tmp_path):
    flags = "--seconds 0 --stay --listen 127.0.0.1:0 --json --html page.html"
    process = start(f"demo recommendations --serve {flags}")
    said = "".join(takewhile(lambda line: "Still serving" not in line, process.stderr))
    before, after = (
        [float(rate) / 100 for rate in re.findall(r"([\d.]+)%  #", half)]
        for half in said.split("Tastes change.")
    )
    good = (BLIND_RATE + FAVOURITE_RATE) / 2
    assert "SIMULATED" in said and after[0] < good < min(before[-1], after[-1])

    url, body = re.search(r"curl (\S+) -d '(.+)'", said).groups()
    with urlopen(url, body.encode()) as answer:
        assert json.load(answer)["arms"][0] in ITEMS
    process.send_signal(signal.SIGINT)
    found = json.load(process.stdout)
    assert process.wait(60) == 0
    assert found["streams"]["default"]["rounds"] == served_shop.PERIODS * served_shop.VISITS
    assert "red umbrella" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_ctrl_c_ends_the_service_with_a_report_and_leaves_no_files(start, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    process = start("demo recommendations --serve --seconds 600 --listen 127.0.0.1:0")
    assert any("click rate" in line for line in process.stderr)
    assert [*tmp_path.glob("streamregret-demo-*")]
    process.send_signal(signal.SIGINT)
    assert process.stdout.read().startswith("Read ")
    assert process.wait(60) == 130
    assert not [*tmp_path.glob("streamregret-demo-*")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("demo --serve", "--serve is for `streamregret demo recommendations`"),
        ("demo recommendations --serve --listen 0.0.0.0:0", "listens on loopback, not 0.0.0.0:0"),
    ],
)
def test_the_service_is_refused_where_it_does_not_fit(command, line, cause):
    status, _, err = command(line)
    assert status == 1 and cause in err
