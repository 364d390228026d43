"""What a policy learns from a logged decision, in a form that is small enough to wait."""

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import msgspec

from streamregret.runtime.logs.decisions import Fields, LoggedDecision

if TYPE_CHECKING:  # River is slow to load.
    from streamregret.bandit.base import Policy


class Lesson(msgspec.Struct, array_like=True, tag="lesson", gc=False):
    """A `LoggedDecision` with no more of its offer than a policy uses."""

    shown: dict[str, Fields]
    propensities: list[float]
    context: Fields
    position: int
    offered: int | None
    """How many items were on offer."""
    sample: dict[str, Fields]
    """Some of them, which show the usual range of items' features. Empty if they have none."""

    @classmethod
    def of(cls, decision: LoggedDecision, serial: int) -> Self:
        """`serial` picks the sample, so that the same log always teaches the same."""
        shown, propensities, context, offer, position = decision
        ids = [*(among := offer if offer and any(offer.values()) else shown)]
        start = zlib.crc32(b"%d" % serial)
        picked = (ids[(start + step) % len(ids)] for step in range(len(shown)))
        sample = {id: among[id] for id in picked} if any(among.values()) else {}
        offered = max(len(offer), len(shown)) if offer else None
        return cls(shown, propensities, context, position or 1, offered, sample)

    def teach(self, policy: "Policy", rewards: Sequence[float]) -> None:
        from streamregret.bandit import controls  # It loads river too.

        policy.learn_logged(
            self.shown if any(self.shown.values()) else [*self.shown],
            rewards,
            self.propensities,
            self.context,
            offered=self.sample if self.sample and controls.is_contextual(policy) else self.offered,
            position=self.position,
        )
