"""What many trackers add up to."""

import copy
import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from streamregret.compiled import IntVector, grown
from streamregret.compiled.lanes import WIDTH
from streamregret.docstrings import ROUND, shared
from streamregret.regret import times
from streamregret.regret.report import Report, Standing
from streamregret.regret.report.parts import Correcting, Coverage
from streamregret.regret.slots import MAX_CANDIDATES
from streamregret.regret.totals import alarm, windows
from streamregret.regret.totals.logs import LogTotals
from streamregret.regret.totals.part import (
    MAX_SEGMENTS,
    Contribution,
    Settings,
    both_corrections,
    both_coverages,
)
from streamregret.regret.verdict.headline import judge
from streamregret.regret.verdict.leaderboard import leaderboard
from streamregret.regret.verdict.silence import PATIENCE
from streamregret.regret.verdict.uncontested import uncontested
from streamregret.regret.windows.histogram import Histogram
from streamregret.regret.windows.rolling import LIFETIME
from streamregret.state import Stateful

CELLS = 2**18
"""Buckets times slots. So many are gathered before they are merged."""
FINENESS = 4.0
"""Merged buckets stay this much finer than a stream's until they are read."""


@dataclasses.dataclass
class SlotNames:
    """The candidates' names, in the form that the readers of windows take."""

    names: list[Hashable]

    def name(self, slot: int) -> Hashable:
        return self.names[slot] if 0 <= slot < len(self.names) else None


