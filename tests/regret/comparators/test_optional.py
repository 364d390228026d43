import json
import pickle

import numpy as np
import pytest
from scipy import optimize, sparse

import streamregret as sr


def stream(seed, rounds=40, count=4, ties=False):
    """Served losses, candidates' with gaps and a late joiner, and what the comparators charge."""
    rng = np.random.default_rng(seed)
    losses = rng.random((rounds, count)) + np.sin(np.arange(rounds)[:, None] / 7 + np.arange(count))
    losses = losses.round() if ties else losses
    losses[:, 1:][rng.random((rounds, count - 1)) < 0.15] = np.nan
    losses[: rounds // 3, -1] = np.nan
    charged = np.where(np.isnan(losses), np.nanmax(losses, axis=1, keepdims=True), losses)
    return rng.random(rounds), losses, charged


def linear_programme(regrets, budget):
    """Over mixtures u and their increases v >= u_t - u_(t-1), with sum v at most the budget."""
    rounds, count = regrets.shape
    eye, zeros = sparse.eye(regrets.size), np.zeros(regrets.size)
    steps = sparse.hstack([eye - sparse.eye(regrets.size, k=-count), -eye])
    sums = sparse.kron(sparse.eye(rounds), np.ones((1, count)))
    return -optimize.linprog(
        np.r_[-regrets.ravel(), zeros],
        A_ub=sparse.vstack([steps, sparse.csr_matrix(np.r_[zeros, zeros + 1])]),
        b_ub=np.r_[zeros, budget],
        A_eq=sparse.hstack([sums, 0 * sums]),
        b_eq=np.ones(rounds),
    ).fun


@pytest.mark.parametrize("budget", [1, 1.5, 3, 7.25, 100])
@pytest.mark.parametrize("seed", range(4))
def test_the_path_budget_matches_a_linear_programme(seed, budget):
    served, losses, charged = stream(seed, ties=seed == 0)
    regrets, comparisons = served[:, None] - charged, sr.Comparisons(path_budget=budget)
    held, short = (sr.RegretTracker((n,), comparisons=comparisons) for n in (100, 25))
    for tracker in held, short:
        tracker.update_many(served, losses)
    best, windows = linear_programme(regrets, budget), short.report().windows

    assert held.report().windows["all"].budgeted.regret == pytest.approx(best, abs=1e-7)
    assert windows["25"].budgeted.regret == pytest.approx(linear_programme(regrets[-25:], budget))
    from_grid = windows["all"].budgeted
    assert from_grid.regret - 1e-7 <= best <= from_grid.regret + from_grid.gap + 1e-7
    assert from_grid.regret == pytest.approx(best, rel=0.01)


def test_a_given_path_is_scored_and_measured():
    served, losses, charged = stream(1)
    path = np.random.default_rng(0).dirichlet(np.ones(4), len(served))
    single, batch = sr.RegretTracker(), sr.RegretTracker()
    for h, row, mixture in zip(served, losses, path, strict=True):
        single.update(h, dict(enumerate(row)), path=mixture)
    batch.update_many(served, losses, path=path)
    for tracker in single, batch:
        given = tracker.report().windows["all"].path
        assert given.regret == pytest.approx(served.sum() - (path * charged).sum())
        assert given.length == pytest.approx(np.diff(path, axis=0, prepend=0).clip(0).sum())
        assert given.rounds == 40


def test_a_path_holds_until_it_is_moved():
    model = sr.MonitorRegressor("live")
    for t in range(6):
        if t in (1, 4):
            model.compare_with("a" if t == 1 else {"a": 0.5, "b": 0.5})
        model.learn_one({"live": 2.0, "a": 1.0, "b": 0.0}, 0.0)
    given = model.report().windows["all"].path
    assert (given.regret, given.length, given.rounds) == (3 * 3 + 2 * 3.5, 1.5, 5)


def best_stochastic_matrix(weights, losses):
    count = weights.shape[1]
    rows_sum_to_one = np.kron(np.eye(count), np.ones(count))
    moved = optimize.linprog((weights.T @ losses).ravel(), A_eq=rows_sum_to_one, b_eq=[1] * count)
    return (weights * losses).sum() - moved.fun


@pytest.mark.parametrize("seed", range(3))
def test_internal_and_swap_regret_match_their_definitions(seed):
    served, losses, charged = stream(seed, count=7)
    weights = np.random.default_rng(seed).random(losses.shape) * np.isfinite(losses)
    weights /= weights.sum(axis=1, keepdims=True)
    tracker = sr.RegretTracker(comparisons=sr.Comparisons(swap=True))
    for t in range(20):
        here = np.flatnonzero(weights[t]).tolist()
        mixture = {i: weights[t, i] for i in here}
        tracker.update(served[t], {i: losses[t, i] for i in here}, weights=mixture)
    tracker = pickle.loads(pickle.dumps(tracker))
    tracker.update_many(served[20:], losses[20:], weights=weights[20:])

    lifetime = tracker.report().windows["all"]
    pairs = {
        (i, j): weights[:, i] @ (charged[:, i] - charged[:, j]) for i in range(7) for j in range(7)
    }
    assert lifetime.internal.regret == pytest.approx(max(pairs.values()))
    assert (lifetime.internal.source, lifetime.internal.target) == max(pairs, key=pairs.get)
    assert lifetime.swap.regret == pytest.approx(best_stochastic_matrix(weights, charged))
    assert lifetime.swap.regret == pytest.approx(sum(map(pairs.get, lifetime.swap.moves.items())))


def test_a_blend_swaps_the_weights_that_it_served():
    model = sr.BlendRegressor(comparisons=sr.Comparisons(path_budget=2, swap=True)).clone()
    for id in range(3):
        model.predict_one({"a": 0.0, "b": 2.0}, id=id)
    for id in range(3):
        model.learn_one({"a": 0.0, "b": 2.0}, 0.0, id=id)
    report = model.report()
    assert report.windows["all"].swap.regret == 3 * 0.5 * 4
    assert "against moving b to a" in str(report)
    assert "against the best path of length 2" in str(report)
    assert json.loads(json.dumps(report.to_dict()))["windows"]["all"]["swap"]["moves"] == {"b": "a"}


def test_nothing_is_reported_unless_asked_for():
    tracker = sr.RegretTracker()
    tracker.update(1.0, {"a": 0.0})
    lifetime = tracker.report().windows["all"]
    assert lifetime.budgeted is lifetime.path is lifetime.internal is lifetime.swap is None


def test_an_empty_tracker_reports_no_regret():
    report = sr.RegretTracker(comparisons=sr.Comparisons(2, swap=True)).report()
    assert report.windows["all"].budgeted.regret == 0


SWAP = sr.Comparisons(swap=True)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: sr.Comparisons(path_budget=0.5), "path_budget must be a number from 1"),
        (lambda: sr.Comparisons(path_budget="3"), "path_budget must be a number from 1"),
        (lambda: sr.RegretTracker(comparisons="swap"), "must be a streamregret.Comparisons"),
        (lambda: sr.RegretTracker(comparisons=SWAP).update(1, {"a": 1}), "need each other"),
        (lambda: sr.RegretTracker().update(1, {"a": 1}, weights="a"), "need each other"),
        (lambda: sr.RegretTracker().update(1, {"a": 1}, path={"a": 0.5}), "path must .* sum to 1"),
        (lambda: sr.RegretTracker().update(1, {"a": 1}, path={"a": None}), "path must be numbers"),
        (lambda: sr.MonitorRegressor("live", comparisons=SWAP), "this learner has none"),
    ],
)
def test_refusals(act, message):
    with pytest.raises((ValueError, TypeError), match=message):
        act()
