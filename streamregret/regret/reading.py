"""Builds a window's report from the comparators' arrays."""

from collections.abc import Hashable, Iterable
from typing import Protocol

import numpy as np

from streamregret.compiled import Matrix, Vector
from streamregret.regret.comparators.standard import Comparators
from streamregret.regret.report.regrets import (
    Candidate,
    Dynamic,
    Interval,
    Static,
    Stretch,
    Switching,
    WindowReport,
)
from streamregret.regret.times import known


class Named(Protocol):
    names: list[Hashable]

    def name(self, slot: int) -> Hashable: ...


def read(
    comparators: Comparators, slots: Named, exact: bool, listed: Iterable[Hashable] = ()
) -> WindowReport:
    """The `listed` candidates are in it even if they had no round."""
    summary = comparators.summary
    if not summary.rounds[0]:
        nothing = Switching(by_switches=[0.0] * len(comparators.switching.leaders))
        return WindowReport(exact=exact, switching=nothing)

    present = summary.present[0].tolist()
    regrets = summary.total_present[0].tolist()
    return WindowReport(
        rounds=int(summary.rounds[0]),
        loss=float(summary.loss[0]),
        exact=exact,
        static=static(comparators, slots),
        interval=Interval(
            float(summary.worst[0]),
            slots.name(summary.worst_slot[0]),
            int(summary.worst_start[0]),
            int(summary.worst_end[0]),
            known(summary.worst_start_time[0]),
            known(summary.worst_end_time[0]),
        ),
        switching=_switching(comparators, slots),
        dynamic=Dynamic(
            float(summary.dynamic[0]), float(summary.variation[0]), int(summary.switches[0])
        ),
        candidates=dict.fromkeys(listed, Candidate(0.0, 0))
        | {
            name: Candidate(regret, int(rounds))
            for name, regret, rounds in zip(slots.names, regrets, present, strict=False)
            if rounds
        },
    )


def static(comparators: Comparators, slots: Named) -> Static:
    regret, slot = comparators.static()
    return Static(regret, slots.name(slot))


def _switching(comparators: Comparators, slots: Named) -> Switching:
    log, summary = comparators.switching, comparators.summary
    by_switches = log.best.max(axis=1).tolist()
    if not log.traced:
        return Switching(by_switches[-1], by_switches)
    fewest = by_switches.index(by_switches[-1])

    segments = []
    start, since, before = int(summary.first[0]), known(summary.first_time[0]), 0.0
    for entry in log.path(fewest):
        name, total = slots.name(log.left_slot[entry]), float(log.regret_before[entry])
        following, until = int(log.start[entry]), known(log.left_time[entry])
        segments.append(Stretch(total - before, name, start, following - 1, since, until))
        start, since, before = following, known(log.start_time[entry]), total
    name, end = slots.name(log.leaders[fewest]), int(summary.first[0] + summary.rounds[0] - 1)
    until = known(summary.last_time[0])
    segments.append(Stretch(by_switches[-1] - before, name, start, end, since, until))
    return Switching(by_switches[-1], by_switches, segments)


def worst_by_length(regrets: Matrix, first: int, times: Vector, slots: Named) -> dict[int, Stretch]:
    """The worst stretch of each length 1, 2, 4, ..., from rounds that start at `first`."""
    worst = {}
    sums, length = regrets, 1
    while sums.size:
        offset, slot = map(int, np.unravel_index(sums.argmax(), sums.shape))
        last = offset + length - 1
        start, end = first + offset, first + last
        regret, since, until = float(sums[offset, slot]), known(times[offset]), known(times[last])
        worst[length] = Stretch(regret, slots.name(slot), start, end, since, until)
        # Doubling, where a sliding sum would keep the residue of a huge value.
        sums, length = sums[:-length] + sums[length:], 2 * length
    return worst
