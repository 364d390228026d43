"""Rounds in which a bandit policy answers a request, and later hears the reward."""

from collections.abc import Callable
from typing import Any, Self

from streamregret.bandit.base import Policy, length
from streamregret.bandit.decisions import Draw
from streamregret.bandit.features import NO_FEATURES, flatten
from streamregret.bandit.offers import Arms, Offer
from streamregret.regret.report import Report
from streamregret.runtime.adapters.base import (
    Answer,
    Features,
    LearnerAdapter,
    parse_rows,
    tracking,
)
from streamregret.runtime.batches import PARSED, Events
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


class PolicyAdapter(LearnerAdapter, tag="policy adapter"):
    """Draws `k` of a request's `arms`. Its other fields are the context. A ticket is the draw."""

    OUTPUTS = ("arms", "propensities")
    _stored = "k served settled waiting hears_of_misses"
    learner: Policy

    def __init__(self, job: Job, kind: Callable[..., Policy]) -> None:
        given = {"seed": 0} | tracking(job) | job.options  # With a seed, a replay decides alike.
        self.k = given.pop("k", 1)
        self.learner = kind(**given)
        self.served = self.settled = self.waiting = 0
        self.hears_of_misses = job.join.default is not None

    def adopt(self, fresh: Self) -> None:
        super().adopt(fresh)
        self.k, self.hears_of_misses = fresh.k, self.hears_of_misses or fresh.hears_of_misses

    def prepare(self, events: Events) -> dict[int, ValueError]:
        offer = None

        def request(x: Features) -> tuple[Offer, dict[Any, float], int]:
            nonlocal offer
            arms, k = _arms(x.pop("arms", None)), x.pop("k", self.k)
            offer = offer if offer and offer.repeats(arms) else Offer(arms)
            k = length(int(k) if type(k) is float and k.is_integer() else k, offer)
            return offer, flatten(x) if self.learner.contextual else NO_FEATURES, k

        return parse_rows(events, request)

    def answer(self, x: Features, y: Any, time: float | None, w: float) -> Answer:
        raise ValueError(NO_ID if y is None else NOT_A_LOG)

    def serve(self, x: Features, time: float | None) -> tuple[Answer, Draw]:
        draw, arms, propensities = self.learner.draw(*x[PARSED])
        self.served, self.waiting = self.served + 1, self.waiting + 1
        return (arms, propensities), draw

    def settle(self, ticket: Draw, y: Any, time: float | None, w: float) -> None:
        self.waiting -= 1
        if y is None:
            return
        self.learner.settle(ticket, dict.fromkeys(map(str, y), 1.0) if type(y) is list else y, time)
        self.settled += 1
        self.hears_of_misses |= not y or (isinstance(y, float) and y < 0)
        if not self.hears_of_misses and TELLING <= self.settled < self.served / 2:
            raise JobError(ONLY_CLICKS)

    def report(self, detail: bool = True) -> Report:
        report = super().report(detail)
        report.counts["pending"] = self.waiting
        return report


def _arms(given: Any) -> Arms:
    kinds = set(map(type, given)) if isinstance(given, list) else {type(None)}
    if kinds <= {str, int}:
        return list(given)
    if kinds != {dict} or not {type(arm.get("id")) for arm in given} <= {str, int}:
        raise ValueError(f"{NO_ARMS}, not {shown(given)}")
    items = {arm["id"]: {name: arm[name] for name in arm if name != "id"} for arm in given}
    # With an id given twice, the plain list gets the policy's own refusal.
    return items if len(items) == len(given) else [arm["id"] for arm in given]
