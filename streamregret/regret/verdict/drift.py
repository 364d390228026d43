"""The alert as a river drift detector."""

import math

import numpy as np
from river import base

from streamregret.compiled import Compiled, Scratch, Vector, kernel
from streamregret.compiled.lanes import WIDTH
from streamregret.regret.verdict.alert import Alert, is_timed
from streamregret.regret.verdict.loss_detector import LossDetector
from streamregret.state import Stateful


class PairedLosses(Compiled, tag="paired losses"):
    """A loss against one challenger's, which is by default the mean of the earlier losses."""

    detector: LossDetector
    losses: Scratch[Vector]
    count: int
    mean: float

    def __init__(self, alert: Alert) -> None:
        self.detector = LossDetector().widened(WIDTH)
        self.detector.configure(alert)
        self._make_scratch()

    def _make_scratch(self) -> None:
        self.losses = np.full(WIDTH, math.nan)

    @kernel
    def push(self, loss: float, challenger: float, paired: bool) -> bool:
        if abs(loss) < math.inf:
            self.losses[0] = challenger if paired else self.mean if self.count else loss
            self.count += 1
            self.mean += (loss - self.mean) / self.count
            self.detector.push(loss, self.losses, math.nan)
        return self.detector.evidence.firing()


class RegretAlarm(Stateful, base.DriftDetector, tag="regret alarm"):
    """A river drift detector that fires when a loss rises above a challenger's, or its own mean.

    It is a Shiryaev-Roberts e-detector, and starts afresh after each detection. A fall in the loss
    is not a drift, and a loss that is not finite is skipped. Give a challenger's loss if you have
    one: whatever hurts both models alike, such as a daily cycle, then raises no alarm.

    Parameters
    ----------
    margin
        How much lower the challenger's loss, or the past mean, must be, as a fraction of the loss.
    budget
        The least mean number of updates between false alarms.
    block
        The evidence is updated twice in each block of this many updates. The test allows for losses
        that stay correlated for up to about eight blocks, so raise it for slower ones.

    Examples
    --------
    >>> alarm = RegretAlarm()
    >>> for t in range(5000):
    ...     alarm.update(t % 10 < (1 if t < 3000 else 4))
    ...     if alarm.drift_detected:
    ...         print(t)
    3103

    References
    ----------
    Shin, Ramdas and Rinaldo (2024). E-detectors: a nonparametric framework for sequential change
    detection.
    """

    _stored = "_alert _pair _drift_detected"

    def __init__(self, margin: float = 0.05, budget: int = 1_000_000, block: int = 32) -> None:
        base.DriftDetector.__init__(self)
        self.margin, self.budget, self.block = margin, budget, block
        self._alert = Alert(margin, budget, block=block)
        if is_timed(self._alert):
            raise ValueError(f"a drift detector's budget is a number of updates, not {budget!r}")
        self._pair = PairedLosses(self._alert)

    def update(self, x: float, challenger: float | None = None) -> None:
        """Take one example's loss, and set `drift_detected`.

        Parameters
        ----------
        x
            The model's loss or error.
        challenger
            Another model's loss on the same example. None compares with the mean of the earlier
            `x`.
        """
        if self._drift_detected:
            self._pair = PairedLosses(self._alert)
        self._drift_detected = self._pair.push(x, challenger or 0.0, challenger is not None)
