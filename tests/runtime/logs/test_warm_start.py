import pytest

import streamregret as sr
from streamregret.runtime.adapters.registry import build_adapter
from streamregret.runtime.job import Job
from tests.runtime.logs.shops import GENRES, estimates, genre, rows

POLICY = "contextual-bandit"
ARMS = ["0", "1", "2"]


def requests(count):
    for t in range(count):
        yield {"id": t, "arms": ARMS, "likes": GENRES[t % 3], "shop": t % 2}
        yield {"id": t, "y": t % 2, "shop": t % 2}


@pytest.fixture
def trained(run, tmp_path):
    run(rows(900, items=3), "--checkpoint", tmp_path / "trained", learner=POLICY)
    return tmp_path / "trained"


@pytest.mark.parametrize("saved", [False, True])
def test_a_new_policy_knows_what_the_old_one_learnt(trained, tmp_path, saved):
    if saved:
        sr.save(sr.load(trained).models["default"], trained := tmp_path / "policy.sr")
    policy = build_adapter(Job(source="-", learner=POLICY, warm_start=str(trained))).learner
    assert [genre(policy.pull(ARMS, {"likes": likes})) for likes in GENRES] == [*GENRES]
    assert "logged" not in policy.report().counts


def test_each_stream_starts_warm_with_a_regret_of_its_own(run, trained):
    flags = "--id", "id", "--key", "shop", "--warm-start", trained
    streams = run(requests(6), *flags, learner=POLICY)["streams"].values()
    assert [stream["rounds"] for stream in streams] == [3, 3]
    assert all(max(stream["weights"].values()) > 0.8 for stream in streams)


def test_a_replayed_policy_may_start_warm(run, trained):
    log, flags = [*rows(60, seed=1, items=3)], ("--replay", POLICY)
    warm, cold = (estimates(run(log, *flags, *more)) for more in (("--warm-start", trained), ()))
    assert warm[POLICY]["self_normalised"] > cold[POLICY]["self_normalised"]


def test_refusals(run, trained, tmp_path):
    def refusal(path, learner=POLICY):
        return run(requests(2), "--id", "id", "--warm-start", path, learner=learner)

    sr.save(sr.BlendRegressor(), tmp_path / "blend.sr")
    run(
        requests(4), "--id", "id", "--key", "shop", "--checkpoint", tmp_path / "two", learner=POLICY
    )
    assert "cannot read" in refusal(tmp_path / "missing")
    assert "holds BlendRegressor" in refusal(tmp_path / "blend.sr")
    (tmp_path / "notes").write_text("not a policy")
    assert "or a file from sr.save" in refusal(tmp_path / "notes")
    assert "needs one stream" in refusal(tmp_path / "two")
    assert "own kind of policy" in refusal(trained, "bandit")
    assert "is for a policy" in refusal(trained, "adaptive")
