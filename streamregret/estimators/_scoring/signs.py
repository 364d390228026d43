"""Finds the inputs that foretell a doubted label, such as a `sunday` feature for zero sales."""

import math

import numpy as np

from streamregret.compiled import Compiled, IntVector, Scratch, Vector, kernel

PROOF = 4
"""Sentinels that come at random, in a share q of the rounds, pass with a chance of q ** PROOF."""
MOST_HITS = 2 * PROOF


class Signs(Compiled, tag="label signs"):
    """For one doubted label, the range of each input over the rounds in which that label came.

    The signs hold in a round if every input is within one width of its range. They are dropped if
    they hold for a label that is not suspect. Once they have held for the doubted label `PROOF`
    times, they foretell it. No model learns from the label until then, so a sentinel does no harm.
    """

    label: float
    """NaN until one is doubted."""
    hits: int
    size: int
    keys: IntVector
    lows: Vector
    highs: Vector
    wanted: int
    """How many inputs the latest round had."""

    staged: Scratch[bool]
    count: Scratch[int]
    given_keys: Scratch[IntVector]
    given: Scratch[Vector]

    def __init__(self) -> None:
        self.label, self.keys = math.nan, np.zeros(0, np.int64)
        self.lows, self.highs = np.zeros((2, 0))
        self._make_scratch()

    def _make_scratch(self) -> None:
        self.given_keys, self.given = np.zeros_like(self.keys), np.zeros_like(self.lows)

    def make_room(self) -> None:
        if self.is_full():
            self.lengthen(self.wanted)

    @kernel
    def is_full(self) -> bool:
        return self.wanted > self.keys.size and not math.isnan(self.label)

    @kernel
    def needs_inputs(self, label: float) -> bool:
        return self.size > 0 or label == self.label

    @kernel
    def stage(self, keys: IntVector, values: Vector, label: float) -> None:
        """Take the round's features, before its label is judged."""
        self.staged, self.count, self.wanted = True, 0, keys.size
        for n in range(keys.size if self.needs_inputs(label) else 0):
            self._put(keys[n], values[n])

    @kernel
    def stage_forecasts(self, present: Vector, forecasts: Vector, label: float) -> None:
        """They stand in for the features, unless those have been staged."""
        if not self.staged:
            self.count, self.wanted = 0, present.size
            for slot in range(present.size if self.needs_inputs(label) else 0):
                self._put(slot, forecasts[slot] if present[slot] else math.nan)
        self.staged = False

    @kernel
    def _put(self, key: int, value: float) -> None:
        missing_too = value == self.label and value != 0
        if math.isfinite(value) and not missing_too and self.count < self.given.size:
            self.given_keys[self.count], self.given[self.count] = key, value
            self.count += 1

    @kernel
    def pass_over(self) -> None:
        """Take a round whose label is not suspect."""
        if self.size and self._hold():
            self.size = self.hits = 0

    @kernel
    def foretell(self, label: float) -> bool:
        """Take a round whose label is suspect, and say whether it was foretold."""
        if label == self.label and self.size and self._hold():
            self.hits = min(self.hits + 1, MOST_HITS)
            self._widen()
            return self.vouch_for(label)
        if self.hits >= PROOF or (label != self.label and self.hits):
            self.hits -= 1
        elif label != self.label:
            self.label, self.size = label, 0
        elif self.size:
            self._widen()
        else:
            self.size, self.hits = self.count, 0
            for n in range(self.size):
                self.keys[n] = self.given_keys[n]
                self.lows[n] = self.highs[n] = self.given[n]
        return False

    @kernel
    def vouch_for(self, label: float) -> bool:
        return label == self.label and self.hits >= PROOF

    @kernel
    def _hold(self) -> bool:
        for n in range(self.size):
            width = self.highs[n] - self.lows[n]
            if not self.lows[n] - width <= self._input(n) <= self.highs[n] + width:
                return False
        return True

    @kernel
    def _widen(self) -> None:
        """Take in the round's inputs, and drop the signs of those that it lacks."""
        kept = 0
        for n in range(self.size):
            value = self._input(n)
            if not math.isnan(value):
                self.keys[kept] = self.keys[n]
                self.lows[kept] = min(self.lows[n], value)
                self.highs[kept] = max(self.highs[n], value)
                kept += 1
        self.size = kept

    @kernel
    def _input(self, n: int) -> float:
        """The round's value for sign n, or NaN. It is usually at or soon after position n."""
        for step in range(self.count):
            at = (n + step) % self.count
            if self.given_keys[at] == self.keys[n]:
                return float(self.given[at])
        return math.nan
