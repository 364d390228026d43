"""Settings that change when a job resumes."""

import pytest

from streamregret.runtime.checkpoints import read_status
from streamregret.runtime.errors import JobError
from tests.runtime.feeds import Logs, job, lines, run
from tests.runtime.test_checkpoints import files
from tests.state.format_1 import runs

WAIT = {"window": 10, "grace": 2}
CLICKS = {"join": WAIT | {"default": 0}}
KINDS = {
    "blend": (runs.forecasts, {}),
    "hedge": (runs.forecasts, {"learner": "hedge", "join": WAIT}),
    "served": (runs.forecasts, {"served": "a"}),
    "classes": (runs.odds, {"loss": "log"}),
    "adaptive": (runs.texts, {"learner": "adaptive"}),
    "convex": (runs.numbers, {"learner": "coin-betting"}),
    "strongly-adaptive": (runs.numbers, {"learner": "strongly-adaptive"}),
    "logs": (runs.impressions, {"learner": "logs"} | CLICKS),
    "bandit": (runs.requests, {"learner": "bandit"} | CLICKS),
    "contextual": (runs.slates, {"learner": "contextual-bandit"} | CLICKS),
    "exp3s": (runs.requests, {"learner": "exp3s"} | CLICKS),
}
every_kind = pytest.mark.parametrize("stopped", KINDS, indirect=True)


class Stopped:
    """A job with two keys that has stopped midway, with labels still waiting."""

    def __init__(self, kind, folder):
        rows, settings = KINDS[kind]
        self.before, self.after = runs.joined(rows, shops=runs.SHOPS[:2])
        self.settings = {"id": "id", "key": "shop", "windows": [20, "30s"]} | settings
        self.checkpoint = str(folder / "state")
        self.resume(after=[])
        assert self.stored().pending

    def stored(self):
        return read_status(self.checkpoint, job())

    def resume(self, after=None, **changes):
        events = Logs(self.before + (self.after if after is None else after))
        return run(events, checkpoint=self.checkpoint, **self.settings | changes)

    def straight(self, **changes):
        return run(Logs(self.before + self.after), **self.settings | changes)


@pytest.fixture
def stopped(request, tmp_path):
    return Stopped(getattr(request, "param", "blend"), tmp_path)


def oslo(status):
    return status.streams["oslo"].report()


@every_kind
def test_kept_windows_keep_their_figures_and_a_new_one_starts_empty(stopped):
    earlier = oslo(stopped.stored()).rounds
    resumed = oslo(stopped.resume(windows=[500, "30s", "1h", 20])).to_dict()
    straight = oslo(stopped.straight()).to_dict()
    for name in "20", "30s":
        assert resumed["windows"][name] == straight["windows"][name]
    assert resumed["windows"]["all"]["switching"] == straight["windows"]["all"]["switching"]
    for name in "500", "1h":
        assert resumed["windows"][name]["rounds"] == straight["rounds"] - earlier > 0


@every_kind
def test_windows_can_be_dropped_and_the_checkpoint_says_so_at_once(stopped):
    stopped.resume(after=[], windows=["30s"])
    assert "20" not in oslo(stopped.stored()).windows
    resumed, straight = (oslo(f(windows=["30s"])) for f in (stopped.resume, stopped.straight))
    assert resumed.to_dict()["windows"] == straight.to_dict()["windows"]


@every_kind
@pytest.mark.parametrize("budget", [500, "1d"])
def test_the_alert_and_the_switches_change_and_nothing_learnt_does(stopped, budget):
    changes = {"alert": {"margin": 0.3, "budget": budget}, "switches": 2}
    resumed, straight = oslo(stopped.resume(**changes)), oslo(stopped.straight(**changes))
    assert resumed.weights == straight.weights and resumed.rounds == straight.rounds
    assert resumed.to_dict()["windows"]["20"] == straight.to_dict()["windows"]["20"]


@every_kind
def test_limits_that_are_not_reached_change_nothing(stopped):
    limits = {"keys": 5, "key_idle": "1h", "pending": 500, "skew": "2d"}
    limits |= {"candidates": 50, "record_bytes": 5000}
    assert stopped.resume(limits=limits).to_dict() == stopped.straight().to_dict()


@every_kind
def test_a_limit_on_waiting_predictions_can_fall_below_those_that_wait_and_rise_again(stopped):
    waiting = stopped.stored().pending
    lowered = stopped.resume(stopped.after[:40], limits={"pending": 2})
    assert lowered.outcomes["evicted"] and not lowered.rejected
    assert stopped.stored().pending < waiting
    raised = stopped.resume()
    assert raised.outcomes["evicted"] == lowered.outcomes["evicted"] and not raised.rejected
    assert oslo(raised).rounds > oslo(lowered).rounds


