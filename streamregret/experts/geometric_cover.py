"""The strongly adaptive rule."""

import math

from streamregret.compiled import kernel
from streamregret.experts.ada_normal_hedge import AdaNormalHedge
from streamregret.experts.proved import multiply


class GeometricCover(AdaNormalHedge, tag="geometric cover"):
    """A strongly adaptive rule: its regret is small on every interval, however short or late.

    Level k holds a copy of each candidate whose record starts afresh at the odd multiples of 2^k,
    and `AdaNormalHedge` weights all the copies. This is the geometric cover of intervals, with
    those that start together merged, so that the levels never all forget at once.

    Let B be the widest spread of a round's losses, and K a quantity that is O(N T ln T) for N
    candidates and T rounds. The regret on any interval I is at most 4.6 B sqrt(|I| ln K). So
    against any sequence of S candidates it is at most 4.6 B sqrt(S T ln K), and the same holds
    against moving weights whose path has length S. Against each round's best it is O(T^(2/3) (V ln
    T)^(1/3)), where V sums each round's greatest change in a loss. These assume that no label is
    late. Candidates may be absent in any round. Round t costs O(N log t).

    Examples
    --------
    >>> from streamregret import Allocator
    >>> allocator = Allocator(GeometricCover())
    >>> for a, b in [(0, 1)] * 1000 + [(1, 0)] * 1000:
    ...     loss = allocator.update({"a": a, "b": b})
    >>> report = allocator.report()
    >>> report.windows["all"].interval.regret < 100 < report.bounds["interval"]
    True

    References
    ----------
    Luo and Schapire (2015). Achieving all with no parameters: AdaNormalHedge.
    Daniely, Gonen and Shalev-Shwartz (2015). Strongly adaptive online learning.
    """

    LEVELS = 48

    @kernel
    def _restart(self) -> None:
        level = starting_level(self.rounds + 1)
        multiply(self.regret[level], 0.0)
        multiply(self.absolute[level], 0.0)
        self.levels = max(self.levels, level + 1)

    def proved(self, switches: int) -> dict[str, float]:
        # T copies of each candidate have begun, each with a potential of 1. The square roots of
        # the lengths that tile I sum to at most 2.62 sqrt |I|, and 2.62 sqrt 3 is under 4.6.
        potential = self.rounds * self.candidates + self.growth
        whole = 4.6 * math.sqrt(self.rounds * math.log(potential))
        return {"static": whole, "interval": whole, "switching": whole * math.sqrt(switches + 1)}


@kernel
def starting_level(round: int) -> int:
    """The k for which `round` is an odd multiple of 2^k."""
    level = 0
    while round % (2 << level) == 0:
        level += 1
    return level
