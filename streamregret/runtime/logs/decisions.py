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


def as_reward(label: Any, is_cost: bool) -> Any:
    """A label as a policy takes it: a number or `{item: reward}`, in which more is better."""
    if type(label) is list:
        label = dict.fromkeys(map(cells.text, label), 1.0)
    if isinstance(label, Mapping):
        return {cells.text(item): as_reward(value, is_cost) for item, value in label.items()}
    return 0.0 - label if is_cost else label


def by_position(reward: Any, shown: Sequence[str]) -> list[float]:
    """What each shown item earned."""
    if isinstance(reward, Mapping):
        return [checked_reward(reward.get(item, 0.0)) for item in shown]
    if len(shown) > 1 and reward != 0:
        raise ValueError(f"{WHICH_ARMS}, not {reward!r}")
    return [checked_reward(reward)] * len(shown)
