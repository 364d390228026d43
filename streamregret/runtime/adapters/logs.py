"""Rounds that a ranker elsewhere has served, read from its log."""

import math
from itertools import repeat
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from streamregret.offpolicy import controls
from streamregret.offpolicy.impression import LARGEST_REWARD, Shown, shown
from streamregret.offpolicy.item_challengers import (
    MAX_ITEMS,
    UNIFORM,
    ItemChallengers,
    item_name,
    with_items,
)
from streamregret.offpolicy.log_columns import LogColumns, batch
from streamregret.offpolicy.tracker import OffPolicyTracker
from streamregret.regret.report.wording import amount
from streamregret.regret.windows.rolling import LIFETIME
from streamregret.runtime.adapters.base import (
    Answer,
    Features,
    LearnerAdapter,
    Played,
    parse_rows,
    tracking,
)
from streamregret.runtime.batches import PARSED, Column, Events, present
from streamregret.runtime.decode import cells
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import TUNABLE_OPTIONS, Job
from streamregret.runtime.logs import fields
from streamregret.runtime.logs.decisions import LoggedDecision, as_reward, by_position
from streamregret.runtime.logs.fields import Grouped, one
from streamregret.runtime.logs.lessons import Lesson
from streamregret.runtime.logs.reader import LogReader
from streamregret.runtime.ordering.steps import Steps

PROPENSITY, UNUSED = "\0propensity", "\0unused"
NO_CHALLENGER = (
    "no challenger, although earlier rows have one: give choice.NAME, the item that it would have "
    "shown, or probability.NAME, its probability of the item that was shown"
)
NO_REWARD = "the impression has no reward, and no id by which a click could find it"
NO_DEFAULT = (
    "impressions wait for their clicks, but those never clicked would be left out: "
    "give --wait, such as 10m, and --default-label 0"
)


class LogRow(NamedTuple):
    """A decision, and for each position what the log says of its own challengers."""

    decision: LoggedDecision
    records: list[Shown]


class Comparison(msgspec.Struct, gc=False):
    """A decision and its challengers' probabilities, which were fixed before its reward came."""

    shown: list[str]
    records: list[Shown]
    items: list[str]
    """The names of the items that are challengers. Their probabilities follow from `shown`."""
    lesson: bytes = b""
    """For the replayed policies."""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Shown | Comparison).decode
_lesson = msgspec.json.Decoder(Lesson).decode


