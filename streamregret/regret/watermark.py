"""How far event time has come, when some of the times are wrong."""

import math

from streamregret.compiled import Compiled, IntVector, Vector, kernel

DAY = 86_400.0
"""The span where nothing depends on time but the dates in a report."""
LEAP = 4.0
"""A step of this many times the usual one is a leap."""
FORGETTING = 1 - 1e-4
FEW, MANY = 8, 100


class Watermark(Compiled, tag="watermark"):
    """Tracks the latest event time, and goes back if a jump forward turns out to be wrong.

    A jump is provisional until `MANY` events have followed it, or a `FEW` that cover a `span`.
    Until then, one event from before the jump undoes it. After that, going back takes a `FEW`
    events in a row that are more than a span behind, so that one late event changes nothing.
    """

    span: float
    """The shortest stretch of time that anything depends on."""
    shortest_leap: float
    latest: float
    firm: float
    """As far as two events in a row agree, short of any leap in doubt. Rounds may end by it."""
    previous: float
    usual: float
    """The longest recent step that was believed."""
    before: float
    landing: float
    """The times on either side of the last leap."""
    on_trial: bool
    wary: bool
    """Whether the last leap proved wrong."""
    events: int
    since_leap: int
    behind: int
    skipped: float
    """The total of the long leaps that were believed, less the ways back."""

    def __init__(self, span: float) -> None:
        self.latest = self.before = self.landing = math.nan
        self.firm = self.previous = -math.inf
        self.configure(span)

    def configure(self, span: float, shortest_leap: float | None = None) -> None:
        self.span, self.shortest_leap = span, span / 10 if shortest_leap is None else shortest_leap

    @kernel
    def tick(self, time: float) -> int:
        """Hear of an event. If the stream has come back, return how many were over a span ahead."""
        self.events, self.since_leap = self.events + 1, self.since_leap + 1
        self.usual *= FORGETTING
        misdated = 0
        if time < self.latest:
            misdated = self._fall_behind(time)
        else:
            self._advance(time)
        self.firm = max(self.firm, min(time, self.previous, self.trusted()))
        self.previous = time
        return misdated

    @kernel
    def tick_many(self, times: Vector, firm: Vector, elapsed: Vector, misdated: IntVector) -> None:
        """Write what is known after each event. `elapsed` is a time that no leap in doubt moves."""
        for t, time in enumerate(times):
            misdated[t] = 0 if math.isnan(time) else self.tick(time)
            firm[t], elapsed[t] = self.firm, self.trusted() - self.skipped

    @kernel
    def now(self) -> float:
        """The time for what can be undone, such as a window: it follows a first leap at once."""
        return self.before if self.on_trial and self.wary else self.latest

    @kernel
    def trusted(self) -> float:
        doubted = self._is_unproved(1) and self.latest - self.before > self.span
        return self.before if doubted else self.latest

    @kernel
    def _is_unproved(self, events: int) -> bool:
        """A young stream has no usual step yet, so there a second event is proof enough."""
        return self.on_trial and (self.since_leap <= events or self.events > MANY)

    @kernel
    def _advance(self, time: float) -> None:
        step, self.behind = time - self.latest, 0
        shortest = self.shortest_leap if self.events > MANY else max(self.shortest_leap, self.span)
        if not self.on_trial and step > max(LEAP * self.usual, shortest):
            self.before, self.landing, self.on_trial, self.since_leap = self.latest, time, True, 1
        elif not self.on_trial and step > self.usual:
            self.usual = step
        self.latest = time
        needed = FEW if time - self.landing > self.span else MANY
        if self.on_trial and self.since_leap >= needed:
            self.skipped += self.latest - self.trusted()
            self.usual, self.on_trial, self.wary = self.landing - self.before, False, False

    @kernel
    def _fall_behind(self, time: float) -> int:
        from_before = self.before - self.span <= time < self.latest - self.shortest_leap
        near = LEAP * (time - self.before) < self.latest - time
        if self._is_unproved(2) and from_before and near:
            self.wary = True
            return self._go_back(max(time, self.before), self.since_leap - 1)
        from_before &= time < self.landing - self.shortest_leap
        self.behind = self.behind + 1 if from_before or time < self.latest - self.span else 0
        if self.behind < FEW and 2 * self.behind <= self.events:
            return 0
        known = from_before or self.events <= 2 * FEW  # Or it is these that may be wrong.
        return self._go_back(time, max(self.since_leap - self.behind, 0) if known else 0)

    @kernel
    def _go_back(self, time: float, misdated: int) -> int:
        far = self.latest - time > self.span
        self.skipped += min(time - self.trusted(), 0.0)
        self.latest, self.firm = time, min(self.firm, time)
        self.landing, self.on_trial, self.behind = math.nan, False, 0
        return misdated if far else 0
