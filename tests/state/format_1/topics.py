"""Workers that keep their checkpoints in a topic."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from tests.state.format_1 import runs
from tests.state.format_1.runs import CLICKS, SIGNED, WAIT, command, encode, joined

RECORD = struct.Struct("<III")
"""In a file of records, the partition and the lengths of the key and the value come before each."""


def write_records(path, records):
    path.write_bytes(b"".join(RECORD.pack(n, len(k), len(v)) + k + v for n, k, v in records))


def read_records(path):
    with path.open("rb") as file:
        while header := file.read(RECORD.size):
            partition, key, value = RECORD.unpack(header)
            yield partition, file.read(key), file.read(value)


@dataclass
class Job:
    flags: str
    events: Callable
    """Gives the events before the checkpoint, and those after it."""
    partitions: int = 1
    group: bool = False
    checkpoints: int = 1
    """How many the log holds for each partition."""
    config: str = ""


class Worker:
    """A job on a broker. Its topics and group have fixed names, since a checkpoint holds them."""

    def __init__(self, job, group, broker):
        self.job, self.group, self.broker = job, group, broker
        self.source, self.state, self.output = (
            f"{self.group}-{role}" for role in ("events", "state", "output")
        )
        Path("job.toml").write_text(self.job.config)
        Path("key").write_text("a key for the examples")
        self._create(self.source, self.job.partitions)
        self._create(self.output, 1)

    def _create(self, topic, partitions, configs=None):
        settings = {"num_partitions": partitions, "replication_factor": 1, "configs": configs or {}}
        with self.broker.client(KafkaAdminClient) as admin:
            admin.create_topics({topic: settings}, wait_for_metadata=True)

    def _send(self, topic, records):
        with self.broker.client(KafkaProducer, linger_ms=20) as producer:
            sent = [producer.send(topic, value, key, partition=n) for n, key, value in records]
            producer.flush()
        assert all(future.succeeded() for future in sent)

    def send(self, events):
        """Send events to the source, partitioned by their shop."""
        shops = [event["shop"] if isinstance(event, dict) else "oslo" for event in events]
        pairs = zip(shops, map(encode, events), strict=True)
        self._send(self.source, [(None, shop.encode(), text.encode()) for shop, text in pairs])

    def restore(self, records):
        """Make the checkpoint topic, with these records in it."""
        partitions = self.job.partitions if self.job.group else 1
        self._create(self.state, partitions, {"cleanup.policy": "compact"})
        self._send(self.state, records)

    def records(self):
        """The partition, key and value of each committed record in the checkpoint topic."""
        found = []
        with self.broker.client(KafkaConsumer, isolation_level="read_committed") as consumer:
            numbers = consumer.partitions_for_topic(self.state)
            consumer.assign(partitions := [TopicPartition(self.state, n) for n in numbers])
            consumer.seek_to_beginning()
            ends = consumer.end_offsets(partitions)
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for batch in consumer.poll(100).values():
                    found += [(record.partition, record.key, record.value) for record in batch]
        return sorted(found, key=lambda record: record[0])

    def run(self):
        url = self.broker.url
        flags = f"--config job.toml --until-end --checkpoint-every 5m {self.job.flags}"
        flags += f" --checkpoint {url(self.state)} --output {url(self.output)}"
        flags += f" --group {self.group}" if self.job.group else ""
        return command("run", url(self.source), *flags.split())

    def report(self):
        return command("report", self.broker.url(self.state), "--config", "job.toml")

    def rows(self):
        """The output, stream by stream: the order between partitions is not fixed."""
        return sorted(self.broker.read(self.output), key=lambda row: row["stream"])


ONE = "--id id --ignore shop --window 20"
KEYED = "--id id --key shop --window 20"
SHOPS = [*runs.SHOPS, "bodo", "molde"]

TOPICS = {
    "blend": Job(f"{KEYED} {WAIT}", lambda: runs.with_rejects(joined(runs.forecasts)), 3),
    "blend-group": Job(
        f"{KEYED} {WAIT}", lambda: joined(runs.forecasts, shops=SHOPS), 3, group=True
    ),
    "blend-group-shares": Job(ONE, lambda: joined(runs.forecasts, shops=SHOPS), 2, group=True),
    "blend-two-checkpoints": Job(ONE, lambda: joined(runs.forecasts), checkpoints=2),
    "blend-chunks": Job(
        KEYED, lambda: joined(runs.forecasts, shops=[f"shop {n}" for n in range(30)]), checkpoints=2
    ),
    "strongly-adaptive-signed": Job(
        f"{ONE} --learner strongly-adaptive", lambda: joined(runs.numbers), config=SIGNED
    ),
    "blend-signed": Job(f"{ONE} {WAIT}", lambda: joined(runs.forecasts), config=SIGNED),
    "logs": Job(f"{ONE} {CLICKS} --learner logs", lambda: joined(runs.impressions), 2),
    "logs-group": Job(
        f"{KEYED} {CLICKS} --learner logs",
        lambda: joined(runs.impressions, shops=SHOPS),
        3,
        group=True,
    ),
    "bandit": Job(f"{ONE} {CLICKS} --learner bandit", lambda: joined(runs.requests), 2),
    "bandit-group": Job(
        f"{KEYED} {CLICKS} --learner bandit",
        lambda: joined(runs.requests, shops=SHOPS),
        3,
        group=True,
    ),
}
