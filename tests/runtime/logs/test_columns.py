"""Logs whose columns are mapped by name: compared with no challengers, and learnt from."""

import contextlib
import random

import pandas as pd
import pytest

import streamregret as sr
from streamregret.runtime.errors import JobError
from tests.runtime.logs.shops import GENRES, WAIT, apart, estimates, genre, rate, rows

POLICY = "contextual-bandit"


def naive(log):
    """Each challenger's weighted rewards, in the rounds that come after it is known."""
    seen, terms = [], {}
    for row in log:
        chances = {f"item {item}": item == row["item"] for item in seen}
        chances |= {"uniform": (row["item"] in seen) / len(seen)} if seen else {}
        for name, chance in chances.items():
            terms.setdefault(name, []).append(row["y"] * chance / row["propensity"])
        seen += [row["item"]] * (row["item"] not in seen)
    return {name: pytest.approx(sum(each) / len(each)) for name, each in terms.items()}


@pytest.mark.parametrize("form", [list, pd.DataFrame, apart])
@pytest.mark.parametrize("lines", [7, 10_000])
def test_uniform_choice_and_each_item_are_compared(run, monkeypatch, form, lines):
    monkeypatch.setattr("streamregret_connectors.files.lines._MOST_LINES", lines)
    log = [*rows(1300)]
    found = estimates(run(form(log), *WAIT * (form is apart)))
    assert {name: each["ips"] for name, each in found.items()} == naive(log)


def test_an_item_is_compared_only_where_it_is_on_offer(run):
    offers = (["a", "b"], ["b", "a"], ["b", "c", "d", "e"], ["c", "b", "d", "e"])
    log = [
        {"arms": sorted(a), "item": a[0], "propensity": 1 / len(a), "y": "a" in a} for a in offers
    ]
    found = estimates(run(log * 10))
    assert (found["item a"]["rounds"], found["item a"]["ips"]) == (20, 1)
    assert (found["item b"]["rounds"], found["item b"]["ips"]) == (40, 0.5)
    assert found["uniform"]["ips"] == 0.5


def test_items_that_come_and_go_are_judged_alike_with_and_without_the_offer(run):
    luck, log = random.Random(0), []
    for offer in ["ab"] * 2000 + ["acd"] * 3000 + ["de"] * 3000:
        shown = {"item": luck.choice(offer), "propensity": 1 / len(offer), "arms": [*offer]}
        log.append(shown | {"y": int(luck.random() < 0.4)})
    told = estimates(run(log))
    found = estimates(run([row | {"arms": None} for row in log]))
    for name in "uniform", *(f"item {item}" for item in "abcde"):
        assert found[name]["ips"] == pytest.approx(told[name]["ips"], abs=0.01)
        assert found[name]["ips"] == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("form", [list, pd.DataFrame])
@pytest.mark.parametrize("flags", [(), ("--replay", "bandit"), ("--learner", POLICY)])
def test_positions_from_0_give_what_positions_from_1_do(run, tmp_path, form, flags):
    named = {} if flags else {"choice.new": ["0", "1", "2"]}
    found, learnt = [], []
    for first in 0, 1:
        log = [row | named | {"position": first + (row["time"] + 1) % 3} for row in rows(1200)]
        found.append(run(form(log), *flags, "--checkpoint", state := tmp_path / str(first)))
        model = sr.load(state).models["default"]
        learnt.append(POLICY in flags and model.probabilities([*"012"], {"likes": "jazz"}))
    assert (found[0], learnt[0]) == (found[1], learnt[1])
    assert found[0]["events"] == {"read": 1200, "rejected": 0}


def test_a_stray_position_of_0_is_rejected_and_many_late_ones_stop_the_run(run):
    log = [row | {"position": int(row["time"] != 7)} for row in rows(300)]
    assert run(log, learner=POLICY)["events"]["rejected"] == 1
    log = [row | {"position": int(row["time"] < 150)} for row in rows(300)]
    assert "'position' began by counting from 1, and now has 0" in run(log, learner=POLICY)
    assert run(log)["events"]["rejected"] == 0  # Nothing needs the positions.


def test_the_items_are_bounded_and_uniform_choice_covers_all(run):
    log = [*rows(400, items=12)]
    found = estimates(run(log, "--set", "options.max_items=3"))
    assert len(found) == 4
    assert found["uniform"]["ips"] == naive(log)["uniform"]


