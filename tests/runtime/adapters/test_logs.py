import json

import pandas as pd
import pytest

from streamregret import Alert, ClickJoin, OffPolicyTracker
from streamregret.cli import main
from streamregret.cli.demos import logged_shop as shop


@pytest.fixture
def run(tmp_path, capsys):
    def run(events, *flags):
        if isinstance(events, pd.DataFrame):
            events.to_csv(path := tmp_path / "log.csv", index=False)
        else:
            (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
        status = main(
            ["run", str(path), "--learner", "logs", "--target", "click", "--json", *flags]
        )
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else err

    return run


def whole(rows):
    return [
        {"item_id": n % 3, "propensity_score": 1 / 3, "click": int(n % 6 == 1), "time": n}
        | {"choice.ones": 1, "probability.even": 1 / 3}
        for n in range(rows)
    ]


@pytest.mark.parametrize("rows", [12, 1200])
@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_a_log_with_its_clicks_gives_what_python_does(run, rows, form):
    tracker = OffPolicyTracker(alert=Alert(margin=0.2, budget=5000))
    for row in whole(rows):
        choices, item = {"ones": 1}, row["item_id"]
        tracker.update(
            row["click"], 1 / 3, {"even": 1 / 3}, item=item, choices=choices, time=row["time"]
        )
    found = run(form(whole(rows)), "--margin", "0.2", "--budget", "5000")
    assert found["streams"]["default"] == json.loads(json.dumps(tracker.report().to_dict()))


def test_rankings_are_read_by_position_and_a_reward_model_is_used(run):
    shown = {"propensity": 0.5, "choice": {"c": [7, "b"]}, "expected": {"7": 1, "b": 0}}
    rows = [shown | {"item": "7", "position": 1 + n % 2, "click": 1} for n in range(40)]
    estimate = run(rows)["streams"]["default"]["windows"]["all"]["estimates"]["c"]
    assert (estimate["ips"], estimate["doubly_robust"]) == (1, 0.5)


def test_late_and_repeated_clicks_are_joined_as_in_python(run):
    events, log = shop.shop().events[:3000], ClickJoin(wait="10m")
    for event in events:
        if "click" in event:
            log.click(event["id"], event["time"])
        else:
            facts = event["id"], event["time"], event["propensity"], event["probability"]
            log.impression(*facts, item=event["item"], choices=event["choice"])
    log.finish()
    found = run(events, "--id", "id", "--wait", "10m", "--default-label", "0")
    expected = json.loads(json.dumps(log.report().to_dict()))
    assert found["streams"]["default"]["windows"] == expected["windows"]
    assert found["events"]["outcomes"]["duplicate"] == expected["counts"]["duplicate"] > 0


@pytest.mark.parametrize(
    "odd",
    [
        {},
        {"propensity": 7},
        {"choice": {"new": ["a"]}, "position": 1},
        {"choice": {"other": "a"}},
        {"expected": {"a": 0.5}},
    ],
    ids=["plain", "bad", "ranking", "another challenger", "reward model"],
)
def test_joined_columns_give_what_single_events_do(run, monkeypatch, odd):
    monkeypatch.setattr("streamregret_connectors.files.lines._MOST_LINES", 64)
    events = []
    for t in range(300):
        shown = {"item": "ab"[t % 2], "propensity": 0.5, "choice": {"new": "a"}}
        events.append({"id": t, "time": t} | shown | (odd if t in (100, 280) else {}))
        events += [{"id": t - 3, "time": t, "click": 1}] * (t % 5 == 3)
    flags = "--id", "id", "--wait", "30s", "--default-label", "0"
    found = run(events, *flags)
    monkeypatch.setattr("streamregret.runtime.adapters.logs._columns", lambda *_: None)
    assert found == run(events, *flags)
    assert found["streams"]["default"]["rounds"] == 300 - found["events"]["rejected"] >= 298


def test_clicks_alone_are_never_scored_without_the_impressions_that_got_none(run):
    assert "--default-label 0" in run(shop.shop().events[:100], "--id", "id")


@pytest.mark.parametrize(
    ("dropped", "message"),
    [
        (["propensity_score"], "no propensity was logged"),
        (["item_id"], "need the item that was shown"),
        (["item_id", "choice.ones", "probability.even"], "name the column with --item"),
    ],
)
def test_a_log_that_cannot_answer_is_refused_with_the_reason(run, dropped, message):
    assert message in run(pd.DataFrame(whole(100)).drop(columns=dropped))


def test_bad_rows_are_rejected_and_the_rest_scored(run):
    rows = whole(100)
    rows[0]["propensity_score"], rows[50]["click"], rows[70]["probability.even"] = 0, None, "high"
    found = run(rows)
    assert (found["events"]["rejected"], found["streams"]["default"]["rounds"]) == (3, 97)


def test_a_wrong_setting_of_the_alert_is_named(run):
    assert "margin is a fraction" in run(whole(10), "--margin", "5")
    assert "marging" in run(whole(10), "--set", "alert.marging=0.1")


def test_a_checkpoint_holds_the_tracker(run, tmp_path):
    flags = "--checkpoint", str(tmp_path / "state")
    run(whole(600), *flags)
    assert run(whole(600), *flags)["streams"] == run(whole(600))["streams"]
