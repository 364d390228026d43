"""Keeps a row number or an id out of a blend, whatever its column is called."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from streamregret.runtime.batches import LOOSE, Events
from streamregret.runtime.decode.cells import Floats, objects
from streamregret.runtime.decode.roles import among
from streamregret.state import Stateful

OPENING = 100
"""How many events decide."""
FEWEST = 5
"""Fewer events than this prove nothing, and fewer than twice this only by their even steps."""
FAR = 100
"""Numbers that are all this many times the largest label are ids, in whatever order."""


class Counters(Stateful, tag="counter columns"):
    """A counter has a different whole number in each opening event, and they are no forecasts.

    One row cannot tell a counter from a forecast, so events are held while a column may be one.

    Examples
    --------
    >>> features = {"nr": np.arange(6.0), "a": np.ones(6)}
    >>> counters = Counters(wanted=(), enabled=True)
    >>> list(counters.sift([Events(np.arange(6), features)], wait=True))
    []
    >>> [list(events.features) for events in counters.sift([], wait=False)]
    [['a']]
    """

    _stored = "wanted unseen suspects labels others found settled held"

    def __init__(self, wanted: Collection[str], enabled: bool) -> None:
        self.wanted = list(wanted)
        self.unseen = OPENING if enabled else 0
        """How many more events have a say."""
        self.suspects: dict[str, list[float]] = {}
        """The values of each column that may be a counter."""
        self.labels: list[float] = []
        """Of the events that those came from."""
        self.others = False
        """Whether there is a column that cannot be one."""
        self.found: list[str] = []
        self.settled = not enabled
        self.held: list[Events] = []

    def want(self, names: Collection[str]) -> None:
        """From now on, take these columns for forecasts whatever they look like."""
        self.wanted, self.found = list(names), [n for n in self.found if not among(n, names)]
        self.suspects = {n: values for n, values in self.suspects.items() if not among(n, names)}

    def sift(self, parts: Iterable[Events], wait: bool) -> Iterator[Events]:
        """The events without their counters. If more are not worth a `wait`, none is held."""
        for events in parts:
            if self.unseen:
                self._watch(events)
            self.held.append(events)
            if not (self.unseen and self.suspects):
                yield from self._release()
        if not wait:
            yield from self._release()

    def _watch(self, events: Events) -> None:
        for start in range(0, len(events), OPENING):
            part = events[start : start + OPENING]
            for x, y in zip(part.rows(), part.values(part.labels), strict=True):
                if x:
                    self._follow(x, y if isinstance(y, float) else np.nan)
                if self.labels:
                    self.unseen = self.unseen - 1 if self.suspects else 0
                if not self.unseen:
                    return

    def _follow(self, x: dict[str, object], label: float) -> None:
        if not self.labels:
            self.suspects = {name: [] for name in x if not among(name, self.wanted)}
        self.labels.append(label)
        for name, values in list(self.suspects.items()):
            value = x.get(name)
            if isinstance(value, float) and value.is_integer() and value not in values:
                values.append(value)
            else:
                del self.suspects[name]
        self.others |= len(x) > len(self.suspects)

    def _release(self) -> Iterator[Events]:
        if self.held and not self.settled:
            self.found, self.settled = self._judge(), not self.unseen
        held, self.held = self.held, []
        for events in held:
            for name in self.found:
                events.features.pop(name, None)
            if self.found and LOOSE in events.features:
                rows = events.features[LOOSE]
                kept = [{n: v for n, v in (x or {}).items() if n not in self.found} for x in rows]
                events.features[LOOSE] = objects([x or None for x in kept])
            yield events

    def _judge(self) -> list[str]:
        suspects = self.suspects if len(self.labels) >= FEWEST else {}
        labels = np.array(self.labels)
        found = [name for name, values in suspects.items() if _counts(np.array(values), labels)]
        # If every column rises, as forecasts of a running total do, something must be blended.
        return found if self.others or len(found) < len(suspects) else []


@np.errstate(all="ignore")
def _counts(values: Floats, labels: Floats) -> bool:
    """Whether the values are far from the labels, or only rise or only fall without them."""
    steps, known = np.diff(values), np.isfinite(labels)
    in_order = _in_order(values) and (len(values) >= 2 * FEWEST or np.ptp(steps) == 0)
    if known.sum() < FEWEST:
        return bool(in_order)
    y, errors = labels[known], (values - labels)[known]
    follows = errors.var() < y.var() / 2
    if _in_order(y):  # Then so are its forecasts, however biased.
        follows |= (abs(steps) != 1).any()
    else:
        follows &= abs(errors.mean()) < np.ptp(y) / 2
    return bool((in_order and not follows) or abs(values).min() > FAR * abs(y).max() > 0)


def _in_order(values: Floats) -> bool:
    return bool(abs(np.sign(np.diff(values)).sum()) == len(values) - 1)
