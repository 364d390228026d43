"""Rounds in which a bandit policy answers a request or reads a decision, and hears the reward."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Raw

from streamregret.bandit import controls
from streamregret.bandit.base import Policy, length
from streamregret.bandit.decisions import Draw
from streamregret.bandit.features import NO_FEATURES, flatten
from streamregret.bandit.offers import Offer
from streamregret.regret.report import Report
from streamregret.regret.report.wording import amount, plural
from streamregret.runtime.adapters.base import (
    Answer,
    Features,
    LearnerAdapter,
    parse_rows,
    tracking,
    tunable,
)
from streamregret.runtime.batches import PARSED, Events
from streamregret.runtime.decode.cells import shown
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.logs.decisions import LoggedDecision, as_reward, by_position
from streamregret.runtime.logs.lessons import Lesson
from streamregret.runtime.logs.reader import LogReader
from streamregret.runtime.logs.records import DecisionRecord
from streamregret.runtime.logs.warm_start import trained_policy

NO_ARMS = 'a request needs "arms": a list of ids, or of objects that each have an "id"'
OR_A_LOG = "a row of a log needs the shown item and its propensity (--item, --propensity)"
NO_ID = "a request needs an id by which its reward can find it; see --id"
NO_REWARD = "the logged decision has no reward, and no id by which one could find it"
NOT_A_LOG = f"a request cannot come with its reward; to learn or for --learner logs, {OR_A_LOG}"
ONLY_CLICKS = (
    "every reward is above 0 and most decisions have none, so those never clicked seem to be left "
    "out: give --wait, such as 10m, and --default-label 0"
)
TELLING = 20
"""This many rewards without a 0 are taken for clicks alone."""


class PolicyRequest(NamedTuple):
    offer: Offer
    context: Mapping[Any, float]
    k: int


class LoggedDraw(msgspec.Struct, array_like=True, tag="draw", gc=False):
    """What a replica drew, as `Draw.from_notes` takes it."""

    arms: list[str | int]
    context: Raw
    notes: Raw


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(LoggedDraw | Lesson).decode


class PolicyAdapter(LearnerAdapter, tag="policy adapter"):
    """Drives a policy through three kinds of event.

    A request has `arms`, of which `k` are drawn, and its other fields are the context. Its ticket
    is the draw. A decision in the service's log was drawn by a copy of this policy, so it counts in
    the regret too. One in any other log only teaches. The ticket of either is encoded JSON.
    """

    OUTPUTS = ("arms", "propensities")
    _stored = "k served settled waiting hears_of_misses is_cost lessons logged_reward"
    _transient = "_reader _has_items"
    _has_items = False
    learner: Policy

    def __init__(self, job: Job, kind: Callable[..., Policy]) -> None:
        given = {"seed": 0} | tracking(job) | job.options  # With a seed, a replay decides alike.
        self.k = given.pop("k", 1)
        self.learner = kind(**given)
        if job.warm_start:
            self.learner.warm_from(trained_policy(job.warm_start, job))
        self.served = self.settled = self.waiting = self.lessons = 0
        self.hears_of_misses, self.is_cost = job.join.default is not None, bool(job.cost)
        self.logged_reward, self._reader = 0.0, LogReader(job)

    def adopt(self, fresh: Self) -> None:
        controls.configure(self.learner, **tunable(fresh.learner))
        self.k, self.hears_of_misses = fresh.k, self.hears_of_misses or fresh.hears_of_misses

    def prepare(self, events: Events) -> dict[int, ValueError]:
        reader, catalogue, offer = self._reader, self.catalogue, None
        contextual = controls.is_contextual(self.learner)

        def parse(x: Features) -> DecisionRecord | LoggedDecision | PolicyRequest:
            nonlocal offer
            if (record := x.get(PARSED)) is not None:
                return record if type(record) is DecisionRecord else reader.of_record(record)
            if reader.is_logged(x):
                return reader.of_row(reader.fields.group(x))
            arms, k = x.pop("arms", None), x.pop("k", self.k)
            self._register_items()
            if not (_are_arms(arms) or (arms is None and catalogue)):
                raise ValueError(f"{NO_ARMS}, not {shown(arms)}; {OR_A_LOG}")
            offer = offer if offer and offer.repeats(arms, catalogue) else Offer(arms, catalogue)
            k = length(int(k) if type(k) is float and k.is_integer() else k, offer)
            return PolicyRequest(offer, flatten(x) if contextual else NO_FEATURES, k)

        return parse_rows(events, parse)

    def _register_items(self) -> None:
        """Put in the catalogue those of the job's file that it lacks."""
        if self.catalogue is not None and not self._has_items:
            known, self._has_items = {*map(str, self.catalogue)}, True
            self.catalogue.register({i: x for i, x in self._reader.items.items() if i not in known})

    def answer(self, x: Features, y: Any, time: float | None, w: float) -> Answer:
        if isinstance(parsed := x[PARSED], ValueError):
            raise parsed
        if not isinstance(parsed, LoggedDecision):
            raise ValueError(NO_ID if y is None else NOT_A_LOG)
        if y is None:
            raise ValueError(NO_REWARD)
        self._teach(self._lesson(parsed), as_reward(y, self.is_cost))
        return [*parsed.shown], parsed.propensities

    def serve(self, x: Features, time: float | None) -> tuple[Answer, Draw | bytes]:
        ticket: Draw | bytes
        if type(parsed := x[PARSED]) is DecisionRecord:
            arms, propensities = parsed.arms, parsed.propensities
            ticket = _encode(LoggedDraw(arms, parsed.context, parsed.draw))
        elif type(parsed) is LoggedDecision:
            arms, propensities = [*parsed.shown], parsed.propensities
            ticket = _encode(self._lesson(parsed))
        else:
            ticket, arms, propensities = controls.draw(self.learner, *parsed)
        self.served, self.waiting = self.served + 1, self.waiting + 1
        return (arms, propensities), ticket

    def settle(self, ticket: Draw | bytes, y: Any, time: float | None, w: float) -> None:
        self.waiting -= 1
        if y is None:
            return
        reward = as_reward(y, self.is_cost)
        decision = _opened(ticket) if isinstance(ticket, bytes) else ticket
        if isinstance(decision, Lesson):
            self._teach(decision, reward)
        else:
            controls.settle(self.learner, decision, reward, time)
        self.settled += 1
        self.hears_of_misses |= not y or (isinstance(y, float) and y < 0)
        if not self.hears_of_misses and TELLING <= self.settled < self.served / 2:
            raise JobError(ONLY_CLICKS)

    def _lesson(self, decision: LoggedDecision) -> Lesson:
        self.lessons += 1
        return Lesson.of(decision, self.lessons)

    def _teach(self, lesson: Lesson, reward: Any) -> None:
        lesson.teach(self.learner, rewards := by_position(reward, [*lesson.shown]))
        self.logged_reward += sum(rewards)

    def report(self, detail: bool = True) -> Report:
        report = super().report(detail)
        report.counts["pending"] = self.waiting
        return report

    def remarks(self) -> list[str]:
        if not (logged := self.report(detail=False).counts.get("logged")):
            return []
        return [
            f"Learnt from {plural(logged, 'logged decision')}, whose rewards "
            f"{'(minus the costs) ' * self.is_cost}add up to {amount(self.logged_reward)}. "
            "Another system made them, so they are not in the policy's regret. "
            "A --checkpoint keeps what it has learnt, for --warm-start."
        ]


def _opened(ticket: bytes) -> Draw | Lesson:
    try:
        if isinstance(logged := _decode(ticket), Lesson):
            return logged
        context, notes = msgspec.json.decode(logged.context), msgspec.json.decode(logged.notes)
        return Draw.from_notes(logged.arms, context, notes)
    except RecursionError:
        raise ValueError("the decision is nested too deeply") from None


def _are_arms(given: Any) -> bool:
    if type(given) is not list:
        return False
    return {type(arm.get("id") if type(arm) is dict else arm) for arm in given} <= {str, int}
