"""Reads a file that has a row of features for each item."""

import contextlib
import math
import re
from typing import Any

from streamregret.runtime.decode import cells
from streamregret.runtime.decode.records import read_table
from streamregret.runtime.decode.roles import ITEM_NAMES, among, find, no_column
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.logs.decisions import Fields
from streamregret.runtime.protocols import open_source

_INDEX = re.compile(r"(?i)|unnamed: \d+|__index_level_\d+__")
"""How pandas heads the column of row numbers."""


def read_items(job: Job) -> dict[str, Fields]:
    """The features by id of the job's `items`. The ids are in a column named as in the log."""
    if job.items is None:
        return {}
    reading = Job(
        source=job.items, learner="logs", item=job.item, encoding=job.encoding, decimal=job.decimal
    )
    ids, items = [*filter(None, [job.item]), *ITEM_NAMES, "id"], {}
    with contextlib.closing(open_source(job.items, reading)) as source:
        if not source.is_file:
            raise JobError(f"--items is a file, not {job.items}")
        while not source.finished:
            for batch in source.poll():
                table, rejects = read_table(batch, job.limits.record_bytes, ())
                for bad in (*batch.rejects, *rejects):
                    raise JobError(f"{source.describe(batch.partition, bad.offset)}: {bad.detail}")
                for row, offset in enumerate(batch.offsets.tolist()):
                    x = {name: column[row] for name, column in table.columns.items()}
                    x |= table.loose[row] if table.loose else {}
                    if not (found := [name for id in ids for name in find(id, x)]):
                        raise JobError(no_column("--items", ids[0], [*x]))
                    if (id := cells.text(x.pop(found[0]))) is None or id in items:
                        where = source.describe(batch.partition, offset)
                        raise JobError(f"{where}: each item needs an id of its own")
                    items[id] = _features(x, job)
    return items


def _features(x: Fields, job: Job) -> Fields:
    kept = (name for name in x if not (_INDEX.fullmatch(name.strip()) or among(name, job.ignore)))
    return {name.strip(): value for name in kept if (value := _value(x[name])) is not None}


def _value(cell: Any) -> Any:
    if (number := cells.number(cell, truth=True)) is None:
        return cells.structured(cell)
    return float(number) if math.isfinite(number) else None
