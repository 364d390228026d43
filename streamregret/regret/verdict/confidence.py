"""A bound on a sum of conditional means that holds at all times at once."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

BETS = 0.9 * 0.5 ** np.arange(16)


def least_mean(
    total: ArrayLike, squares: ArrayLike, floor: float, log_odds: float
) -> NDArray[np.float64]:
    """A lower bound on the sum of the conditional means of values d >= -floor.

    `total` is the sum of the values, and `squares` the sum of their squared distances from any
    guesses made beforehand, where d - guess >= -floor. The means may drift. The chance that the
    bound is ever wrong is at most exp(-log_odds).

    For 0 < b < 1 and x >= -1, exp(b x + (b + log(1 - b)) x^2) <= 1 + b x, so the left side, less
    the conditional means, multiplies up to a supermartingale. Ville's inequality then bounds each
    b on a grid, and a union bound all of them.

    >>> round(float(least_mean(total=500, squares=10_000, floor=1, log_odds=3)))
    151
    """
    penalty = np.multiply.outer(np.divide(squares, floor), -BETS - np.log1p(-BETS))
    slack = (penalty + floor * (log_odds + math.log(BETS.size))) / BETS
    return np.asarray(total - slack.min(axis=-1))
