import datetime
import threading
import zlib
from collections import OrderedDict, deque
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import dummy, linear_model, preprocessing, stats

import streamregret as sr
from streamregret.export.haste import haste
from streamregret.runtime.batches import Partition
from streamregret.state.saving import HEADER, MAGIC, CheckpointError, dumps, loads
from streamregret.state.tree import Kind
from tests.runtime.feeds import rounds

plain = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(), st.binary()
)
values = st.recursive(
    plain | st.frozensets(st.integers()) | st.datetimes(timezones=st.just(datetime.UTC)),
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.lists(inner).map(lambda items: deque(items, 9)),
        st.dictionaries(plain | st.tuples(plain), inner),
        st.dictionaries(plain, inner).map(OrderedDict),
    ),
    max_leaves=12,
)


def framed(body):
    return HEADER.pack(MAGIC, 1, zlib.crc32(body), b"") + body


@given(values)
def test_plain_state_comes_back_as_it_was_with_no_pickle(value):
    back = loads(dumps(value, trusted=False), trusted=False)
    assert back == value and type(back) is type(value)


def test_arrays_and_records_come_back_and_stay_shared():
    array = np.arange(12.0).reshape(3, 4)[:, ::2]
    state = [array, array, np.array(["a", None, (1,)], object), np.int32(3), Partition("t", 1)]
    first, second, objects, scalar, record = loads(dumps(state, trusted=False))
    assert first is second and (first == array).all() and first.flags.writeable
    assert objects.tolist() == ["a", None, (1,)] and scalar.dtype == np.int32
    assert record.topic == "t"


def feed(model, events):
    for event in events:
        x = {name: event[name] for name in "abc"}
        model.predict_one(x)
        model.learn_one(x, event["y"])
    return model


@pytest.mark.parametrize(
    "make",
    [
        lambda: sr.BlendRegressor(),
        lambda: sr.BlendRegressor({"linear": linear_model.LinearRegression()}),
        lambda: preprocessing.StandardScaler() | sr.BlendRegressor(),
    ],
)
def test_saving_midway_changes_nothing(make, tmp_path):
    events = list(rounds(200))
    sr.save(feed(make(), events[:100]), tmp_path / "model")
    resumed = feed(sr.load(tmp_path / "model"), events[100:])
    assert sr.report(resumed).to_dict() == sr.report(feed(make(), events)).to_dict()


def test_pickles_from_elsewhere_need_a_valid_signature():
    model = linear_model.LinearRegression(l2=0.5)
    assert loads(dumps(model, b"key", False), b"key", False).l2 == 0.5
    with pytest.raises(CheckpointError, match="LinearRegression has to be pickled"):
        dumps(model, trusted=False)
    with pytest.raises(CheckpointError, match="holds pickled models, and no key"):
        loads(dumps(model, b"key"), trusted=False)
    for data in dumps(model), dumps(model, b"other"):
        with pytest.raises(CheckpointError, match="not signed with the key"):
            loads(data, b"key")


@pytest.mark.parametrize("kind", [Kind.OBJECT, Kind.RECORD])
@pytest.mark.parametrize(
    "name",
    [
        ("pathlib", "Path"),
        ("streamregret.state.saving", "Path"),
        ("streamregret.state.tree", "Reader"),
    ],
)
def test_only_the_projects_own_state_is_built(kind, name):
    with pytest.raises(CheckpointError, match="cannot be restored"):
        loads(framed(msgspec.msgpack.encode([[kind, *name, [], []], None])), trusted=False)


def test_other_files_and_versions_are_named():
    with pytest.raises(CheckpointError, match="is not a streamregret checkpoint"):
        loads(b"y,a,b\n" * 20)
    with pytest.raises(CheckpointError, match="has format 2, and this release reads 1"):
        loads(HEADER.pack(MAGIC, 2, 0, b""))


@pytest.fixture(scope="module")
def stored():
    return dumps(feed(sr.BlendRegressor(windows=(5,)), rounds(10)))


@given(data=st.data())
def test_a_torn_or_altered_file_is_refused(stored, data):
    at = data.draw(st.integers(HEADER.size, len(stored) - 1))
    flipped = bytes([stored[at] ^ data.draw(st.integers(1, 255))])
    for damaged in stored[:at], stored[:at] + flipped + stored[at + 1 :]:
        with pytest.raises(CheckpointError, match="torn or corrupt"):
            loads(damaged)


@settings(max_examples=200)
@given(st.recursive(st.integers(-1, 17) | st.binary() | st.just("<f8"), st.lists, max_leaves=9))
def test_nonsense_with_a_good_checksum_fails_only_in_the_one_way(tree):
    with suppress(CheckpointError):
        assert not callable(loads(framed(msgspec.msgpack.encode([tree, None])), trusted=False))


@pytest.mark.parametrize(
    "body",
    [b"\x91" * 100_000, msgspec.msgpack.encode([[Kind.ARRAY, "<f8", [10**12], b""], None])],
    ids=["deep", "huge"],
)
def test_a_small_file_cannot_ask_for_much(body):
    with pytest.raises(CheckpointError, match="cannot be restored"):
        loads(framed(body))


def test_a_learner_is_saved_between_the_rounds_of_another_thread(tmp_path):
    model, done = sr.BlendRegressor({"mean": dummy.StatisticRegressor(stats.Mean())}), []

    def learn():
        while not done:
            model.learn_one({}, 1.0)

    model.learn_one({}, 1.0)
    (thread := threading.Thread(target=learn)).start()
    try:
        with haste():
            for _ in range(10):
                sr.save(model, tmp_path / "model")
                saved = sr.load(tmp_path / "model")
                report, taught = saved.report(detail=False), saved.models["mean"].statistic.n
                assert report.rounds == report.windows["all"].rounds == taught
    finally:
        done.append(True)
        thread.join()
