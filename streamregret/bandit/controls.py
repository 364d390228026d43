"""What a run or a service does to a policy, beyond the methods that users call.

They keep each decision themselves, in a join or a log, so they bypass the policy's ids.
"""

from typing import Any

from streamregret.bandit.base import Policy, check_limits
from streamregret.bandit.decisions import Draw
from streamregret.bandit.features import Context
from streamregret.bandit.offers import Offer

LIMITS = {"max_pending", "max_challengers"}


def draw(policy: Policy, offer: Offer, context: Context, k: int) -> tuple[Draw, Any, Any]:
    """Decide. Returns the draw to keep for `settle`, and its arms and propensities."""
    with policy._lock:
        return policy._draw(offer, context, k)


def settle(policy: Policy, served: Draw, reward: Any, time: Any) -> None:
    """Score a decision and learn from it. A copy of the policy may have drawn it."""
    with policy._lock:
        policy._settle(served, reward, time)


def configure(policy: Policy, **settings: Any) -> None:
    """Change the windows, switches, alert, limits or exploration, keeping what was learnt."""
    with policy._lock:
        check_limits(**{name: settings[name] for name in settings.keys() & LIMITS})
        vars(policy).update(settings)
        tracking = policy.windows, policy.switches, policy.alert, policy.max_challengers
        policy._tracker.configure(*tracking)
        policy._sampler.exploration = settings.get("exploration", policy._sampler.exploration)
        for name in settings.keys() & {"max_arms", "max_weights"}:
            policy._strategy.allow(settings[name])


def is_contextual(policy: Policy) -> bool:
    """Whether it reads features."""
    return policy._contextual
