"""Checkpoints in a compacted topic: one partition, and one transactional id, for each task.

A record is cut into chunks, under the keys `NAME/0`, `NAME/1` and so on. Each transaction ends with
an empty chunk under the key `/end`, which counts all those that the checkpoint now has.
"""

import logging
import struct
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from kafka import TopicPartition

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, checkpoint_interval, duration
from streamregret.runtime.protocols import FOLLOW_SECONDS, Change, Checkpoint, Sink, Slot, Store
from streamregret.runtime.task import LONGEST_INTERVAL
from streamregret.state import CheckpointError
from streamregret_connectors.kafka.checkpoint_topic import prepare
from streamregret_connectors.kafka.clients import Cluster
from streamregret_connectors.kafka.producer import Producer
from streamregret_connectors.kafka.sink import LARGEST_RECORD, TopicSink

log = logging.getLogger("streamregret")

CHUNK = struct.Struct("<II")
"""What comes before each chunk's bytes: its number, and how many there are."""
END = b"/end"
GLANCE_MS = 1
LONGEST_LOOK = 256
"""Offsets read at once when looking back, unless more chunks than this are still to be found."""


class KafkaStore(Store):
    shared = True

    def __init__(self, url: str, job: Job) -> None:
        self.job = job
        self.cluster = Cluster(url, job)
        self.topic = self.cluster.topic
        self.timeout = duration(job.commit_timeout)
        self._prepared = False

    def read_all(self) -> Iterator[Checkpoint]:
        with self.cluster.translating("Read"), self.cluster.consumer() as consumer:
            if self.topic in consumer.topics():
                for number in sorted(consumer.partitions_for_topic(self.topic)):
                    if chunks := self._read_latest(consumer, TopicPartition(self.topic, number))[0]:
                        yield _joined(chunks)

    def follow(self, wanted: Callable[[str], bool]) -> Generator[list[Checkpoint] | None]:
        """The first task's checkpoint, kept up to date by reading each change once."""
        partition, prompt = TopicPartition(self.topic, 0), {"fetch_min_bytes": 1}
        with self.cluster.translating("Read"), self.cluster.consumer(**prompt) as consumer:
            while self.topic not in consumer.topics():
                yield []
                time.sleep(5 * FOLLOW_SECONDS)
            chunks, end = self._read_latest(consumer, partition)
            consumer.seek(partition, end)
            uncommitted: dict[bytes, bytes] = {}
            changed = True
            while True:
                chunks = {k: chunk for k, chunk in chunks.items() if chunk and wanted(_name(k))}
                yield ([_joined(dict(chunks))] if chunks else []) if changed else None
                changed = False
                if not (records := consumer.poll(GLANCE_MS).get(partition, ())):
                    time.sleep(FOLLOW_SECONDS)  # Not every broker makes an empty fetch wait.
                for record in records:
                    uncommitted[record.key] = record.value
                    if record.key == END:
                        chunks, uncommitted, changed = chunks | uncommitted, {}, True

    def _read_latest(self, consumer: Any, partition: Any) -> tuple[dict[bytes, bytes], int]:
        """The last checkpoint's chunks, and the offset after them."""
        while True:
            end = consumer.end_offsets([partition])
            try:
                return self.read(consumer, partition, end[partition]), end[partition]
            except CheckpointError:  # Compaction removes a chunk once a later one replaces it.
                if consumer.end_offsets([partition]) == end:
                    raise

    def claim(self, number: int, slots: int) -> Slot:
        # To make it again if it vanished would be to start afresh, and repeat every output.
        prepare(self.cluster, slots, create=not self._prepared)
        self._prepared = True
        return KafkaSlot(self, TopicPartition(self.topic, number))

    def read(self, consumer: Any, partition: Any, end: int) -> dict[bytes, bytes]:
        """By key, the chunks of the last checkpoint before `end`.

        Older ones may await compaction, so look back from there until all have been found.
        """
        consumer.assign([partition])
        first = consumer.beginning_offsets([partition])[partition]
        latest: dict[bytes, bytes | None] = {}
        span, start, missing = 4, end, None
        while start > first and missing != 0:
            start, stop = max(first, start - span), start
            for record in reversed(consumer.between(partition, start, stop, self.timeout)):
                missing = self._count(record.value) if missing is None else missing
                if missing and record.key not in latest:
                    latest[record.key], missing = record.value, missing - bool(record.value)
            span = max(missing or 0, min(2 * span, LONGEST_LOOK))
        if missing:
            raise CheckpointError(f"the checkpoint in {self.cluster.url} is missing some chunks")
        return {key: chunk for key, chunk in reversed(latest.items()) if chunk}

    def _count(self, chunk: bytes | None) -> int:
        number, count = CHUNK.unpack_from((chunk or b"").ljust(CHUNK.size))
        if number != count - 1:
            raise JobError(f"{self.cluster.url} holds something other than checkpoints")
        return int(count)


