import contextlib
import logging
import signal

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.broker import Noida, new_name
from benchmarks.servers import free_port
from streamregret.runtime.checkpoints import read_status
from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.output.produce import produce
from streamregret.runtime.protocols import open_store
from tests.connectors.kafka.runs import read_to_end, running
from tests.runtime.feeds import Logs, apart, job, rounds, run, write_lines


def test_a_file_through_a_topic_gives_the_same_report(broker, data):
    file, url = str(data / "experts/epf_de.csv.gz"), broker.url(broker.topic(3))
    expected = run(file)
    assert produce(job(source=file, output=url)) == expected.read
    assert read_to_end(url).to_dict() == expected.to_dict()


def test_produce_partitions_by_key_and_names_what_it_leaves_out(broker, tmp_path, caplog):
    file = write_lines(tmp_path / "events.jsonl", [*rounds(100, keys=5), "text"])
    url = broker.url(broker.topic(3))
    assert produce(job(source=file, output=url, key="shop")) == 100
    assert "line 101: not a JSON object" in caplog.text
    streams = read_to_end(url, key="shop", group=new_name()).to_dict()["streams"]
    assert streams == run(file, key="shop").to_dict()["streams"]
    with pytest.raises(JobError, match="only to a topic"):
        produce(job(source=file, output=str(tmp_path / "copy.jsonl")))


def test_records_go_where_the_clients_own_partitioner_sends_them(broker, tmp_path):
    events, ours, theirs = list(rounds(40, keys=9)), broker.topic(3), broker.topic(3)
    produce(
        job(source=write_lines(tmp_path / "e.jsonl", events), output=broker.url(ours), key="shop")
    )
    broker.send(theirs, events, key="shop")
    with broker.client(KafkaConsumer) as consumer:
        ends = [
            [*consumer.end_offsets([TopicPartition(topic, n)]).values()]
            for topic in (ours, theirs)
            for n in range(3)
        ]
    assert ends[:3] == ends[3:]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_each_codec_is_read_and_written(broker, codec):
    source, output = broker.topic(), broker.topic()
    broker.send(source, rounds(30), compression_type=codec)
    read_to_end(broker.url(source), output=broker.url(output), kafka={"compression_type": codec})
    assert [row["time"] for row in broker.read(output)] == list(range(30))


def test_bad_records_go_to_the_dead_letter_topic(broker):
    source, dead = broker.topic(), broker.topic()
    first, second = rounds(2)
    broker.send(source, [first, b"not json", None, b"\0" * 500_000, second])
    status = read_to_end(broker.url(source), dead_letter=broker.url(dead))
    assert status.streams["default"].report().rounds == 2
    letters = broker.read(dead)
    assert [letter["reason"] for letter in letters] == ["malformed", "tombstone", "malformed"]
    assert letters[0]["where"] == f"{source}, partition 0, offset 1" and letters[2]["truncated"]


def test_an_event_with_no_time_takes_its_records(broker):
    topic = broker.topic(**{"retention.ms": "-1"})  # Or so old a record would be deleted.
    with broker.client(KafkaProducer) as producer:
        producer.send(topic, b'{"y": 1, "a": 2}', timestamp_ms=1_700_000_000_500)
    status = read_to_end(broker.url(topic), windows=["1h"])
    assert status.streams["default"].report().time == 1_700_000_000.5


def test_aborted_records_are_not_read(broker):
    topic = broker.topic()
    with broker.client(KafkaProducer, transactional_id=new_name()) as producer:
        producer.init_transactions()
        for end in producer.commit_transaction, producer.abort_transaction:
            producer.begin_transaction()
            producer.send(topic, b'{"y": 1, "a": 2}')
            producer.flush()
            end()
    assert read_to_end(broker.url(topic)).read == 1


@pytest.mark.parametrize("grouped", [False, True])
def test_predictions_and_labels_on_two_topics_are_joined(broker, grouped):
    events, topics = apart(rounds(300, keys=6)), [broker.topic(3), broker.topic(3)]
    for is_label, topic in enumerate(topics):
        broker.send(topic, [event for event in events if ("y" in event) == is_label], key="shop")
    settings = {"id": "id", "key": "shop", "join": {"window": 10}}
    status = read_to_end(broker.url(*topics), group=new_name() if grouped else None, **settings)
    expected = run(Logs(events), **settings)
    assert status.outcomes["joined"] == expected.outcomes["joined"]
    assert {name: stream.report().rounds for name, stream in status.streams.items()} == {
        name: stream.report().rounds for name, stream in expected.streams.items()
    }


