"""A Kafka broker on loopback, for benchmarks and tests."""

import importlib.util
import json
import uuid
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.servers import Server, free_port


class Broker:
    """A running cluster."""

    def __init__(self, address, **settings):
        self.address = address
        self.settings = settings
        """What a job needs under [kafka] to talk to it."""

    def client(self, kind, **settings):
        known = {
            name: value for name, value in self.settings.items() if name in kind.DEFAULT_CONFIG
        }
        return kind(bootstrap_servers=self.address, **known | settings)

    def url(self, *topics):
        return f"kafka://{self.address}/{','.join(topics)}"

    def topic(self, partitions=1, **configs):
        name = new_name()
        topic = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
        with self.client(KafkaAdminClient) as admin:
            admin.create_topics({name: topic}, wait_for_metadata=True)
        return name

    def send(self, topic, events, key=None, partition=None, **settings):
        """Send dictionaries as JSON, partitioned by the field `key`, and other values as given."""
        with self.client(KafkaProducer, linger_ms=20, **settings) as producer:
            sent = [
                producer.send(
                    topic,
                    json.dumps(event).encode() if isinstance(event, dict) else event,
                    str(event[key]).encode() if key else b"",
                    partition=partition,
                )
                for event in events
            ]
            producer.flush()
        assert all(future.succeeded() for future in sent)

    def read(self, topic, decode=json.loads):
        """The value of every committed record."""
        with self.client(KafkaConsumer, isolation_level="read_committed") as consumer:
            partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            ends, values = consumer.end_offsets(partitions), []
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for records in consumer.poll(100, 10_000).values():
                    values += [decode(record.value) for record in records]
        return values


class Noida(Broker):
    def __init__(self, folder):
        package = importlib.util.find_spec("noida_db")
        assert package, "noida-db is not installed"
        port = free_port()
        options = "--host", "127.0.0.1", "--kafka-port", port, "--data-dir", folder
        binary = Path(package.origin).with_name("noida-db")
        self.server = Server([binary, "start", "--only", "kafka", *options], port)
        super().__init__(f"127.0.0.1:{port}")

    def close(self):
        self.server.kill()


def new_name():
    return f"streamregret-test-{uuid.uuid4().hex[:12]}"
