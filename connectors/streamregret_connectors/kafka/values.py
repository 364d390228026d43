"""Turns the values of records into plain JSON."""

import base64
import dataclasses
from collections.abc import Callable

from streamregret.runtime.batches import Batch, Partition, Reject
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret_connectors.kafka.registry import (
    FRAME,
    Registry,
    UnreadableSchema,
    is_framed,
    schema_id,
)


class Values:
    """Rejects a damaged record, but stops at sound ones that it cannot read.

    Once their offsets were committed, a run with better settings would not see them. So they are
    passed over only if there is a dead-letter output to keep them.
    """

    def __init__(
        self, job: Job, registry: Registry | None, describe: Callable[[Partition, int], str]
    ) -> None:
        self.job = job
        self.registry = registry if job.format == "avro" else None
        self.describe = describe
        self._has_read = False

    def to_json(self, batch: Batch) -> Batch:
        """The batch with each record as JSON, less those that cannot be read."""
        if not self.registry and min(filter(None, batch.records), default=b"{")[0]:
            self._has_read |= any(batch.records)
            return batch  # No record starts with a zero.
        convert = self.registry.to_json if self.registry else _unframed
        reason = "not_avro" if self.registry else "malformed"
        records, kept, rejects = [], [], []
        for row, record in enumerate(batch.records):
            try:
                records.append(record if record is None else convert(record))
                kept.append(row)
            except JobError:
                raise
            except ValueError as error:
                text = base64.b64encode(record or b"").decode()
                rejects.append(Reject(int(batch.offsets[row]), reason, str(error), text))
                if isinstance(error, UnreadableSchema):
                    self._stop_unless_kept(batch.partition, rejects[-1])
        self._has_read |= any(records)
        if rejects and not (self.registry or self._has_read):  # No stray: the format is wrong.
            self._stop_unless_kept(batch.partition, rejects[0])
        return dataclasses.replace(batch.take(kept), records=records, rejects=rejects)

    def _stop_unless_kept(self, partition: Partition, reject: Reject) -> None:
        if not self.job.dead_letter:
            raise JobError(
                f"{self.describe(partition, reject.offset)}: {reject.detail}. "
                "To set such records aside and go on, give --dead-letter"
            )


def _unframed(record: bytes) -> bytes:
    if not is_framed(record):
        return record
    if (text := record[FRAME:].strip()).startswith(b"{") and text.endswith(b"}"):
        return text
    if not schema_id(record):  # Ids start at 1, so it is only damaged.
        return record
    raise ValueError(
        f"it is in a schema registry's framing (schema {schema_id(record)}) and is not JSON: "
        "Avro needs --format avro and --schema-registry, and Protobuf cannot be read"
    )
