import json

from streamregret.cli import main
from streamregret.cli.demos import logged_shop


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
