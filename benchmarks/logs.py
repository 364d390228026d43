"""Regret from logs: coverage, the Open Bandit logs, and speed beside Vowpal Wabbit's estimators.

A confidence sequence misses if it leaves out the true mean lift at any of 20 readings. The peer,
`vw-estimators`, keeps an IPS estimate, a self-normalised one and a confidence sequence for each
challenger. The tracker keeps those, a doubly robust estimate, windows, comparators, the alert and
the audit. Beside `ClickJoin`, the peer holds its impressions equally long in a dict and a queue,
and checks nothing. The command is timed on a CSV file, from opening it to the report.

The readers are timed on one simulated shop, written in each format. The plain script parses each
line and feeds `vw-estimators` for uniform choice and each item. Learning is timed beside Vowpal
Wabbit's `--cb_explore_adf` on the same dsjson, with the products of user and item features.
"""

import csv
import json
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

import msgspec
import numpy as np
import pandas as pd
import vowpalwabbit
from estimators.bandits import cs, ips, snips

import streamregret as sr
from benchmarks import simulations as streams
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret.bandit import controls
from streamregret.bandit.offers import Offer
from streamregret.runtime.job import Job, JoinSettings
from streamregret.runtime.logs.records import DecisionRecord, RewardRecord, encode_record
from streamregret.runtime.runner import Runner

ROUNDS = 20_000
ITEMS, GENRES = 20, 5


def run(options: Options) -> Iterator[Table]:
    runs = 1000 if options.full else 100
    yield Table(
        f"95% confidence sequences for the lift, over {ROUNDS:,} rounds and {runs} runs",
        ["log", "covered throughout", "true lift", "median lower end", "median upper end"],
        _coverage(runs),
    )
    if options.data:
        yield Table(
            "The uniform policy on the Open Bandit logs",
            ["log", "clicks", "IPS", "self-norm.", "robust", "largest gap from batch", "verdict"],
            _open_bandit(options.data / "recsys"),
        )
    yield Table(
        "Logged rounds, CPU microseconds each",
        ["challengers", "interface", "streamregret", "vw-estimators", "times as fast"],
        (row for challengers in (1, 4, 100) for row in _speeds(challengers)),
    )
    yield Table(
        f"Reading a log of {ITEMS} items, CPU microseconds a decision",
        ["decisions", "job", "streamregret", "peer", "peer's time", "times as fast"],
        (row for size in (1000, 100_000 if options.full else 20_000) for row in _readers(size)),
    )
    yield Table(
        "A contextual policy replayed on 10,000 logged decisions, mean reward",
        ["runs", "the log", "estimated", "true", "standard error of the gap", "audits failed"],
        [_replays(20 if options.full else 5)],
    )
    yield Table(
        "The first 1,000 decisions on new items, as a share of the optimum",
        ["cold", "warmed on a log of 30,000 rows"],
        [_warm_start()],
    )


def _coverage(runs: int) -> Iterator[list[object]]:
    for name, rate, items, lift in (
        ("5% clicks, propensity 0.02, no lift", 0.05, 50, np.zeros(ROUNDS)),
        ("5% clicks, propensity 0.2, +50%", 0.05, 5, np.full(ROUNDS, 0.5)),
        (
            "50% clicks, propensity 0.5, +40% then -20%",
            0.5,
            2,
            0.6 * streams.halfway(ROUNDS, 0) - 0.2,
        ),
    ):
        covered, ends, truth = 0, [], rate * lift.cumsum() / np.arange(1, ROUNDS + 1)
        for rng in map(np.random.default_rng, range(runs)):
            log, held = streams.clicks(rng, ROUNDS, rate, lift, items, challengers=1), True
            tracker = sr.OffPolicyTracker(windows=(), switches=0)
            for rows in np.split(np.arange(ROUNDS), 20):
                tracker.update_many(*log.part(rows))
                found = tracker.report(detail=False).windows["all"].estimates[0]
                held &= found.lower <= truth[rows[-1]] <= found.upper
            covered += held
            ends.append((found.lower, found.upper))
        yield [name, f"{covered / runs:.1%}", truth[-1], *np.median(ends, axis=0)]


def _open_bandit(folder: Path) -> Iterator[list[object]]:
    for name in "obd_bts_men", "obd_random_men":
        log, tracker = pd.read_csv(folder / f"{name}.csv.gz"), sr.OffPolicyTracker()
        tracker.update_many(log.click, log.propensity_score, {"uniform": np.full(len(log), 1 / 34)})
        report = tracker.report()
        found = report.windows["all"].estimates["uniform"]
        ours = found.ips, found.self_normalised, found.doubly_robust
        batch = streams.estimates(log.click.to_numpy(), 1 / 34 / log.propensity_score.to_numpy())
        gap = np.abs(np.subtract(ours, batch[1:])).max()
        yield [name, int(log.click.sum()), *ours, gap, report.alert]


