"""What every rule for weighting candidates has in common."""

from typing import ClassVar

from river import base

from streamregret.compiled import Matrix, Vector, kernel
from streamregret.compiled.lanes import fours, total
from streamregret.compiled.public import PublicCompiled


class Rule(PublicCompiled, base.Base):
    """The base of every rule for weighting candidates. Subclass it to write a fast one.

    A subclass writes `weigh` and `update` as numba kernels, and keeps its state in annotated
    fields. `help(streamregret.compiled)` explains both. `NumPyRule` is easier, but slower.

    The arrays have one entry, called a slot, for each candidate, and a few spare ones, to make a
    multiple of four. A `PerSlot` field starts with one slot, which holds a newcomer's state, and is
    resized for you as candidates come and go. `present` is 1 for each slot that has a forecast in
    this round and 0 for the others. At least one is present.

    Attributes
    ----------
    views
        How many rows the `weights` and `losses` matrices have, by default 1. Row 0 is served.
        Others are for inner copies of a rule, each of which gets the loss linearised at its own
        prediction.
    caution
        In round t a classifier spreads this share of the weight, divided by t, evenly. By default
        0.

    Examples
    --------
    >>> import numpy as np
    >>> from streamregret import Allocator
    >>> from streamregret.compiled import PerSlot
    >>> class FollowTheLeader(Rule):
    ...     totals: PerSlot[Vector]
    ...
    ...     def __init__(self):
    ...         self.totals = np.zeros(1)
    ...
    ...     @kernel
    ...     def weigh(self, present: Vector, weights: Matrix) -> None:
    ...         best = -1
    ...         for i in range(present.size):
    ...             weights[0, i] = 0
    ...             if present[i] and (best < 0 or self.totals[i] < self.totals[best]):
    ...                 best = i
    ...         weights[0, best] = 1
    ...
    ...     @kernel
    ...     def update(self, present: Vector, weights: Matrix, losses: Matrix) -> None:
    ...         for i in range(present.size):
    ...             self.totals[i] += losses[0, i]
    >>> allocator = Allocator(FollowTheLeader())
    >>> loss = allocator.update({"a": 1.0, "b": 0.0})
    >>> allocator.weights()
    {'a': 0.0, 'b': 1.0}
    """

    views: ClassVar[int] = 1
    caution: ClassVar[float] = 0.0
    """Over the round's number, the share of a classifier's weights to spread evenly."""

    def weigh(self, present: Vector, weights: Matrix) -> None:
        """Fill each row of `weights` with a distribution over the slots that are `present`.

        A blend or an `Allocator` calls it for each prediction. It must not learn anything.
        """
        raise NotImplementedError

    def update(self, present: Vector, weights: Matrix, losses: Matrix) -> None:
        """Learn from a round. A blend or an `Allocator` calls it, perhaps long after `weigh`.

        Parameters
        ----------
        present
            1 for each slot that had a forecast in that round, and 0 for the others.
        weights
            What `weigh` gave for that round.
        losses
            By row and slot. They are finite, of any sign and scale, and 0 for an absent slot.
        """
        raise NotImplementedError

    @kernel
    def observe_error(self, loss: float) -> None:
        """Take the `loss` of a regressor's prediction, before `update`. Few rules need it."""

    def bounds(self, switches: int) -> dict[str, float]:
        """Return the proved bound on each kind of lifetime regret, or {} if there is none.

        `switches` is how often the comparator of the switching regret may change candidate.
        """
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
