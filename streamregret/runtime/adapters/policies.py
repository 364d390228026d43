"""Rounds in which a bandit policy answers a request, and later hears the reward."""

from typing import Any, ClassVar

from streamregret.bandit.adaptive import AdaptiveBandit
from streamregret.bandit.base import Policy
from streamregret.bandit.contextual import AdaptiveContextualBandit
from streamregret.bandit.exp3s import Exp3S
from streamregret.bandit.offers import Arms
from streamregret.runtime.adapters.base import Features, LearnerAdapter, tracking
from streamregret.runtime.decode.cells import shown
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job

NO_ARMS = 'a request needs "arms": a list of ids, or of objects that each have an "id"'
NO_ID = "a request needs an id by which its reward can find it; see --id"
NOT_A_LOG = "a request cannot come with its reward; to score a log, use --learner logs"
ONLY_CLICKS = (
    "every reward is above 0 and most decisions have none, so those never clicked seem to be left "
    "out: give --wait, such as 10m, and --default-label 0"
)
TELLING = 20
"""This many rewards without a 0 are taken for clicks alone."""


class Decisions(LearnerAdapter):
    """Draws `k` of a request's `arms`. Its other fields are the context."""

    takes_text = True
    verbatim = ("arms",)
    outputs = ("arms", "propensities")
    recalls = False
    kind: ClassVar[type[Any]] = AdaptiveBandit

    def __init__(self, job: Job) -> None:
        # A fixed seed makes a replay decide alike. The join decides what is forgotten.
        settings = {"seed": 0, "max_pending": job.limits.pending + 1} | tracking(job) | job.options
        self.k = settings.pop("k", 1)
        self.policy: Policy = self.kind(**settings)
        self.served = self.settled = 0
        self.hears_of_misses = job.join.default is not None

    def serve(self, x: Features, id: str, time: float | None) -> tuple[Any, ...]:
        if not id:
            raise ValueError(NO_ID)
        context = dict(x)
        arms, k = _arms(context.pop("arms", None)), context.pop("k", self.k)
        k = int(k) if type(k) is float and k.is_integer() else k
        decision = self.policy.decide(arms, context, k, id)
        self.served += 1
        return list(decision.arms), list(decision.propensities)

    def settle(self, x: Features, y: Any, id: str, time: float | None) -> None:
        self.policy.reward(id, dict.fromkeys(map(str, y), 1.0) if type(y) is list else y, time)
        self.settled += 1
        self.hears_of_misses |= not y or (isinstance(y, float) and y < 0)
        if not self.hears_of_misses and TELLING <= self.settled < self.served / 2:
            raise JobError(ONLY_CLICKS)

    def forget(self, id: str) -> None:
        self.policy.forget(id)

    def play(self, x: Features, y: Any, time: float | None) -> tuple[Any, ...]:
        raise ValueError(NOT_A_LOG)

    @property
    def subject(self) -> Policy:
        return self.policy


class ContextualDecisions(Decisions):
    kind = AdaptiveContextualBandit


class Exp3SDecisions(Decisions):
    kind = Exp3S


def _arms(given: Any) -> Arms:
    kinds = set(map(type, given)) if isinstance(given, list) else {type(None)}
    if kinds <= {str, int}:
        return list(given)
    if kinds != {dict} or not {type(arm.get("id")) for arm in given} <= {str, int}:
        raise ValueError(f"{NO_ARMS}, not {shown(given)}")
    items = {arm["id"]: {name: arm[name] for name in arm if name != "id"} for arm in given}
    # With an id given twice, the plain list gets the policy's own refusal.
    return items if len(items) == len(given) else [arm["id"] for arm in given]
