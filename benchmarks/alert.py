"""The alert: false alarms, delays and speed beside river's drift detectors, and the noise levels.

Streams are seeded simulations from `simulations.py`, and every detector runs at its defaults.

ADWIN and PageHinkley (rises only) watch the served loss less a challenger's, which for clicks is
importance-weighted. The threshold fires when, over 1,000 rounds, the challenger did 10% better.
These three watch only the first challenger and 200,000 rounds of each stream, which spares them the
false alarms of the others. The alert watches all. Its budget allows one alarm a million rounds.

A delay counts from the change, which comes after a quiet spell, to the first alarm after it; a
detector that fires all the time has a short delay for free. The alert is read every 50 rounds, or
every 1,000 for clicks. Its lower bound is checked against the expected regret, on firing and later.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from river import drift

import streamregret as sr
from benchmarks import simulations as streams
from benchmarks.harness import Options, Table, cpu_seconds

PEERS = ["ADWIN", "PageHinkley", "threshold"]
FACTORS = (1.25**2, 4, 10, 1000)
KINDS = ("interval", "switching", "dynamic")


def run(options: Options) -> Iterator[Table]:
    rounds, runs = (10_000_000, 401) if options.full else (1_000_000, 81)
    yield Table(
        f"False alarms in a million quiet rounds, from {rounds:,}",
        ["stream", "alert", *PEERS],
        _false_alarms(rounds),
    )
    yield Table(
        f"Median rounds to an alarm, in {runs} runs (peers: 9)",
        ["change", "alert", *PEERS, "lower bound held"],
        _delays(runs),
    )
    yield Table(
        f"Median rounds to an alarm by the served loss's rise, with 4 challengers, in {runs} runs",
        ["errors", "quiet rounds before", *(f"{factor:,g}x" for factor in FACTORS)],
        (
            [name, quiet, *(median_delay(make, factor, quiet, runs) for factor in FACTORS)]
            for name, make in [
                ("independent", streams.squared_errors),
                ("AR 0.9", streams.autocorrelated),
            ]
            for quiet in (0, 2000, 10_000)
        ),
    )
    yield Table(
        f"How often a regret passes its noise level with no real difference, in {2 * runs} runs",
        ["stream", "window", *KINDS],
        _noise(2 * runs),
    )
    yield Table("Speed of the detectors, us an update", ["detector", "time"], _speeds())


def _losses(log: streams.Log) -> np.ndarray:
    """The served loss and the first challenger's, as the peers see them."""
    return -np.c_[log.clicks, log.clicks * log.probabilities[:, 0] / log.propensities]


def _peer_alarms(losses: np.ndarray) -> list[list[int]]:
    """The rounds at which each of `PEERS` fires."""
    regrets, alarms = losses[:, 0] - losses[:, 1], []
    for detector in drift.ADWIN(), drift.PageHinkley(mode="up"):
        alarms.append([])
        for t, regret in enumerate(regrets.tolist()):
            detector.update(regret)
            if detector.drift_detected:
                alarms[-1].append(t)
    regret, served = (x.reshape(-1, 1000).sum(axis=1) for x in (regrets, losses[:, 0]))
    return [*alarms, [*np.flatnonzero(regret > 0.1 * abs(served)) * 1000 + 999]]


def _watch(losses: np.ndarray) -> sr.RegretTracker:
    tracker = sr.RegretTracker(windows=(), switches=0)
    tracker.update_many(losses[:, 0], losses[:, 1:])
    return tracker


def _watch_log(log: streams.Log, alert: sr.Alert | None = None) -> sr.OffPolicyTracker:
    tracker = sr.OffPolicyTracker(windows=(), switches=0, alert=alert)
    tracker.update_many(*log)
    return tracker


