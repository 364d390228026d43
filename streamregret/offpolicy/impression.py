"""From what a log says about one shown item to the importance-weighted sums of a round."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamregret.compiled import Compiled, PerSlot, Vector, kernel
from streamregret.regret.slots import number

NO_PROPENSITY = (
    "no propensity was logged. Without the probability with which an item was shown, its reward "
    "says nothing of what another policy would have earned"
)
NO_ITEM = "the challengers' choices need the item that was shown"
# Within these, no sum of squares overflows.
LEAST_PROPENSITY, LARGEST_REWARD = 1e-90, 1e50


class Shown(NamedTuple):
    """One shown item, checked, without its reward."""

    propensity: float
    probabilities: dict[Any, float]
    """Each challenger's probability of showing the same item in the same place."""
    expected: float
    """A reward model's guess for the item, or NaN."""
    modelled: dict[Any, float]
    """That model's guess for what each challenger would have shown."""


def shown(
    propensity: Any,
    probabilities: Mapping[Any, Any] | None = None,
    item: Hashable = None,
    choices: Mapping[Any, Any] | None = None,
    position: Any = None,
    expected: Mapping[Any, Any] | None = None,
) -> Shown:
    """Check one record of a log. See `OffPolicyTracker.update`."""
    logged, modelled = checked_propensity(propensity), {}
    chances = {name: checked_chance(name, value) for name, value in (probabilities or {}).items()}
    if choices:
        if item is None:
            raise ValueError(NO_ITEM)
        for name, choice in choices.items():
            if type(choice) in (str, int) and not expected:  # Takes 30 to 50% off a loop.
                chances[name] = 1.0 if choice == item else 0.0
            elif choice is not None and choice == choice:
                policy = _distribution(name, choice, position)
                chances[name] = policy.get(item, 0.0)
                if expected:
                    guesses = (p * number(expected.get(k)) for k, p in policy.items() if p)
                    modelled[name] = sum(guesses)
    guess = number(expected.get(item)) if expected else math.nan
    return Shown(logged, chances, guess, modelled)


def checked_propensity(value: Any) -> float:
    propensity = value if type(value) is float else number(value)
    if LEAST_PROPENSITY <= propensity <= 1:
        return propensity
    if value is None or value != value:
        raise ValueError(NO_PROPENSITY)
    raise ValueError(f"a propensity must be above 0 and at most 1, not {value!r}")


def checked_reward(value: Any) -> float:
    reward = float(value) if type(value) in (float, bool) else number(value)
    if not -LARGEST_REWARD < reward < LARGEST_REWARD:
        raise ValueError(f"a reward must be a finite number below 1e50, not {value!r}")
    return reward


def checked_chance(name: Hashable, value: Any) -> float:
    chance = number(value)
    if 0 <= chance <= 1 or value is None or value != value:
        return chance
    raise ValueError(f"the probability of {name!r} must be from 0 to 1, not {value!r}")


@kernel
def fit(reward: float, propensity: float, probabilities: Vector) -> bool:
    """Whether numbers pass the three checks above, which in Python take longer than a round."""
    passed = abs(reward) < LARGEST_REWARD and LEAST_PROPENSITY <= propensity <= 1
    for chance in probabilities:
        passed &= not (chance < 0 or chance > 1)
    return passed


def _distribution(name: Hashable, choice: Any, position: Any) -> dict[Any, float]:
    if isinstance(choice, Mapping):
        policy = {item: checked_chance(name, value) for item, value in choice.items()}
        if not sum(policy.values()) <= 1.01:
            raise ValueError(f"the probabilities of {name!r} must add up to at most 1")
        return policy
    if isinstance(choice, str) or not isinstance(choice, Sequence | np.ndarray):
        return {choice: 1.0}
    place = number(position)
    if not (place >= 1 and place.is_integer()):
        raise ValueError(f"{name!r} is a ranking, which needs a position from 1, not {position!r}")
    return dict.fromkeys(choice[int(place) - 1 : int(place)], 1.0)


class Impression(Compiled):
    """A round's sums over the items of its list. An absent challenger's are NaN.

    The importance weight w is a challenger's probability of the shown item over its propensity.
    """

    items: int
    reward: float
    least_propensity: float
    weight: PerSlot[Vector]
    spread: PerSlot[Vector]
    """The sum of (w - 1)^2."""
    weighted: PerSlot[Vector]
    """The sum of w r."""
    robust: PerSlot[Vector]
    """The sum of q' + w (r - q), for guesses q at the shown item and q' at the challenger's."""

    def __init__(self) -> None:
        self.weight, self.spread, self.weighted, self.robust = np.zeros((4, 1))
        self.least_propensity = 1.0

    @kernel
    def clear(self) -> None:
        self.items, self.reward, self.least_propensity = 0, 0.0, 1.0
        for i in range(self.weight.size):
            self.weight[i] = self.spread[i] = self.weighted[i] = self.robust[i] = 0.0

    @kernel
    def add(
        self,
        reward: float,
        propensity: float,
        probabilities: Vector,
        expected: float,
        modelled: Vector,
        usual: Vector,
    ) -> None:
        """Add an item. Where `modelled` is NaN, both guesses are the `usual` reward."""
        self.items += 1
        self.reward += reward
        self.least_propensity = min(self.least_propensity, propensity)
        for i in range(probabilities.size):
            w = probabilities[i] / propensity
            self.weight[i] += w
            self.spread[i] += (w - 1) ** 2
            self.weighted[i] += w * reward
            known = abs(modelled[i]) < math.inf
            guess = expected if known and w > 0 else usual[i]
            self.robust[i] += (modelled[i] if known else usual[i]) + w * (reward - guess)
