import json
import random

import msgspec
import pytest

import streamregret as sr
from tests.runtime.logs.shops import GENRES, WAIT, estimates, genre, rate, rows

NAMES = {
    "_tag": (lambda item: {"_tag": f"x{item}", "A": {"genre": genre(item)}}, "x4"),
    "i.id": (lambda item: {"i": {"constant": 1, "id": item}, "A": [{"g": genre(item)}]}, "4"),
    "text": (lambda item: {"A": {"title": f"t{item}", "age": random.random()}}, "t4"),
    "flags": (lambda item: {"A": {f"is_{item}": 1}}, "A.is_4=1"),
}


def dsjson(log, describe=NAMES["_tag"][0]):
    """The actions come in another order on each line."""
    luck = random.Random(1)
    for row in log:
        items = luck.sample(range(6), 6)
        number = 1 + items.index(int(row["item"]))
        others = [n for n in range(1, 7) if n != number]
        yield {
            "_label_cost": -row["y"],
            "_label_probability": row["propensity"],
            "_label_Action": number,
            "_labelIndex": number - 1,
            "o": [{"v": row["y"], "EventId": f"e{row['time']}", "ActionTaken": False}],
            "Timestamp": f"2021-03-04T05:{row['time'] // 60:02}:{row['time'] % 60:02}.2290000Z",
            "Version": "1",
            "EventId": f"e{row['time']}",
            "a": [number, *others],
            "c": {"User": [{"likes": row["likes"]}], "_multi": [*map(describe, items)]},
            "p": [row["propensity"], *[(1 - row["propensity"]) / 5] * 5],
            "VWState": {"m": "N/A"},
        }


def ips(log, chance):
    return sum(row["y"] * chance(row) / row["propensity"] for row in log) / len(log)


@pytest.mark.parametrize("form", NAMES)
def test_items_are_known_again_wherever_they_are_listed(run, form):
    log, (describe, name) = [*rows(1200)], NAMES[form]
    found = estimates(run(dsjson(log, describe)))
    assert len(found) == 7
    assert found["uniform"]["ips"] == pytest.approx(ips(log, lambda row: 1 / 6))
    assert found[f"item {name}"]["ips"] == pytest.approx(ips(log, lambda row: row["item"] == "4"))


@pytest.mark.parametrize(
    "dropped",
    [["_labelIndex"], ["_labelIndex", "_label_Action", "_label_probability"], ["a", "p"]],
)
def test_the_shown_action_and_its_probability_may_be_given_either_way(run, dropped):
    lines = [*dsjson(rows(50))]
    fewer = [{name: line[name] for name in line if name not in dropped} for line in lines]
    assert run(fewer) == run(lines)


def test_without_features_for_actions_they_go_by_their_numbers(run):
    line = {"_label_cost": -2, "_label_probability": 0.5, "a": [2, 1], "p": [0.5, 0.5], "c": {}}
    found = estimates(run([line | {"_label_Action": 2}] * 3))
    assert {name: each["ips"] for name, each in found.items()} == {
        "uniform": 2,
        "item 1": None,
        "item 2": 4,
    }


@pytest.mark.parametrize("flags", [(), WAIT, ("--window", "5m"), ("--target", "_label_cost")])
def test_a_repeated_event_counts_once_and_a_cost_is_minus_a_reward(run, flags):
    log = [*rows(100)]
    lines = [*dsjson(log)]
    found = run([*lines, lines[-1] | {"pdrop": 0.5}], *flags)
    assert found["events"]["outcomes"]["duplicate"] == 1
    assert estimates(found)["uniform"]["served"] == sum(row["y"] for row in log) / 100


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"_skipLearn": True}, "_skipLearn"),
        ({"_label_cost": None}, "no _label_cost"),
        ({"_label_probability": 0}, "above 0 and at most 1"),
        ({"_labelIndex": 9}, "number 10, is not among its 6"),
        ({"_labelIndex": -1}, "number 0, is not among its 6"),
        ({"c": {"_multi": [7]}}, "not a decision in dsjson"),
        ({"_outcomes": [{"_label_cost": 0, "_a": [1, 0], "_p": [0.5, 0.5]}]}, "slots"),
        ({"_label_ca": {"cost": 1, "pdf_value": 0.5, "action": 3.2}}, "continuous actions"),
    ],
)
def test_what_cannot_be_used_is_named_and_passed_over(run, change, reason):
    lines = [*dsjson(rows(20))]
    assert reason in run([line | change for line in lines])
    found = run([lines[0] | change, b"{cut", *lines[1:]])
    assert (found["events"]["rejected"], found["streams"]["default"]["rounds"]) == (2, 19)


def test_a_field_of_the_context_may_be_the_key_or_the_segment(run):
    lines = [*dsjson(rows(60))]
    assert sorted(run(lines, "--key", "c.User.likes")["streams"]) == sorted(GENRES)
    segments = run(lines, "--segment", "c.User.likes")["streams"]["default"]["segments"]
    assert sorted(segments) == sorted(GENRES)


@pytest.mark.parametrize(("ignored", "learns"), [((), True), (("c.User",), False)])
def test_a_policy_learns_tastes_for_items_that_it_has_never_seen(tmp_path, ignored, learns):
    (path := tmp_path / "log.json").write_text("\n".join(map(json.dumps, dsjson(rows(2000)))))
    result = sr.run(path, learner="contextual-bandit", ignore=ignored)
    new = {str(item): {"A": {"genre": genre(item)}} for item in range(30, 33)}
    earned = 0
    for likes in GENRES:
        chances = result.models["default"].probabilities(new, {"User": {"likes": likes}})
        earned += sum(chance * rate(likes, item) for item, chance in chances.items()) / 3
    assert (earned > 0.55) == learns
    assert (result.total.rounds, result.total.counts["logged"]) == (0, 2000)


def test_a_resumed_run_goes_on_reading_dsjson(run, tmp_path):
    lines, flags = [*dsjson(rows(1500))], ("--checkpoint", tmp_path / "state")
    run(lines[:1200], *flags)
    assert run(lines, *flags)["streams"] == run(lines)["streams"]


def test_actions_in_another_encoding_stop_the_run(run):
    events = dsjson(rows(40), lambda item: {"_tag": f"café {item}"})
    lines = [msgspec.json.encode(event).decode().encode("cp1252") for event in events]
    assert "name its encoding with --encoding" in run(lines)
    assert "item café 0" in estimates(run(lines, "--encoding", "cp1252"))