def test_a_gap_among_named_challengers_is_rejected(run):
    log = [row | {"choice.new": None if row["time"] == 5 else "1"} for row in rows(30)]
    found = run(log)
    assert (found["events"]["rejected"], [*estimates(found)]) == (1, ["new"])


def test_a_list_in_one_event_is_one_round(run):
    event = {"shown": ["a", "b"], "propensities": [0.5, 0.25], "y": ["b"]}
    named = {"choice": {"ranked": ["c", "b"]}, "probability": {"even": [0.5, 0.5]}}
    found = run([event | named] * 4)
    assert found["streams"]["default"]["rounds"] == 4
    assert {name: each["ips"] for name, each in estimates(found).items()} == {
        "ranked": 2,
        "even": 1,
    }


@pytest.mark.parametrize("named", [{}, {"choice.new": "1"}])
@pytest.mark.parametrize("learner", ["logs", POLICY])
def test_flags_name_the_columns_and_a_cost_is_minus_a_reward(run, learner, named):
    frame = pd.DataFrame([*rows(200)]).assign(position=1, **named)
    names = {"item": "product_id", "propensity": "p", "position": "idx", "y": "loss"}
    flags = "--item", "product_id", "--propensity", "p", "--position", "idx", "--cost", "loss"
    renamed = frame.assign(y=-frame.y).rename(columns=names)
    assert run(renamed, *flags, learner=learner) == run(frame, learner=learner)


def test_the_default_label_of_a_cost_is_a_cost(run):
    flags = "--cost", "y", "--wait", "10s", "--default-label", "3"
    log = [*rows(100)]
    served = estimates(run(apart(log), *flags))["uniform"]["served"]
    assert served == pytest.approx(-sum(row["y"] or 3 for row in log[1:]) / 99)


def test_ids_that_differ_only_as_text_are_two_items(run):
    log = pd.DataFrame({"sku": ["007", "7"] * 5, "propensity": 0.5, "y": 1})
    assert sorted(estimates(run(log, "--item", "sku"))) == ["item 007", "item 7", "uniform"]


def worth(policy, user=lambda likes: {"likes": likes}):
    """The mean reward on items that the log never had. At best it is 0.6."""
    new = {str(item): {"genre": genre(item)} for item in range(30, 36)}
    each = ((likes, policy.probabilities(new, user(likes))) for likes in GENRES)
    return sum(p * rate(likes, item) for likes, chances in each for item, p in chances.items()) / 3


DESCRIBED = {
    "columns": lambda row: {"item.genre": genre(row["item"])},
    "underscores": lambda row: {"item_genre": genre(row["item"])},
    "an object": lambda row: {"item": {"id": row["item"], "genre": genre(row["item"])}},
    "arms": lambda row: {"arms": [{"id": item, "genre": genre(item)} for item in range(6)]},
}


@pytest.mark.parametrize("form", DESCRIBED)
def test_a_policy_learns_alike_from_rewards_in_the_rows_and_joined_later(run, tmp_path, form):
    log, policies = [row | DESCRIBED[form](row) for row in rows(1500)], []
    clock = [{"id": f"stray {t}", "time": t, "y": 1} for t in range(1500, 1530)]
    for name, events, flags in ("whole", log, ()), ("apart", apart(log) + clock, WAIT):
        found = run(events, *flags, "--checkpoint", tmp_path / name, learner=POLICY)
        stream = found["streams"]["default"]
        assert (stream["rounds"], stream["counts"]["logged"]) == (0, 1500)
        policies.append(sr.load(tmp_path / name).models["default"])
    assert worth(policies[0]) == pytest.approx(worth(policies[1]))
    assert worth(policies[0]) > 0.55


@pytest.mark.parametrize("id_column", ["item_id", "id"])
def test_items_features_may_come_from_a_file(tmp_path, id_column):
    items = pd.DataFrame({id_column: range(6), "genre": map(genre, range(6))})
    items.to_csv(path := tmp_path / "items.csv")
    result = sr.run(pd.DataFrame([*rows(1500)]), learner=POLICY, items=path)
    assert worth(result.models["default"]) > 0.55