def _speeds(challengers: int) -> Iterator[list[object]]:
    rounds = 100_000 // max(challengers, 5)
    log = streams.clicks(np.random.default_rng(0), rounds, items=100, challengers=challengers)
    table = pd.DataFrame(log.probabilities).add_prefix("probability.")
    rows = [
        *zip(log.clicks.tolist(), log.propensities.tolist(), table.to_dict("records"), strict=True)
    ]

    def peer(rows: Iterable[tuple] = rows) -> None:
        kept = {name: (ips.Estimator(), snips.Estimator(), cs.Interval()) for name in table}
        for click, propensity, chances in rows:
            for name, chance in chances.items():
                for estimator in kept[name]:
                    estimator.add_example(propensity, click, chance)

    def held() -> Iterator[tuple]:
        waiting, queue = {}, deque()
        for second, (click, propensity, chances) in enumerate(rows):
            while queue and queue[0][0] < second - 100:
                yield waiting.pop(queue.popleft()[1])
            waiting[second] = [0.0, propensity, chances]
            queue.append((second, second))
            if click:
                waiting[second][0] = click
        yield from waiting.values()

    def singly() -> None:
        tracker = sr.OffPolicyTracker()
        for row in rows:
            tracker.update(*row)

    def joined() -> None:
        join = sr.ClickJoin(wait=100)
        for second, (click, propensity, chances) in enumerate(rows):
            join.impression(second, second, propensity, chances)
            if click:
                join.click(second, second)
        join.finish()

    with tempfile.TemporaryDirectory() as folder:
        table.assign(y=log.clicks, propensity=log.propensities).to_csv(path := f"{folder}/log.csv")
        ours = {
            "update": singly,
            "update_many": lambda: sr.OffPolicyTracker().update_many(*log[:2], table),
            "ClickJoin": joined,
            "streamregret run": lambda: Runner(Job(source=path, learner="logs")).run().to_dict(),
        }
        seconds = cpu_seconds(peer, lambda: peer(held()), *ours.values(), repeat=3)
    alone, with_join, *times = np.array(seconds) / rounds * 1e6
    for name, time in zip(ours, times, strict=True):
        theirs = with_join if name == "ClickJoin" else alone
        yield [challengers, name, time, theirs, theirs / time]


def _rate(likes: str, item: int) -> float:
    return 0.3 if likes == _genre(item) else 0.05


def _genre(item: int) -> str:
    return f"genre {item % GENRES}"


def _shop(size: int, seed: int = 0) -> pd.DataFrame:
    """The log of a ranker that favours the first items, among users who each like one genre."""
    rng, odds = np.random.default_rng(seed), 1 / (5 + np.arange(ITEMS))
    items = rng.choice(ITEMS, size, p=odds / odds.sum())
    likes = [*map(_genre, rng.integers(GENRES, size=size))]
    clicks = rng.random(size) < [*map(_rate, likes, items)]
    shown = {"item": items, "propensity": odds[items] / odds.sum(), "y": clicks.astype(int)}
    user = {"likes": likes, "age": rng.integers(18, 80, size)}
    return pd.DataFrame(shown | user | {"item.genre": [*map(_genre, items)]})


def _dsjson(log: pd.DataFrame) -> Iterator[str]:
    actions = [{"_tag": str(item), "A": {"genre": _genre(item)}} for item in range(ITEMS)]
    for t, row in enumerate(log.itertuples()):
        label = {"_label_cost": -row.y, "_label_probability": row.propensity}
        label |= {"_label_Action": row.item + 1, "_labelIndex": row.item, "EventId": f"e{t}"}
        ranked = sorted(range(1, ITEMS + 1), key=(row.item + 1).__ne__)
        chances = [row.propensity, *[(1 - row.propensity) / (ITEMS - 1)] * (ITEMS - 1)]
        context = {"U": {"likes": row.likes, "age": row.age}, "_multi": actions}
        yield json.dumps(label | {"a": ranked, "c": context, "p": chances}) + "\n"


def _service_log(log: pd.DataFrame) -> Iterator[bytes]:
    """What a replica that has learnt nothing would log for the same users."""
    replica, arms = sr.AdaptiveContextualBandit(seed=0), [*range(ITEMS)]
    for t, row in enumerate(log.itertuples()):
        user = {"likes": row.likes, "age": row.age}
        draw, shown, propensities = controls.draw(replica, Offer(arms), user, 1)
        raws = (msgspec.Raw(msgspec.json.encode(each)) for each in (draw.notes(), user, arms))
        yield encode_record(DecisionRecord(t, f"e{t}", 0, [*shown], [*propensities], *raws)) + b"\n"
        yield from [encode_record(RewardRecord(t, f"e{t}", 1.0)) + b"\n"] * row.y


