import datetime
import math
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import linear_model
from river import preprocessing as pre

import streamregret as sr


def frames(count, rows=24):
    rng = np.random.default_rng(0)
    for start in range(0, count * rows, rows):
        X = pd.DataFrame(rng.normal(size=(rows, 3)), range(start, start + rows), list("abc"))
        yield X, X["a"] + 0.1 * rng.normal(size=rows)


def lifetime(model):
    window = sr.report(model).windows["all"]
    return window.rounds, pytest.approx(window.loss)


@given(st.integers(0, 100), st.lists(st.integers(0, 60), max_size=4))
def test_where_batches_are_cut_changes_no_digit(seed, cuts):
    rng = np.random.default_rng(seed)
    values, y = rng.normal(size=(60, 9)), rng.normal(size=60)
    values[(np.arange(60)[:, None] < rng.integers(0, 50, 9)) | (rng.random((60, 9)) < 0.1)] = np.nan
    single, batched = sr.BlendRegressor(windows=(7,)), sr.BlendRegressor(windows=(7,))
    expected = [
        single.learn_predict_one({j: v for j, v in enumerate(row) if not math.isnan(v)}, label)
        for row, label in zip(values, y, strict=True)
    ]
    parts = np.split(np.arange(60), sorted(cuts))
    predictions = [batched.learn_predict_many(values[part], y[part]) for part in parts]
    assert np.concatenate(predictions).tolist() == expected
    assert batched.report() == single.report()


@pytest.mark.parametrize("late", [0, 2])
@pytest.mark.parametrize("shuffled", [False, True])
def test_learn_many_scores_what_predict_many_served(late, shuffled):
    model, outstanding, loss = sr.BlendRegressor(), [], 0
    for X, y in frames(10):
        outstanding.append((X, y, model.predict_many(X)))
        if len(outstanding) > late:
            X, y, served = outstanding.pop(0)
            assert served.index.equals(X.index)
            X = X.sample(frac=1, random_state=0) if shuffled else X
            model.learn_many(X, y[X.index])
            loss += ((served - y) ** 2).sum()
    assert (24 * (10 - late), loss) == lifetime(model)


@pytest.mark.parametrize("stray", [False, True])
def test_behind_a_scaler_a_batch_is_matched_whole(stray):
    model, loss = pre.StandardScaler() | sr.BlendRegressor([linear_model.LinearRegression()]), 0
    if stray:
        model.predict_one({"z": 1})
    for X, y in frames(5):
        loss += ((model.predict_many(X) - y) ** 2).sum()
        model.learn_many(X, y)
    assert (120, loss) == lifetime(model)


def test_behind_a_scaler_late_batches_are_not_guessed():
    model = pre.StandardScaler() | sr.BlendRegressor([linear_model.LinearRegression()])
    first, second, third = frames(3)
    model.learn_many(*first)
    model.predict_many(second[0])
    model.predict_many(third[0])
    with pytest.warns(UserWarning, match="id="):
        model.learn_many(*second)
    assert (sr.report(model).rounds, sr.report(model).counts["unmatched"]) == (24, 24)


def test_a_stray_prediction_puts_one_row_in_doubt_and_not_the_batch():
    model = sr.BlendRegressor([linear_model.LinearRegression()])
    model.predict_one({"a": 1.0})
    with pytest.warns(UserWarning, match="id="):
        for X, y in frames(2):
            model.learn_many(X, y)
    assert (model.report().rounds, model.report().counts["unmatched"]) == (47, 1)


def test_rows_never_predicted_are_replayed():
    (X, y), (other, _) = frames(2)
    model, expected = sr.BlendRegressor(), sr.BlendRegressor()
    model.predict_many(other)
    model.predict_many(X[:10])
    model.learn_many(X, y)
    expected.predict_many(X[:10])
    expected.learn_many(X[:10], y[:10])
    expected.learn_predict_many(X[10:], y[10:])
    assert model.report() == expected.report()


def test_batches_and_single_rounds_share_ids():
    (X, y), model = next(frames(1)), sr.BlendRegressor()
    served = model.predict_many(X, id=X.index)
    model.learn_one({}, y[3], id=3)
    model.learn_many({}, y[::-1], id=X.index[::-1])
    assert (24, ((served - y) ** 2).sum()) == lifetime(model)
    assert model.report().counts["repeated"] == 1


def test_a_batch_past_the_limit_is_scored_and_its_memory_returned():
    (X, y), model = next(frames(1, 5000)), sr.BlendRegressor(max_pending=10, windows=())
    served = model.predict_many(X)
    model.learn_many(X, y)
    assert (5000, ((served - y) ** 2).sum()) == lifetime(model)
    assert len(pickle.dumps(model)) < 100_000


def test_a_column_of_dates_is_no_forecast():
    (X, y), model = next(frames(1)), sr.BlendRegressor()
    model.learn_many(X.assign(day=pd.date_range("2024", periods=24, unit="ns")), y)
    assert set(model.report().weights) == set("abc")


WAITS = [datetime.timedelta(seconds=seconds) for seconds in (3, 1, 4.5)]


@pytest.mark.parametrize(
    ("values", "frame"),
    [
        (["x", math.nan, 2.0], lambda column: {"a": column}),
        ([["x"], ["x", "y"], []], lambda column: {"a": column}),
        (["x", None, "y"], lambda column: pa.table({"a": pa.array(column).dictionary_encode()})),
        (WAITS, lambda column: pd.DataFrame({"a": column}, dtype="timedelta64[ns]")),
    ],
)
def test_an_odd_column_gives_what_its_rows_give(values, frame):
    column, labels, single = values * 10, [1.0, 5.0, 2.0] * 10, sr.AdaptiveRegressor()
    expected = [single.learn_predict_one({"a": a}, y) for a, y in zip(column, labels, strict=True)]
    assert sr.AdaptiveRegressor().learn_predict_many(frame(column), labels).tolist() == expected


def test_ids_in_an_arrow_column_are_plain_values():
    model = sr.BlendRegressor()
    model.predict_many({"a": [1.0, 2.0]}, id=pa.array([5, 6]))
    model.learn_one({}, 0.0, id=6)
    assert lifetime(model) == (1, 4.0)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda m: m.learn_many({"a": [1, 2]}, [1], time=[1]), "2 rows, but the labels have"),
        (lambda m: m.predict_many({"a": [1, 2], "b": [1]}), "columns differ in length"),
        (lambda m: m.predict_many(pd.DataFrame([[1, 2]], columns=["a", "a"])), "unique column"),
        (lambda m: m.predict_many({"a": [1, 2]}, id=[1]), "2 rows, but 1 ids"),
        (lambda m: m.learn_many({"a": [1, 2]}, [1, 2]), "needs each round's time"),
    ],
)
def test_refusals(act, message):
    with pytest.raises(ValueError, match=message):
        act(sr.BlendRegressor(windows="1h"))


def test_a_batch_with_too_many_candidates_in_a_late_row_teaches_nothing():
    model, X = sr.BlendRegressor(), np.ones((3, 2001))
    X[:2, 1:] = np.nan
    with pytest.raises(ValueError, match="2,001 candidates at once"):
        model.learn_many(X, np.ones(3))
    assert model.report().rounds == 0
