"""Tells a sentinel, such as -9999 for "missing", from a label that is worth learning."""

import math

import numpy as np

from streamregret.compiled import Compiled, Scratch, Vector, kernel
from streamregret.estimators._scoring.served import Served
from streamregret.estimators._scoring.signs import Signs

SIDE = 3
"""So many different labels in one direction are no accident."""
FAR = 20.0
"""In widths of the body: the distance at which a label is doubted on first sight."""
GRAIN = 32.0
"""The body is at least so many of the labels' smallest steps wide, since a few labels, or a few
different ones, say little about how far the others may go."""
PATIENCE = 12
"""The most labels in a row that are doubted."""
MEMORY, REVIEW = 1024, 64
TRIAL = 16
"""The rounds in which the first labels, which had little to be judged by, are judged again."""


class LabelScreen(Compiled, tag="label screen"):
    """Judges each label by the `SIDE` lowest and highest different values of recent labels.

    The body of the labels runs from the innermost of these on one side to that on the other. It
    takes in any value that is common, and then any that is within its own width of it. A label is
    doubted if it is `FAR` widths outside, or if it is an exact repeat with nothing else within one
    width, unless something forecast it or its `Signs` foretell it. A true change soon brings
    `SIDE` different values, which moves the body. A sentinel only ever brings one.
    """

    doubted: int
    rounds: int
    streak: int
    size: int
    values: Vector
    """In order, with room for one more."""
    seen: Vector
    """The round in which each last came."""
    counts: Vector
    """How often each came, out of `total`. A label that was doubted counts for half."""
    total: float
    firsts: Vector
    """The first two labels, which are believed for want of others."""
    untrained: bool
    """Whether the first prediction was a bare 0, as that of a model that has learnt nothing is."""
    signs: Signs
    misled: Scratch[bool]
    """Whether this round has shown one of `firsts` to be a sentinel."""

    def __init__(self) -> None:
        self.values, self.seen, self.counts = np.zeros((3, 2 * SIDE + 1))
        self.firsts, self.signs = np.full(2, math.inf), Signs()

    @kernel
    def doubts(self, label: float, served: Served, row: int) -> bool:
        """Take in the label of a row, and say whether nothing should learn from it."""
        self.rounds, self.total = self.rounds + 1, self.total + 1
        if self.rounds % REVIEW == 0:
            self._forget()
        self.signs.stage_forecasts(served.present[row], served.forecasts[row, 0], label)
        self.misled, settled = False, self.size == 2 * SIDE and self.rounds > TRIAL
        if settled and self.values[SIDE - 1] < label < self.values[SIDE]:
            self.streak = 0
            self.signs.pass_over()
            return False
        at = self._place(label)
        lasts = self.counts[at] > 0 and self.seen[at] == self.rounds - 1
        # A believed label that merely lasts, as a price spike may, has not come back.
        repeated = self.counts[at] > 0 and (self.streak > 0 or not lasts)
        suspect = self._is_suspect(at, repeated, served, row)
        if not suspect:
            self.signs.pass_over()
        elif lasts:  # An outage's rounds are all alike, so a run counts once and is judged as one.
            suspect = self.streak > 0 or not self.signs.vouch_for(label)
        else:
            suspect = not self.signs.foretell(label)
        self.streak = self.streak + 1 if suspect else 0
        doubted = 0 < self.streak <= PATIENCE
        self.doubted += doubted
        self.seen[at], self.counts[at] = self.rounds, self.counts[at] + (0.5 if doubted else 1.0)
        if self.rounds <= TRIAL and not doubted:
            self._review_start(label, served.predictions[row, 0, 0])
        if self.size > 2 * SIDE:
            self._remove(SIDE)
        return doubted

    @kernel
    def _review_start(self, label: float, prediction: float) -> None:
        self.untrained |= self.rounds == 1 and prediction == 0
        if self.rounds <= self.firsts.size:
            self.firsts[self.rounds - 1] = label
        for at in range(self.size if self.size > SIDE else 0):
            value = self.values[at]
            if (value == self.firsts[0] or value == self.firsts[1]) and self._gap(at, False):
                self.misled = True
                self.firsts.fill(math.inf)

    @kernel
    def _is_suspect(self, at: int, repeated: bool, served: Served, row: int) -> bool:
        if self._is_common(at):
            return False
        label, gap = self.values[at], self._gap(at, repeated)
        if gap == 0 or abs(label - served.predictions[row, 0, 0]) < gap / 2:
            return False
        for i in range(served.present.shape[1]):
            miss = abs(label - served.forecasts[row, 0, i])
            # A candidate that copies an earlier label, or uses the same sentinel, foresaw nothing.
            if served.present[row, i] and miss < gap / 4 and not (repeated and miss == 0):
                return False
        return True

    @kernel
    def _gap(self, at: int, repeated: bool) -> float:
        """A value's distance from the body, or 0 if that is no reason for doubt."""
        values, last = self.values, self.size - 1
        low = min(SIDE - 1, last // 2)
        high, step, nearest, inflated = last - low, math.inf, math.inf, False
        for i in range(self.size):
            if self._is_common(i):
                low, high = min(low, i), max(high, i)
                inflated |= self.counts[i] > self.total / 2
            if i:
                step = min(step, values[i] - values[i - 1])
            if i != at:
                nearest = min(nearest, abs(values[i] - values[at]))
        while not low <= at <= high:
            width = max(values[high] - values[low], GRAIN * step)
            if low > 0 and values[low] - values[low - 1] <= width:
                low -= 1
            elif high < last and values[high + 1] - values[high] <= width:
                high += 1
            else:
                gap = max(values[low] - values[at], values[at] - values[high])
                # Where most labels are one value, it is no surprise that a rare event repeats too.
                lone_repeat = repeated and nearest > width and not inflated
                return float(gap) if lone_repeat or gap > FAR * width else 0.0
        return 0.0

    @kernel
    def _is_common(self, at: int) -> bool:
        return bool(self.counts[at] > SIDE + self.total / 8)

    @kernel
    def _place(self, label: float) -> int:
        """Its position in `values`, where it is put if it is new."""
        at = 0
        while at < self.size and self.values[at] < label:
            at += 1
        if at == self.size or self.values[at] != label:
            for i in range(self.size, at, -1):
                self._move(i - 1, i)
            self.size, self.values[at], self.counts[at] = self.size + 1, label, 0.0
        return at

    @kernel
    def _forget(self) -> None:
        """One value at a time, so that the labels to come can fill its place."""
        oldest, kept = 0, 1 - REVIEW / MEMORY
        self.total *= kept
        for i in range(self.size):
            self.counts[i] *= kept
            oldest = i if self.seen[i] < self.seen[oldest] else oldest
        if self.rounds - self.seen[oldest] > MEMORY:
            self._remove(oldest)

    @kernel
    def _remove(self, at: int) -> None:
        self.size -= 1
        for i in range(at, self.size):
            self._move(i + 1, i)

    @kernel
    def _move(self, source: int, target: int) -> None:
        self.values[target], self.seen[target] = self.values[source], self.seen[source]
        self.counts[target] = self.counts[source]
