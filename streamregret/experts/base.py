"""What every rule for weighting candidates has in common."""

from typing import ClassVar

from river import base

from streamregret.compiled import Matrix, Vector, kernel
from streamregret.compiled.lanes import fours, total
from streamregret.compiled.public import PublicCompiled


class Rule(PublicCompiled, base.Base):
    """A way of weighting candidates, as two kernels.

    A rule has `views` weight vectors. Row 0 is served; the others belong to inner copies, each
    of which is told the loss as linearised at its own prediction. `present` is 1 for each slot
    that has a forecast this round and 0 for the others, and at least one slot is present.
    Slots come in fours.
    """

    views: ClassVar[int] = 1
    caution: ClassVar[float] = 0.0
    """Over the round's number, the share of a classifier's weights to spread evenly."""

    def weigh(self, present: Vector, weights: Matrix) -> None:
        """Fill each row of `weights` with a distribution over the present slots. Change nothing."""
        raise NotImplementedError

    def update(self, present: Vector, weights: Matrix, losses: Matrix) -> None:
        """Learn from a round that was served with `weights`, perhaps many rounds ago.

        `losses[view, slot]` is finite, of any sign and scale, and 0 where the slot is absent.
        """
        raise NotImplementedError

    @kernel
    def observe_error(self, loss: float) -> None:
        """Take the loss of a regressor's served prediction, before `update`. Few rules need it."""

    def bounds(self, switches: int) -> dict[str, float]:
        """The most that each kind of lifetime regret can be, while the proof's assumptions hold."""
        return {}


@kernel
def expected(weights: Vector, losses: Vector) -> float:
    sums = 0.0
    for i in fours(weights.size):
        sums += weights[i] * losses[i]
    return total(sums)


@kernel
def normalise(scores: Vector, present: Vector) -> None:
    """Make the present slots' scores a distribution: an even one, if they are all zero."""
    mass, count = expected(scores, present), expected(present, present)
    for i in fours(scores.size):
        scores[i] = present[i] * scores[i] / mass if mass > 0 else present[i] / count