def _false_alarms(rounds: int) -> Iterator[list[object]]:
    def row(name: str, make: Callable, watch: Callable, view: Callable, size: int) -> list[object]:
        seeds = map(np.random.default_rng, range(rounds // size))
        ours = sum(watch(make(rng, size)).report(detail=False).alert.episodes for rng in seeds)
        peers = _peer_alarms(view(make(np.random.default_rng(0), 200_000)))
        return [name, ours * 1e6 / rounds, *(5 * len(alarms) for alarms in peers)]

    for name, make in streams.QUIET_LOSSES.items():
        yield row(name, make, _watch, np.asarray, 250_000)
    for name, make in streams.QUIET_LOGS.items():
        yield row(name, make, _watch_log, _losses, 1_000_000)
    for name, watch in ("ids", _by_id), ("no ids", lambda log: _watch_log(log[0])):
        name = f"clicks, 20% duplicated, with {name}"
        yield row(name, streams.duplicated, watch, lambda log: _losses(log[0]), 1_000_000)


def _by_id(rounds: tuple[streams.Log, np.ndarray]) -> sr.OffPolicyTracker:
    log, ids = rounds
    tracker = sr.OffPolicyTracker(windows=(), switches=0)
    columns = log.clicks.tolist(), log.propensities.tolist(), log.probabilities, ids.tolist()
    for click, propensity, chances, id in zip(*columns, strict=True):
        tracker.update(click, propensity, dict(enumerate(chances.tolist())), id=id)
    return tracker


def _delays(runs: int) -> Iterator[list[object]]:
    def worse(rng: np.random.Generator, rounds: int, changed: bool) -> np.ndarray:
        return streams.squared_errors(rng, rounds) * [1.25**2 if changed else 1, 1, 1, 1, 1]

    def better(rng: np.random.Generator, rounds: int, changed: bool) -> streams.Log:
        return streams.clicks(rng, rounds, lift=0.5 * changed)

    def row(name, make, watch, view, quiet: int, step: int, pace: float) -> list[object]:
        delays, held = [], []
        for rng in map(np.random.default_rng, range(runs)):
            tracker, verdict, delay = watch(make(rng, quiet, False)), None, 0
            while verdict is None or verdict.state != "losing":
                _feed(tracker, make(rng, step, True))
                verdict, delay = tracker.report(detail=False).alert, delay + step
            delays.append(delay)
            _feed(tracker, make(rng, 20 * step, True))
            for found, end in (verdict, delay), (tracker.report(False).alert, delay + 20 * step):
                if found.state == "losing":
                    changed_rounds = min(end, quiet + end - found.since + 1)
                    held.append(found.lower_bound <= pace * changed_rounds)
        peers = []
        for rng in map(np.random.default_rng, range(9)):
            losses = np.r_[
                view(make(rng, 10_000, False)), view(make(rng, 20 * max(step, 200), True))
            ]
            later = ([t - 10_000 for t in found if t >= 10_000] for found in _peer_alarms(losses))
            peers.append([min(found, default=np.inf) for found in later])
        return [name, float(np.median(delays)), *np.median(peers, axis=0), f"{np.mean(held):.0%}"]

    yield row("served error's deviation +25%", worse, _watch, np.asarray, 10_000, 50, 0.5625)
    yield row(
        "a challenger +50% at 5% clicks, propensity 0.02; no margin, budget 26 million",
        better,
        lambda log: _watch_log(log, sr.Alert(margin=0, budget=26_000_000)),
        _losses,
        100_000,
        1000,
        0.025,
    )


def median_delay(make: Callable, factor: float, quiet: int, runs: int) -> float:
    """Read after every round at first, and later at every 2% of the delay."""
    delays, ends = [], np.unique(np.geomspace(1, 20_000, 500).astype(int))
    for run in range(runs):
        start = quiet and quiet + run  # So that the change comes anywhere within a block.
        losses = make(np.random.default_rng(run), start + ends[-1])
        losses[start:, 0] *= factor
        tracker, delay = _watch(losses[:start]), np.inf
        for low, high in itertools.pairwise([0, *ends]):
            _feed(tracker, losses[start + low : start + high])
            if tracker.standing().alert.state == "losing":
                delay = high
                break
        delays.append(delay)
    return float(np.median(delays))


def _feed(tracker: sr.RegretTracker | sr.OffPolicyTracker, rounds) -> None:
    if isinstance(rounds, streams.Log):
        tracker.update_many(*rounds)
    else:
        tracker.update_many(rounds[:, 0], rounds[:, 1:])


def _noise(runs: int) -> Iterator[list[object]]:
    chosen = ["stationary", "heavy tails (t, 2.5)", "autocorrelated (AR 0.9)"]
    makers = {name: streams.QUIET_LOSSES[name] for name in chosen} | {"clicks": streams.clicks}
    for name, make in makers.items():
        reports = []
        for rng in map(np.random.default_rng, range(runs)):
            tracker = sr.OffPolicyTracker() if name == "clicks" else sr.RegretTracker()
            _feed(tracker, make(rng, 5000))
            reports.append(tracker.report())
        for window in "all", "1000":
            found = [[getattr(r.windows[window], kind) for kind in KINDS] for r in reports]
            passed = np.mean(
                [[x.regret > (x.noise or np.inf) for x in row] for row in found], axis=0
            )
            yield [name, window, *(f"{share:.0%}" for share in passed)]


def _speeds() -> Iterator[list[object]]:
    losses = streams.squared_errors(np.random.default_rng(0), 50_000, 1)[:, 0].tolist()
    detectors = [sr.RegretAlarm(), drift.ADWIN(), drift.PageHinkley()]
    jobs = [lambda detector=detector: [*map(detector.update, losses)] for detector in detectors]
    for detector, seconds in zip(detectors, cpu_seconds(*jobs), strict=True):
        yield [type(detector).__name__, seconds / len(losses) * 1e6]
