"""Checks raw records and turns them into events, a column at a time."""

from collections.abc import Mapping
from functools import reduce
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from streamregret.runtime.batches import LOOSE, Batch, Column, Events, Reject, present
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.asides import Asides
from streamregret.runtime.decode.cells import Cells, shown
from streamregret.runtime.decode.counters import Counters
from streamregret.runtime.decode.faults import Faults, reject
from streamregret.runtime.decode.features import Features
from streamregret.runtime.decode.labels import Labels
from streamregret.runtime.decode.records import MAX_FIELDS, MAX_NAME, Table, read_table
from streamregret.runtime.decode.roles import Summary, among, find, fold, no_column, role_fields
from streamregret.runtime.decode.times import Times
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.state import Stateful

_ORDER = ("label", "time", "id", "key", "served", "candidates", "features")
_COUNTS = "left out, a row number or id"
_ASIDE = "left out, only beside labels"


class Decoder(Stateful, tag="decoder"):
    """Turns batches into events. The events do not depend on the format or on where batches end.

    Examples
    --------
    >>> from streamregret.runtime.batches import Partition
    >>> decoder = Decoder(Job(source="-"), takes_text=False)
    >>> records = [b'{"Y": "3", "model": {"a": 2.5}, "city": "Oslo"}', b"not json"]
    >>> (events,), rejects = decoder.decode(Batch(Partition("-"), np.array([1, 2]), records))
    >>> list(events.rows()), events.labels, rejects[0].reason
    ([{'model.a': 2.5}], array([3.]), 'malformed')
    >>> print(decoder.roles)
    label: 'Y'
    candidates: 'model.a'
    left out, not numbers: 'city'
    """

    _stored = """
        fields required max_bytes max_features times labels features joins asides counters
        unreadable first_unreadable
    """

    def __init__(self, job: Job, takes_text: bool) -> None:
        self.fields = role_fields(job)
        named = {"--time": job.time, "--id": job.id, "--key": job.key, "--served": job.served}
        required = [("--target", job.target), *named.items(), *(("--use", n) for n in job.use)]
        required += [("--ignore", name) for name in job.ignore]
        self.required = [] if job.join.labels else [(flag, n) for flag, n in required if n]
        self.max_bytes = job.limits.record_bytes
        self.max_features = MAX_FIELDS if takes_text else job.limits.candidates
        self.times = Times(job)
        self.labels = Labels(job, takes_text)
        self.features = Features(job, self.labels, takes_text)
        self.joins = bool(job.id)
        # These two are for the events once they are in order.
        self.asides = Asides()
        self.counters = Counters(self.features.use, enabled=not takes_text)
        self.unreadable = 0
        self.first_unreadable = ""

    def adopt(self, fresh: "Decoder") -> None:
        """Take the settings of a decoder that was made for the job as it is now."""
        for name in "fields", "required", "max_bytes", "max_features", "joins":
            setattr(self, name, getattr(fresh, name))
        self.times.needed = fresh.times.needed
        self.features.adopt(fresh.features)
        self.counters.want(fresh.features.use)

    @property
    def roles(self) -> Summary:
        taken: dict[str, list[str]] = {role: [] for role in _ORDER}
        unfit = dict.fromkeys(self.counters.found, _COUNTS) | dict.fromkeys(
            self.asides.found, _ASIDE
        )
        for name, role in self.features.roles().items():
            taken.setdefault(unfit.get(name, role), []).append(name)
        taken["classes"] = list(self.labels.classes)
        warnings = [*self.features.doubts(), *self.times.doubts()]
        if self.unreadable:
            warnings.append(f"cells taken as empty: {self.unreadable:,}; {self.first_unreadable}")
        return Summary({r: tuple(names) for r, names in taken.items() if names}, tuple(warnings))

    def settle(self, job: Job) -> Job:
        """The job, with the classes that the first event showed."""
        if not self.labels.classes:
            return job
        return msgspec.structs.replace(job, classes=self.labels.classes, loss=job.loss or "log")

    def decode(self, batch: Batch) -> tuple[list[Events], list[Reject]]:
        """The batch's good events, if it has any, and the rest."""
        if batch.columns:
            self._require(batch.columns)
        named = [*chain(*self.fields.values()), *filter(None, [self.features.served])]
        table, rejects = read_table(batch, self.max_bytes, set(map(fold, named)))
        if not len(table.rows):
            return [], sorted(rejects)
        faults = Faults()
        events = self._events(batch, table, faults)
        self._count_unreadable(events, faults)
        if bad := faults.rejected:
            rejects += [reject(batch, table.rows[row], *why) for row, why in bad.items()]
            events = events[np.delete(np.arange(len(events)), list(bad))]
        return [events] if events else [], sorted(rejects)

    def _require(self, columns: Mapping[str, Cells]) -> None:
        for flag, name in self.required:
            stem = flag in ("--use", "--ignore") and any(among(other, [name]) for other in columns)
            stem |= flag == "--served" and any(other.startswith(name) for other in columns)
            if not (stem or find(name, columns)):
                raise JobError(no_column(flag, name, list(columns)))

    def _events(self, batch: Batch, table: Table, faults: Faults) -> Events:
        found, rest = self._divide(table.columns)
        events = Events(batch.offsets[table.rows])
        ids, keys, labels = (reduce(cells.merged, found[r], None) for r in ("id", "key", "label"))
        events.ids, events.keys = _names("id", ids, faults), _names("key", keys, faults)
        logged = None if batch.timestamps is None else batch.timestamps[table.rows]
        events.times = self.times.read(found["time"], logged, len(events), faults)
        rest = self.features.choose(rest)
        self.labels.seek_classes(self.features.rows(rest, table.loose), labels)
        if labels is not None:
            events.labels = self.labels.read(labels, faults)
        events.features = self.features.read(rest, faults)
        if table.loose:
            events.features[LOOSE] = self.features.read_loose(table.loose, faults)
        if table.loose or len(events.features) > self.max_features:
            self._check_width(events, faults, whole_table=batch.columns is not None)
        self._check_whole(events, list(table.columns), faults)
        return events

    def _divide(self, columns: Mapping[str, Cells]) -> tuple[dict[str, Any], dict[str, Cells]]:
        """Each role's columns, however they are spelt, and the columns that have no role."""
        found: dict[str, list[Cells]] = {role: [] for role in self.fields}
        rest = dict(columns)
        for role, fields in self.fields.items():
            for name in (name for field in fields for name in find(field, columns)):
                found[role].append(columns[name])
                if rest.pop(name, None) is not None:
                    self.features.taken[name.strip()] = role
        return found, rest

    def _count_unreadable(self, events: Events, faults: Faults) -> None:
        kept = [(row, why) for row, why in faults.unreadable if row not in faults.rejected]
        if kept and not self.unreadable:
            row, why = min(kept)
            self.first_unreadable = f"the first is in record {events.offsets[row]}, where {why}"
        self.unreadable += len(kept)

    def _check_width(self, events: Events, faults: Faults, whole_table: bool) -> None:
        widths = np.zeros(len(events), int)
        for name, column in events.features.items():
            widths += [len(x or ()) for x in column] if name == LOOSE else present(column)
        why = f"more than {self.max_features:,} candidates at once (limits.candidates)"
        if whole_table and widths.min() > self.max_features:
            raise JobError(f"the table has {why}")
        for row in np.flatnonzero(widths > self.max_features).tolist():
            faults.add(row, "too_large", why)

    def _check_whole(self, events: Events, names: list[str], faults: Faults) -> None:
        """Reject what is neither a round, nor a prediction, nor a label for one."""

        def has(column: Column | None) -> Any:
            return np.zeros(len(events), bool) if column is None else present(column)

        featured, answers = events.featured(), has(events.ids) & has(events.labels)
        for row in np.flatnonzero(~featured & ~answers).tolist():
            lacks = "label" if events.ids is not None and events.ids[row] else "id to join it by"
            hint = "class names need --classes" if lacks == "label" else "see --id"
            faults.add(row, "no_features", f"it has no forecast or feature, and no {lacks}; {hint}")
        for key in self.fields["key"]:
            why = no_column("--key", key, names) if events.keys is None else f"no {shown(key)}"
            for row in np.flatnonzero(
                featured & ~has(events.keys) & ~(answers & self.joins)
            ).tolist():
                faults.add(row, "no_key", why)


def _names(role: str, column: Cells | None, faults: Faults) -> Column | None:
    if column is None:
        return None
    names = cells.texts(column)
    if max(map(len, filter(None, names.tolist())), default=0) > MAX_NAME:
        for row, name in enumerate(names):
            if name and len(name) > MAX_NAME:
                faults.add(row, "too_large", f"the {role} is over {MAX_NAME:,} characters")
    return names
