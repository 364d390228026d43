import struct

import pytest

from benchmarks.broker import new_name
from streamregret_connectors.kafka.metadata import as_text
from tests.connectors.kafka.registry import framed, record
from tests.connectors.kafka.runs import read_to_end, send
from tests.runtime.feeds import Logs, rounds, run

KEY = record("Key", shop="string")
SPELLINGS = {
    "text": str.encode,
    "json": lambda text: f'"{text}"'.encode(),
    "debezium": lambda text: f'{{"schema": {{}}, "payload": {{"shop": "{text}"}}}}'.encode(),
    "framed json": lambda text: framed(2, {"shop": text}),
    "avro": lambda text: framed(1, {"shop": text}, KEY),
}


def without(event, *names):
    return {name: value for name, value in event.items() if name not in names}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_record_key_gives_plain_stream_names_in_a_group(broker, registry, spelling):
    registry.add(1, KEY)
    events, topic, spell = list(rounds(120, keys=8)), broker.topic(3), SPELLINGS[spelling]
    send(broker, topic, [{"key": spell(e["shop"]), "value": without(e, "shop")} for e in events])
    known = {"schema_registry": registry.url} if spelling == "avro" else {}
    status = read_to_end(broker.url(topic), key="@key", group=new_name(), **known)
    assert status.to_dict()["streams"] == run(Logs(events), key="shop").to_dict()["streams"]


def test_a_key_that_is_in_several_partitions_has_one_plain_name_at_most(broker):
    topic = broker.topic(2)
    send(
        broker,
        topic,
        [{"key": b"oslo", "value": e, "partition": e["time"] % 2} for e in rounds(20)],
    )
    status = read_to_end(broker.url(topic), key="@key", group=new_name())
    assert sorted(status.streams) in (["oslo", "oslo@0"], ["oslo", "oslo@1"])


@pytest.mark.parametrize("first", [0, 20_000_000])
def test_ids_join_across_serializers(broker, registry, first):
    registry.add(1, KEY)
    topic, records = broker.topic(), []
    for id, event in enumerate(rounds(30), first):
        records.append({"key": id.to_bytes(8), "value": without(event, "id", "y")})
        records.append({"key": f'{{"id": {id}}}'.encode(), "value": {"y": event["y"]}})
    send(broker, topic, records)
    status = read_to_end(broker.url(topic), id="@key", schema_registry=registry.url)
    assert status.outcomes["joined"] == 30


def test_headers_can_hold_every_role(broker):
    events, topic = list(rounds(40, keys=2)), broker.topic()
    records = [{"value": {"a": 1}}]
    for event in events:
        headers = [("Shop", b"replaced"), *((n.title(), event[n].encode()) for n in ("shop", "id"))]
        headers += [("Time", event["time"].to_bytes(8)), ("Y", struct.pack(">d", event["y"]))]
        records.append({"value": {name: event[name] for name in "abc"}, "headers": headers})
    send(broker, topic, records)
    fields = {"key": "Shop", "id": "Id", "time": "Time", "target": "Y"}
    status = read_to_end(broker.url(topic), **{role: f"@header.{n}" for role, n in fields.items()})
    assert status.to_dict()["streams"] == run(Logs(events), key="shop").to_dict()["streams"]
    assert status.rejected == {"no_key": 1}


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("Tromsø".encode(), "Tromsø"),
        (b"oslo", "oslo"),
        (b"007", "007"),
        (b"7.0", "7"),
        (b"1.10", "1.10"),
        (b'{"id": 7.0}', "7"),
        (b"{oslo", "{oslo"),
        (b"Struct{id=7}", "7"),
        (b'{"b": 2, "a": 1}', '{"a":1,"b":2}'),
        (b'{"id": null}', None),
        (framed(3, "o"), "o"),
        ((0).to_bytes(4), "0"),
        ((-7).to_bytes(4, signed=True), "-7"),
        ((49).to_bytes(8), "49"),
        ((1_700_000_000_000).to_bytes(8), "1700000000000"),
        (bytes(range(16)), "0x000102030405060708090a0b0c0d0e0f"),
        (framed(1, {"shop": "oslo"}, KEY), "0x0000000001086f736c6f"),
    ],
)
def test_a_key_as_text(key, text):
    assert as_text(key) == text
