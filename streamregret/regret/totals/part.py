"""What a stream gives to a total."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from streamregret.regret.report.parts import Correcting, Coverage
from streamregret.regret.verdict.rewards import LoggedRewards
from streamregret.regret.windows.histogram import Histogram
from streamregret.state import record

MAX_SEGMENTS = 1000
"""Of a stream, and of a total."""


@record("total settings")
class Settings(NamedTuple):
    windows: tuple[tuple[str, float, bool], ...]
    """Each one's name and length, and whether that is in time."""
    switches: int
    margin: float
    budget: float
    budget_is_time: bool
    head_start: float
    memory: int


class Contribution(NamedTuple):
    """One stream's sums. They are not copied, so a summary must add them at once."""

    settings: Settings
    names: Sequence[Hashable]
    challengers: Iterable[Hashable]
    """Those of the names that are neither retired nor served."""
    histogram: Histogram
    rewards: LoggedRewards | None
    counts: Mapping[str, int]
    promotions: int
    unserved: int
    """The latest rounds, in which nothing was served."""
    unserving: int
    """The streams that have any of those."""
    streams: int
    round_squares: float
    """The sum of the squares of the streams' rounds."""
    uncontested: bool = False
    """Whether none of them is meant to have a challenger."""
    correction: Correcting | None = None
    coverage: Coverage | None = None
    """The lifetime's."""


def both_corrections(a: Correcting | None, b: Correcting | None) -> Correcting | None:
    return Correcting(a.mix_loss + b.mix_loss, a.saved + b.saved) if a and b else a or b


def both_coverages(a: Coverage | None, b: Coverage | None) -> Coverage | None:
    """Means over all their rounds, of the levels too, should those differ."""
    if not (a and a.rounds and b and b.rounds):
        return a if a and a.rounds else b or a
    share = b.rounds / (a.rounds + b.rounds)
    pairs = (a.level, b.level), (a.coverage or 0, b.coverage or 0), (a.width or 0, b.width or 0)
    level, coverage, width = (ours + share * (theirs - ours) for ours, theirs in pairs)
    return Coverage(level, a.rounds + b.rounds, coverage, width)
