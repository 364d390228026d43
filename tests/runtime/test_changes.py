"""A checkpoint writes only the records that changed, to any kind of store."""

import contextlib

import pytest

from benchmarks.broker import new_name
from streamregret.runtime.checkpoints import read_status
from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import Slot, Store, open_store, records_of
from tests.runtime.feeds import Logs, apart, job, rounds, run


class OneValue(Store, Slot):
    """Another party's store, which keeps a checkpoint as bytes that it does not look into."""

    value = None

    def read_all(self):
        return iter([self.value] if self.value else [])

    def claim(self, number, slots):
        return self

    def read(self):
        return self.value

    def commit(self, checkpoint):
        assert type(checkpoint) is bytes
        self.value = checkpoint

    def close(self):
        pass


@pytest.fixture(params=["directory", "topic", "one value"])
def store(request, tmp_path, monkeypatch):
    """An address, and the store there."""
    if request.param == "one value":
        found = OneValue()
        monkeypatch.setattr("streamregret.runtime.checkpoints.open_store", lambda url, job: found)
        return "other://state", found
    url = str(tmp_path / "state")
    if request.param == "topic":
        url = request.getfixturevalue("broker").url(new_name())
    return url, open_store(url, job())


def stored(store):
    (checkpoint,) = store.read_all()
    return dict(records_of(checkpoint))


def in_turn(events, keys):
    return [event | {"shop": f"shop/{n % keys}"} for n, event in enumerate(events)]


def test_few_changes_among_many_keys_are_a_small_share_of_the_bytes_in_a_directory(tmp_path):
    events, sizes = in_turn(rounds(1202), 300), []
    for count in 1200, 1202:
        resumed = run(Logs(events[:count]), key="shop", checkpoint=str(tmp_path))
        sizes.append((tmp_path / "0.0.records").stat().st_size)
    assert 0 < sizes[1] - sizes[0] < 0.02 * sizes[0]
    assert resumed.to_dict() == run(Logs(events), key="shop").to_dict()


def test_few_changes_among_many_keys_are_a_small_share_of_the_bytes_in_a_topic(broker):
    events, sizes, topic = in_turn(rounds(1202), 300), [], new_name()
    for count in 1200, 1202:
        resumed = run(Logs(events[:count]), key="shop", checkpoint=broker.url(topic))
        sizes.append(sum(map(len, broker.read(topic, decode=bytes))))
    assert 0 < sizes[1] - sizes[0] < 0.02 * sizes[0]
    assert resumed.to_dict() == run(Logs(events), key="shop").to_dict()


def test_resuming_equals_a_straight_run_as_labels_wait_and_keys_expire(store):
    url, found = store
    events = apart(rounds(300, keys=20))
    settings = {"id": "id", "key": "shop", "join": {"window": 10}, "limits": {"key_idle": 15}}
    for count in 150, 153, 400, len(events):
        resumed = run(Logs(events[:count]), checkpoint=url, **settings)
    assert resumed.to_dict() == run(Logs(events), **settings).to_dict()
    assert resumed.outcomes["expired_keys"]
    kept = {name.removeprefix("stream ") for name in stored(found) if name.startswith("stream ")}
    assert kept == resumed.streams.keys()


@pytest.mark.parametrize(
    ("name", "fault"),
    [("stream shop/1", "missing"), ("stream shop/1", "stale"), ("task", "stale")],
)
def test_a_missing_or_stale_record_is_refused(store, name, fault):
    (url, found), events = store, in_turn(rounds(40), 3)
    run(Logs(events[:20]), key="shop", checkpoint=url)
    older = stored(found)
    run(Logs(events), key="shop", checkpoint=url)
    with contextlib.closing(found.claim(0, 1)) as slot:
        slot.read()
        slot.update([(name, older[name] if fault == "stale" else None)])
    with pytest.raises(JobError, match="a record is missing or stale"):
        run(Logs(events), key="shop", checkpoint=url)
    with pytest.raises(JobError, match="a record is missing or stale"):
        read_status(url, job())


def test_a_log_that_is_mostly_out_of_date_is_replaced_and_a_reader_keeps_its_view(tmp_path):
    events, settings = in_turn(rounds(240), 4), {"key": "shop", "checkpoint": str(tmp_path)}
    store = open_store(str(tmp_path), job())
    run(Logs(events[:20]), **settings)
    (opened,), first = store.read_all(), stored(store)
    for count in range(40, 241, 20):
        resumed = run(Logs(events[:count]), **settings)
        (log,) = tmp_path.glob("*.records")
        assert log.stat().st_size <= 2 * sum(map(len, stored(store).values()))
    assert log.name != "0.0.records" and dict(opened) == first
    assert resumed.to_dict() == run(Logs(events), key="shop").to_dict()


def test_finished_ids_are_remembered_across_their_records(tmp_path, monkeypatch):
    monkeypatch.setattr("streamregret.runtime.ordering.join.REMEMBERED", 100)
    monkeypatch.setattr("streamregret.runtime.checkpoints.FINISHED_IDS", 16)
    events = apart(rounds(400))
    events += [event for event in events if "y" in event][-150:]
    for count in *range(100, len(events), 130), len(events):
        resumed = run(Logs(events[:count]), id="id", checkpoint=str(tmp_path))
    assert resumed.to_dict() == run(Logs(events), id="id").to_dict()
    assert len(stored(open_store(str(tmp_path), job()))) < 14
