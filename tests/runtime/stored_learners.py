"""A stored example of every learner and tracker, in format 1.

`python -m tests.runtime.stored_learners` writes it anew. Once a release is out, leave it alone.
"""

import lzma
from pathlib import Path

import streamregret as sr
from streamregret.state.saving import dumps

EXAMPLE = Path(__file__).with_name("version-1.learners.xz")
ROUNDS = 12
RULES = [name for name in sr.experts.__all__ if name != "Rule"]
METHODS = ["AdaGrad", "Ader", "GradientDescent", "OnlineNewtonStep", "FollowTheRegularizedLeader"]


def learn(model, t, x):
    model.predict_one(x, id=t)
    model.predict_one(x, id=-t)  # This one stays outstanding.
    model.learn_one(x, t % 3 == 0, id=t, time=t)


def decide(policy, t, x):
    decision = policy.decide(list(x), context={"t": t})
    policy.reward(decision.id, t % 2, time=t)


def log(tracker, t, x):
    tracker.update(t % 2, 0.5, item="a", choices={"other": "ab"[t % 3 == 0]}, time=t)


def subjects():
    """A fresh object of each kind, with a way to play a round on it."""
    extras = sr.Comparisons(path_budget=2, swap=True, solved=True)
    ball = sr.convex.Ball(1.0)
    learners = {
        "blend": sr.BlendRegressor(loss="pinball:0.9", windows=(5, "1m"), comparisons=extras),
        "classifier": sr.BlendClassifier(),
        "monitor": sr.MonitorRegressor("a"),
        "monitor classifier": sr.MonitorClassifier("a", loss="brier"),
        "adaptive": sr.AdaptiveRegressor(),
        "adaptive classifier": sr.AdaptiveClassifier(),
        "convex classifier": sr.ConvexClassifier(),
    }
    optimizers = {name: sr.OnlineOptimizer(getattr(sr.convex, name)(ball), 2) for name in METHODS}
    allocators = {name: sr.Allocator(getattr(sr.experts, name)()) for name in RULES}
    policies = sr.AdaptiveBandit(seed=1), sr.AdaptiveContextualBandit(seed=1), sr.Exp3S(seed=1)
    return {
        **{name: (each, learn) for name, each in learners.items()},
        **{
            name: (each, lambda o, t, x: o.update([*x.values()]))
            for name, each in optimizers.items()
        },
        **{name: (each, lambda a, t, x: a.update(x)) for name, each in allocators.items()},
        **{type(each).__name__: (each, decide) for each in policies},
        "tracker": (sr.RegretTracker(), lambda tracker, t, x: tracker.update(0.5, x)),
        "logs": (sr.OffPolicyTracker(doubly_robust=True), log),
    }


def play(subject, step, first, last):
    for t in range(first, last + 1):
        step(subject, t, {"a": t % 4 / 4, "b": t % 5 / 5})
    return subject


if __name__ == "__main__":
    played = {name: play(*pair, 1, ROUNDS) for name, pair in subjects().items()}
    EXAMPLE.write_bytes(lzma.compress(dumps(played, trusted=False)))
