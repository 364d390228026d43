"""Corrects the error that all the candidates of a regression share."""

import math

import numpy as np

from streamregret.compiled import Matrix, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, total
from streamregret.estimators._correction.blender import Corrector
from streamregret.estimators._correction.stacking import Stacking
from streamregret.estimators._intervals.centre import clipped
from streamregret.estimators._scoring.served import Served

# The inputs. Errors are those of the slowest mix, which has absorbed none of them.
(LAST_ERROR, HORIZON_ERROR, HORIZON_BIAS, RECENT_BIAS, BIAS) = range(5)
(SLOW_MIX, AVERAGE, MOVE, LAST_MOVE, LEVEL) = range(5, 10)
INPUTS, PADDED = 10, 12
"""Kernels take four at a time. The padding has no coefficient."""
PRIOR_MEAN = (0.0, 0.0, 0.0, 0.0, 0.7, 0.0, 0.0, 0.0, 0.0, 0.0)
PRIOR_SPREAD = (0.2, 0.1, 0.2, 0.2, 0.2, 0.4, 0.3, 0.1, 0.05, 0.04)
PROPOSED, LOWEST = INPUTS, INPUTS + 1
"""The rest of a prediction's notes: the correction before shrinking, and the least forecast."""

DRIFT = 1e-5
"""Of each coefficient in a round, as a share of its prior variance."""
FADING = 0.8
"""What is left of the last label's news for each prediction made since."""
OVERLAP = 0.3
"""Errors of late labels overlap, so each round of age adds this much to their variance."""
FREEDOM = 4.0
"""Of Student's t, by which a surprise is discounted."""
HORIZONS = 32
SURGE, SPELL = 30.0, 4.0
"""In root mean squared errors: the most that the last error, and one term of a bias, can be."""
LASTING = 3
"""So many surges in a row are a change, and widen the unit at once."""
ABSURD = 100.0
"""A mix that misses by so many teaches the regressions nothing."""
COLLAPSE, LONGEST_LULL = 400.0, 64
"""It starts afresh once squared errors have stayed this far below their mean for some rounds."""
PATIENCE, MEMORY = 3.0, 1000
"""It is trusted at first as if it had paid for so many rounds, and is judged on so many."""
TINY = 1e-300