class LogAdapter(LearnerAdapter, tag="log adapter"):
    """Measures the challengers in a log of impressions, with the label as the reward.

    If the log names none, they are uniform choice and each item. Replayed policies come on top.
    A ticket is the impression's `Shown` or a `Comparison`, encoded, which takes a quarter of the
    memory.
    """

    OUTPUTS = ()
    _stored = "has_default is_cost names_challengers items replay"
    _transient = "_arguments _reader"
    learner: OffPolicyTracker

    def __init__(self, job: Job) -> None:
        self._arguments = tracking(job) | job.options
        self.items = ItemChallengers(self._arguments.pop("max_items", MAX_ITEMS))
        self.learner = OffPolicyTracker(**self._arguments)
        self.replay = None
        if job.replay:
            from streamregret.runtime.logs.replay import PolicyReplay  # River is slow to load.

            self.replay = PolicyReplay(job)
        self.has_default, self.is_cost = job.join.default is not None, bool(job.cost)
        self.names_challengers = False
        self._reader = LogReader(job, bool(job.replay))

    def adopt(self, fresh: Self) -> None:
        controls.configure(
            self.learner, **{n: v for n, v in fresh._arguments.items() if n in TUNABLE_OPTIONS}
        )
        self.has_default = fresh.has_default

    def prepare(self, events: Events) -> dict[int, ValueError]:
        """Plain impressions become a column of propensities, and one for each challenger."""
        shows, group = events.featured(), self._reader.fields.group
        if self.replay or PARSED in events.features:
            return parse_rows(events, self._read)
        for role in fields.CONTEXT, fields.ITEM_FEATURES:
            for name in self._reader.fields.named(role, events.features):
                del events.features[name]
        if (log := _columns(group(events[shows].features), int(shows.sum()))) is None:
            events.features[UNUSED] = np.where(shows, 0.0, np.nan)  # So that no row is empty.
            return parse_rows(events, self._read)
        table = np.full((1 + len(log.names), len(events)), np.nan)
        table[0, shows], table[1:, shows] = log.propensities, log.probabilities.T
        events.features = dict(zip([PROPENSITY, *map(str, log.names)], table, strict=True))
        return {}

    def _read(self, x: Features) -> Shown | LogRow:
        if PARSED in x:
            return _unchallenged(self._reader.of_record(x[PARSED], self.catalogue))
        grouped = self._reader.fields.group(x)
        if grouped.keys().isdisjoint(fields.CHALLENGERS):
            return _unchallenged(self._reader.of_row(grouped))
        propensity = fields.propensity_of(grouped)
        if not self.replay and type(propensity) is not list:
            item, position = cells.text(one(grouped, fields.ITEM)), one(grouped, fields.POSITION)
            if (record := _named(grouped, propensity, item, position)).probabilities:
                return record
        decision = self._reader.of_row(grouped)
        each = enumerate(zip(decision.propensities, decision.shown, strict=True))
        return LogRow(
            decision,
            [_named(grouped, p, item, decision.position or at + 1, at) for at, (p, item) in each],
        )

    def play(self, steps: Steps) -> Played:
        events = steps.events
        rewards, plain = events.labels, PARSED not in events.features and not any(steps.waiting)
        if not (plain and _are_fit(rewards)):
            return super().play(steps)
        chances, self.names_challengers = dict(events.features), True
        self.learner.update_many(
            as_reward(rewards, self.is_cost),
            chances.pop(PROPENSITY),
            chances,
            time=events.times,
            segment=events.segments,
        )
        return Played(repeat(()), {})

    def answer(self, x: Features, y: Any, time: float | None, w: float) -> Answer:
        row = _parsed(x)
        if y is None:
            raise ValueError(NO_REWARD)
        self._score(self._compare(row), y, time)
        return ()

    def serve(self, x: Features, time: float | None) -> tuple[Answer, bytes]:
        row = _parsed(x)
        if not self.has_default:
            raise JobError(NO_DEFAULT)
        return (), _encode(self._compare(row))

    def settle(self, ticket: bytes, y: Any, time: float | None, w: float) -> None:
        if y is not None:
            self._score(_decode(ticket), y, time)

    def remarks(self) -> list[str]:
        """Among many items, the table of the best would not show the challengers that matter."""
        estimates = self.report(detail=False).windows[LIFETIME].estimates or {}
        said = []
        for name in [UNIFORM] * (not self.names_challengers) + [
            *getattr(self.replay, "policies", ())
        ]:
            who = "Uniform choice" if name == UNIFORM else f"The replay of {name}"
            if (found := estimates.get(name)) and found.ips is None:
                said.append(f"{who} cannot be judged: {found.refusal}.")
            elif found and found.ips is not None:
                aside = found.refusal or f"{amount(found.self_normalised or 0)} self-normalised"
                said.append(
                    f"{who} would have earned an estimated {amount(found.ips)} for each shown item "
                    f"({aside}); the log earned {amount(found.served)}."
                )
        return said

    def _compare(self, row: Shown | LogRow) -> Shown | Comparison:
        """Add the challengers that the log does not name."""
        if isinstance(row, Shown):
            self.names_challengers = True
            return row
        (decision, records), items, replay = row, self.items, self.replay
        found = Comparison([*decision.shown], records, [])
        self.names_challengers |= bool(records[0].probabilities)
        if self.names_challengers and not (records[0].probabilities or replay):
            raise ValueError(NO_CHALLENGER)
        chances = replay.probabilities(decision, items.offer) if replay else {}
        if not self.names_challengers:
            chances[UNIFORM] = items.uniform(decision.offer, found.shown)
            found.items = items.on_offer(decision.offer)
        for name, each in chances.items():
            for record, chance in zip(records, each, strict=True):
                record.probabilities[name] = chance
        left = items.note(found.shown, decision.propensities)
        if replay:
            replay.note(decision, left)
            found.lesson = msgspec.json.encode(Lesson.of(decision, items.decisions))
        return found

    def _score(self, compared: Shown | Comparison, y: Any, time: float | None) -> None:
        reward = as_reward(y, self.is_cost)
        if isinstance(compared, Shown):
            return controls.record(self.learner, [reward], [compared], None, time)
        rewards = by_position(reward, compared.shown)
        with_items(compared.records, item_name(compared.shown[0]), compared.items)
        controls.record(self.learner, rewards, compared.records, None, time)
        if self.replay:
            self.replay.learn(_lesson(compared.lesson), rewards)


def _unchallenged(decision: LoggedDecision) -> LogRow:
    return LogRow(decision, [Shown(p, {}, math.nan, {}) for p in decision.propensities])


def _are_fit(rewards: Column | None) -> bool:
    """Whether every round has a reward that the tracker takes."""
    if rewards is None or rewards.dtype == object:
        return False
    return bool((abs(rewards) < LARGEST_REWARD).all())


def _parsed(x: Features) -> Shown | LogRow:
    """The impression, from either form in which `prepare` leaves it."""
    if PARSED not in x:
        return Shown(x.pop(PROPENSITY), x, math.nan, {})
    if isinstance(row := x[PARSED], ValueError):
        raise row
    assert isinstance(row, Shown | LogRow)
    return row


def _columns(grouped: Grouped, rows: int) -> LogColumns | None:
    """The checked log, or None if it has lists, reward models, gaps or unfit numbers."""
    probabilities, chosen = grouped[fields.PROBABILITY], grouped[fields.CHOICE]
    choices = {name: cells.texts(column) for name, column in chosen.items()}  # A ranking is a gap.
    given = [*probabilities.values(), *choices.values()]
    items = cells.texts(one(grouped, fields.ITEM)) if grouped[fields.ITEM] else None
    needed = [*given, items] if choices and items is not None else given
    if grouped[fields.EXPECTED] or not given or not all(present(each).all() for each in needed):
        return None
    try:
        propensities = one(grouped, fields.PROPENSITY)
        return batch(np.zeros(rows), propensities, probabilities, items, choices or None)
    except ValueError:
        return None


def _named(
    grouped: Grouped, propensity: Any, item: str | None, position: Any, at: int | None = None
) -> Shown:
    """One shown item with the row's own challengers. If it is in a list, `at` is its index."""
    choices = {
        name: [*map(cells.text, choice)] if type(choice) is list else cells.text(choice)
        for name, choice in grouped[fields.CHOICE].items()
    }
    chances = grouped[fields.PROBABILITY]
    if at is not None and type(logged := one(grouped, fields.PROPENSITY)) is list:
        if any(type(each) is not list or len(each) != len(logged) for each in chances.values()):
            raise ValueError("a list needs each challenger's probability for each of its items")
        chances = {name: each[at] for name, each in chances.items()}
    return shown(propensity, chances, item, choices, position, grouped[fields.EXPECTED])
