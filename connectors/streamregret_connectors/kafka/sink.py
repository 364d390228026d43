"""Writes rows to a topic as JSON, keyed by their stream."""

import time
from collections.abc import Sequence

import msgspec

from streamregret.runtime.batches import Rows
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, duration
from streamregret.runtime.output.lines import json_lines
from streamregret.runtime.protocols import Sink
from streamregret_connectors.kafka.clients import Cluster, home
from streamregret_connectors.kafka.producer import Producer

LARGEST_RECORD = 900_000
"""Under the 1 MiB that brokers take by default. One larger record would fail all after it."""
LONGEST_TEXT = 30_000


class TopicSink(Sink):
    """Sends through a producer that something else owns."""

    shared = True

    def __init__(self, cluster: Cluster, producer: Producer, timeout: float) -> None:
        self.timeout = timeout
        self.cluster = cluster
        self.topic = cluster.topic
        self.producer = producer
        self.failure: Exception | None = None

    def start(self, position: int | None) -> None:
        with self.cluster.using("Write"):
            self.producer.partitions_for(self.topic)

    def write(self, rows: Rows) -> None:
        values = json_lines(rows).splitlines()
        keys = (
            [name.encode() for name in rows["stream"]] if "stream" in rows else [None] * len(values)
        )
        self.write_records(keys, [v if len(v) <= LARGEST_RECORD else _cut(v) for v in values])

    def write_records(self, keys: Sequence[bytes | None], values: Sequence[bytes]) -> None:
        with self.cluster.using("Write"):
            # Remembering each key's partition, as the client does not, takes 30% off `produce`.
            partitions, now = len(self.producer.partitions_for(self.topic)), int(1000 * time.time())
            send, fail = self.producer.send, self._fail
            for key, value in zip(keys, values, strict=True):
                partition = None if key is None else home(key, partitions)
                send(self.topic, value, key, None, partition, now).add_errback(fail)

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or error

    def flush(self) -> int:
        with self.cluster.using("Write"):
            self.producer.flush(self.timeout)
            if self.failure:
                raise self.failure
        return 0


class KafkaSink(TopicSink):
    """Has a producer of its own, which retries for ever, so it delivers at least once."""

    def __init__(self, url: str, job: Job) -> None:
        cluster = Cluster(url, job)
        super().__init__(cluster, cluster.connect(Producer), duration(job.commit_timeout))

    def _fail(self, error: Exception) -> None:
        super()._fail(JobError(f"{self.cluster.url} refused a record: {error}"))

    def close(self) -> None:
        self.producer.abandon()


def _cut(value: bytes) -> bytes:
    record = msgspec.json.decode(value)
    cut = {name: cell[:LONGEST_TEXT] for name, cell in record.items() if isinstance(cell, str)}
    return msgspec.json.encode(record | cut | {"truncated": True})