class KafkaSlot(Slot):
    """Always has a transaction open, which `commit` ends."""

    def __init__(self, store: KafkaStore, partition: Any) -> None:
        self.store = store
        self.cluster = store.cluster
        self.partition = partition
        self.keys: dict[str, list[bytes]] = {}
        """The chunks that each record has."""
        longest = max(checkpoint_interval(store.job), LONGEST_INTERVAL) + 2 * store.timeout
        self.producer: Producer = self.cluster.connect(
            Producer,
            transactional_id=f"streamregret-{partition.topic}-{partition.partition}",
            batch_size=LARGEST_RECORD,
            transaction_timeout_ms=int(1000 * longest),
        )
        try:
            with self.cluster.translating():
                self.producer.init_transactions()  # Fences the last owner, before we read.
                self.producer.begin_transaction()
        except BaseException:
            self.close()
            raise

    def read(self) -> Checkpoint | None:
        # The last owner's commit may not be stable yet, so wait for all that has been written.
        with self.cluster.translating("Read"):
            with self.cluster.consumer(isolation_level="read_uncommitted") as consumer:
                end = consumer.end_offsets([self.partition])[self.partition]
            with self.cluster.consumer() as consumer:
                chunks = self.store.read(consumer, self.partition, end)
        self.keys = _by_name(chunks)
        return _joined(chunks) or None

    def update(self, changes: Iterable[Change]) -> None:
        topic, number = self.partition

        def send(value: bytes | None, key: bytes) -> None:
            # One that fails at once never joins the transaction, which would commit without it.
            if (sent := self.producer.send(topic, value, key, partition=number)).failed():
                raise sent.exception

        with self.cluster.translating("Write"):
            for name, data in changes:
                starts = range(0, len(data := data or b""), LARGEST_RECORD)
                keys = [f"{name}/{i}".encode() for i in range(len(starts))]
                for i, start in enumerate(starts):
                    send(CHUNK.pack(i, len(keys)) + data[start : start + LARGEST_RECORD], keys[i])
                for key in set(self.keys.pop(name, ())).difference(keys):
                    send(None, key)
                if keys:
                    self.keys[name] = keys
            count = 1 + sum(map(len, self.keys.values()))
            send(CHUNK.pack(count - 1, count), END)
            self.producer.commit_within(self.store.timeout)
            self.producer.begin_transaction()

    def sink(self, url: str) -> Sink | None:
        if url.startswith("kafka://"):
            cluster = Cluster(url, self.store.job)
            if set(cluster.servers.split(",")) == set(self.cluster.servers.split(",")):
                return TopicSink(cluster, self.producer, self.store.timeout)
            log.warning("%s is not on the checkpoint's brokers, so a failure may repeat rows", url)
        return None

    def close(self) -> None:
        self.producer.abandon()


def _name(key: bytes) -> str:
    return key.rpartition(b"/")[0].decode(errors="replace")


def _by_name(chunks: dict[bytes, bytes]) -> dict[str, list[bytes]]:
    """Each record's keys, in order. Format 1 has one record, whose keys are bare numbers."""
    keys: dict[str, list[bytes]] = {}
    for key in chunks:
        if key != END:
            keys.setdefault(_name(key), []).append(key)
    return keys


def _joined(chunks: dict[bytes, bytes]) -> dict[str, bytes]:
    """The records by name. It empties `chunks`, so that the checkpoint is in memory only once."""
    return {
        name: b"".join(memoryview(chunks.pop(key))[CHUNK.size :] for key in keys)
        for name, keys in _by_name(chunks).items()
    }
