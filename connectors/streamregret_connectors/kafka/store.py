"""Checkpoints in a compacted topic: one partition, and one transactional id, for each task.

A record is cut into chunks, under the keys `NAME/0`, `NAME/1` and so on. Each transaction ends with
an empty chunk under the key `/end`, which counts all those that the checkpoint now has.
"""

import contextlib
import functools
import logging
import struct
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource

from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job, duration
from streamregret.runtime.protocols import Change, Checkpoint, Sink, Slot, Store
from streamregret.runtime.task import LONGEST_INTERVAL
from streamregret.state import CheckpointError
from streamregret_connectors.kafka.clients import Cluster
from streamregret_connectors.kafka.sink import LARGEST_RECORD, Producer, TopicSink

log = logging.getLogger("streamregret")

CHUNK = struct.Struct("<II")
"""What comes before each chunk's bytes: its number, and how many there are."""
END = b"/end"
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
        with self.cluster.translating(), self.cluster.consumer() as consumer:
            if self.topic in consumer.topics():
                for number in sorted(consumer.partitions_for_topic(self.topic)):
                    if chunks := self._read_latest(consumer, TopicPartition(self.topic, number)):
                        yield _joined(chunks)

    def _read_latest(self, consumer: Any, partition: Any) -> dict[bytes, bytes]:
        while True:
            end = consumer.end_offsets([partition])
            try:
                return self.read(consumer, partition, end[partition])
            except CheckpointError:  # Compaction removes a chunk once a later one replaces it.
                if consumer.end_offsets([partition]) == end:
                    raise

    def claim(self, number: int, slots: int) -> Slot:
        if not self._prepared:
            with self.cluster.translating(), self.cluster.connect(KafkaAdminClient) as admin:
                self._prepare(admin, slots)
            self._prepared = True
        return KafkaSlot(self, TopicPartition(self.topic, number))

    def _prepare(self, admin: Any, slots: int) -> None:
        """Make the topic, or check that the one there will keep what it is given."""
        if self.topic not in admin.list_topics():
            self._create(admin, slots, replicas=3)
        found = admin.describe_configs([ConfigResource("topic", self.topic)], config_filter="all")
        if not (configs := found["topic"][self.topic]):
            raise Unavailable(f"{self.cluster.url}: cannot read the topic's configuration")
        if configs["cleanup.policy"]["value"] != "compact":
            raise JobError(
                f"{self.cluster.url} needs cleanup.policy=compact, or state would expire"
            )
        if len(admin.describe_topics([self.topic])[0]["partitions"]) < slots:
            raise JobError(f"{self.cluster.url} needs {slots} partitions, as many as the input")

    def _create(self, admin: Any, slots: int, replicas: int) -> None:
        configs = {"cleanup.policy": "compact", "segment.bytes": str(1 << 28)}
        topic = {"num_partitions": slots, "replication_factor": replicas, "configs": configs}
        try:
            with contextlib.suppress(errors.TopicAlreadyExistsError):
                admin.create_topics({self.topic: topic}, wait_for_metadata=True)
        except errors.InvalidReplicationFactorError:
            if replicas == 1:
                raise
            self._create(admin, slots, replicas - 1)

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
            for record in reversed(self._records(consumer, partition, start, stop)):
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

    def _records(self, consumer: Any, partition: Any, start: int, stop: int) -> list[Any]:
        consumer.seek(partition, start)
        values, deadline = [], time.monotonic() + self.timeout
        while consumer.position(partition) < stop:
            if time.monotonic() > deadline:
                raise Unavailable(f"{self.cluster.url}: timed out reading the checkpoint")
            if records := consumer.poll(100).get(partition):
                values += [record for record in records if record.offset < stop]
                deadline = time.monotonic() + self.timeout
        return values


class KafkaSlot(Slot):
    """Always has a transaction open, which `commit` ends."""

    def __init__(self, store: KafkaStore, partition: Any) -> None:
        self.store = store
        self.cluster = store.cluster
        self.partition = partition
        self.keys: dict[str, list[bytes]] = {}
        """The chunks that each record has."""
        longest = max(duration(store.job.checkpoint_every), LONGEST_INTERVAL) + 2 * store.timeout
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
        with self.cluster.translating():
            with self.cluster.consumer(isolation_level="read_uncommitted") as consumer:
                end = consumer.end_offsets([self.partition])[self.partition]
            with self.cluster.consumer() as consumer:
                chunks = self.store.read(consumer, self.partition, end)
        self.keys = _by_name(chunks)
        return _joined(chunks) or None

    def update(self, changes: Iterable[Change]) -> None:
        topic, number = self.partition
        send = functools.partial(self.producer.send, topic, partition=number)
        with self.cluster.translating():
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
            self._commit_in_time()
            self.producer.begin_transaction()

    def _commit_in_time(self) -> None:
        """`commit_transaction` has no timeout, so wait for it on another thread."""
        outcome: Future[None] = Future()

        def commit() -> None:
            try:
                outcome.set_result(self.producer.commit_transaction())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=commit, daemon=True).start()
        try:
            outcome.result(self.store.timeout)
        except TimeoutError:
            raise Unavailable(f"{self.cluster.url}: a commit timed out") from None

    def sink(self, url: str) -> Sink | None:
        if url.startswith("kafka://"):
            cluster = Cluster(url, self.store.job)
            if set(cluster.servers.split(",")) == set(self.cluster.servers.split(",")):
                return TopicSink(cluster, self.producer, self.store.timeout)
            log.warning("%s is not on the checkpoint's brokers, so a failure may repeat rows", url)
        return None

    def close(self) -> None:
        self.producer.abandon()


def _by_name(chunks: dict[bytes, bytes]) -> dict[str, list[bytes]]:
    """Each record's keys, in order. Format 1 has one record, whose keys are bare numbers."""
    keys: dict[str, list[bytes]] = {}
    for key in chunks:
        if key != END:
            keys.setdefault(key.rpartition(b"/")[0].decode(errors="replace"), []).append(key)
    return keys


def _joined(chunks: dict[bytes, bytes]) -> dict[str, bytes]:
    """The records by name. It empties `chunks`, so that the checkpoint is in memory only once."""
    return {
        name: b"".join(memoryview(chunks.pop(key))[CHUNK.size :] for key in keys)
        for name, keys in _by_name(chunks).items()
    }
