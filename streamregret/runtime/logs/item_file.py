"""Reads a file that has a row of features for each item."""

import contextlib
import logging
import math
import re
from collections.abc import Iterator
from typing import Any

from streamregret.runtime.decode import cells
from streamregret.runtime.decode.faults import heads_totals
from streamregret.runtime.decode.records import read_table
from streamregret.runtime.decode.roles import among, find, no_column
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.logs.decisions import Fields
from streamregret.runtime.protocols import Source, open_source, scheme

log = logging.getLogger("streamregret")

_NO_COLUMN = re.compile("no column is called|a table with a column called")
_INDEX = re.compile(r"(?i)|unnamed: \d+|__index_level_\d+__")
"""How pandas heads the column of row numbers."""


def read_items(job: Job) -> dict[str, Fields]:
    """The features by id of the job's `items`. The ids are in a column named as in the log."""
    if job.items is None:
        return {}
    failures = []
    for id in *filter(None, [job.item]), "item_id", "item", "id":
        try:
            return _read(job.items, id, job)
        except JobError as error:
            failures.append(str(error).replace("(--target)", "(--items)"))
    raise JobError(min(failures, key=lambda text: bool(_NO_COLUMN.search(text))))


def _read(path: str, id_column: str, job: Job) -> dict[str, Fields]:
    # A table's header is known by the target, and only `item` is kept from passing for a number.
    named: dict[str, Any] = {"target": id_column, "item": id_column, "learner": "logs"}
    reading, items = Job(source=path, encoding=job.encoding, decimal=job.decimal, **named), {}
    if scheme(path) != "file":
        raise JobError(f"--items is a file, not {path}")
    with contextlib.closing(open_source(path, reading)) as source:
        for where, x in _rows(source, job):
            if not (found := find(id_column, x)):
                raise JobError(f"{where}: {no_column('--items', id_column, [*x])}")
            if (id := cells.text(x.pop(found[0]))) is None or id in items:
                raise JobError(f"{where}: each item needs an id of its own")
            items[id] = _features(x, job)
            if cells.NOT_TEXT in id:
                raise JobError(f"{where}: the id is {cells.shown(id)}; {cells.hint(id)}")
    if items and heads_totals(last := next(reversed(items))):
        log.warning("Left out the last row of %s, %r, as a row of totals.", path, last)
        del items[last]
    if not items:
        raise JobError(f"{path} (--items) has no items")
    return items


def _rows(source: Source, job: Job) -> Iterator[tuple[str, Fields]]:
    while not source.finished:
        for batch in source.poll():
            table, rejects = read_table(batch, job.limits.record_bytes, ())
            for bad in *batch.rejects, *rejects:
                raise JobError(f"{source.describe(batch.partition, bad.offset)}: {bad.detail}")
            for row, offset in enumerate(batch.offsets.tolist()):
                x = {name: column[row] for name, column in table.columns.items()}
                x |= table.loose[row] if table.loose else {}
                yield source.describe(batch.partition, offset), x


def _features(x: Fields, job: Job) -> Fields:
    kept = (name for name in x if not (_INDEX.fullmatch(name.strip()) or among(name, job.ignore)))
    return {name.strip(): value for name in kept if (value := _value(x[name])) is not None}


def _value(cell: Any) -> Any:
    if (number := cells.number(cell, truth=True)) is None:
        return cells.structured(cell)
    return float(number) if math.isfinite(number) else None
