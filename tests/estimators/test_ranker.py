import math
import pickle

import pytest
from river import checks, linear_model, optim, reco

import streamregret as sr
from benchmarks import rankers

RATINGS = [(t % 7, t % 11, float((t % 7 + t % 11) % 5)) for t in range(200)]


def blend(**settings):
    return sr.BlendRanker([reco.Baseline(), reco.Baseline(optim.SGD(0.1))], **settings)


def play(ranker, ratings):
    predictions = []
    for user, item, y in ratings:
        predictions.append(ranker.predict_one(user, item))
        ranker.learn_one(user, item, y)
    return predictions


def loss(predictions, ratings):
    return sum((p - y) ** 2 for p, (*_, y) in zip(predictions, ratings, strict=True))


def test_rivers_checks():
    checks.check_estimator(blend())


def test_regret_is_against_each_ranker_run_alone_and_a_pair_may_be_rated_again():
    served = loss(play(ranker := blend(), RATINGS), RATINGS)
    alone = [loss(play(member.clone(), RATINGS), RATINGS) for member in ranker.models]
    candidates = ranker.report().windows["all"].candidates
    assert list(candidates) == ["Baseline", "Baseline 2"]
    assert [c.regret for c in candidates.values()] == pytest.approx([served - x for x in alone])


def test_a_late_rating_is_scored_against_what_rank_served():
    ranker, twin = blend(), blend()
    for each in (ranker, twin):
        play(each, RATINGS[:50])
    ranker.rank(0, {"x", "y", "z"})
    served = twin.predict_one(0, "y")
    assert play(ranker, RATINGS[50:]) == play(twin, RATINGS[50:])
    before = ranker.report().windows["all"].loss
    ranker.learn_one(0, "y", 9.0)
    assert ranker.report().windows["all"].loss - before == pytest.approx((served - 9) ** 2)


def test_a_rating_is_never_matched_to_another_items_prediction():
    play(ranker := blend(), RATINGS)
    before, expected = ranker.report(), pickle.loads(pickle.dumps(ranker)).predict_one(1, 2)
    ranker.predict_one(3, 4)
    ranker.learn_one(1, 2, 0.0)
    added = ranker.report().windows["all"].loss - before.windows["all"].loss
    assert added == pytest.approx(expected**2)


def test_a_rating_answers_the_latest_prediction_for_its_pair_and_drops_the_earlier():
    ranker, twin = blend(), blend()
    ranker.predict_one(0, 0)
    for each in (ranker, twin):
        play(each, RATINGS[1:50])
        play(each, RATINGS[:1])
        each.learn_one(0, 0, 4.0)
    assert ranker.report() == twin.report()


def test_with_ids_a_repeated_rating_counts_once():
    ranker = blend()
    for id in ("a", "b"):
        ranker.predict_one(1, 2, id=id)
    ranker.forget("b")
    for _ in range(2):
        ranker.learn_one(1, 2, 3.0, id="a")
    assert (ranker.report().rounds, ranker.report().counts["repeated"]) == (1, 1)


def test_a_broken_ranker_earns_no_weight_and_the_context_reaches_the_others():
    class Echo(reco.Baseline):
        is_contextual = True

        def predict_one(self, user, item, x=None):
            return x["score"] if item == "known" else math.nan

        def learn_one(self, user, item, y, x=None):
            self.last = x

    ranker = sr.BlendRanker({"echo": (echo := Echo()), "plain": reco.Baseline()})
    assert ranker.is_contextual
    assert ranker.predict_one(1, "known", {"score": 4.0}) == pytest.approx(2)
    ranker.learn_one(1, "other", 1.0, {"score": 3.0})
    assert echo.last == {"score": 3.0}
    assert ranker.report().weights == pytest.approx({"plain": 1})


def test_a_clone_is_fresh_and_a_saved_one_goes_on():
    expected = play(blend(), RATINGS)
    play(ranker := blend(), RATINGS[:100])
    assert play(ranker.clone(), RATINGS) == expected
    assert play(pickle.loads(pickle.dumps(ranker)), RATINGS[100:]) == expected[100:]


def test_only_rankers_are_taken():
    with pytest.raises(TypeError, match="'linear' is not a river ranker"):
        sr.BlendRanker({"linear": linear_model.LinearRegression()})


def test_on_movielens_it_beats_each_member(data):
    errors = rankers.errors(rankers.ratings(data)[:10_000])
    assert errors.pop("BlendRanker") < min(errors.values())


def test_ranking_more_than_can_wait_leaves_a_waiting_id_and_the_latest_ranking():
    play(ranker := blend(max_pending=100), RATINGS)
    served, before = ranker.predict_one(0, 1, id="r1"), ranker.report().windows["all"].loss
    for user in range(10):
        ranker.rank(user, set(range(60)))
        ranker = pickle.loads(pickle.dumps(ranker))
    ranker.learn_one(0, 1, 9.0, id="r1")
    assert ranker.report().windows["all"].loss - before == pytest.approx((served - 9) ** 2)
    ranker.learn_one(9, 0, 1.0)
    counts = ranker.report().counts
    assert (counts["unmatched"], counts["expired"], ranker.report().rounds) == (0, 501, 202)


def test_ids_that_are_never_rated_leave_room_for_a_ranking():
    ranker = blend(max_pending=100)
    for id in range(300):
        ranker.predict_one(0, 1, id=id)
    ranker.rank(5, set(range(40)))
    ranker.learn_one(5, 0, 1.0)
    assert (ranker.report().rounds, ranker.report().counts["unmatched"]) == (1, 0)