@pytest.mark.parametrize(
    ("alert", "fires"), [({"margin": 0.9}, False), ({"budget": 10**300}, False), ({}, True)]
)
def test_a_new_margin_or_budget_decides_whether_the_alert_fires(alert, fires, tmp_path):
    events = [{"a": 1.2 + t % 3 / 10, "b": 1.0, "y": 0.0} for t in range(1200)]
    for count, given in (20, {"margin": 0.8} if fires else {}), (len(events), alert):
        status = run(Logs(events[:count]), served="a", alert=given, checkpoint=str(tmp_path))
    assert bool(status.streams["default"].report().alert.episodes) == fires


def test_a_higher_margin_clears_an_alarm_that_it_does_not_prove(tmp_path):
    events = [{"a": 1.2 + t % 3 / 10, "b": 1.0, "y": 0.0} for t in range(1250)]
    states = []
    for count, margin in (1200, 0.05), (1220, 0.06), (1250, 0.9):
        settings = {"served": "a", "alert": {"margin": margin}, "checkpoint": str(tmp_path)}
        states.append(run(Logs(events[:count]), **settings).streams["default"].report().alert.state)
    assert states[0] == states[1] == "losing" != states[2]


@pytest.mark.parametrize(("switches", "exact"), [(2, True), (8, False)])
def test_more_switches_make_the_lifetime_inexact(stopped, switches, exact):
    resumed = oslo(stopped.resume(switches=switches)).windows["all"]
    straight = oslo(stopped.straight(switches=switches)).windows["all"]
    assert resumed.exact == exact and (not exact or resumed.switching == straight.switching)


@pytest.mark.parametrize(
    ("stopped", "join"),
    [("blend", WAIT), ("hedge", {"window": 3}), ("hedge", {"window": 40}), ("hedge", {})],
    indirect=["stopped"],
)
def test_the_wait_for_labels_can_change_and_every_round_still_ends(stopped, join):
    quick = [{"time": runs.START + t, "id": f"q{t}", "shop": "oslo"} for t in range(200, 600, 50)]
    stopped.after += [event | {"a": 1.0, "b": 2.0, "c": 3.0, "y": 1.0} for event in quick]
    status = stopped.resume(join=join)
    ended = sum(status.outcomes.get(outcome, 0) for outcome in ("joined", "expired"))
    assert ended >= 120 and not status.rejected
    live = stopped.stored()  # Before the end of the input ends the rounds that wait.
    assert status.outcomes["joined"] - live.outcomes["joined"] <= 2 * bool(join)


def test_a_lower_limit_on_keys_keeps_those_that_there_are(stopped):
    new = [stopped.after[0] | {"id": f"new {n}", "shop": "bodo"} for n in range(2)]
    status = stopped.resume([new[0], *stopped.after], limits={"keys": 1})
    assert status.rejected == {"too_many_keys": 1}
    assert oslo(status).to_dict() == oslo(stopped.straight()).to_dict()
    assert "bodo" in stopped.resume([new[0], *stopped.after, new[1]]).streams


def test_a_new_limit_on_idle_keys_drops_those_that_fall_silent(stopped):
    status = stopped.resume(
        [event for event in stopped.after if event["shop"] == "oslo"], limits={"key_idle": 10}
    )
    assert [*status.streams] == [*stopped.stored().streams] == ["oslo"]


@pytest.mark.parametrize("limit", [{"record_bytes": 20}, {"candidates": 2}])
def test_a_limit_on_records_holds_from_then_on(stopped, limit):
    assert stopped.resume(limits=limit).rejected


@pytest.mark.parametrize(
    ("stopped", "options"),
    [
        ("blend", {"max_pending": 3}),
        ("adaptive", {"max_features": 6}),
        ("logs", {"max_candidates": 5}),
        ("bandit", {"max_arms": 6, "exploration": 0.5, "seed": 9}),
        ("contextual", {"max_weights": 50}),
    ],
    indirect=["stopped"],
)
def test_a_learners_own_limits_can_be_set_and_unset(stopped, options):
    earlier = oslo(stopped.stored()).rounds
    limited = stopped.resume(stopped.after[:40], options=options)
    freed = stopped.resume()
    assert earlier < oslo(limited).rounds < oslo(freed).rounds and not freed.rejected


@pytest.mark.parametrize("stopped", ["bandit"], indirect=True)
def test_a_policy_can_be_asked_for_more_arms(stopped, tmp_path):
    stopped.resume(options={"k": 2}, output=str(tmp_path / "rows.jsonl"))
    assert {len(row["arms"]) for row in lines(tmp_path / "rows.jsonl")} == {2}


