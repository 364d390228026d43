"""Checkpoints in a compacted topic: one partition, and one transactional id, for each shard."""

import contextlib
import logging
import struct
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource

from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job, duration
from streamregret.runtime.protocols import Sink, Slot, Store
from streamregret.runtime.task import LONGEST_INTERVAL
from streamregret.state.saving import CheckpointError
from streamregret_connectors.kafka.clients import Cluster
from streamregret_connectors.kafka.sink import LARGEST_RECORD, Producer, TopicSink

log = logging.getLogger("streamregret")

CHUNK = struct.Struct("<II")
"""What comes before each chunk's bytes: its number, and how many there are."""


class KafkaStore(Store):
    shared = True

    def __init__(self, url: str, job: Job) -> None:
        self.job = job
        self.cluster = Cluster(url, job)
        self.topic = self.cluster.topic
        self.timeout = duration(job.commit_timeout)
        self._prepared = False

    def read_all(self) -> Iterator[bytes]:
        with self.cluster.translating(), self.cluster.consumer() as consumer:
            if self.topic in consumer.topics():
                for number in sorted(consumer.partitions_for_topic(self.topic)):
                    partition = TopicPartition(self.topic, number)
                    end = consumer.end_offsets([partition])[partition]
                    if (data := self.read(consumer, partition, end)) is not None:
                        yield data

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

    def read(self, consumer: Any, partition: Any, end: int) -> bytes | None:
        """The last checkpoint before `end`. Older ones may await compaction, so look from there."""
        consumer.assign([partition])
        first = consumer.beginning_offsets([partition])[partition]
        span, start = 4, end
        chunks: list[Any] = []
        while start > first:
            start, stop = max(first, start - span), start
            chunks = self._records(consumer, partition, start, stop) + chunks
            if chunks and (missing := self._count(chunks[-1]) - len(chunks)) <= 0:
                break
            span = missing if chunks else 2 * span
        if not chunks:
            return None
        count = self._count(chunks[-1])
        chunks = chunks[-count:]
        if [c[: CHUNK.size] for c in chunks] != [CHUNK.pack(i, count) for i in range(count)]:
            raise CheckpointError(f"the checkpoint in {self.cluster.url} is missing some chunks")
        return b"".join(memoryview(chunk)[CHUNK.size :] for chunk in chunks)

    def _count(self, chunk: bytes | None) -> int:
        number, count = CHUNK.unpack_from((chunk or b"").ljust(CHUNK.size))
        if number != count - 1:
            raise CheckpointError(f"{self.cluster.url} holds something other than checkpoints")
        return int(count)

    def _records(self, consumer: Any, partition: Any, start: int, stop: int) -> list[Any]:
        consumer.seek(partition, start)
        values, deadline = [], time.monotonic() + self.timeout
        while consumer.position(partition) < stop:
            if time.monotonic() > deadline:
                raise Unavailable(f"{self.cluster.url}: timed out reading the checkpoint")
            if records := consumer.poll(100).get(partition):
                values += [record.value for record in records if record.offset < stop]
                deadline = time.monotonic() + self.timeout
        return values


class KafkaSlot(Slot):
    """Always has a transaction open, which `commit` ends."""

    def __init__(self, store: KafkaStore, partition: Any) -> None:
        self.store = store
        self.cluster = store.cluster
        self.partition = partition
        longest = max(duration(store.job.checkpoint_every), LONGEST_INTERVAL) + 2 * store.timeout
        self.producer: Producer = self.cluster.connect(
            Producer,
            transactional_id=f"streamregret-{partition.topic}-{partition.partition}",
            transaction_timeout_ms=int(1000 * longest),
        )
        try:
            with self.cluster.translating():
                self.producer.init_transactions()  # Fences the last owner, before we read.
                self.producer.begin_transaction()
        except BaseException:
            self.close()
            raise

    def read(self) -> bytes | None:
        # The last owner's commit may not be stable yet, so wait for all that has been written.
        with self.cluster.translating():
            with self.cluster.consumer(isolation_level="read_uncommitted") as consumer:
                end = consumer.end_offsets([self.partition])[self.partition]
            with self.cluster.consumer() as consumer:
                return self.store.read(consumer, self.partition, end)

    def commit(self, checkpoint: bytes) -> None:
        starts = range(0, len(checkpoint), LARGEST_RECORD)
        topic, number = self.partition
        with self.cluster.translating():
            for i, start in enumerate(starts):
                chunk = CHUNK.pack(i, len(starts)) + checkpoint[start : start + LARGEST_RECORD]
                self.producer.send(topic, chunk, b"%d" % i, partition=number)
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
