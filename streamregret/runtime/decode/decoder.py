"""Checks raw records and turns them into events under a schema, a column at a time."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC
from functools import reduce
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.batches import LOOSE, PARSED, Batch, Column, Events, Reject, present
from streamregret.runtime.decode import cells, roles, times, zones
from streamregret.runtime.decode.cells import Cells, Floats, shown
from streamregret.runtime.decode.faults import Faults, InputProblem, Unreadable, reject
from streamregret.runtime.decode.features import Features
from streamregret.runtime.decode.kinds import FirstCells, Judge
from streamregret.runtime.decode.records import MAX_FIELDS, MAX_NAME, Table, read_table
from streamregret.runtime.decode.roles import among, find, fold, no_column
from streamregret.runtime.decode.schema import EMPTY, IGNORED, SERVED, USED, Schema, Summary
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import MODEL, Job, spans
from streamregret.runtime.logs import dsjson
from streamregret.runtime.logs import fields as log_fields
from streamregret.runtime.models.inputs import Inputs
from streamregret.runtime.ordering.pivot import NAME, VALUE
from streamregret.state import Stateful

_MOST_NOTED = 1_000
"""Columns with unreadable cells."""


class Decoder(Stateful, tag="decoder"):
    """Turns batches into events. The events do not depend on the format or on where batches end.

    Examples
    --------
    >>> from streamregret.runtime.batches import Partition
    >>> decoder = Decoder(Job(source="-"), Schema())
    >>> records = [b'{"Y": "3", "model": {"a": 2.5}, "city": "Oslo"}', b"not json"]
    >>> (events,), rejects = decoder.decode(Batch(Partition("-"), np.array([1, 2]), records))
    >>> list(events.rows()), events.labels, rejects[0].reason
    ([{'model.a': 2.5}], array([3.]), 'malformed')
    >>> print(decoder.summary)
    label: 'Y'
    candidates: 'model.a'
    left out, not numbers: 'city'
    """

    _stored = "schema trials events unreadable chosen required tolerated"
    _transient = "job fields features inputs needs_time header_checked"

    def __init__(self, job: Job, schema: Schema) -> None:
        self.events = 0
        self.unreadable: dict[str, Unreadable] = {}
        self.chosen = _chosen(job)
        self.take(job, schema)

    def take(self, job: Job, schema: Schema) -> None:
        """Go on under a schema that reads the events so far as the last one did."""
        self.schema = schema
        self.trials: dict[str, FirstCells] = {}
        self.configure(job)

    def configure(self, job: Job) -> bool:
        """Take the job's settings. Returns whether a flag now lets a column in or keeps one out."""
        job = dsjson.with_roles(job, self.schema) if self.schema.is_dsjson else job
        schema, changed = self.schema, [name for _, name in self.chosen ^ _chosen(job)]
        for name in [name for name in schema.kinds if among(name, changed)]:
            schema.kinds[name] = EMPTY
            for table in schema.problems, self.trials, self.unreadable:
                table.pop(name, None)
        if job.time_format:
            schema.problems = {n: p for n, p in schema.problems.items() if "time" not in p.kind}
            if schema.time_format in times.DAY_ZERO:  # It was only a guess.
                schema.time_format = None
        self.chosen, self.header_checked = _chosen(job), bool(job.join.labels)
        self.fields = roles.role_fields(job, schema.found)
        self.features = Features(Judge(job, schema), self.trials)
        self.inputs = None
        if job.learner == MODEL:
            self.inputs = Inputs(job, schema, self.fields, self.features.judge.row)
        by_time = bool(self.fields["issued"] or job.pivot)
        self.needs_time = by_time or bool(spans(job))
        # --labels implies --id id, which rows that meet by their time do not need.
        unneeded = ("--id", "id") if by_time and job.join.labels else None
        self.required = [pair for pair in roles.required_fields(job) if pair != unneeded]
        timed = self.needs_time or job.time or job.time_format
        self.tolerated = [*job.use, *([] if timed else self.fields["time"])]
        """The columns whose cells may be unreadable."""
        found: dict[str, Any] = {role: next(iter(self.fields[role]), None) for role in schema.found}
        schema.is_cost, log = bool(job.cost), self.features.judge.log
        if log and find_learner(job.learner).decides and not job.item:
            # So that the policy takes a row that lacks its propensity for a log's, too.
            items = log.named(log_fields.ITEM, schema.kinds)
            found["item"] = items[0] if len(items) == 1 else None
        if schema.classes:
            found |= {"classes": schema.classes, "loss": job.loss or "log"}
        self.job = msgspec.structs.replace(job, **found)
        """With what the schema adds to it."""
        return bool(changed)

    @property
    def summary(self) -> Summary:
        notes = (
            f"unreadable cells of {shown(name)}: {found.count:,}, first at {found.first}"
            for name, found in sorted(self.unreadable.items())[:5]
        )
        named = (name for flag, name in self.chosen if flag == "--segment")
        segments = [found for name in named for found in find(name, self.schema.kinds)]
        return self.schema.summary((*self._about_times(), *notes), segments)

    def _about_times(self) -> Iterator[str]:
        if (guessed := self.schema.time_format) in times.DAY_ZERO:
            yield f"times are read as with --time-format {guessed}; if not so, give another"
        if (zone := zones.first_zone(self.schema.named("time", "issued"))) is not UTC:
            yield f"times are read in {zone}, and reported in UTC"

    def problems(self) -> Iterator[InputProblem]:
        kinds = self.schema.kinds
        for flag, name in self.required if kinds else ():
            if not roles.has_column(flag, name, kinds):
                yield InputProblem("missing_column", no_column(flag, name, [*kinds]))
            elif flag == "--served" and SERVED not in kinds.values():
                kind = next((kinds[each] for each in find(name, kinds)), EMPTY)
                cause = "no probabilities" if "probabilities" in kind else "no numbers"
                yield InputProblem("unusable_column", f"{shown(name)} (--served) holds {cause}")
        yield from self.schema.problems.values()
        for name, found in self.unreadable.items():
            if cells.NOT_TEXT in found.first and kinds.get(name) in ("id", "key", "segment"):
                yield InputProblem("unreadable_cells", found.first)
            elif found.are_many(self.events) and not among(name, self.tolerated):
                leave = "--ignore leaves it out, and " * (kinds.get(name) in USED)
                cause = f"{found.count:,} cells of {shown(name)} cannot be read"
                remedy = f"{leave}--use {shown(name)} goes on without such cells"
                yield InputProblem(
                    "unreadable_cells", f"{cause}, first at {found.first} ({remedy})"
                )

    def decode(
        self, batch: Batch, where: Callable[[int], str] = "record {}".format
    ) -> tuple[list[Events], list[Reject]]:
        """The batch's good events, if it has any, and the rest. `where` describes an offset."""
        if batch.columns and not self.header_checked:
            self._check_header([*dict.fromkeys(chain(batch.columns, self.schema.kinds))])
        named = [*chain(*self.fields.values()), *filter(None, [self.job.served])]
        if self.inputs:
            table, rejects = self.inputs.table(batch)
        elif self.schema.is_dsjson:
            table, rejects = dsjson.read_dsjson(batch, self.job, set(map(fold, named)))
        else:
            table, rejects = read_table(batch, self.job.limits.record_bytes, set(map(fold, named)))
        if not len(table.rows):
            return [], sorted(rejects)
        faults = Faults()
        events = self._events(batch, table, faults)
        self._count_unreadable(events, faults, where)
        if bad := faults.rejected:
            rejects += [reject(batch, table.rows[row], *why) for row, why in bad.items()]
            events = events[np.delete(np.arange(len(events)), list(bad))]
        return [events] if events else [], sorted(rejects)

    def _check_header(self, names: list[str]) -> None:
        """A table says what columns it has, so a wrong name shows at once."""
        job, self.header_checked = self.job, True
        named = [
            (roles.target_flag(job), job.target),
            *self.required,
            *sorted(self.chosen),
        ]
        for flag, name in named:
            in_rows = job.pivot and flag in ("--target", "--served", "--use", "--ignore")
            if not (in_rows or roles.has_column(flag, name, names)):
                raise JobError(no_column(flag, name, names))

    def _events(self, batch: Batch, table: Table, faults: Faults) -> Events:
        found, rest = self._divide(table.columns)
        events = Events(batch.offsets[table.rows])
        one = {r: reduce(cells.merged, found[r], None) for r in found.keys() - {"time"}}
        events.ids, events.keys = (self._names(role, one[role], faults) for role in ("id", "key"))
        events.segments = self._names("segment", one["segment"], faults)
        logged = None if batch.timestamps is None else batch.timestamps[table.rows]
        self._read_time(events, found["time"], logged, faults)
        if one["pivot names"] is not None and one["pivot values"] is not None:
            one["label"] = self._read_long(events, one, faults)
        if one["label"] is not None:
            events.labels = self.features.labels.read(one["label"], faults)
        if self.inputs:
            issued = bool(self.fields["issued"])
            events.features[PARSED] = self.inputs.read(table, events, issued, faults)
        elif self.schema.is_dsjson:
            events.features[PARSED] = np.asarray(table.given)
            dsjson.note_undecoded(events.features[PARSED], faults)
        else:
            self.features.read(rest, table.loose, events, faults)
        limit = MAX_FIELDS if self.features.takes_text else self.job.limits.candidates
        if table.loose or len(events.features) > limit:
            _check_width(events, limit, faults, whole_table=batch.columns is not None)
        if self.fields["issued"]:
            self._read_issued(events, one["issued"], faults)
        if one["weight"] is not None:
            events.weights = self._weights(one["weight"], faults)
        self._check_whole(events, faults)
        return events

    def _divide(self, columns: Mapping[str, Cells]) -> tuple[dict[str, Any], dict[str, Cells]]:
        """Each role's columns, however they are spelt, and the columns that have no role."""
        found: dict[str, list[Cells]] = {role: [] for role in self.fields}
        spellings: dict[str, list[str]] = {}
        for name in columns:
            spellings.setdefault(fold(name), []).append(name)
        unclaimed = dict(columns)
        for role, fields in self.fields.items():
            for name in (n for f in fields for n in find(f, spellings.get(fold(f), ()))):
                found[role].append(columns[name])
                if roles.claims(self.job, role) and unclaimed.pop(name, None) is not None:
                    self.schema.kinds[name.strip()] = role
        rest: dict[str, Cells] = {}
        for name, column in unclaimed.items():
            rest[name.strip()] = cells.merged(rest.get(name.strip()), column)
        return found, rest

    def _names(self, role: str, column: Cells | None, faults: Faults) -> Column | None:
        if column is None:
            return None
        names = cells.texts(column)
        given = [*filter(None, names.tolist())]
        if max(map(len, given), default=0) > MAX_NAME or cells.NOT_TEXT in "".join(given):
            for row, name in enumerate(names):
                if name and len(name) > MAX_NAME:
                    faults.add(row, "too_large", f"the {role} is over {MAX_NAME:,} characters")
                elif name and cells.NOT_TEXT in name:
                    why = f"the {role} is {shown(name)}; {cells.hint(name)}"
                    faults.add_cell(row, self._column_of(role), name, why, "malformed")
        return names

    def _column_of(self, role: str) -> str:
        return next(iter(self.schema.named(role)), self.fields[role][0])

    def _weights(self, column: Cells, faults: Faults) -> Floats:
        weights, others = cells.numbers(column)
        for row in [*others, *np.flatnonzero((weights < 0) | np.isinf(weights)).tolist()]:
            why = f"the weight {shown(column[row])} is not a finite number from 0 up"
            faults.add_cell(row, self.fields["weight"][0], column[row], why, "bad_weight")
        return weights

    def _seconds(self, role: str, column: Cells, faults: Faults) -> Floats:
        format = self.job.time_format or self.schema.time_format
        seconds, wrong = times.read_times(column, format)
        # If only one of the two times names a zone, it holds for both.
        names = chain(self.fields[role], self.fields["time"], self.fields["issued"])
        if (zone := zones.first_zone(names)) is not UTC:
            seconds = zones.in_zone(seconds, column, zone, format not in (None, "seconds"))
        name = self._column_of(role) if wrong else ""
        for row, why in wrong.items():
            faults.add_cell(row, name, column[row], why, "bad_time" * self.needs_time)
        return seconds

    def _read_time(
        self, events: Events, columns: list[Cells], logged: Floats | None, faults: Faults
    ) -> None:
        """From the first column that has a time, or else from the log."""
        seconds = np.full(len(events), np.nan)
        if columns:
            seconds = self._seconds("time", written := times.joined(columns), faults)
            if self.job.output:
                events.stamps = cells.as_written(written)
        if logged is not None:
            seconds = np.where(np.isnan(seconds), logged, seconds)
        absent = np.isnan(seconds)
        for row in np.flatnonzero(absent).tolist() if self.needs_time else ():
            faults.add(row, "no_time", "it has no time, which the job needs; see --time")
        events.times = None if absent.all() else seconds

    def _read_issued(self, events: Events, column: Cells | None, faults: Faults) -> None:
        issued = np.full(len(events), np.nan)
        issued = issued if column is None else self._seconds("issued", column, faults)
        featured = events.featured()
        for row in np.flatnonzero(featured & np.isnan(issued)).tolist():
            faults.add(row, "no_time", "it does not say when it was forecast; see --issued")
        if events.times is not None:  # A label is known to a forecast made at its very time.
            events.issued = np.where(featured, issued, np.nextafter(events.times, -np.inf))

    def _read_long(self, events: Events, columns: Mapping[str, Any], faults: Faults) -> Any:
        """Give each row of a long table its one forecast. Returns the labels' cells."""
        names = self._names("pivot names", columns["pivot names"], faults)
        assert names is not None
        job, kinds, values = self.job, self.schema.kinds, columns["pivot values"]
        renamed, labels = {}, columns["label"]
        for name in dict.fromkeys(filter(None, names.tolist())):
            if fold(name) == fold(job.target):
                rows = np.where(names == name, cells.objects(cells.as_list(values)), np.array(None))
                kinds[name], labels = "label", cells.merged(labels, rows)
            elif among(name, job.ignore):
                kinds[name] = IGNORED
            else:
                kinds[name] = self.features.judge.used_as(name)
                renamed[name] = self.features.learner_name(name)
        events.features[NAME] = cells.objects([*map(renamed.get, names.tolist())])
        forecasts = self.features.column(self.fields["pivot values"][0], values, faults)
        events.features[VALUE] = np.where(present(events.features[NAME]), forecasts, np.nan)
        return labels

    def _count_unreadable(
        self, events: Events, faults: Faults, where: Callable[[int], str]
    ) -> None:
        noted = self.unreadable
        for row, name, why in sorted(faults.unreadable):
            if row in faults.rejected and faults.rejected[row][0] == "total":
                continue
            if name not in noted and len(noted) < _MOST_NOTED:
                noted[name] = Unreadable(f"{where(int(events.offsets[row]))}: {why}")
            if name in noted:
                noted[name].add(self.events + row)
        self.events += len(events)

    def _check_whole(self, events: Events, faults: Faults) -> None:
        """Reject what is neither a round, nor a prediction, nor a label for one."""
        job, labelled, keyless = self.job, events.has(events.labels), ~events.has(events.keys)
        answers = labelled & events.has(events.ids)
        if job.key and (job.id or self.schema.apart) and (answers & keyless).any():
            for name, column in events.features.items():  # A whole round would have its key.
                events.features[name] = column = column.copy()
                column[answers & keyless] = None
        featured = events.featured()
        by_time = bool(job.pivot) | (labelled & bool(job.issued))
        for row in np.flatnonzero(~featured & ~answers & ~by_time).tolist():
            lacks = "label" if events.ids is not None and events.ids[row] else "id to join it by"
            hint = "class names need --classes" if lacks == "label" else "see --id"
            faults.add(row, "no_features", f"it has no forecast or feature, and no {lacks}; {hint}")
        if job.key:
            for row in np.flatnonzero(keyless & (featured | ~answers)).tolist():
                faults.add(row, "no_key", f"no {shown(job.key)}")


def _chosen(job: Job) -> set[tuple[str, str]]:
    named = {"--use": job.use, "--ignore": job.ignore, "--segment": (job.segment,)}
    return {(flag, name) for flag, names in named.items() for name in names if name}


def _check_width(events: Events, limit: int, faults: Faults, whole_table: bool) -> None:
    widths = np.zeros(len(events), int)
    for name, column in events.features.items():
        widths += [len(x or ()) for x in column] if name == LOOSE else present(column)
    why = f"more than {limit:,} candidates at once (limits.candidates)"
    if whole_table and widths.min() > limit:
        raise JobError(f"the table has {why}")
    for row in np.flatnonzero(widths > limit).tolist():
        faults.add(row, "too_large", why)
