"""Tells whether a partition is still the log that was read, by its topic's id and last records."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kafka import TopicPartition

from streamregret.runtime.batches import Partition
from streamregret.runtime.errors import JobError
from streamregret_connectors.kafka.clients import Cluster
from streamregret_connectors.kafka.consumer import Consumer

TAIL = 3
"""More than one, since in another log any one offset may be a transaction's marker."""


class Trace(NamedTuple):
    offset: int
    timestamp: int | None
    digest: int

    @classmethod
    def of(cls, record: Any) -> "Trace":
        digest = zlib.crc32(record.value or b"", zlib.crc32(record.key or b""))
        return cls(record.offset, record.timestamp, digest)


class Bookmarks:
    def __init__(self, cluster: Cluster, consumer: Consumer, patience: float) -> None:
        self.cluster = cluster
        self.consumer = consumer
        self.patience = patience
        self.servers = sorted(cluster.servers.split(","))
        self.ids = {topic: consumer.topic_id(topic) for topic in cluster.topics}
        self.tails: dict[Partition, list[Trace]] = {}

    def note(self, partition: Partition, records: Sequence[Any]) -> None:
        if _differ(self.ids[partition.topic], self.consumer.topic_id(partition.topic)):
            raise _made_anew(partition.topic, "it has another id")
        if records:
            self.tails[partition] = list(map(Trace.of, records[-TAIL:]))

    def of(self, partitions: Iterable[Partition]) -> dict[str, Any]:
        tails = [[*p, [list(trace) for trace in self.tails.get(p, ())]] for p in partitions]
        return {"servers": self.servers, "ids": self.ids, "tails": tails}

    def resume(self, bookmark: dict[str, Any]) -> None:
        """A mirror at another address has ids of its own, and may have its own timestamps."""
        mirror = not set(bookmark["servers"]) & set(self.servers)
        for topic, id in bookmark["ids"].items():
            if not mirror and _differ(id, self.ids.get(topic)):
                raise _made_anew(topic, "it has another id")
        brief = {"fetch_max_wait_ms": 1, "max_poll_records": TAIL}
        with self.cluster.translating("Read"), self.cluster.consumer(**brief) as consumer:
            for topic, number, stored in bookmark["tails"]:
                partition, tail = Partition(topic, number), [Trace(*trace) for trace in stored]
                for now in self._read_again(consumer, partition, tail) if tail else ():
                    if not any(_matches(now, trace, mirror) for trace in tail):
                        where = f"partition {number}, offset {now.offset}"
                        raise _made_anew(topic, f"{where} is not the record that was read")
                self.tails[partition] = tail

    def _read_again(self, reader: Consumer, at: Partition, tail: list[Trace]) -> list[Trace]:
        """Those records in the tail's span that retention and compaction have left."""
        reader.assign([partition := TopicPartition(*at)])
        start = max(tail[0].offset, reader.beginning_offsets([partition])[partition])
        stop = min(tail[-1].offset + 1, reader.end_offsets([partition])[partition])
        return list(map(Trace.of, reader.between(partition, start, stop, self.patience)))


def _matches(now: Trace, before: Trace, mirror: bool) -> bool:
    return (now._replace(timestamp=before.timestamp) if mirror else now) == before


def _differ(id: str | None, other: str | None) -> bool:
    return bool(id and other) and id != other


def _made_anew(topic: str, sign: str) -> JobError:
    return JobError(
        f"the topic {topic} was made anew since it was read ({sign}), so its offsets mean other "
        "records: start again with a new checkpoint"
    )
