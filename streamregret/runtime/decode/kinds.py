"""The one rule that tells what a column without a role is, from its name and its first cells."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.decode import cells, schema
from streamregret.runtime.decode.cells import shown
from streamregret.runtime.decode.faults import InputProblem
from streamregret.runtime.decode.labels import Labels
from streamregret.runtime.decode.roles import among, fold
from streamregret.runtime.decode.schema import Schema, Yardstick
from streamregret.runtime.job import MODEL, Job
from streamregret.runtime.logs.fields import (
    CONTEXT,
    ITEM,
    ITEM_FEATURES,
    POSITION,
    PROPENSITY,
    log_fields,
)
from streamregret.state import record

FEWEST = 5
"""Fewer cells prove nothing, and fewer than twice this prove a counter only by even steps."""
FAR = 100
"""Whole numbers that are all this many times the largest label are ids, in whatever order."""

_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|key|row([\W_]?(num|number|no))?|no\.?|#"
    r"|unnamed: \d+|__index_level_\d+__|level_\d+|offset|partition|seq|sequence|)|.*[a-z]I[dD]"
)
_CLOCK = re.compile(r"(?i)timestamp|datetime|date|ts|epoch|time")
_CALENDAR = re.compile(
    r"(?i)year|quarter|month|week|weekday|day|hour|minute|t|step|round|period|version"
)
_STAMP = re.compile(r"(?i).*[\W_](timestamp|datetime|date|ts|epoch)|.*_at")
_DURATION = re.compile(r"(?i).*[\W_]time|time[\W_].*")
_BOUND = re.compile(r"(?i)(.+)[-_.]((lo|hi)-[\d.]+|lower|upper)")
_CHANGE = re.compile(r"(payload\.)?after\.")
"""How Debezium begins the fields of a row as it now is."""
_ALMOST_NUMBER = re.compile(r"\D{0,4}\d[\d,']*[.,]\d+\D{0,6}")


@record("first cells")
class FirstCells(NamedTuple):
    """A column's first cells that are not empty, each with its label or NaN, and its key."""

    cells: list[Any]
    labels: list[float]
    keys: list[str | None]


class Judge:
    """Writes its verdicts into the schema."""

    def __init__(self, job: Job, settled: Schema) -> None:
        self.job, self.schema, self.learner = job, settled, find_learner(job.learner)
        self.labels = Labels(job, settled, self.learner.takes_text)
        self.wanted = [*job.use, *self.learner.verbatim]
        self.log = log_fields(job, settled.kinds)
        self.probabilities = self.learner.blends and bool(self.labels.classifies or settled.classes)
        change = _CHANGE.match(fold(job.target))
        self.row = change[0] if change else ""

    def judge(self, name: str, evidence: FirstCells, complete: bool) -> bool:
        """Give the column a kind, and return whether no further cell could change it.

        Unless the evidence is `complete`, a column that begins like a row number is left out.
        """
        first, kinds = evidence.cells[0], self.schema.kinds
        if role := self.log_role(name):
            needless = role in (CONTEXT, ITEM_FEATURES) and self.job.learner == "logs"
            self.schema.of_log[name] = (
                schema.NOT_NEEDED if needless and not self.job.replay else role
            )
        if role == POSITION and _counts_from_zero(evidence.cells):
            self.schema.of_log[name] = schema.FROM_ZERO
        if kind := self.by_name(name):
            kinds[name] = kind
            return True
        if self.job.learner == MODEL:
            kinds[name] = self.used_as(name)
            return True
        if not self.learner.takes_text and self.labels.is_vote(name, first):
            kinds[name], self.schema.voters[name] = self.used_as(name), None
            return True
        self.schema.problems.pop(name, None)
        kinds[name] = self._by_cells(name, evidence, complete) or self.used_as(name)
        plain = type(first) is float and not first.is_integer() and not self.probabilities
        plain |= self.learner.takes_text and cells.number(first) is not None
        return plain and role != POSITION and not self.is_timelike(name)

    def by_name(self, name: str) -> str | None:
        """Why the name rules a column out, if it does."""
        if among(name, self.wanted) or self.used_as(name) == schema.SERVED:
            return None
        if among(name, self.job.ignore):
            return schema.IGNORED
        if self.log_role(name) in (ITEM, PROPENSITY, POSITION):
            return None
        if self.job.pivot:
            return schema.NOT_PIVOTED
        if not fold(name).startswith(self.row):
            return schema.ENVELOPE
        if self.job.learner == MODEL:
            return None
        if _ID.fullmatch(own := name[len(self.row) :]):
            return schema.ID_NAME
        if _CLOCK.fullmatch(own) or (not self.learner.takes_text and _CALENDAR.fullmatch(own)):
            return schema.TIME_NAME
        bound = self.learner.blends and _BOUND.fullmatch(name)
        return schema.BOUND if bound and bound[1] in self.schema.kinds else None

    def log_role(self, name: str) -> str | None:
        return self.log.role(name)[0] if self.log else None

    def is_verbatim(self, name: str) -> bool:
        """Whether a column names things, and so is never read as numbers."""
        return among(name, self.learner.verbatim) or self.log_role(name) == ITEM

    def used_as(self, name: str) -> str:
        if served := self.job.served:
            stem = self.labels.dotted(name).rpartition(".")[0]
            alike = fold(name) == fold(served) and served not in self.schema.kinds
            if alike or served in (name, stem):
                return schema.SERVED
        return schema.FEATURE if self.learner.takes_text else schema.CANDIDATE

    def takes_truth(self, name: str) -> bool:
        return self.labels.binary or among(name, self.wanted) or self.used_as(name) == schema.SERVED

    def is_timelike(self, name: str) -> bool:
        """Whether the name suggests a time, though it may be a model's, as `arima_ts` is."""
        duration = not self.learner.takes_text and _DURATION.fullmatch(name)
        return bool(duration or _STAMP.fullmatch(name))

    def _by_cells(self, name: str, evidence: FirstCells, complete: bool) -> str | None:
        if among(name, self.wanted) or self.is_verbatim(name):
            return None
        truth, served = self.takes_truth(name), self.used_as(name) == schema.SERVED
        read = [cells.number(cell, truth) for cell in evidence.cells]
        numbers = [value for value in read if value is not None]
        if self.is_timelike(name) and not (served or _are_near(numbers, self.schema.yardstick)):
            return schema.TIME_NAME
        fractions = sum(not value.is_integer() for value in numbers)
        # A spreadsheet's error, such as #DIV/0!, stands where a number would.
        pairs = zip(evidence.cells, read, strict=True)
        words = [cell for cell, value in pairs if value is None and str(cell)[:1] != "#"]
        if len(words) > len(numbers) and len(words) > 10 * fractions:
            self._doubt_words(name, words)
            return None if self.learner.takes_text else schema.TEXT
        outside = sum(not 0 <= value <= 1 for value in numbers) if self.probabilities else 0
        if outside >= max(min(len(numbers), 2), len(numbers) / 10, 1):
            return schema.NOT_PROBABILITIES
        if self.learner.takes_text or self.probabilities or served or fractions or not numbers:
            return None
        kept = [i for i, value in enumerate(read) if value is not None]
        labels, keys = ([column[i] for i in kept] for column in evidence[1:])
        counts = _counts(numbers, labels, keys, self.schema.yardstick, complete)
        return schema.COUNTER if counts and self.job.find_counters else None

    def _doubt_words(self, name: str, words: list[Any]) -> None:
        """Text that is a different near-number each time is a column of numbers, misread."""
        written = [word for word in words if isinstance(word, str)]
        coded = all(map(cells.BASE64.fullmatch, written)) and (self.row or "=" in "".join(written))
        almost = written if coded else [*filter(_ALMOST_NUMBER.fullmatch, written)]
        if len(set(almost)) > max(len(words) / 2, FEWEST):
            hint = cells.hint(almost[0]) or "write plain numbers"
            cause = f"{shown(name)} seems to hold numbers, but {shown(almost[0])} is not one"
            text = f"{cause}; {hint}, or leave the column out with --ignore"
            self.schema.problems[name] = InputProblem("unreadable_cells", text)


