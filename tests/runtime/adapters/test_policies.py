import json
import random

import pytest

import streamregret as sr
from streamregret.cli import main

ARMS = ["a", "b", 7]
WAIT = "--wait", "10s", "--default-label", "0"


@pytest.fixture
def run(tmp_path, capsys):
    """The summary and the decisions written, or the error."""

    def run(events, *flags, learner="bandit"):
        source, output = tmp_path / "events.jsonl", tmp_path / "decisions.jsonl"
        source.write_text("".join(f"{json.dumps(event)}\n" for event in events))
        given = "--learner", learner, "--id", "id", "--output", str(output), "--json", *flags
        status = main(["run", str(source), *given])
        out, err = capsys.readouterr()
        if status:
            return err
        return json.loads(out), [*map(json.loads, output.read_text().splitlines())]

    return run


def shop(policy, rounds, items=False):
    """Requests and rewards for a policy in Python, with what it decided."""
    luck, events, decisions = random.Random(0), [], []
    for t in range(rounds):
        context, offer = {"age": luck.random(), "city": luck.choice("xy")}, luck.sample(ARMS, 2)
        arms = {arm: {"price": luck.random()} for arm in offer} if items else offer
        decisions.append(decision := policy.decide(arms, context, id=f"r{t}"))
        policy.reward(decision.id, reward := float(luck.random() < 0.2 + 0.6 * (decision.arm == 7)))
        offer = [{"id": arm, **arms[arm]} for arm in offer] if items else offer
        events += [{"id": f"r{t}", "arms": offer, **context}, {"id": f"r{t}", "y": reward}]
    return events, decisions


@pytest.mark.parametrize(
    ("learner", "kind", "items"),
    [
        ("bandit", sr.AdaptiveBandit, False),
        ("exp3s", sr.Exp3S, False),
        ("contextual-bandit", sr.AdaptiveContextualBandit, True),
    ],
)
def test_the_command_decides_as_python_does(run, learner, kind, items):
    events, decisions = shop(policy := kind(seed=0), 200, items)
    summary, written = run(events, learner=learner)
    assert [(row["id"], row["arms"]) for row in written] == [(d.id, [d.arm]) for d in decisions]
    assert [row["propensities"][0] for row in written] == pytest.approx(
        [decision.propensity for decision in decisions]
    )
    static = summary["streams"]["default"]["windows"]["all"]["static"]
    assert static["regret"] == pytest.approx(policy.report().windows["all"].static.regret)


def test_a_run_resumed_from_its_checkpoint_decides_as_an_unbroken_one(run, tmp_path):
    events, decisions = shop(sr.AdaptiveContextualBandit(seed=0), 100, items=True)
    flags = "--checkpoint", str(tmp_path / "state")
    run(events[:101], *flags, learner="contextual-bandit")
    _, written = run(events, *flags, learner="contextual-bandit")
    assert [row["arms"] for row in written] == [[decision.arm] for decision in decisions]


def clicks(rounds):
    for t in range(rounds):
        yield {"id": t, "time": t, "arms": ARMS}
        yield from [{"id": t, "time": t + 1, "y": 1}] * 2 * (t % 4 == 0)


def test_a_decision_with_no_click_earns_0_and_a_repeated_click_counts_once(run):
    stream = run(clicks(100), *WAIT)[0]["streams"]["default"]
    assert (stream["rounds"], stream["windows"]["all"]["loss"]) == (100, -25)


def test_clicks_alone_are_refused_without_a_wait(run):
    assert "--default-label 0" in run(clicks(100))


def test_each_click_on_a_list_counts_once_and_a_stray_one_spoils_nothing(run):
    events = [{"id": t, "time": t, "arms": ARMS} for t in range(3)]
    events[2]["k"] = 2
    events += [{"id": 0, "time": 4, "y": y} for y in (["a"], [7], ["a"], ["7", "z"])]
    summary, written = run(events, *WAIT, "--set", "options.k=3")
    stream = summary["streams"]["default"]
    assert [len(row["arms"]) for row in written] == [3, 3, 2]
    assert (stream["rounds"], stream["windows"]["all"]["loss"]) == (3, -2)
    assert (stream["counts"]["not_shown"], summary["events"]["rejected"]) == (1, 0)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([{"id": 1, "age": 3}], 'needs "arms"'),
        ([{"id": 1, "arms": "a b"}], 'needs "arms"'),
        ([{"id": 1, "arms": [{"price": 3}]}], 'needs "arms"'),
        ([{"id": 1, "arms": [{"id": 1}, {"id": 1}]}], "on offer twice"),
        ([{"id": 1, "arms": ARMS, "k": 1.5}], "k must be a whole number"),
        ([{"arms": ARMS}], "no column is called 'id'"),
        ([{"id": 1, "arms": ARMS, "y": 1}], "--learner logs"),
        ([{"id": 1, "arms": ARMS, "k": 2}, {"id": 1, "y": 1}], "the arms that were clicked"),
    ],
)
def test_refusals(run, events, message):
    assert message in " ".join(run(events).split())
