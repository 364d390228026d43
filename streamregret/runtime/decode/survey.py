"""Settles a schema from the job's flags and the opening records."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, islice
from typing import Any

import numpy as np

from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.batches import Events, present
from streamregret.runtime.decode import cells, roles, times
from streamregret.runtime.decode import schema as kinds
from streamregret.runtime.decode.cells import shown
from streamregret.runtime.decode.faults import InputProblem
from streamregret.runtime.decode.kinds import FirstCells, Judge
from streamregret.runtime.decode.labels import find_classes
from streamregret.runtime.decode.opening import LONG_OPENING, OPENING, Opening
from streamregret.runtime.decode.sample import Sample
from streamregret.runtime.decode.schema import USED, Schema, Yardstick
from streamregret.runtime.job import MODEL, Job, spans
from streamregret.runtime.logs import dsjson
from streamregret.runtime.models.inputs import cell_type

FIRST_CELLS = 100
"""Of a column, by which it is judged."""
_WITH_ZONE = re.compile(rf"(?i)({'|'.join(roles.TIME_NAMES)}|mtu)\s*[(\[].*[)\]]")
_DAYS = re.compile(r"(?i)date(?!time)|day|^ds$")


def survey(job: Job, opening: Opening, complete: bool) -> Schema:
    """The schema so far, or if the opening is `complete`, for good."""
    if not find_learner(job.learner).predicts and dsjson.recognised(opening.first(OPENING)):
        return dsjson.schema_of(opening.first(OPENING))
    found = Survey(job, Sample(opening.first(OPENING), job.limits.record_bytes), complete)
    if found.schema.time_format == times.EITHER_FIRST and len(opening) > OPENING:
        found.sample = Sample(opening.first(LONG_OPENING), job.limits.record_bytes)
        found.find_time_format()
    return found.schema


def doubt_sorted(job: Job, schema: Schema, events: Events) -> None:
    """A long table that has one model after another shows what it is only once it is sorted."""
    if find_learner(job.learner).blends and not job.pivot and len(schema.named(*USED)) == 1:
        moments = [
            *zip(*map(events.values, (events.keys, events.times, events.issued)), strict=True)
        ]
        labels = [math.nan if y is None else y for y in events.values(events.labels)]
        for name in schema.named(kinds.TEXT)[:1] if _repeat(moments, labels) else ():
            schema.problems[name] = _long_table(schema, name)


class Survey:
    def __init__(self, job: Job, sample: Sample, complete: bool) -> None:
        self.job, self.sample, self.complete = job, sample, complete
        self.schema = Schema(dict.fromkeys(sample.rows, kinds.EMPTY), classes=job.classes)
        self.judge = Judge(job, self.schema)
        self._find_roles()
        self.find_time_format()
        self.keys = cells.texts(self._role("key")).tolist()
        self.labels = self._paired_labels()
        self.others = [name for name in self.schema.named(kinds.EMPTY) if sample.rows[name].size]
        self._judge_all()
        if self._find_classes():
            self.judge = Judge(job, self.schema)
            self._judge_all()
        self._find_label_fields()
        if job.learner == MODEL and sample.untyped:
            self.schema.types = {name: cell_type(sample.cells[name]) for name in self.others}
        if self.judge.learner.blends and not job.pivot:
            self._doubt_long_table()
            self._doubt_percentages()

    def _names(self, role: str) -> list[str]:
        fields = roles.role_fields(self.job, self.schema.found)[role]
        return [name for field in fields for name in roles.find(field, self.sample.rows)]

    def _role(self, role: str) -> list[Any]:
        return self.sample.whole(self._names(role))

    def _find_roles(self) -> None:
        job, names, found = self.job, self.sample.rows, self.schema.found
        if not (job.time or self._names("time")):
            zoned = roles.unclaimed(job, *filter(_WITH_ZONE.fullmatch, names))
            found.update(zip(["time"], zoned, strict=False))
        usual = {n: roles.find(n, names) for n in roles.unclaimed(job, roles.SERIES, roles.CUTOFF)}
        nixtla = bool(roles.find("ds", names))
        if nixtla and usual.get(roles.SERIES) and not (job.key or roles.find(job.id or "", usual)):
            found["key"] = roles.SERIES
        free = not (job.issued or job.delay is not None or job.join.window is not None)
        if usual.get(roles.CUTOFF) and free and self._names("time") and self.judge.learner.predicts:
            first = self.sample.cells[usual[roles.CUTOFF][0]][:1].tolist()
            if first and (nixtla or cells.number(first[0]) is None):
                found["issued"] = roles.CUTOFF
        for role in (role for role in kinds.ROLES if roles.claims(job, role)):
            self.schema.kinds |= dict.fromkeys(self._names(role), role)

    def find_time_format(self) -> None:
        if self.job.time_format or not (names := self._names("time")):
            return
        column = times.joined([self.sample.whole([name]) for name in names])
        self.schema.time_format = times.find_format([*column, *self._role("issued")])
        first = cells.number(next((cell for cell in column if cell is not None), None))
        if first is None or not 0 <= first < 1e6:
            return
        values, dated = cells.numbers(column)[0], bool(_DAYS.search(names[0]))
        low, high = float(np.nanmin(values, initial=first)), float(np.nanmax(values, initial=first))
        likely = times.counted_days(low, high, dated)
        if not (lengths := spans(self.job)):  # Then no loss depends on the guess.
            self.schema.time_format = self.schema.time_format or likely
        elif (
            dated
            or (first >= 1_000 and max(lengths) >= 86_400)
            or (likely and high - low < max(lengths))
        ):
            self.schema.problems[names[0]] = InputProblem(
                "ambiguous_times",
                f"the time {first:g} in {shown(names[0])} may count days or seconds: give "
                "--time-format days (since 1970), excel, seconds, or a pattern such as %Y%m",
            )

    def _paired_labels(self) -> list[float]:
        """Each row's label or NaN, even if it came in another event."""
        labels = cells.numbers(self._role("label"), truth=True)[0].tolist()
        ids = cells.texts(self._role("id")).tolist()
        by_id = {id: y for id, y in zip(ids, labels, strict=True) if id and y == y}
        return [y if y == y else by_id.get(id, y) for id, y in zip(ids, labels, strict=True)]

    def _first_cells(self, name: str, count: int = FIRST_CELLS) -> FirstCells:
        rows, values = self.sample.rows[name][:count].tolist(), self.sample.cells[name][:count]
        labels, keys = ([column[row] for row in rows] for column in (self.labels, self.keys))
        return FirstCells(values.tolist(), labels, keys)

    def _judge_all(self) -> None:
        self.schema.yardstick = self._yardstick()
        for name in self.others:
            if not self.judge.judge(name, self._first_cells(name, 1), self.complete):
                self.judge.judge(name, self._first_cells(name), self.complete)
        if not self.schema.named(*USED):  # As with forecasts of a running total.
            for name in self.schema.named(kinds.COUNTER):
                self.schema.kinds[name] = self.judge.used_as(name)

    @np.errstate(all="ignore")
    def _yardstick(self) -> Yardstick:
        """From the labels, and from a few columns that are plainly forecasts."""
        judge, errors = self.judge, []
        known = [y for y in self.labels if math.isfinite(y)]
        plain = (n for n in self.others if not (judge.by_name(n) or judge.is_timelike(n)))
        for first in map(self._first_cells, islice(plain, 10 * judge.learner.blends)):
            values = cells.numbers(first.cells)[0]
            steps = np.diff(values := values[finite := np.isfinite(values)])
            if (values % 1).any() or ((steps > 0).any() and (steps < 0).any()):
                known += [] if known else values.tolist()
                errors.append(np.sqrt(np.mean((values - np.array(first.labels)[finite]) ** 2)))
        error = min(filter(math.isfinite, errors), default=math.nan)
        return Yardstick(min(known), max(known), float(error)) if known else Yardstick()

    def _find_classes(self) -> bool:
        """Read them off the first row of forecasts, in which each candidate's sum to one."""
        schema, labels = self.schema, self.judge.labels
        if labels.takes_text or not (labels.classifies or self.job.loss is None):
            return False
        starts = {name: self.sample.rows[name].item(0) for name in schema.named(*USED)}
        if (row := min(starts.values(), default=None)) is None:
            return False
        first = {n: cells.number(self.sample.cells[n].item(0)) for n in starts if starts[n] == row}
        label = cells.text(self._role("label")[row])
        if labels.classifies or schema.classes or cells.number(label, truth=True) is None:
            found = find_classes({name: p for name, p in first.items() if p is not None}, label)
            schema.classes = schema.classes or found
            schema.by_class = bool(found) and set(found) == set(schema.classes)
        if schema.by_class:
            schema.voters.clear()
        return schema.by_class

    def _find_label_fields(self) -> None:
        """Where predictions come without labels, what only comes beside labels is no forecast."""
        sample, used = self.sample, self.schema.named(*USED)
        labelled, by_id = sample.has(self._names("label")), bool(self._names("id"))
        linked_by = self._names("id") or (self._names("time") if self._names("issued") else [])
        links = cells.texts(sample.whole(linked_by))
        predictions = sample.has(used) & present(links) & ~labelled
        predicted = set(links[predictions].tolist())
        answers = labelled & np.array([link in predicted for link in links], bool)
        if not (answers.any() or 10 * predictions.sum() >= max(labelled.sum(), 1)):
            return
        self.schema.apart = True
        familiar = sample.has([n for n in used if predictions[sample.rows[n]].any()])
        answers = (answers & by_id) | (labelled & present(links) & ~familiar)
        for name in self.others:
            if answers[sample.rows[name]].all() and not self.judge.by_name(name):
                self.schema.kinds[name] = kinds.LABEL_FIELD
                self.schema.problems.pop(name, None)

    def _doubt_long_table(self) -> None:
        forecasts = self.sample.has(self.schema.named(*USED)).tolist()
        written = (map(str, self._role(role)) for role in ("time", "issued"))
        moments = [*compress(zip(self.keys, *written, strict=True), forecasts)]
        labels = [*compress(self.labels, forecasts)]
        if _repeat(moments, labels, timed=bool(self._names("time"))):
            for name in self.schema.named(kinds.TEXT):
                names = [*compress(map(str, self.sample.whole([name])), forecasts)]
                rows = set(zip(moments, map(str, labels), names, strict=True))
                if len(rows) >= 0.9 * len(names) and 2 * len(set(names)) <= len(names):
                    self.schema.problems[name] = _long_table(self.schema, name)
                    return

    def _doubt_percentages(self) -> None:
        """12% is 0.12, which is wrong if the other columns say 12 for the same thing."""
        names = self.schema.named("label", *USED)
        first = {name: self.sample.cells[name] for name in names if self.sample.cells[name].size}
        signed = {str(column[0]).endswith("%"): name for name, column in reversed(first.items())}
        if len(signed) < 2 or self.judge.probabilities:
            return
        name, other = signed[True], signed[False]
        size, plain = (np.nanmean(abs(cells.numbers(first[n])[0])) for n in (name, other))
        if plain > 10 * size:
            text = f"{shown(name)} has % signs, and {shown(other)} is on another scale without them"
            problem = InputProblem("ambiguous_numbers", f"{text}: write both alike")
            self.schema.problems[name] = problem


def _repeat(moments: Sequence[Any], labels: Sequence[Any], timed: bool = True) -> bool:
    """Whether the rows of each moment share one label, as those of a long table do."""
    known = [(moment, y) for moment, y in zip(moments, labels, strict=True) if y == y]
    sizes = Counter(known)
    one_label = not timed or len(sizes) == len({moment for moment, _ in known})
    shared = sum(size for size in sizes.values() if size > 1)
    return one_label and len({y for _, y in sizes}) > 1 and shared >= 0.9 * len(known)


def _long_table(schema: Schema, names: str) -> InputProblem:
    values = next(iter(schema.named(*USED)), "VALUES")
    return InputProblem(
        "long_table",
        f"rows repeat one label for each {shown(names)}, as in a long table: give "
        f"--pivot {shown(f'{names}={values}')}, or --key or --ignore if they are separate rounds",
    )
