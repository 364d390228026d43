"""Tries learning policies on a log, as its challengers."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from streamregret.bandit.base import Policy
from streamregret.runtime.adapters.registry import LEARNERS, part_class
from streamregret.runtime.job import Job
from streamregret.runtime.logs.decisions import Fields, LoggedDecision
from streamregret.runtime.logs.lessons import Lesson
from streamregret.runtime.logs.warm_start import trained_policy
from streamregret.state import Stateful


class PolicyReplay(Stateful, tag="policy replay"):
    """Policies that are asked about each logged decision, and later learn from its reward.

    What they are asked never depends on which item the log showed: an item's features that come
    only in its own row are known to them from the next decision on.
    """

    _stored = "policies described longest"

    def __init__(self, job: Job) -> None:
        self.policies = _policies(job.replay)
        self.described: dict[str, Fields] = {}
        """The features that the policies have registered."""
        self.longest = 1
        """The last position so far, in a log that has a row for each."""
        if job.warm_start:
            trained = trained_policy(job.warm_start, job)
            alike = [each for each in self.policies.values() if type(each) is type(trained)]
            for policy in alike or self.policies.values():  # The others say why they cannot.
                policy.warm_from(trained)

    def probabilities(
        self, decision: LoggedDecision, recent: Collection[str]
    ) -> dict[str, list[float]]:
        """Each policy's probability of each shown item in its place. They choose among the offer,
        or else among the `recent` items."""
        offer, first = decision.offer, decision.position or 1
        arms = offer if offer and any(offer.values()) else [*(offer or recent)]
        self.longest = max(self.longest, first)
        k = self.longest if decision.position else len(decision.shown)
        if len(arms) < first + len(decision.shown) - 1:
            return {name: [math.nan] * len(decision.shown) for name in self.policies}
        return {name: _chances(each, arms, decision, k) for name, each in self.policies.items()}

    def note(self, decision: LoggedDecision, left: Sequence[str]) -> None:
        """Hear of the shown items' features, and of the items that have left."""
        offer, known = decision.offer or {}, self.described
        news: dict[str, Fields | None] = {id: None for id in left if known.pop(id, None)}
        for id, features in decision.shown.items():
            if features and not offer.get(id) and known.get(id) != features:
                news[id] = known[id] = features
        for policy in self.policies.values() if news else ():
            policy.register(news)

    def learn(self, lesson: Lesson, rewards: Sequence[float]) -> None:
        for policy in self.policies.values():
            lesson.teach(policy, rewards)


def _chances(policy: Policy, arms: Any, decision: LoggedDecision, k: int) -> list[float]:
    """For a list, one draw gives a 1 or a 0 whose mean is the probability."""
    if k == 1:
        chances = policy.probabilities(arms, decision.context)
        return [min(chances.get(item, 0.0), 1.0) for item in decision.shown]
    policy.forget((drawn := policy.decide(arms, decision.context, k)).id)
    own = drawn.arms[(decision.position or 1) - 1 :]
    return [float(item == arm) for item, arm in zip(decision.shown, own, strict=False)]


def _policies(given: Any) -> dict[str, Policy]:
    """By their names as challengers. A user's own is copied, with what it has learnt."""
    if not isinstance(given, Mapping):
        listed = given if isinstance(given, list | tuple) else [given]
        given = {each if isinstance(each, str) else type(each).__name__: each for each in listed}
        if len(given) < len(listed):
            raise ValueError("two policies to replay have one name; from Python, give a mapping")
    return {str(name): _policy(each) for name, each in given.items()}


def _policy(given: Any) -> Policy:
    if isinstance(given, Policy):
        return copy.deepcopy(given)
    if given not in (names := [name for name, kind in LEARNERS.items() if kind.decides]):
        raise ValueError(f"--replay takes a policy, and not {given!r}: {', '.join(names)}")
    policy: Policy = part_class(given)(seed=0)
    return policy