class RegretSummary(Stateful, tag="regret summary"):
    """Adds up the regret of many streams, such as keys, partitions or processes, into one report.

    Summaries add with `+`, and can be saved or pickled, so they can come from other processes.
    Lifetime sums are exact. The windows and the alert work on buckets of event time, kept as in an
    exponential histogram, so a shock that hits every stream counts once. Without times, the streams
    are taken to have run side by side. Segments with the same name are added up too.

    Parameters
    ----------
    streams
        Trackers, learners, policies or summaries. The first sets the windows and the alert.

    Examples
    --------
    >>> from streamregret import RegretTracker
    >>> east, west = RegretTracker(), RegretTracker()
    >>> east.update(3.0, {"a": 1.0, "b": 4.0})
    >>> west.update(3.0, {"a": 4.0, "b": 2.5})
    >>> (east.summary() + west.summary()).report().windows["all"].static
    Static(regret=1.0, candidate='a')

    References
    ----------
    Datar, Gionis, Indyk and Motwani (2002). Maintaining stream statistics over sliding windows.
    """

    _stored = """
        _names _settings _histogram _places _timed _round_squares _streams _challengers _counts
        _logs _unserved _unserving _promotions _segments _max_segments _uncontested _correction
        _coverage
    """
    _transient = "_index _last"

    def __init__(self, streams: Iterable[Any] = ()) -> None:
        self._names: list[Hashable] = []
        self._settings: Settings | None = None
        self._histogram, self._places = Histogram().widened(WIDTH), np.zeros(1)
        self._timed = True
        self._logs: LogTotals | None = None
        self._streams = self._unserved = self._unserving = self._promotions = 0
        self._round_squares = 0.0
        self._challengers: set[Hashable] = set()
        self._counts: dict[str, int] = {}
        self._segments: dict[Hashable, RegretSummary] = {}
        self._max_segments, self._uncontested = MAX_SEGMENTS, True
        self._correction: Correcting | None = None
        self._coverage: Coverage | None = None
        self._restore()
        for stream in streams:
            stream._add_to(self)

    def _restore(self) -> None:
        self._index = {name: slot for slot, name in enumerate(self._names)}
        self._last: tuple[list[Hashable], IntVector] | None = None

    def __getstate__(self) -> dict[str, Any]:
        self._merge(FINENESS)
        self._resize(self._histogram.rows + 1)
        return super().__getstate__()

    def __add__(self, other: "RegretSummary") -> Self:
        return type(self)([self, other])

    def _add_to(self, summary: "RegretSummary") -> None:
        if self._settings:
            summary._take(self._as_part())
        for name, each in self._segments.items():
            summary._take_segment(name, each._as_part(), self._max_segments)

    def _take_segment(self, name: Hashable, part: Contribution, most: int) -> None:
        """Add a segment of what has just been taken, unless it would be one more than `most`."""
        self._max_segments = most
        if name not in self._segments and len(self._segments) < most:
            self._segments[name] = RegretSummary()
        if name in self._segments:
            self._segments[name]._take(part)
        elif rounds := part.histogram.total_rounds:
            self._counts["unsegmented"] = self._counts.get("unsegmented", 0) + rounds

    def _take(self, part: Contribution) -> None:
        """Add one stream, or those of another summary."""
        self._settings = self._settings or part.settings
        theirs, own = part.histogram, self._histogram
        if not (theirs.rows or part.unserved):
            return
        if self._streams and bool(self._logs) != bool(part.rewards):
            raise ValueError("losses and logged rewards cannot be added into one total")
        slots = self._slots(part.names)
        if own.rows + theirs.rows >= self._places.size:
            if own.rows * slots.size > CELLS:
                self._merge(FINENESS)
            self._resize(2 * (own.rows + theirs.rows))
        self._timed &= own.append(theirs, slots, self._places)
        if part.rewards:
            self._logs = self._logs or LogTotals()
            self._logs.take(part.rewards, slots)
        self._streams += part.streams
        self._round_squares += part.round_squares
        self._unserved, self._unserving = (
            self._unserved + part.unserved,
            self._unserving + part.unserving,
        )
        self._promotions += part.promotions
        self._uncontested &= part.uncontested
        self._correction = both_corrections(self._correction, part.correction)
        self._coverage = both_coverages(self._coverage, part.coverage)
        for what, count in part.counts.items():
            self._counts[what] = self._counts.get(what, 0) + count
        self._challengers.update(filter(self._index.__contains__, part.challengers))

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return one `Report` on all the streams together.

        Parameters
        ----------
        {detail}
        """
        report = self._whole(detail)
        report.segments.update((name, each.report(detail)) for name, each in self._segments.items())
        return report

    def _whole(self, detail: bool) -> Report:
        if self._settings is None or not self._streams:
            return Report(0, None, {LIFETIME: windows.NOTHING})
        self._merge(FINENESS)
        read = copy.deepcopy(self, {id(self._segments): {}})  # Without the segments.
        read._merge(1.0)
        return read._report(self._settings, detail)

    def standing(self) -> Standing:
        """Return a `Standing`: the static regret and the alert of all the streams together."""
        return self._whole(detail=False).standing()

    def _report(self, settings: Settings, detail: bool) -> Report:
        histogram, names, slots = self._histogram, self._names, SlotNames(self._names)
        width, rounds = histogram.regret.shape[1], histogram.total_rounds
        rewards = self._logs.rewards() if self._logs else None
        board, streams = leaderboard(width), max(rounds**2 / (self._round_squares or 1), 1)
        board.prepare(settings.margin, rewards, streams)
        board.read(histogram, 0, True)
        sidelined = [name for name in names if name not in self._challengers]
        alert = alarm.verdict(histogram, settings, rewards, slots, sidelined, streams)
        silent = self._unserved >= PATIENCE and 2 * self._unserving > self._streams
        alert, headline = judge(alert, board, histogram, names, sidelined, silent * self._unserved)
        if self._uncontested and not silent:
            alert, headline = uncontested(alert, headline)
        reports, timelines = windows.read(histogram, settings, slots, detail)
        if rewards:
            estimates = {slots.name(slot): each for slot, each in rewards.estimates().items()}
            reports[LIFETIME] = dataclasses.replace(reports[LIFETIME], estimates=estimates)
        latest = times.known(histogram.last_time[max(histogram.rows - 1, 0)]) if rounds else None
        return Report(
            rounds,
            latest,
            reports,
            counts=dict(self._counts),
            alert=alert,
            timelines=timelines,
            promotions=self._promotions,
            headline=headline,
            leaderboard=board.contenders(names),
            streams=self._streams,
            correction=self._correction,
            intervals={LIFETIME: self._coverage} if self._coverage else {},
        )

    def _as_part(self) -> Contribution:
        assert self._settings is not None
        self._merge(FINENESS)
        return Contribution(
            self._settings,
            self._names,
            self._challengers,
            self._histogram,
            self._logs.rewards() if self._logs else None,
            self._counts,
            self._promotions,
            self._unserved,
            self._unserving,
            self._streams,
            self._round_squares,
            self._uncontested,
            self._correction,
            self._coverage,
        )

    def _slots(self, names: Sequence[Hashable]) -> IntVector:
        """For each of our slots, theirs. One that is never present stands for those they lack."""
        if self._last and self._last[0] == names:
            return self._last[1]
        newcomers = [name for name in names if name not in self._index]
        known, room = len(self._names), MAX_CANDIDATES - len(self._names)
        self._counts["evicted"] = self._counts.get("evicted", 0) + len(newcomers[room:])
        self._names += newcomers[:room]
        self._restore()
        if len(self._names) >= self._histogram.regret.shape[1]:
            self._merge(FINENESS)
            self._resize(self._histogram.rows + 1)
            width = (len(self._names) + known // 4) // WIDTH * WIDTH + WIDTH
            self._histogram.reindex(np.minimum(np.arange(width), known))
        slots = np.full(self._histogram.regret.shape[1], len(names))
        for theirs, name in enumerate(names):
            if name in self._index:
                slots[self._index[name]] = theirs
        self._last = list(names), slots
        return slots

    def _resize(self, rows: int) -> None:
        self._histogram.resize(rows)
        self._places = grown(self._places[:rows], rows)

    def _merge(self, fineness: float) -> None:
        """Put the buckets in order, and merge neighbours."""
        histogram = self._histogram
        if not (rows := histogram.rows):
            return
        ends, places = histogram.last_time[:rows], self._places[:rows]
        keys = ends if self._timed and ends.min() < ends.max() else places
        order = keys.argsort(kind="stable")
        keys = keys[order]
        histogram.reorder(order)
        histogram.compact(fineness, keys)
        if not self._timed:
            histogram.first_time[:] = histogram.last_time[:] = np.nan
        rows = histogram.rows
        self._places[:rows] = histogram.rounds[:rows].cumsum() / histogram.total_rounds