def test_a_request_may_offer_the_items_of_a_file(run, tmp_path):
    (path := tmp_path / "items.jsonl").write_text('{"id": "hat", "price": 3}\n')
    events = [{"id": 1, "city": "Oslo"}, {"id": 1, "y": 1}]
    found = run(events, "--items", path, "--id", "id", learner=POLICY)
    assert [*estimates(found)] == ["hat"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,price\nhat,3\n", "no column is called 'item' (--items)"),
        ("id,a\n1,2\n1,3\n", "own"),
        ("id,a\n", "(--items) has no items"),
        ("id,a\ncafé,2\n", "line 2: the id is 'caf\ufffd'; the text is not UTF-8"),
    ],
)
def test_a_bad_file_of_items_stops_the_run(run, tmp_path, text, message):
    (path := tmp_path / "items.csv").write_text(text, encoding="cp1252")
    assert message in run(rows(5), "--items", path, learner=POLICY)


def test_a_row_of_totals_is_no_item(run, tmp_path):
    (path := tmp_path / "items.csv").write_text("id,price\nhat,3\ncap,4\nTotal,7\n")
    events = [{"id": 1, "city": "Oslo"}, {"id": 1, "y": 1}]
    found = run(events, "--items", path, "--id", "id", learner=POLICY)
    assert sorted(estimates(found)) == ["cap", "hat"]


@pytest.mark.parametrize(("id", "warnings"), [("5", 0), ("005", 1)])
def test_a_file_whose_items_are_never_shown_is_pointed_out(run, tmp_path, caplog, id, warnings):
    (path := tmp_path / "items.csv").write_text(f"id,price\n{id},3\n")
    run(rows(300), "--items", path, learner=POLICY)
    assert caplog.text.count("It has ids such as '005'") == warnings == len(caplog.records)


def test_the_file_of_items_is_neither_overwritten_nor_read_as_a_log(run, tmp_path):
    (path := tmp_path / "items.csv").write_text(text := "id,price\n1,3\n")
    log = pd.DataFrame(rows(5))
    assert "would destroy it" in run(log, "--items", path, "--output", path, learner=POLICY)
    assert path.read_text() == text
    assert sr.run(tmp_path, learner=POLICY, items=path).events == {"read": 5, "rejected": 0}


def test_one_bad_row_does_not_stop_a_policy_that_learns_from_a_log(run):
    log = [row | {"propensity": 0} if row["time"] == 3 else row for row in rows(30)]
    found = run(log, learner=POLICY)
    assert (found["events"]["rejected"], found["total"]["counts"]["logged"]) == (1, 29)


@pytest.mark.parametrize(
    ("column", "learner", "stops"),
    [("item", "logs", True), ("likes", POLICY, True), ("likes", "logs", False)],
)
def test_text_in_another_encoding_stops_a_run_that_uses_it(tmp_path, column, learner, stops):
    log = pd.DataFrame(rows(40))
    log[column] += "é"
    log.to_csv(path := tmp_path / "log.csv", index=False, encoding="cp1252")
    assert sr.run(path, learner=learner, encoding="cp1252").events["read"] == 40
    with pytest.raises(JobError, match="--encoding") if stops else contextlib.nullcontext():
        sr.run(path, learner=learner)


def test_a_column_that_is_not_found_is_named_with_its_flag(run):
    log = pd.DataFrame(rows(5)).rename(columns={"propensity": "p"})
    assert "give --propensity" in run(log)
    assert "no column is called 'loss' (--cost)" in run(log, "--propensity", "p", "--cost", "loss")


def test_a_request_may_still_have_an_item_in_its_context(run):
    events = [{"id": 1, "arms": ["a", "b"], "item": "c"}, {"id": 1, "y": 1}]
    assert run(events, "--id", "id", learner=POLICY)["streams"]["default"]["rounds"] == 1


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"propensity": None}, (), "(--item, --propensity)"),
        ({"propensity": 1.5}, (), "above 0 and at most 1"),
        ({"position": -1}, (), "a position counts from 1"),
        ({"arms": ["x", "y"]}, (), 'is not in "arms"'),
        ({"item": ["a", "b"]}, (), "one propensity for each"),
        ({}, ("--item", "sku"), "no column is called 'sku' (--item)"),
        ({}, ("--cost", "y", "--target", "click"), "give one"),
        ({}, ("--replay", "bandit"), "needs --learner logs"),
    ],
)
def test_refusals(run, change, flags, message):
    log = [{n: v for n, v in (row | change).items() if v is not None} for row in rows(5)]
    assert message in run(log, *flags, learner=POLICY)


def test_the_flags_of_a_log_are_refused_for_forecasts(run):
    assert "are for --learner logs" in run([{"a": 1.5, "y": 2}], "--cost", "y", learner="blend")
