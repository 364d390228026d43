"""kafka-python's consumer, with what the source and the store both need of it."""

import time
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.consumer.fetcher import Fetcher


class _Records(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction leaves control batches with no record, on which kafka-python raises."""
        return bool(batch.is_control_batch and (marker := next(batch, None)) and marker.abort)


class Consumer(KafkaConsumer):  # type: ignore[misc]
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._fetcher.PartitionRecords = _Records

    def topic_id(self, topic: str) -> str | None:
        """As of the last metadata. Brokers before 2.8 have none."""
        return str(id) if (id := self._cluster.topic_id(topic)) else None

    def between(self, partition: Any, start: int, stop: int, patience: float) -> list[Any]:
        """The records of the one assigned partition from `start` until before `stop`."""
        self.seek(partition, start)
        found, deadline = [], time.monotonic() + patience
        while self.position(partition) < stop:
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError(f"reading partition {partition.partition}")
            if records := self.poll(100).get(partition):
                found += [record for record in records if record.offset < stop]
                deadline = time.monotonic() + patience
        return found
