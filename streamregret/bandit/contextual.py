"""The default policy for rewards that depend on the user and drift."""

from collections.abc import Hashable
from typing import Any

import river.bandit
import river.base

from streamregret.bandit.base import MAX_PENDING, Policy
from streamregret.bandit.features import Context, flatten
from streamregret.bandit.offers import Arm
from streamregret.bandit.reward_models.bilinear import Bilinear
from streamregret.bandit.reward_models.squarecb import InverseGaps
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.tracking.arm_tracker import MAX_CHALLENGERS
from streamregret.docstrings import DECIDING, POLICY, shared
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths


@shared(POLICY)
class AdaptiveContextualBandit(
    Policy, river.bandit.base.ContextualPolicy, tag="adaptive contextual bandit"
):
    """A policy on raw user and item features, with nothing to tune.

    The context holds the user's features. To give the items' too, offer `{arm: features}` in place
    of a list, or `register` them once. Numbers may be in any units, and text is a category.

    By default the reward is taken to be linear in the products of the user's features with the
    item's features and id. Kalman filters that forget at different rates learn the weights, and
    the one that has lately predicted best gives each arm a mean and a deviation. Their sum is the
    arm's score, with more of the deviation for groups that earn more than most. Arms close to the
    best score are drawn at random as in `AdaptiveBandit`. When the rewards keep falling short of
    the prediction, all but the steadiest filter restart. If that one goes on deciding, it makes one
    choice in eleven at random, until their rewards show whether tastes have changed.

    Parameters
    ----------
    model
        A river regressor, or a classifier of whether the reward is above 0, to use in place of the
        filters. It sees the same features and products, and the SquareCB method explores for it.
    {seed, windows, switches, alert, max_pending}
    max_weights
        The most weights that the filters keep. Past it, those learnt longest ago are forgotten.
    {exploration, max_challengers}

    Examples
    --------
    >>> policy = AdaptiveContextualBandit(seed=1)
    >>> for weather in ["rain", "sun"] * 100:
    ...     decision = policy.decide(["umbrella", "hat"], {"weather": weather})
    ...     policy.reward(decision.id, (decision.arm == "hat") == (weather == "sun"))
    >>> policy.pull(["umbrella", "hat"], {"weather": "rain"})
    'umbrella'

    References
    ----------
    Kalman (1960). A new approach to linear filtering and prediction problems.
    Foster and Rakhlin (2020). Beyond UCB: optimal and efficient contextual bandits with regression
    oracles.
    """

    _contextual = True

    def __init__(
        self,
        model: river.base.Estimator | None = None,
        seed: int | None = None,
        windows: Lengths = (1000,),
        switches: int = 5,
        alert: Alert | None = None,
        max_pending: int = MAX_PENDING,
        max_weights: int = 250_000,
        exploration: float = 0.0,
        max_challengers: int = MAX_CHALLENGERS,
    ) -> None:
        self.model, self.max_weights, self.exploration = model, max_weights, exploration
        sampler = Sampler(seed, exploration)
        rule = Bilinear(sampler, max_weights) if model is None else InverseGaps(sampler, model)
        super().__init__(rule, seed, windows, switches, alert, max_pending, max_challengers)

    def _adopt(self, strategy: Any) -> None:
        super()._adopt(strategy)
        self.model = getattr(strategy, "model", None)
        strategy.allow(self.max_weights)

    @shared(DECIDING)
    def update(  # type: ignore[override]
        self,
        arm_id: Arm,
        context: Context,
        reward: float,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
    ) -> None:
        """Learn what one arm earned, as river's contextual policies do.

        Parameters
        ----------
        {arm_id}
        context
            The user's features, as they were given to `pull`.
        {reward, id, time, segment}
        """
        self._update(arm_id, flatten(context), reward, id, time, segment)