def test_an_idle_partition_does_not_stall_a_live_run_and_a_new_one_is_found(broker):
    topic, events = broker.topic(2), list(rounds(30))
    with running(source=broker.url(topic), kafka={"metadata_max_age_ms": 200}) as until:
        broker.send(topic, events[:20], partition=0)
        status = until(lambda s: s.streams and s.streams["default"].report().rounds == 20)
        assert list(status.lag.values()) == [0, 0]
        with broker.client(KafkaAdminClient) as admin:
            admin.create_partitions({topic: 3})
        broker.send(topic, events[20:], partition=2)
        until(lambda status: status.streams["default"].report().rounds == 30)


@pytest.mark.parametrize("key", [None, "shop"])
def test_a_stream_that_spans_partitions_is_named_by_its_share(broker, key):
    topic = broker.topic(2)
    broker.send(topic, rounds(60), key="id")
    status = read_to_end(broker.url(topic), group=new_name(), key=key)
    name = "shop-0" if key else "default"
    assert sorted(status.streams) == [f"{name}@0", f"{name}@1"]


def test_state_and_outputs_resume_together_from_a_topic(broker):
    source, output, events = broker.topic(2), broker.topic(), list(rounds(200, keys=4))
    settings = {"key": "shop", "group": new_name(), "checkpoint": broker.url(new_name())}
    for half in events[:100], events[100:]:
        broker.send(source, half, key="shop")
        status = read_to_end(broker.url(source), output=broker.url(output), **settings)
    assert status.to_dict() == run(Logs(events), key="shop").to_dict()
    assert status.to_dict() == read_status(settings["checkpoint"], job()).to_dict()
    assert sorted(row["time"] for row in broker.read(output)) == list(range(200))
    with broker.client(KafkaAdminClient) as admin:
        committed = admin.list_group_offsets(settings["group"])[settings["group"]]
        assert sum(mark.offset for mark in committed.values()) == 200
        admin.create_partitions({source: 3})
    with pytest.raises(JobError, match="`group` was"):
        read_to_end(broker.url(source), **settings | {"group": None})
    with pytest.raises(JobError, match="partitions went from 2 to 3"):
        read_to_end(broker.url(source), **settings)


def test_a_large_checkpoint_goes_in_chunks_and_a_new_owner_fences_the_old(broker):
    store, output = open_store(broker.url(new_name()), job()), broker.topic()
    large = bytes(range(256)) * 30_000
    with contextlib.closing(store.claim(0, 1)) as old:
        assert old.read() is None
        old.update([("a/1", large), ("b", b"kept"), ("c", b"doomed")])
        assert old.read() == {"a/1": large, "b": b"kept", "c": b"doomed"}
        old.update([("a/1", b"small"), ("c", None)])
        sink = old.sink(broker.url(output))
        sink.write({"stream": ["lost"]})
        sink.flush()
        with contextlib.closing(store.claim(0, 1)) as new:
            with pytest.raises(Unavailable):
                old.update([("b", b"stale")])
            assert [new.read()] == list(store.read_all()) == [{"a/1": b"small", "b": b"kept"}]
    assert broker.read(output) == []


def test_offsets_lost_to_retention_stop_the_run_until_they_are_waived(broker, tmp_path):
    topic, events = broker.topic(), list(rounds(30))
    settings = {"url": broker.url(topic), "checkpoint": str(tmp_path)}
    broker.send(topic, events[:10])
    read_to_end(**settings)
    broker.send(topic, events[10:])
    with broker.client(KafkaAdminClient) as admin:
        admin.delete_records({TopicPartition(topic, 0): 25})
    with pytest.raises(JobError, match=r"offsets 10 to 24 of .* deleted before they were read"):
        read_to_end(**settings)
    assert read_to_end(**settings, skip_lost_offsets=True).read == 15


