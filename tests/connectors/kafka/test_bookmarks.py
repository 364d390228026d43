import uuid

import pytest
from kafka import KafkaAdminClient, TopicPartition

from benchmarks.broker import new_name
from streamregret.runtime.errors import JobError
from tests.connectors.kafka.runs import read_to_end, running
from tests.runtime.feeds import rounds

EVENTS = list(rounds(40))


def make_anew(broker, topic, events):
    with broker.client(KafkaAdminClient) as admin:
        admin.delete_topics([topic])
        admin.create_topics({topic: {"num_partitions": 1, "replication_factor": 1}})
    broker.send(topic, events)


def new_topic_ids(proxy):
    id = uuid.uuid4()

    def edit(response):
        for topic in response.topics:
            topic.topic_id = id

    proxy.edits["Metadata"] = edit


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("refill", [list(rounds(40, seed=1)), [EVENTS[1], *EVENTS[1:]]])
def test_a_topic_that_was_made_anew_and_refilled_stops_the_run(broker, grouped, refill):
    topic = broker.topic()
    settings = {"url": broker.url(topic), "checkpoint": broker.url(new_name())}
    settings["group"] = new_name() if grouped else None
    broker.send(topic, EVENTS[:20])
    read_to_end(**settings)
    make_anew(broker, topic, refill)
    with pytest.raises(JobError, match=f"{topic} was made anew.*partition 0, offset 17"):
        read_to_end(**settings)


def test_a_partition_with_nothing_new_keeps_its_bookmark(broker, tmp_path):
    topic, busy = broker.topic(), broker.topic()
    settings = {"url": broker.url(topic, busy), "checkpoint": str(tmp_path)}
    for fed in topic, busy:
        broker.send(fed, EVENTS[:20])
        read_to_end(**settings)
    make_anew(broker, topic, EVENTS)
    with pytest.raises(JobError, match="made anew"):
        read_to_end(**settings)


def test_the_topics_id_tells_when_the_records_are_gone(broker, proxy, tmp_path):
    topic = broker.topic()
    settings = {"url": proxy.url(topic), "checkpoint": str(tmp_path)}
    new_topic_ids(proxy)
    broker.send(topic, EVENTS[:20])
    read_to_end(**settings)
    with broker.client(KafkaAdminClient) as admin:
        admin.delete_records({TopicPartition(topic, 0): 20})
    assert read_to_end(**settings).read == 20
    new_topic_ids(proxy)
    with pytest.raises(JobError, match=r"made anew.*another id"):
        read_to_end(**settings)


def test_a_live_run_stops_when_its_topic_gets_another_id(broker, proxy):
    broker.send(topic := broker.topic(), EVENTS)
    new_topic_ids(proxy)
    with (
        pytest.raises(JobError, match="made anew"),
        running(source=proxy.url(topic), kafka={"metadata_max_age_ms": 200}) as until,
    ):
        until(lambda status: status.read)
        new_topic_ids(proxy)
        broker.send(topic, EVENTS)
        until(lambda status: broker.send(topic, EVENTS[:1]))


def test_a_mirror_is_read_on_if_its_records_match(broker, proxy, tmp_path):
    topic = broker.topic()
    broker.send(topic, EVENTS[:20])
    new_topic_ids(proxy)
    read_to_end(proxy.url(topic), checkpoint=str(tmp_path))
    make_anew(broker, topic, EVENTS)
    assert read_to_end(broker.url(topic), checkpoint=str(tmp_path)).read == 40
    make_anew(broker, topic, rounds(50, seed=1))
    with pytest.raises(JobError, match="made anew"):
        read_to_end(proxy.url(topic), checkpoint=str(tmp_path))
