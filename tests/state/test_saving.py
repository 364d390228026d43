import datetime
import pickle
import zlib
from collections import OrderedDict, deque
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import linear_model, preprocessing

import streamregret as sr
from streamregret.runtime.batches import Partition
from streamregret.state.envelope import HEADER, MAGIC, CheckpointError, seal
from streamregret.state.saving import dumps, loads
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
    return seal("", body)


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


@pytest.mark.parametrize("kind", [Kind.COMPONENT, Kind.RECORD])
@pytest.mark.parametrize("tag", ["pathlib.Path", "streamregret.state.tree.Reader", 7])
def test_only_components_are_built(kind, tag):
    with pytest.raises(CheckpointError, match="cannot be restored"):
        loads(framed(msgspec.msgpack.encode([[kind, tag, 1, {}], None])), trusted=False)


@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize("name", [("pathlib", "Path"), ("streamregret.runtime.saving", "Path")])
def test_format_1_builds_only_the_projects_own_state(kind, name):
    body = msgspec.msgpack.encode([[kind, *name, [], []], None])
    with pytest.raises(CheckpointError, match="cannot be restored"):
        loads(HEADER.pack(MAGIC, 1, zlib.crc32(body), b"") + body, trusted=False)


def test_other_files_and_versions_are_named():
    with pytest.raises(CheckpointError, match="is not a streamregret checkpoint"):
        loads(b"y,a,b\n" * 20)
    with pytest.raises(CheckpointError, match="has format 3, and this release reads up to 2"):
        loads(HEADER.pack(MAGIC, 3, 0, b""))
    with pytest.raises(CheckpointError, match="its alert has version 2, and this release reads 1"):
        loads(framed(msgspec.msgpack.encode([[Kind.RECORD, "alert", 2, {}], None])))


@pytest.mark.parametrize("value", [[1], sr.Alert(0.1), [sr.BlendRegressor, sr.Alert, sr.save]])
def test_a_bare_pickle_is_opened_only_if_it_is_trusted(value):
    assert loads(pickle.dumps(value)) == value
    for doubt in {"trusted": False}, {"key": b"key"}:
        with pytest.raises(CheckpointError, match="is not a streamregret checkpoint"):
            loads(pickle.dumps(value), **doubt)


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_a_bare_pickle_of_this_release_opens_and_goes_on(protocol, tmp_path):
    model = feed(sr.BlendRegressor(windows=(5,)), rounds(10))
    (tmp_path / "model").write_bytes(
        pickle.dumps([preprocessing.StandardScaler(), model], protocol)
    )
    scaler, opened = sr.load(tmp_path / "model")
    assert isinstance(scaler, preprocessing.StandardScaler)
    assert str(feed(opened, rounds(10)).report()) == str(feed(model, rounds(10)).report())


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
@given(st.recursive(st.integers(-1, 19) | st.binary() | st.just("<f8"), st.lists, max_leaves=9))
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