def _counts_from_zero(positions: Sequence[Any]) -> bool:
    """Every list has a first position, so a stray 0 among many ones does not make it so."""
    read = [*map(cells.number, positions)]
    return 2 * read.count(0) >= max(read.count(1), 1)


def _are_near(numbers: Sequence[float], yardstick: Yardstick) -> bool:
    low, high, _ = yardstick
    room = max(high - low, abs(high) / 10)
    return bool(numbers) and low - room <= sorted(numbers)[len(numbers) // 2] <= high + room


def _counts(
    values: list[float], labels: list[Any], keys: list[Any], yardstick: Yardstick, complete: bool
) -> bool:
    """Whether whole numbers count the rows, or each key's rows, and forecast nothing."""
    numbered = _are_numbered(values, [None] * len(values)) or _are_numbered(values, keys)
    far = len(set(values)) == len(values) and min(map(abs, values)) > FAR * _size(labels, yardstick)
    if len(values) < max(FEWEST, 2 * len(set(keys)) * (len(set(values)) == 1)):
        strange = not yardstick.low <= values[-1] <= yardstick.high
        return not complete and ((numbered and strange) or far)
    steps = {b - a for a, b in pairwise(values)}
    in_order = min(steps) * max(steps) > 0 and (len(steps) == 1 or len(values) >= 2 * FEWEST)
    return far or ((numbered or in_order) and not _forecasts(values, labels, yardstick, numbered))


def _are_numbered(values: list[float], keys: list[Any]) -> bool:
    last: dict[Any, float] = {}
    for value, key in zip(values, keys, strict=True):
        if value != last.get(key, values[0] - 1) + 1:
            return False
        last[key] = value
    return values[0] in (0, 1)


def _size(labels: list[float], yardstick: Yardstick) -> float:
    known = [abs(label) for label in labels if label == label]
    return max(known, default=max(abs(yardstick.low), abs(yardstick.high))) or np.inf


@np.errstate(all="ignore")
def _forecasts(
    values: list[float], labels: list[float], yardstick: Yardstick, numbered: bool
) -> bool:
    """Whether numbers that only rise or only fall do so with the labels."""
    known = np.isfinite(labels)
    if known.sum() < FEWEST:
        return False
    y, errors = np.array(labels)[known], np.subtract(values, labels)[known]
    good = np.mean(errors**2) < (y.var() if numbered else np.fmax(y.var(), 4 * yardstick.error**2))
    follows = errors.var() < y.var() / 2
    if abs(np.sign(np.diff(y)).sum()) == len(y) - 1:  # Then so do its forecasts, however biased.
        return bool(good or follows or (not numbered and (abs(np.diff(values)) != 1).any()))
    return bool(good or (follows and abs(errors.mean()) < np.ptp(y) / 2))