class SharedError(Corrector, tag="shared error"):
    """Predicts the weighted average's error by a robust Kalman regression, and corrects for it.

    It applies as much of the correction as has lowered the loss so far. Its inputs are the last
    errors, their means over several spans and for this horizon, the forecasts' level and latest
    moves, and the blend's distance from a slower blend and from the plain average. The horizon is
    the number of predictions since the last one whose label is known.
    """

    NOTES = PADDED

    stacking: Stacking
    coefficients: Vector
    covariance: Matrix
    gain: Scratch[Vector]
    rounds: int
    signed: bool
    """Whether a label or a forecast has been negative."""
    usual_weight: float
    noise: float
    """The recent mean square of what the correction leaves."""
    square: float
    """The lasting mean square of the mix's errors."""
    lull: int
    surges: int
    """The latest misses in a row that were past `SURGE`."""
    paid: float
    staked: float

    error: float
    recent_bias: float
    bias: float
    level: float
    swing: float
    """The labels' mean distance from their level."""
    forecast: float
    move: float
    # By horizon.
    horizon_error: Vector
    horizon_bias: Vector
    horizon_rounds: Vector

    def __init__(self) -> None:
        self.stacking = Stacking()
        self.coefficients, self.covariance = np.zeros(PADDED), np.zeros((INPUTS, PADDED))
        self.horizon_error, self.horizon_bias, self.horizon_rounds = np.zeros((3, HORIZONS))

    def _make_scratch(self) -> None:
        self.gain = np.zeros(PADDED)

    @kernel
    def start_over(self) -> None:
        self.signed = False
        self._start()

    @kernel
    def _start(self) -> None:
        self.rounds = self.lull = self.surges = 0
        self.noise = self.square = self.paid = self.staked = self.swing = 0.0
        self.error = self.recent_bias = self.bias = self.move = 0.0
        for table in (self.horizon_error, self.horizon_bias, self.horizon_rounds):
            table.fill(0.0)
        self.covariance.fill(0.0)
        for j in range(INPUTS):
            self.coefficients[j], self.covariance[j, j] = PRIOR_MEAN[j], PRIOR_SPREAD[j] ** 2
        self.stacking.clear()

    @kernel
    def _mixes(self, served: Served, row: int) -> tuple[float, float]:
        """The one that is served, and the slowest, which may be slow to drop a broken candidate."""
        mix, reach = served.predictions[row, 0, 0], SURGE * math.sqrt(self.square)
        return mix, mix + clipped(served.predictions[row, -1, 0] - mix, reach)

    @kernel
    def apply(self, served: Served, row: int, blended: Vector) -> None:
        note, forecasts = served.corrections[row], served.forecasts[row, 0]
        mix, slow = self._mixes(served, row)
        age = int(served.ages[row])
        horizon, fresh = min(age, HORIZONS - 1), FADING**age if age else 1.0
        note[LAST_ERROR], note[HORIZON_ERROR] = fresh * self.error, self.horizon_error[horizon]
        note[HORIZON_BIAS] = self.horizon_bias[horizon]
        note[RECENT_BIAS], note[BIAS] = self.recent_bias, self.bias
        reach = self._reach()  # A leap that the candidates foresee is past what was learnt.
        note[MOVE] = fresh * clipped(slow - self.forecast, reach)
        note[LAST_MOVE] = fresh * clipped(self.move, reach)
        note[SLOW_MIX], note[LEVEL] = slow - mix, clipped(slow - self.level, reach)
        average, stacked, lowest = self.stacking.apply(forecasts, blended, mix, note[LEVEL])
        note[AVERAGE], note[LOWEST], proposed = mix + average - slow, lowest, 0.0
        for j in range(INPUTS):
            note[j] = note[j] if self.rounds else 0.0
            proposed += self.coefficients[j] * note[j]
        # Among fewer than three labels, an outlier cannot be told.
        note[PROPOSED] = proposed = proposed if self.rounds > 2 else 0.0
        corrected = mix + self._trust() * proposed + stacked * (self.rounds > 2)
        if abs(corrected) < math.inf:
            floor = -math.inf if self.signed or lowest < 0 else 0.0
            served.predictions[row, 0, 0] = max(corrected, floor)

    @kernel
    def _reach(self) -> float:
        return 2 * SPELL * (self.swing + math.sqrt(self.square))

    @kernel
    def _trust(self) -> float:
        return min(max((self.paid + PATIENCE) / (self.staked + PATIENCE), 0.0), 1.0)

    @kernel
    def learn(self, served: Served, row: int, blended: Vector, label: float, weight: float) -> None:
        note, forecasts = served.corrections[row], served.forecasts[row, 0]
        mix, slow = self._mixes(served, row)
        age, newest = served.ages[row], served.is_newest(row)
        self.signed |= label < 0 or note[LOWEST] < 0
        if weight == 0:
            return
        miss = label - mix
        self.lull = self.lull + 1 if COLLAPSE * miss * miss < self.square else 0
        if not self.rounds or self.lull > min(1 + self.rounds // 16, LONGEST_LULL):
            self._start()
            note[:LOWEST], slow = 0.0, mix
        self.rounds += 1
        self.usual_weight += self._rate(MEMORY) * (weight - self.usual_weight)
        weight /= self.usual_weight
        self.surges = self.surges + 1 if miss * miss > SURGE**2 * self.square else 0
        if self.surges >= LASTING:
            self.square = (2 * miss / SURGE) ** 2
        if self.square == 0:
            self.noise = self.square = miss * miss
        unexplained, unit = miss - self._trust() * note[PROPOSED], math.sqrt(self.square)
        if abs(miss) <= ABSURD * unit:
            left = self._regress(note, miss, weight / (1 + OVERLAP * age))
            self.stacking.learn(forecasts, blended, mix, note[LEVEL], unexplained, unit, weight)
            self._judge(note[PROPOSED], miss, weight)
            self.noise += self._rate(10) * (min(left * left, 25 * self.noise) - self.noise)
            self.noise = max(self.noise, 1e-4 * self.square)
        elif abs(label - self.level) < abs(miss):  # It was the mix that went astray.
            slow = label
        rise = self._rate(500) * (min(miss * miss, 100 * self.square) - self.square)
        self.square += min(rise, 3 * self.square)
        self._remember(label, slow, min(int(age), HORIZONS - 1), newest)

    @kernel
    def _rate(self, memory: float) -> float:
        """Of a mean that is a plain one until there are `memory` rounds."""
        return 1 / min(self.rounds, memory)

    @kernel
    def _regress(self, note: Vector, miss: float, weight: float) -> float:
        """A step of the Kalman filter. Returns the error that its coefficients left."""
        covariance, gain, coefficients = self.covariance, self.gain, self.coefficients
        explained = doubts = 0.0
        for i in fours(PADDED):
            column = 0.0
            for j in range(INPUTS):
                column += covariance[j][i] * note[j]
            gain[i] = column
            explained, doubts = explained + coefficients[i] * note[i], doubts + column * note[i]
        left, doubt = miss - total(explained), total(doubts)
        surprise = max((FREEDOM + left * left / (self.noise + doubt + TINY)) / (FREEDOM + 1), 1.0)
        variance = doubt + self.noise * surprise / weight
        if not (doubt >= 0 and TINY < variance < math.inf):
            return left
        for i in fours(PADDED):
            step = gain[i] / variance
            coefficients[i] += step * left
            for j in range(INPUTS):
                covariance[j][i] -= step * gain[j]
        for j in range(INPUTS):
            covariance[j, j] += DRIFT * max(PRIOR_SPREAD[j] ** 2 - covariance[j, j], 0.0)
        return left

    @kernel
    def _judge(self, proposed: float, miss: float, weight: float) -> None:
        """Keep the sums for the share of the correction that would have left the least error."""
        scale = weight / max(self.square, (proposed * proposed + miss * miss) / SURGE**2, TINY)
        self.paid += scale * proposed * miss - self.paid / MEMORY
        self.staked += scale * proposed * proposed - self.staked / MEMORY

    @kernel
    def _remember(self, label: float, forecast: float, horizon: int, newest: bool) -> None:
        unit, error = math.sqrt(self.square), label - forecast
        tame = self.bias + clipped(error - self.bias, SPELL * unit)
        error = clipped(error, SURGE * unit)
        self.recent_bias += (error - self.recent_bias) / 8
        self.bias += (tame - self.bias) / min(self.rounds + 2, 100)
        self.level = label if self.rounds == 1 else self.level
        away = clipped(label - self.level, self._reach())
        self.level += self._rate(200) * away
        self.swing += self._rate(200) * (abs(away) - self.swing)
        self.horizon_rounds[horizon] = seen = min(self.horizon_rounds[horizon] + 1, 23)
        self.horizon_bias[horizon] += (tame - self.horizon_bias[horizon]) / (seen + 2)
        self.horizon_error[horizon] = error
        if newest:
            self.move = forecast - self.forecast if self.rounds > 1 else 0.0
            self.error, self.forecast = error, forecast
