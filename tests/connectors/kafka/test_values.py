import base64
import datetime
import decimal

import pytest

from benchmarks.servers import wait_for
from streamregret.runtime.errors import JobError
from tests.connectors.kafka.registry import framed, record
from tests.connectors.kafka.runs import read_to_end, running
from tests.runtime.feeds import Logs, lines, rounds, run

EVENTS = list(rounds(20))
NUMBERS = {name: ["null", "double"] for name in "yabc"}
ROUND = record("Round", time="long", **NUMBERS)
AVRO = [framed(1, event, ROUND) for event in EVENTS]


def topic_of(broker, records):
    broker.send(topic := broker.topic(), records)
    return broker.url(topic)


def avro(registry):
    return {"format": "avro", "schema_registry": registry.url}


def assert_as_json(status, events=EVENTS):
    assert status.to_dict()["streams"] == run(Logs(events)).to_dict()["streams"]


def test_avro_gives_the_same_report_as_json(broker, registry, monkeypatch):
    monkeypatch.setenv("LOGIN", "me:pw")
    registry.add(1, ROUND)
    registry.login = "Basic bWU6cHc="
    url = topic_of(broker, [b"{}", *[b"\0\0\0\0\2..."] * 3, AVRO[0][:9], *AVRO])
    status = read_to_end(url, **avro(registry), schema_registry_login={"env": "LOGIN"})
    assert_as_json(status)
    assert status.rejected == {"not_avro": 5} and len(registry.asked) == 2
    with pytest.raises(JobError, match=r"401.*schema_registry_login"):
        read_to_end(url, **avro(registry))
    with pytest.raises(JobError, match="Avro needs schema_registry"):
        read_to_end(url, format="avro")


def test_a_union_of_references_is_read_though_they_are_nested_shared_or_deleted(broker, registry):
    unit = {"type": "enum", "name": "x.Unit", "symbols": ["kg"]}
    note = record("x.Note", unit="x.Unit")
    old = record("x.Old", time="long", unit=["null", "x.Unit"], **NUMBERS)
    new = record("x.New", note=["null", "x.Note"], **NUMBERS, time="long")
    registry.add("unit", unit)
    registry.add("note", note, "unit")
    registry.add("old", old, "unit")
    registry.add("new", new, "note", "unit")
    path = "/subjects/old/versions/1"
    registry.answers[f"{path}?deleted=true"] = registry.answers.pop(path)
    registry.add(1, ["x.Old", "x.New"], "old", "new")
    registry.add(2, '"x.New"', "new")
    inline = [unit, note, old, new]
    union = [framed(1, (("x.Old", "x.New")[n % 2], e), inline) for n, e in enumerate(EVENTS)]
    # The writer's union has two more branches before those of the registered one.
    records = [data[:5] + bytes([data[5] - 4]) + data[6:] for data in union[:-1]]
    records.append(b"\0\0\0\0\2" + union[-1][6:])
    assert_as_json(read_to_end(topic_of(broker, records), **avro(registry)))


def test_logical_types_are_numbers_and_times(broker, registry):
    exact = {"logicalType": "decimal", "precision": 12, "scale": 3}
    variable = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
    schema = record(
        "Round",
        time={"type": "long", "logicalType": "timestamp-micros"},
        y=["null", {"type": "bytes", **exact}],
        a={"type": "fixed", "name": "Money", "size": 8, **exact},
        b=["null", variable],
        c="double",
        blob="bytes",
    )
    lax = schema | {"fields": [field | {"default": "none"} for field in schema["fields"]]}
    registry.add(1, lax)

    def typed(event):
        return event | {
            "time": datetime.datetime.fromtimestamp(event["time"], datetime.UTC),
            "b": {"scale": 3, "value": round(1000 * event["b"]).to_bytes(4, signed=True)},
            "blob": b"\xff\0",
            **{name: decimal.Decimal(str(event[name])) for name in "ya"},
        }

    url = topic_of(broker, [framed(1, typed(event), schema) for event in EVENTS])
    assert_as_json(read_to_end(url, **avro(registry)))


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/schemas/ids/1", (404, "<html>No route</html>")),
        ("/schemas/ids/1", (404, '{"error_code": 404}')),
        ("/schemas/ids/1", (200, "{}")),
        ("/schemas/ids/1", (503, "")),
        ("/subjects/round/versions/1", (404, "[]")),
        ("/subjects/round/versions/1", (404, '{"error_code": 40401}')),
    ],
)
def test_a_run_waits_for_an_answer_from_the_registry_itself(
    broker, registry, tmp_path, path, answer
):
    registry.add("round", ROUND)
    registry.add(1, '"Round"', "round")
    right, registry.answers[path] = registry.answers[path], answer
    with running(
        source=topic_of(broker, AVRO), checkpoint=str(tmp_path), **avro(registry)
    ) as until:
        status = until(lambda status: status.problem)
        assert path in status.problem and status.read == 0
        wait_for(lambda: registry.asked.count(path) > 1)
        registry.answers[path] = right
        assert_as_json(until(lambda status: status.read == 20 and status.streams))


def test_framed_json_is_read_under_either_format(broker, registry):
    registry.add(1, ROUND)
    registry.add(2, {}, schemaType="JSON")
    records = [framed(2, event) for event in EVENTS]
    assert_as_json(read_to_end(topic_of(broker, [*records[:9], *EVENTS[9:]])))
    assert registry.asked == []
    assert_as_json(read_to_end(topic_of(broker, [*records[:9], *AVRO[9:]]), **avro(registry)))


def test_avro_under_the_default_format_names_the_flag_and_commits_nothing(
    broker, registry, tmp_path
):
    registry.add(1, ROUND)
    settings = {"url": topic_of(broker, AVRO), "checkpoint": str(tmp_path)}
    with pytest.raises(JobError, match=r"offset 0: .*\(schema 1\).* --format avro"):
        read_to_end(**settings)
    assert_as_json(read_to_end(**settings, **avro(registry)))
    among_json = read_to_end(topic_of(broker, [AVRO[0], *EVENTS]))
    assert_as_json(among_json)
    assert "--format avro" in among_json.first_rejects[0].detail


@pytest.mark.parametrize(
    ("schema", "kind", "message"),
    [
        ('syntax = "proto3";', "PROTOBUF", "schema 2 is Protobuf"),
        ("{", "AVRO", "schema 2 does not parse"),
        ('["Absent"]', "AVRO", "schema 2 does not parse.*Absent"),
    ],
)
def test_a_schema_that_cannot_be_read_stops_the_run_unless_its_records_are_kept(
    broker, registry, tmp_path, schema, kind, message
):
    registry.add(1, ROUND)
    registry.add(2, schema, schemaType=kind)
    other = b"\0\0\0\0\2\0\x08\x96\x01"
    settings = {"url": topic_of(broker, [*AVRO[:5], *[other] * 50, *AVRO[5:]]), **avro(registry)}
    settings |= {"checkpoint": str(tmp_path / "state"), "kafka": {"max_poll_records": 7}}
    with pytest.raises(JobError, match=f"offset 5: {message}.*--dead-letter"):
        read_to_end(**settings)
    assert_as_json(read_to_end(**settings, dead_letter=str(dead := tmp_path / "dead.jsonl")))
    assert [base64.b64decode(letter["record"]) for letter in lines(dead)] == [other] * 50
    assert registry.asked.count("/schemas/ids/2") == 2  # One for each run.