def test_unsafe_layouts_are_refused(broker, tmp_path):
    two, three, compacted = broker.topic(2), broker.topic(3), {"cleanup.policy": "compact"}
    foreign = broker.topic(2, **compacted)
    broker.send(foreign, rounds(1))
    for settings, message in [
        ({"checkpoint": str(tmp_path)}, "a group cannot checkpoint to"),
        ({"output": str(tmp_path / "out.csv")}, "cannot share"),
        ({"checkpoint": broker.url(three)}, "needs cleanup.policy=compact"),
        ({"checkpoint": broker.url(broker.topic(1, **compacted))}, "needs 2 partitions"),
        ({"checkpoint": broker.url(foreign)}, "something other than checkpoints"),
        ({"url": broker.url(two, three)}, "the same number of partitions"),
        ({"url": broker.url("absent")}, "there is no topic absent"),
    ]:
        with pytest.raises(JobError, match=message):
            read_to_end(**{"url": broker.url(two), "group": new_name()} | settings)


@pytest.mark.parametrize(
    ("address", "kafka", "message"),
    [
        ("{}", {}, "not of the form kafka://host:port/topic"),
        ("me:hunter2@{}/t", {}, "takes no credentials"),
        ("{}/t", {"sesion_timeout_ms": 1}, "kafka.sesion_timeout_ms is not a setting"),
        ("{}/t", {"enable_auto_commit": True}, "delivery guarantees depend on it"),
        ("{}/t", {"sasl_plain_password": "hunter2"}, "must say where the secret is"),
        ("{}/t", {"bootstrap_timeout_ms": 200}, "cannot reach Kafka at 127.0.0.1"),
    ],
)
def test_wrong_addresses_and_settings_are_refused(address, kafka, message):
    with pytest.raises(JobError, match=message) as refusal:
        run("kafka://" + address.format(f"127.0.0.1:{free_port()}"), kafka=kafka)
    assert "hunter2" not in str(refusal.value)


def test_secrets_stay_out_of_logs_and_checkpoints(broker, monkeypatch, caplog):
    monkeypatch.setenv("PASSWORD", "hunter2")
    caplog.set_level(logging.DEBUG, "kafka")
    topic, url = broker.topic(), broker.url(new_name())
    broker.send(topic, rounds(3))
    secret = {"env": "PASSWORD"}
    kafka = {"sasl_plain_password": secret}
    read_to_end(broker.url(topic), checkpoint=url, kafka=kafka, signing_key=secret)
    (checkpoint,) = open_store(url, job()).read_all()
    assert "'sasl_plain_password': <secret>" in caplog.text
    assert "hunter2" not in caplog.text and b"hunter2" not in checkpoint


def test_a_hung_commit_fails_health_and_the_run_carries_on_afterwards(broker, tmp_path):
    topic, events = broker.topic(), list(rounds(20))
    with contextlib.closing(Noida(tmp_path)) as other:
        output = other.topic()
        settings = {"checkpoint": other.url("state"), "output": other.url(output)}
        settings |= {"checkpoint_every": 0, "commit_timeout": 2}
        with running(source=broker.url(topic), **settings) as until:
            broker.send(topic, events[:10])
            until(lambda status: status.read == 10 and status.checkpoint_age == 0)
            other.server.process.send_signal(signal.SIGSTOP)
            broker.send(topic, events[10:])
            assert until(lambda status: status.problem).checkpoint_age > 1
            other.server.process.send_signal(signal.SIGCONT)
            until(lambda s: s.read == 20 and s.checkpoint_age == 0 and not s.problem)
        assert [row["time"] for row in other.read(output)] == list(range(20))


def test_a_restart_of_the_broker_that_holds_everything_loses_nothing(tmp_path):
    events = list(rounds(20))
    with contextlib.closing(Noida(tmp_path)) as broker:
        topic, output = broker.topic(), broker.topic()
        settings = {"checkpoint": broker.url("state"), "output": broker.url(output)}
        with running(source=broker.url(topic), checkpoint_every=0, **settings) as until:
            broker.send(topic, events[:10])
            until(lambda status: status.read == 10 and status.checkpoint_age == 0)
            broker.server.stop()
            broker.server.start()
            broker.send(topic, events[10:])
            until(lambda s: s.read == 20 and s.checkpoint_age == 0 and not s.problem)
        assert [row["time"] for row in broker.read(output)] == list(range(20))
