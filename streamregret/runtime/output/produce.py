"""Replays a file into a topic."""

import contextlib
import logging

from streamregret.runtime.batches import DEFAULT, Batch, Reject
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.records import read_table
from streamregret.runtime.decode.roles import find, fold, no_column
from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job
from streamregret.runtime.output.lines import json_lines
from streamregret.runtime.protocols import open_sink, open_source
from streamregret.runtime.task_state import FIRST_REJECTS

log = logging.getLogger("streamregret")


def produce(job: Job) -> int:
    """Send each record of `job.source` to `job.output` as JSON, and return how many were sent.

    Records are partitioned by `job.key`, or else `job.id`. With neither they all go to one
    partition, which keeps their order.
    """
    if not job.output:
        raise JobError("there is no topic to produce to")
    sent = skipped = 0
    try:
        with (
            contextlib.closing(open_source(job.source, job)) as source,
            contextlib.closing(open_sink(job.output, job)) as sink,
        ):
            sink.write_records([], [])  # Refused by a sink that is not a log, before it is emptied.
            sink.start(None)
            while not source.finished:
                for batch in source.poll():
                    keys, values, rejects = _records(batch, job)
                    sink.write_records(keys, values)
                    sink.flush()
                    for reject in rejects[: max(0, FIRST_REJECTS - skipped)]:
                        where = source.describe(batch.partition, reject.offset)
                        log.warning("Not sent: %s: %s", where, reject.detail)
                    sent, skipped = sent + len(values), skipped + len(rejects)
    except Unavailable as error:
        raise JobError(f"{error}, after {sent:,} records") from error
    if skipped > FIRST_REJECTS:
        log.warning("Not sent: %d records in all", skipped)
    return sent


def _records(batch: Batch, job: Job) -> tuple[list[bytes], list[bytes], list[Reject]]:
    field = job.key or job.id
    table, rejects = read_table(batch, job.limits.record_bytes, [fold(field or "")])
    found = find(field, table.columns) if field else []
    if batch.columns is None:
        values = [batch.records[row] or b"" for row in table.rows]
    elif field and not found:
        raise JobError(no_column("--key", field, list(batch.columns)))
    else:
        values = json_lines(batch.columns).splitlines()
    keys = cells.texts(table.columns[found[0]]) if found else [None] * len(values)
    return [(key or DEFAULT).encode() for key in keys], values, [*batch.rejects, *rejects]
