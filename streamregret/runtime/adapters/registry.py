"""The learners that a job can name."""

from pkgutil import resolve_name

from streamregret.runtime.adapters.base import LearnerAdapter
from streamregret.runtime.errors import JobError

# Named, not imported, so that a run loads only the learner that it uses.
LEARNERS = {
    "blend": "streamregret.runtime.adapters.forecasts:Forecasts",
    "hedge": "streamregret.runtime.adapters.rules:RuleForecasts",
    "fixed-share": "streamregret.runtime.adapters.rules:RuleForecasts",
    "ml-poly": "streamregret.runtime.adapters.rules:RuleForecasts",
    "ada-normal-hedge": "streamregret.runtime.adapters.rules:RuleForecasts",
    "geometric-cover": "streamregret.runtime.adapters.rules:RuleForecasts",
    "regret-matching": "streamregret.runtime.adapters.rules:RuleForecasts",
    "strongly-adaptive": "streamregret.runtime.adapters.restarts:RestartedForecasts",
    "adaptive": "streamregret.runtime.adapters.linear:AdaptiveForecasts",
    "gradient-descent": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "strongly-convex-descent": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "ftrl": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "mirror-descent": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "entropic-mirror-descent": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "adagrad": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "newton": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "coin-betting": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "ader": "streamregret.runtime.adapters.linear:ConvexForecasts",
    "logs": "streamregret.runtime.adapters.logs:Logs",
    "bandit": "streamregret.runtime.adapters.policies:Decisions",
    "contextual-bandit": "streamregret.runtime.adapters.policies:ContextualDecisions",
    "exp3s": "streamregret.runtime.adapters.policies:Exp3SDecisions",
}


def find_learner(name: str) -> type[LearnerAdapter]:
    if name not in LEARNERS:
        raise JobError(f"no learner is called {name!r}; there are: {', '.join(LEARNERS)}")
    kind: type[LearnerAdapter] = resolve_name(LEARNERS[name])
    return kind
