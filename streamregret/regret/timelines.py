"""Builds a report's timelines from the accumulator's history."""

from collections.abc import Hashable, Sequence

import numpy as np

from streamregret.compiled import IntVector, Matrix, Vector
from streamregret.regret.accumulator import RegretAccumulator
from streamregret.regret.report import KINDS, WindowReport
from streamregret.regret.report.parts import Curves, Timeline
from streamregret.regret.windows.history import MARKS, Marks
from streamregret.regret.windows.rolling import LIFETIME, Buckets, Ring

Table = tuple[IntVector, Vector, Matrix]
"""Rounds, their times, and a row of values for each."""


def read(
    accumulator: RegretAccumulator, names: list[Hashable], windows: dict[str, WindowReport]
) -> dict[str, Timeline]:
    if not accumulator.rounds:
        return {}
    history, marks = accumulator.history, accumulator.history.lifetime
    if accumulator.rounds <= accumulator.ring.held:
        totals = _from_ring(accumulator.ring, accumulator.rounds)
    else:
        now = accumulator.lifetime.summary.total_present[0]
        totals = _until_now(accumulator, marks, marks.totals, now)
    rounds, times, summed = _until_now(accumulator, marks, marks.weights, history.summed_weights)
    tables = {LIFETIME: (totals, (rounds, times, np.diff(summed, axis=0, prepend=0)))}
    readings: dict[str, Marks] = {LIFETIME: marks}

    buckets = iter(accumulator.buckets)
    for name, past in zip([*windows][1:], history.windows, strict=True):
        coarse, count = None if past.exact else next(buckets), windows[name].rounds
        if not count:
            continue
        totals = _from_buckets(coarse) if coarse else _from_ring(accumulator.ring, count)
        rows = past.rows()
        tables[name] = totals, (past.last[rows], past.last_time[rows], past.weights[rows])
        readings[name] = past.marks

    timelines = {}
    for name, (totals, weights) in tables.items():
        now = np.array([getattr(windows[name], kind).regret for kind in KINDS])
        regrets = _until_now(accumulator, readings[name], readings[name].regrets, now)
        timelines[name] = Timeline(
            _curves(KINDS, regrets), _curves(names, totals), _shares(names, weights)
        )
    return timelines


def _until_now(accumulator: RegretAccumulator, marks: Marks, values: Matrix, now: Vector) -> Table:
    count = int((marks.rounds[: marks.count] < accumulator.rounds).sum())
    return (
        np.append(marks.rounds[:count], accumulator.rounds),
        np.append(marks.times[:count], accumulator.time),
        np.vstack([values[:count], now]),
    )


def _from_ring(ring: Ring, rounds: int) -> Table:
    rows = ring.rows(rounds)
    regrets = ring.losses[rows]
    np.subtract(ring.served[rows, None], regrets, out=regrets)
    regrets[~np.isfinite(regrets)] = 0.0
    ends = np.unique(np.linspace(1, rounds, 2 * MARKS).astype(np.int64))
    totals = np.add.reduceat(regrets, np.append(0, ends[:-1])).cumsum(axis=0)
    return ring.rounds - rounds + ends, ring.times[rows[ends - 1]], totals


def _from_buckets(buckets: Buckets) -> Table:
    parts, rows = buckets.summaries, buckets.rows()
    ends = parts.first[rows] + parts.rounds[rows] - 1
    return ends, parts.last_time[rows], parts.total_present[rows].cumsum(axis=0)


def _shares(names: Sequence[Hashable], table: Table) -> Curves:
    rounds, times, weights = table
    sums = weights.sum(axis=1, keepdims=True)
    return _curves(names if sums.any() else (), (rounds, times, weights / np.where(sums, sums, 1)))


def _curves(names: Sequence[Hashable], table: Table) -> Curves:
    rounds, times, values = table
    return Curves(rounds, times, dict(zip(names, values.T, strict=False)))
