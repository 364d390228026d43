"""A decision that some other system made, in the one form that every reader of logs gives."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from streamregret.bandit.decisions import WHICH_ARMS
from streamregret.offpolicy.impression import checked_reward
from streamregret.runtime.decode import cells
from streamregret.state import record

Fields = dict[str, Any]


@record("logged decision")
class LoggedDecision(NamedTuple):
    """Checked, and without its reward. Items' ids are text."""

    shown: dict[str, Fields]
    """The items in the order shown, each with its features."""
    propensities: list[float]
    context: Fields
    offer: dict[str, Fields] | None = None
    """All that could have been shown, if the log says."""
    position: int | None = None
    """From 1, if this is one row of a list."""

    def described(self, items: Mapping[str, Fields]) -> "LoggedDecision":
        """With the features that are known of its items from elsewhere, under those of the log."""

        def filled(arms: dict[str, Fields]) -> dict[str, Fields]:
            return {id: items[id] | own if id in items else own for id, own in arms.items()}

        if not items:
            return self
        return self._replace(shown=filled(self.shown), offer=self.offer and filled(self.offer))


def as_reward(label: Any, is_cost: bool) -> Any:
    """A label as a policy takes it: a number or `{item: reward}`, in which more is better."""
    if type(label) is list:
        label = dict.fromkeys(map(str, label), 1.0)
    if not is_cost:
        return label
    return {item: 0.0 - y for item, y in label.items()} if type(label) is dict else 0.0 - label


def by_position(reward: Any, shown: Sequence[str]) -> list[float]:
    """What each shown item earned."""
    if isinstance(reward, Mapping):
        earned = {cells.text(item): checked_reward(y) for item, y in reward.items()}
        return [earned.get(item, 0.0) for item in shown]
    if len(shown) > 1 and reward != 0:
        raise ValueError(f"{WHICH_ARMS}, not {reward!r}")
    return [checked_reward(reward)] * len(shown)