def _plain_script(rounds: Iterable[tuple[int, float, float]]) -> None:
    kept = defaultdict(lambda: (ips.Estimator(), snips.Estimator()))
    for item, propensity, reward in rounds:
        for name in "uniform", *range(ITEMS):
            for estimator in kept[name]:
                chance = 1 / ITEMS if name == "uniform" else name == item
                estimator.add_example(propensity, reward, chance)


def _readers(size: int) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        table, lines, own = (Path(folder, name) for name in ("log.csv", "ds.json", "own.jsonl"))
        (log := _shop(size)).to_csv(table, index=False)
        lines.write_text("".join(_dsjson(log)))
        own.write_bytes(b"".join(_service_log(log)))

        def from_table() -> None:
            rows = csv.DictReader(table.read_text().splitlines())
            _plain_script((int(x["item"]), float(x["propensity"]), float(x["y"])) for x in rows)

        def from_dsjson() -> None:
            rows = map(json.loads, lines.read_text().splitlines())
            _plain_script(
                (x["_labelIndex"], x["_label_probability"], -x["_label_cost"]) for x in rows
            )

        def from_service() -> None:
            rows = [*map(json.loads, own.read_text().splitlines())]
            rewards = {x["id"]: x["reward"] for x in rows if "reward" in x}
            shown = (x for x in rows if "arms" in x)
            _plain_script(
                (x["arms"][0], x["propensities"][0], rewards.get(x["id"], 0)) for x in shown
            )

        def wabbit() -> None:
            vowpalwabbit.Workspace(f"--cb_explore_adf -q UA --dsjson -d {lines} --quiet").finish()

        policy, script = {"learner": "contextual-bandit"}, "vw-estimators"
        wait = {"join": JoinSettings(window=10.0, default=0.0)}
        for name, path, settings, peer_name, peer in (
            ("compare, CSV", table, {}, script, from_table),
            ("compare, dsjson", lines, {}, script, from_dsjson),
            ("compare, the service's log", own, wait, script, from_service),
            ("learn, CSV", table, policy, "Vowpal Wabbit", wabbit),
            ("learn, dsjson", lines, policy, "Vowpal Wabbit", wabbit),
            ("learn, the service's log", own, policy | wait, "Vowpal Wabbit", wabbit),
            ("replay, dsjson", lines, {"replay": policy["learner"]}, "Vowpal Wabbit", wabbit),
        ):
            job = Job(source=str(path), **{"learner": "logs"} | settings)
            seconds = cpu_seconds(lambda job=job: Runner(job).run().to_dict(), peer, repeat=2)
            ours, theirs = np.array(seconds) / size * 1e6
            yield [size, name, ours, peer_name, theirs, theirs / ours]


class _Watched(sr.AdaptiveContextualBandit):
    """Notes what it would truly earn, each time that a replay asks it."""

    truths: ClassVar[list[float]] = []

    def probabilities(self, arm_ids=None, context=None, k=1):
        chances = super().probabilities(arm_ids, context, k)
        self.truths.append(sum(p * _rate(context["likes"], int(i)) for i, p in chances.items()))
        return chances


def _replays(runs: int) -> list[object]:
    found, failed = [], 0
    for seed in range(runs):
        _Watched.truths.clear()
        report = sr.run(_shop(10_000, seed), learner="logs", replay={"new": _Watched(seed=0)}).total
        estimate = report.windows["all"].estimates["new"]
        failed += report.alert.audit == "failed" or bool(estimate.refusal)
        found += (
            [] if estimate.refusal else [(estimate.served, estimate.ips, np.mean(_Watched.truths))]
        )
    served, estimated, true = np.array(found).T
    error = np.std(estimated - true, ddof=1) / np.sqrt(len(found))
    return [runs, served.mean(), estimated.mean(), true.mean(), error, failed]


def _warm_start() -> list[object]:
    warm, shares = sr.AdaptiveContextualBandit(seed=1), []
    warm.warm_from(sr.run(_shop(30_000), learner="contextual-bandit").models["default"])
    new = {item: {"genre": _genre(item)} for item in range(100, 100 + ITEMS)}
    for policy in sr.AdaptiveContextualBandit(seed=1), warm:
        rng, earned = np.random.default_rng(1), 0.0
        for user in _shop(1000, seed=1)[["likes", "age"]].to_dict("records"):
            decision = policy.decide(new, user)
            earned += (rate := _rate(user["likes"], decision.arm))
            policy.reward(decision.id, rng.random() < rate)
        shares.append(f"{earned / 1000 / _rate(_genre(0), 0):.1%}")
    return shares