def test_outputs_can_be_added_moved_and_dropped(stopped, tmp_path):
    first, second, whole = (tmp_path / f"{name}.jsonl" for name in ("first", "second", "whole"))
    others = {"weights": str(tmp_path / "w.jsonl"), "dead_letter": str(tmp_path / "dead.jsonl")}
    stopped.resume(stopped.after[:30], output=str(first), **others)
    stopped.resume(output=str(second))
    assert stopped.resume().to_dict() == stopped.straight(output=str(whole)).to_dict()
    rows = lines(first) + lines(second)
    assert len(rows) == sum("y" not in event for event in stopped.after)
    assert rows == lines(whole)[-len(rows) :] and lines(tmp_path / "w.jsonl")


def test_a_new_output_that_already_has_rows_is_left_alone(stopped, tmp_path):
    (tmp_path / "old.csv").write_text("precious\n")
    with pytest.raises(JobError, match="holds rows that the checkpoint does not count"):
        stopped.resume(output=str(tmp_path / "old.csv"))
    assert (tmp_path / "old.csv").read_text() == "precious\n"


def candidate_rounds(status):
    lifetime = oslo(status).to_dict()["windows"]["all"]
    return {name: each["rounds"] for name, each in lifetime["candidates"].items()}


@pytest.mark.parametrize("stopped", ["blend", "hedge", "served"], indirect=True)
def test_a_candidate_can_be_added_ignored_and_taken_back(stopped):
    after = [event | ({} if "y" in event else {"new": event["a"] + 0.5}) for event in stopped.after]
    ignored = candidate_rounds(stopped.resume(after[:60], ignore=["b"]))
    back = candidate_rounds(status := stopped.resume(after))
    assert 0 < ignored["new"] < ignored["b"] < ignored["c"]
    assert ignored["b"] < back["b"] < back["c"] == candidate_rounds(stopped.straight())["c"]
    assert not status.rejected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": "a"}, "`target` was the default and is now a"),
        ({"key": None}, "`key` was shop and is now the default"),
        ({"id": "shop"}, "`id` was the default and is now shop"),
        ({"time": "a"}, "`time` was the default and is now a"),
        ({"loss": "absolute"}, "`loss` was the default and is now absolute"),
        ({"classes": ["a", "b"]}, "`classes` was the default"),
        ({"served": "a"}, "`served` was the default and is now a"),
        ({"learner": "hedge"}, "`learner` was the default and is now hedge"),
        ({"options": {"comparisons": {"swap": True}}}, "`options.comparisons` was the default"),
        ({"windows": ["soon"]}, "'soon' is not a span"),
        ({"alert": {"margin": -1}}, "margin"),
    ],
)
def test_a_change_of_meaning_or_a_mistake_is_refused_and_nothing_is_lost(stopped, change, message):
    before = files(stopped.checkpoint)
    with pytest.raises(JobError, match=message):
        stopped.resume(**change)
    assert files(stopped.checkpoint) == before
    assert stopped.resume().to_dict() == stopped.straight().to_dict()


@pytest.mark.parametrize(
    ("stopped", "spelt"),
    [
        ("blend", {"loss": "squared"}),
        ("blend", {"time": "time"}),
        ("blend", {"target": "Y", "key": "SHOP"}),
        ("adaptive", {"loss": "squared", "options": {"last_label": True}}),
        ("logs", {"item": "item", "propensity": "propensity"}),
        ("logs", {"options": {"doubly_robust": False}}),
    ],
    indirect=["stopped"],
)
def test_a_default_may_be_spelt_out_and_left_out_again(stopped, spelt):
    stopped.resume(stopped.after[:40], **spelt)
    assert stopped.resume().to_dict() == stopped.straight().to_dict()


@pytest.mark.parametrize("stopped", ["classes"], indirect=True)
def test_the_classes_that_were_found_may_be_named(stopped):
    assert stopped.resume(classes=["H", "D", "A"]).to_dict() == stopped.straight().to_dict()


def test_a_delay_may_be_written_in_other_units(tmp_path):
    events = [{"time": runs.START + t, "a": t / 7, "b": 1.5, "y": t % 3} for t in range(200)]
    run(Logs(events[:100]), delay="60s", checkpoint=str(tmp_path))
    with pytest.raises(JobError, match="`delay` was 60s and is now 60"):
        run(Logs(events), delay=60, checkpoint=str(tmp_path))
    resumed = run(Logs(events), delay="1m", checkpoint=str(tmp_path))
    assert resumed.to_dict() == run(Logs(events), delay="1m").to_dict()
