"""Quantiles of the label around any prediction."""

import math
from collections.abc import Iterable

import numpy as np

from streamregret.compiled import Compiled, Vector, kernel
from streamregret.estimators._intervals.ages import age_group
from streamregret.estimators._intervals.centre import SIGNALS, ErrorCentre, clipped
from streamregret.estimators._intervals.spread import FAST, LEAD, MEDIUM, SIZES, SLOW, ErrorSpread

# What a note holds. It ends with its quantiles.
GROUP, PREDICTION, CENTRE, SPREAD, FIRST_SIGNAL = range(5)
FIRST_SIZE = FIRST_SIGNAL + SIGNALS
FIRST_QUANTILE = FIRST_SIZE + SIZES

LOGISTIC = 2 * math.log(2)
"""The mean absolute value of the standard logistic distribution."""
DOUBT = 0.7
"""Widens the first intervals about as Student's t widens the normal's."""
CLIP, ABSURD = 6.0, 30.0
"""In usual residuals: the most that one counts for, and the size from which it is set aside."""
BELIEVED = 3.0
"""How many absurd residuals in about `MEDIUM` labels make a true change."""
HEAVIEST = 8.0
"""The most that a label counts for, in mean weights."""
SMALLEST, LARGEST = 1e-100, 1e100


class QuantileTracker(Compiled, tag="quantile tracker"):
    """Conformal quantile tracking on errors that are centred and scaled by online forecasts.

    The quantile at each level is `prediction + centre + multiplier * spread`. The centre is a
    robust autoregression of the error. The spread combines its sizes over several spans, as a HAR
    model of volatility does [2]. Both are learnt apart for each age of the newest label. Each
    multiplier starts at the logistic distribution's and descends the pinball loss of the quantile
    that was served [1], which pulls the share of labels below it to the level whether or not the
    other two are right. Its steps shrink to a floor, and are smaller for later labels.

    A label over 30 usual residuals away is ignored, unless about one in ten is. A quantile close
    to the prediction is drawn onto it as far as errors are exactly 0. No quantile is negative until
    its own prediction is, or a prediction or a label that was learnt from has been.

    Parameters
    ----------
    levels
        The probabilities of the quantiles, each strictly between 0 and 1. They are sorted.

    Examples
    --------
    The caller keeps a note of `width` floats for each prediction until its label comes.

    >>> tracker = QuantileTracker([0.05, 0.95])
    >>> note = np.empty(tracker.width)
    >>> hits = 0
    >>> for label in np.random.default_rng(0).normal(20, 3, 2000):
    ...     tracker.serve(note, 18.0, 0.0)
    ...     hits += int(note[-2] <= label <= note[-1])
    ...     tracker.learn(note, label, 1.0, 0.0, True)
    >>> round(hits / 2000, 2)
    0.89

    References
    ----------
    [1] Angelopoulos, Candès and Tibshirani (2023). Conformal PID control for time series
    prediction.
    [2] Corsi (2009). A simple approximate long-memory model of realized volatility.
    """

    width: int
    levels: Vector
    multipliers: Vector
    gains: Vector
    centre: ErrorCentre
    spread: ErrorSpread
    learnt: int
    anchor: float
    """The latest prediction to have been labelled, from which moves are measured."""
    drift: float
    guesses: int
    mean_weight: float
    exact: float
    """The recent share of errors that were exactly 0."""
    surprises: float
    signed: bool

    def __init__(self, levels: Iterable[float]) -> None:
        self.levels = ordered = np.array(sorted(set(levels)), float)
        if not (ordered.size and np.all((ordered > 0) & (ordered < 1))):
            raise ValueError(f"quantile levels must be between 0 and 1, not {ordered.tolist()}")
        self.width = FIRST_QUANTILE + ordered.size
        self.multipliers = np.log(ordered / (1 - ordered)) / LOGISTIC
        self.gains = 1 / (LOGISTIC * (1 + np.abs(self.multipliers)))
        self.centre, self.spread = ErrorCentre(), ErrorSpread()

    @kernel
    def serve(self, note: Vector, prediction: float, age: float) -> None:
        """Write the quantiles at the end of `note`, and before them what `learn` will need.

        `age` is as in `Served.ages`. A prediction that is not finite is its own quantiles, and
        teaches nothing.
        """
        quantiles, residuals = note[FIRST_QUANTILE:], self.spread.residuals
        if not abs(prediction) < LARGEST:
            note[:] = prediction
            return
        group = age_group(age + 1)
        move = clipped(prediction - self.anchor, CLIP * residuals.slow)
        centre = self.centre.forecast(note[FIRST_SIGNAL:], group, move)
        spread = self.spread.forecast(note[FIRST_SIZE:], group, self.centre.last, move)
        note[GROUP], note[PREDICTION] = group, prediction
        note[CENTRE], note[SPREAD] = centre, spread
        if not residuals.count:
            spread = self.guess(prediction)
        doubt = DOUBT / max(residuals.count, 1.0)
        pull = 2 * self.exact * spread
        least = -math.inf if self.signed or prediction < 0 else 0.0
        for i in range(self.levels.size):
            multiplier = self.multipliers[i]
            error = centre + spread * multiplier * (1 + doubt * abs(multiplier))
            quantiles[i] = least = max(prediction + (error - clipped(error, pull)), least)

    @kernel
    def guess(self, prediction: float) -> float:
        """A spread for when no error has been seen: how much the predictions move."""
        if self.guesses:
            self.drift += (abs(prediction - self.anchor) - self.drift) / min(self.guesses, FAST)
        self.guesses, self.anchor = self.guesses + 1, prediction
        return self.drift * (1 - self.exact)

    @kernel
    def learn(self, note: Vector, label: float, weight: float, delay: float, newest: bool) -> None:
        """Learn from the label of a `note` that `serve` wrote. Only relative weights matter.

        `delay` and `newest` are as `Served.delay` and `Served.is_newest` give them.
        """
        residuals = self.spread.residuals
        prediction, centre, spread = note[PREDICTION], note[CENTRE], note[SPREAD]
        error = label - prediction
        if not (abs(error) < LARGEST and abs(prediction) < LARGEST and 0 < weight < LARGEST):
            return
        residual = self.credible(error - centre, spread)
        if math.isnan(residual):
            return
        self.signed |= min(label, prediction) < 0
        self.learnt += 1
        self.mean_weight += (weight - self.mean_weight) / min(self.learnt, SLOW)
        weight = min(max(weight / self.mean_weight, SMALLEST), HEAVIEST)
        self.exact += (max(error == 0, SMALLEST) - self.exact) / min(self.learnt + 1, MEDIUM)
        if spread:
            group = int(note[GROUP])
            self.calibrate(note[FIRST_QUANTILE:], label, weight, delay)
            unit = math.sqrt(spread * max(spread, abs(error - centre)))
            self.centre.fit(note[FIRST_SIGNAL:], group, error, unit, weight)
            if error:
                self.spread.fit(note[FIRST_SIZE:], group, residual, weight)
        if error:  # Exact zeros are counted apart, or a run of them would leave no scale.
            residuals.observe(max(abs(residual), SMALLEST), weight)
            self.spread.errors.observe(max(abs(centre + residual), SMALLEST), weight)
        if newest:
            self.anchor = prediction
            self.centre.observe(centre + residual, self.learnt, abs(error) + LEAD * residuals.fast)

    @kernel
    def credible(self, residual: float, spread: float) -> float:
        """As much of a residual as is believed, or NaN if none of it is."""
        residuals = self.spread.residuals
        if residuals.count < FAST:
            return residual
        usual = max(spread, residuals.fast, residuals.slow)
        self.surprises = max(self.surprises * (1 - 1 / MEDIUM), SMALLEST)
        if abs(residual) <= ABSURD * usual:
            return clipped(residual, CLIP * usual)
        self.surprises += 1
        return residual if self.surprises >= BELIEVED else math.nan

    @kernel
    def calibrate(self, quantiles: Vector, label: float, weight: float, delay: float) -> None:
        """Move each multiplier against the gradient of its served quantile's pinball loss.

        A step is Robbins and Monro's for a logistic distribution, stretched with the multiplier
        for heavier tails. Counting the delay as rounds keeps the late feedback stable.
        """
        rounds = min(self.learnt, SLOW) + delay
        for i in range(self.levels.size):
            level = self.levels[i]
            gradient = (label < quantiles[i]) * (1 - level) - (label > quantiles[i]) * level
            gain = self.gains[i] * (1 + abs(self.multipliers[i]))
            self.multipliers[i] -= weight * gain * gradient / (2 + rounds * level * (1 - level))
