"""Logs as the cleaner leaves them, through the client's own fetcher."""

import json
import struct

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.record.util import calc_crc32c

from benchmarks.broker import new_name
from streamregret.runtime.checkpoints import read_status
from tests.connectors.kafka.runs import read_to_end
from tests.runtime.feeds import job, rounds

HEADER = 61
CONTROL = 0x20


def cleaning(is_obsolete):
    """An edit that leaves only the header of some batches, and a list of those that it did."""
    emptied = []

    def clean(data):
        while data:
            offset, length = struct.unpack_from(">qi", data)
            batch, data = bytearray(data[: 12 + length]), data[12 + length :]
            if is_obsolete(offset, bool(batch[22] & CONTROL)):
                emptied.append(offset)
                batch[HEADER - 4 :] = bytes(4)
                struct.pack_into(">i", batch, 8, HEADER - 12)
                struct.pack_into(">I", batch, 17, calc_crc32c(bytes(batch[21:])))
            yield batch

    def edit(response):
        for partition in (p for topic in response.responses for p in topic.partitions):
            partition.records = b"".join(clean(bytes(partition.records or b"")))

    return edit, emptied


def test_an_empty_control_batch_is_read_past_and_aborts_still_count(broker, proxy):
    topic, events = broker.topic(), list(rounds(4))
    with broker.client(KafkaProducer, transactional_id=new_name()) as producer:
        producer.init_transactions()
        for n, event in enumerate(events):
            producer.begin_transaction()
            producer.send(topic, json.dumps(event).encode())
            producer.flush()
            producer.abort_transaction() if n == 1 else producer.commit_transaction()
    proxy.edits["Fetch"], _ = cleaning(lambda offset, control: offset in (0, 1, 7))
    assert read_to_end(proxy.url(topic)).read == 2
    with proxy.client(KafkaConsumer, isolation_level="read_committed") as unchanged:
        unchanged.assign([TopicPartition(topic, 0)])
        unchanged.seek_to_beginning()
        with pytest.raises(RuntimeError, match="StopIteration"):
            any(unchanged.poll(1000) for _ in range(5))


def test_a_checkpoint_is_read_past_empty_control_batches(broker, proxy):
    topic, events, state = broker.topic(), list(rounds(20)), proxy.url(new_name())
    proxy.edits["Fetch"], emptied = cleaning(lambda offset, control: control)
    for half in events[:10], events[10:]:
        broker.send(topic, half)
        read_to_end(broker.url(topic), checkpoint=state)
    assert read_status(state, job()).read == 20 and emptied


def test_a_run_resumes_though_its_last_records_were_compacted_away(broker, proxy, tmp_path):
    topic, events = broker.topic(), list(rounds(20))
    broker.send(topic, events[:10])
    read_to_end(proxy.url(topic), checkpoint=str(tmp_path))
    broker.send(topic, events[10:])
    proxy.edits["Fetch"], emptied = cleaning(lambda offset, control: offset < 10)
    assert read_to_end(proxy.url(topic), checkpoint=str(tmp_path)).read == 20 and emptied
