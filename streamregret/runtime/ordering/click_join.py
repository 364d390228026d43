"""The join of impressions and clicks, for use inside a program."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from streamregret.docstrings import LOGGED, ROUND, shared
from streamregret.offpolicy import controls
from streamregret.offpolicy.impression import Shown, checked_reward, shown
from streamregret.offpolicy.tracker import OffPolicyTracker
from streamregret.regret import times
from streamregret.regret.delegating import Delegating
from streamregret.regret.report import Report
from streamregret.regret.segments import segment_name
from streamregret.regret.watermark import Watermark
from streamregret.runtime.job import duration
from streamregret.runtime.ordering.join import Entry, Join
from streamregret.state import Stateful, new_lock

_DECODER = msgspec.msgpack.Decoder(Shown)


class ClickJoin(Delegating, Stateful, tag="click join"):
    """Matches late, early and repeated clicks to impressions, and feeds an `OffPolicyTracker`.

    Each impression waits for `wait`, and is then recorded with its click, or else with a reward of
    0. A clicked one waits as long as the others, since recording clicks sooner would overstate the
    click rate. Any thread may call it.

    Parameters
    ----------
    tracker
        The `OffPolicyTracker` to feed. None makes one with the default settings.
    wait
        How long after its impression a click counts, in event time: seconds, or such as "10m".
    grace
        How far out of order events may arrive, in the same form.
    max_pending
        The most impressions that can wait. Past it, new ones are dropped and counted as "evicted".
        Dropping the oldest would let none reach the end of its wait.

    Examples
    --------
    >>> log = ClickJoin(wait="10m")
    >>> log.impression("a", 0, 0.5, item="hat", choices={"hats": "hat"})
    >>> log.impression("b", 5, 0.5, item="scarf", choices={"hats": "hat"})
    >>> log.click("a", 90)
    >>> log.click("a", 91)
    >>> log.finish()
    >>> report = log.report()
    >>> report.windows["all"].estimates["hats"].ips, report.counts["duplicate"]
    (1.0, 1)
    """

    _stored = "tracker _join _watermark"
    _transient = "_lock"

    def __init__(
        self,
        tracker: OffPolicyTracker | None = None,
        wait: float | str = "10m",
        grace: float | str = 0.0,
        max_pending: int = 1_000_000,
    ) -> None:
        self.tracker = tracker or OffPolicyTracker()
        self._join = Join(duration(wait), duration(grace), 0.0, max_pending)
        self._watermark = Watermark(self._join.wait)
        self._restore()

    def _restore(self) -> None:
        self._lock = new_lock()

    @shared(LOGGED)
    def impression(
        self,
        id: Hashable,
        time: Any,
        propensity: float,
        probabilities: Mapping[Any, Any] | None = None,
        *,
        segment: Hashable = None,
        **choices: Any,
    ) -> None:
        """Record that an item was shown.

        Parameters
        ----------
        id
            The id that its click will carry. Each item of a list needs an id of its own.
        time
            The event time: a datetime, ISO 8601 text or a Unix timestamp.
        {propensity, probabilities, segment, item, choices, position, expected}
        """
        record = msgspec.msgpack.encode(shown(propensity, probabilities, **choices))
        entry = Entry(str(id), seconds := _seconds(time), ticket=record)
        if segment is not None:
            entry.segment = segment_name(segment)
        with self._lock:
            self._tick(seconds)
            if self._join.is_new(entry.id):
                self._join.add_prediction(entry)

    def click(self, id: Hashable, time: Any, reward: float = 1.0) -> None:
        """Record a click. Only the first for each impression counts.

        Parameters
        ----------
        id
            The impression's id.
        time
            The click's event time.
        reward
            What the click is worth.
        """
        entry = Entry(str(id), seconds := _seconds(time), checked_reward(reward))
        with self._lock:
            self._tick(seconds)
            self._join.add_label(entry)

    def finish(self) -> None:
        """Score the impressions that are still waiting. Call it when the log has ended."""
        with self._lock:
            self._score(self._join.drain())

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return the tracker's `Report`. Its `counts` also say what became of the events.

        Parameters
        ----------
        {detail}
        """
        report = self.tracker.report(detail)
        with self._lock:
            counts = report.counts | self._join.counts | {"waiting": len(self._join)}
        return replace(report, counts=counts)

    @property
    def _tracked(self) -> Any:
        return self.tracker

    def _tick(self, time: float) -> None:
        if misdated := self._watermark.tick(time):
            self._join.come_back(time, misdated)
        self._score(self._join.advance(self._watermark.firm))

    def _score(self, ended: Iterable[Entry]) -> None:
        for entry in ended:
            record = _DECODER.decode(entry.ticket)
            controls.record(self.tracker, [entry.label], [record], None, entry.time, entry.segment)


def _seconds(time: Any) -> float:
    if math.isnan(seconds := times.seconds(time)):
        raise ValueError("an impression or a click needs its time")
    return seconds
