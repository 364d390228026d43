"""Online standardisation that outliers cannot spoil."""

import math

from streamregret.compiled import Compiled, IntVector, Vector, kernel

CLIP = 10.0
"""Scores stay within this many scales of the centre."""
SETTLED = 128
"""After this many values a frame moves only when it has become a poor fit."""
MEMORY = 4096
PATIENCE = 16
LARGEST = 1e150  # Its square is still finite.


@kernel
def standard_score(value: float, centre: float, scale: float) -> float:
    deviation = value - centre
    if scale == 0:  # The first deviation will become the scale.
        return math.copysign(1.0, deviation) if deviation else 0.0
    return min(max(deviation / scale, -CLIP), CLIP)


class PerFeature(Compiled):
    """Each of its arrays has an entry for every feature, which starts at zero."""

    def __init__(self) -> None:
        self._start_arrays()

    def rearrange(self, index: IntVector) -> None:
        for name, _ in self._array_fields():
            setattr(self, name, getattr(self, name)[index])


class Standardiser(PerFeature, tag="standardiser"):
    """A frame, that is a centre and a scale, for each of any number of features.

    The frame follows the mean and deviation of values clipped to it. The earliest values had no
    frame to be clipped to, so they are dropped from the statistics once there are others. A
    feature that stays outside its frame has changed its units or level, and starts afresh.
    """

    centre: Vector
    scale: Vector
    """Zero for as long as the feature has been constant."""
    mean: Vector
    variance: Vector
    reach: Vector
    """The largest recent deviation."""
    last: Vector
    sample: IntVector
    """The number of values behind the statistics."""
    count: IntVector
    """The number of values since the feature first varied."""
    strain: IntVector
    """The number of values in a row that were clipped."""

    @kernel
    def start(self, i: int, value: float) -> None:
        """Begin feature `i` at its first value."""
        self.centre[i] = self.last[i] = min(max(value, -LARGEST), LARGEST)
        self.scale[i] = 0.0
        self.count[i] = self.strain[i] = 0

    @kernel
    def score(self, i: int, value: float) -> float:
        return standard_score(value, self.centre[i], self.scale[i])

    @kernel
    def clip(self, i: int, value: float) -> float:
        centre, limit = float(self.centre[i]), CLIP * float(self.scale[i])
        return min(max(value, centre - limit), centre + limit)

    @kernel
    def learn(self, i: int, value: float) -> None:
        value = min(max(value, -LARGEST), LARGEST)
        if self.scale[i] == 0:
            if value == self.centre[i]:
                return
            self.scale[i] = abs(value - self.centre[i])
            self._restart_statistics(i, self.centre[i])
        clipped = self.clip(i, value)
        self.strain[i] = 0 if clipped == value else self.strain[i] + 1
        if self.strain[i] == PATIENCE:
            self.start(i, value)
            return
        self.count[i] += 1
        changed, self.last[i] = value != self.last[i], value
        if self.count[i] == 8 or self.count[i] == 32:
            self._restart_statistics(i, clipped)
            return
        self.sample[i] = min(self.sample[i] + 1, MEMORY)
        share, deviation = 1 / self.sample[i], clipped - self.mean[i]
        self.mean[i] += share * deviation
        self.variance[i] = (1 - share) * (self.variance[i] + share * deviation**2)
        self.reach[i] = max(self.reach[i] * (1 - 1 / MEMORY), abs(clipped - self.mean[i]))
        # Through a long constant spell the scale would shrink to nothing.
        if changed and 2 * self.sample[i] > min(self.count[i], SETTLED):
            self._move_frame(i)

    @kernel
    def _restart_statistics(self, i: int, value: float) -> None:
        self.mean[i] = value
        self.variance[i] = self.reach[i] = 0.0
        self.sample[i] = 1

    @kernel
    def _move_frame(self, i: int) -> None:
        scale = self.scale[i]
        # A rare flag has a tiny deviation, and scaling by that would clip it ever harder.
        spread = max(math.sqrt(self.variance[i]), min(self.reach[i] / 4, scale))
        fits = scale / 2 < spread < 1.5 * scale and abs(self.mean[i] - self.centre[i]) < scale
        if spread > 0 and not (fits and self.count[i] > SETTLED):
            self.centre[i], self.scale[i] = self.mean[i], spread
