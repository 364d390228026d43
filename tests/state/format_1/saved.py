"""Objects that `sr.save` or `pickle` stores, each with its scenario.

The stored pickles name this module, `FollowTheLeader` and `CountingBlend`, so keep those names.
"""

import numpy as np
from river import base, dummy, linear_model, naive_bayes, optim, preprocessing, reco, stats

import streamregret as sr
from streamregret.compiled import Matrix, PerSlot, Vector, kernel
from tests.state.format_1.rounds import (
    ITEMS,
    chances,
    failing,
    gappy,
    many_classes,
    numbers,
    passing,
    signs,
    spam,
    text_classes,
    texts,
    thirds,
)
from tests.state.format_1.scenarios import (
    Alarm,
    Allocator,
    Clicks,
    Learner,
    Log,
    Nested,
    Optimizer,
    Policy,
    Ranker,
    SavedDecision,
    SavedReport,
    Several,
    Tracker,
)

KEY = b"a key for the examples"


class FollowTheLeader(sr.experts.Rule):
    """A user's own rule."""

    totals: PerSlot[Vector]

    def __init__(self):
        self.totals = np.zeros(1)

    @kernel
    def weigh(self, present: Vector, weights: Matrix) -> None:
        best = -1
        for i in range(present.size):
            weights[0, i] = 0
            if present[i] and (best < 0 or self.totals[i] < self.totals[best]):
                best = i
        weights[0, best] = 1

    @kernel
    def update(self, present: Vector, weights: Matrix, losses: Matrix) -> None:
        for i in range(present.size):
            self.totals[i] += losses[0, i]


class CountingBlend(sr.BlendRegressor):
    """A user's subclass, with an attribute of its own."""

    def __init__(self, windows=(20,)):
        super().__init__(windows=windows)
        self.labels_seen = 0

    def learn_one(self, x, y, **options):
        self.labels_seen += 1
        super().learn_one(x, y, **options)


def regressor():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def regressors():
    return {"linear": regressor(), "mean": dummy.StatisticRegressor(stats.Mean())}


def classifiers():
    return [naive_bayes.GaussianNB(), dummy.PriorClassifier()]


def several():
    tracker = sr.OffPolicyTracker(windows=(20,))
    return {
        "blend": sr.BlendRegressor(windows=(20,)),
        "policy": sr.AdaptiveBandit(seed=1, windows=(20,)),
        "log": sr.ClickJoin(tracker, wait="30s"),
        "tracker": tracker,
        "run": {"name": "nightly", "attempt": 3},
    }


def report_of(name):
    scenario = SAVED[name]
    scenario.start(subject := scenario.make())
    return subject.report()


def can_clone(subject):
    return isinstance(subject, base.Base)


def make(kind, *arguments, **settings):
    """A maker of `kind`, with a short window unless the settings name others."""
    return lambda: kind(*arguments, **{"windows": (20,)} | settings)


convex, experts = sr.convex, sr.experts
BALL = convex.Ball(2.0)
EVERY_WINDOW = (20, "1m", 200_000)
EVERY_COMPARISON = sr.Comparisons(path_budget=2, swap=True, solved=True)
SOLVED = sr.Comparisons(solved=True)
QUICK = sr.Alert(margin=0.1, budget=1000, hold="1m", block=8, memory=500)
SINGLE = ("id", "features", "latest")
RULES = ["MultiScale", "Hedge", "FixedShare", "MLPoly", "AdaNormalHedge"]
RULES += ["GeometricCover", "RegretMatching"]
METHODS = {
    "gradient-descent": lambda: convex.GradientDescent(BALL),
    "mirror-descent": lambda: convex.EuclideanMirrorDescent(BALL, rate=0.05),
    "strongly-convex": lambda: convex.StronglyConvexDescent(convex.Box(-1, 2), 0.5),
    "ftrl": lambda: convex.FollowTheRegularizedLeader(BALL, l1=0.01, l2=0.1),
    "entropic": convex.EntropicMirrorDescent,
    "adagrad": lambda: convex.AdaGrad(BALL),
    "newton": lambda: convex.OnlineNewtonStep(convex.Simplex()),
    "coin-betting": lambda: convex.CoinBetting(convex.Unconstrained(2.0), gradient_bound=4.0),
    "ader": lambda: convex.Ader(BALL),
}

SAVED = {
    "blend": Learner(sr.BlendRegressor, rows=gappy),
    "blend-untrained": Learner(sr.BlendRegressor, rounds=0, waits=()),
    "blend-only-predicted": Learner(sr.BlendRegressor, rounds=0, waits=("latest",)),
    "blend-by-id": Learner(make(sr.BlendRegressor, loss="absolute"), waits=("id",)),
    "blend-by-features": Learner(make(sr.BlendRegressor, windows=()), waits=("features",)),
    "blend-batch": Learner(make(sr.BlendRegressor, switches=0), waits=("batch",)),
    "blend-expired": Learner(make(sr.BlendRegressor, max_pending=2), waits=("id",)),
    "blend-signed": Learner(make(sr.BlendRegressor), key=KEY),
    "blend-compared": Learner(
        make(
            sr.BlendRegressor,
            loss="pinball:0.9",
            windows=EVERY_WINDOW,
            switches=2,
            comparisons=EVERY_COMPARISON,
        ),
        path=("a", {"b": 0.25, "c": 0.75}),
        waits=SINGLE,
    ),
    "blend-solved": Learner(make(sr.BlendRegressor, comparisons=SOLVED)),
    "blend-evicted": Learner(make(sr.BlendRegressor), 2200, rows=passing, waits=SINGLE),
    "blend-hedge": Learner(make(sr.BlendRegressor, rule=experts.Hedge()), waits=("latest",)),
    "blend-own-rule": Learner(make(sr.BlendRegressor, rule=FollowTheLeader()), trusted=True),
    "blend-subclass": Learner(CountingBlend, shows=("labels_seen",), trusted=True),
    "blend-river-models": Learner(
        lambda: sr.BlendRegressor(regressors(), optim.losses.Huber(), windows=(20,)),
        rows=numbers,
        trusted=True,
    ),
    "blend-river-models-signed": Learner(
        lambda: sr.BlendRegressor(regressors(), windows=(20,)), rows=numbers, key=KEY
    ),
    "blend-of-learners": Nested(
        lambda: sr.BlendRegressor(
            {"adaptive": make(sr.AdaptiveRegressor)(), "blend": make(sr.BlendRegressor)()},
            windows=(20,),
        ),
        waits=SINGLE,
    ),
    "classifier": Learner(make(sr.BlendClassifier), rows=chances),
    "classifier-named": Learner(
        make(sr.BlendClassifier, classes=("ham", "spam"), loss="brier"), rows=spam
    ),
    "classifier-river-loss": Learner(
        make(sr.BlendClassifier, loss=optim.losses.Log()), rows=chances, trusted=True
    ),
    "classifier-many-classes": Learner(make(sr.BlendClassifier), rows=many_classes, waits=SINGLE),
    "classifier-river-models": Learner(
        lambda: sr.BlendClassifier(classifiers(), loss=optim.losses.CrossEntropy(), windows=(20,)),
        rows=thirds,
        trusted=True,
    ),
    "monitor-alarm": Learner(make(sr.MonitorRegressor, "a", alert=QUICK), 400, rows=failing),
    "monitor-classifier": Learner(make(sr.MonitorClassifier, "a", loss="brier"), rows=chances),
    "monitor-river-models": Learner(
        lambda: sr.MonitorRegressor(regressor(), regressors(), windows=("1m",)),
        rows=numbers,
        trusted=True,
    ),
    "monitor-river-classifiers": Learner(
        lambda: sr.MonitorClassifier(
            linear_model.LogisticRegression(), classifiers(), windows=(20,)
        ),
        rows=signs,
        trusted=True,
    ),
    "adaptive": Learner(make(sr.AdaptiveRegressor), rows=numbers),
    "adaptive-untrained": Learner(make(sr.AdaptiveRegressor), rounds=0, rows=numbers, waits=()),
    "adaptive-text": Learner(
        make(sr.AdaptiveRegressor, max_features=50), rows=texts, waits=SINGLE, trusted=True
    ),
    "adaptive-solved": Learner(
        lambda: sr.AdaptiveRegressor(
            regressors(), last_label=False, windows=(20,), switches=1, comparisons=SOLVED
        ),
        rows=numbers,
        trusted=True,
    ),
    "adaptive-classifier": Learner(make(sr.AdaptiveClassifier), rows=signs),
    "adaptive-many-classes": Learner(
        make(sr.AdaptiveClassifier), rows=text_classes, waits=SINGLE, trusted=True
    ),
    "convex-regressor": Learner(
        make(sr.ConvexRegressor, convex.GradientDescent(BALL)),
        rows=numbers,
        waits=("latest",),
        shows=("weights",),
    ),
    "convex-averaged": Learner(
        make(sr.ConvexRegressor, convex.GradientDescent(BALL), "pinball:0.9", average=True),
        rows=numbers,
        shows=("weights",),
    ),
    "convex-classifier": Learner(
        lambda: sr.ConvexClassifier(challengers=classifiers(), windows=(20,)),
        rows=signs,
        trusted=True,
    ),
    "convex-three-classes": Learner(
        make(sr.ConvexClassifier, classes=("low", "middle", "high"), intercept=False), rows=thirds
    ),
    "strongly-adaptive-regressor": Learner(
        lambda: sr.StronglyAdaptive(regressor(), windows=(20,)), 150, rows=numbers, trusted=True
    ),
    "strongly-adaptive-classifier": Learner(
        lambda: sr.StronglyAdaptive(linear_model.LogisticRegression(), windows=(20,)),
        rows=signs,
        trusted=True,
    ),
    "ranker": Ranker(
        lambda: sr.BlendRanker(
            {"biases": reco.Baseline(), "factors": reco.BiasedMF(2, seed=1)}, windows=(20,)
        ),
        trusted=True,
    ),
    "pipeline-blend": Learner(
        lambda: preprocessing.StandardScaler() | sr.BlendRegressor(regressors(), windows=(20,)),
        rows=numbers,
        waits=("id", "latest"),
        trusted=True,
    ),
    "pipeline-classifier": Learner(
        lambda: preprocessing.StandardScaler() | sr.AdaptiveClassifier(windows=(20,)),
        rows=signs,
        waits=("latest",),
        trusted=True,
    ),
    "pickled-blend": Learner(make(sr.BlendRegressor), pickled=True, trusted=True),
    "pickled-pipeline": Learner(
        lambda: preprocessing.MaxAbsScaler() | sr.BlendRegressor(windows=(20,)),
        waits=("id", "latest"),
        pickled=True,
        trusted=True,
    ),
    "bandit": Policy(make(sr.AdaptiveBandit, seed=1, windows=(20, "1m")), 150),
    "bandit-untrained": Policy(make(sr.AdaptiveBandit, seed=1), 0),
    "bandit-slates": Policy(
        make(sr.AdaptiveBandit, seed=2, max_arms=8, exploration=0.05), k=3, turnover=True
    ),
    "contextual": Policy(make(sr.AdaptiveContextualBandit, seed=3), contextual=True),
    "contextual-slates": Policy(
        make(sr.AdaptiveContextualBandit, seed=4, max_weights=100),
        k=2,
        contextual=True,
        turnover=True,
    ),
    "contextual-river-model": Policy(
        lambda: sr.AdaptiveContextualBandit(regressor(), seed=5, windows=(20,)),
        contextual=True,
        trusted=True,
    ),
    "exp3s": Policy(make(sr.Exp3S, seed=6)),
    "exp3s-slates": Policy(make(sr.Exp3S, gamma=0.2, alpha=0.01, seed=7), k=2, turnover=True),
    "tracker": Tracker(make(sr.RegretTracker, windows=EVERY_WINDOW), rows=gappy),
    "tracker-compared": Tracker(
        make(sr.RegretTracker, comparisons=sr.Comparisons(path_budget=3, swap=True)), compares=True
    ),
    "tracker-alarm": Tracker(
        make(sr.RegretTracker, alert=sr.Alert(budget="1d", block=8)), 500, rows=failing
    ),
    "tracker-evicted": Tracker(make(sr.RegretTracker, max_candidates=4), rows=passing),
    **{
        f"allocator-{rule}": Allocator(make(sr.Allocator, getattr(experts, rule)()))
        for rule in RULES
    },
    "allocator-absences": Allocator(make(sr.Allocator, windows=("1m",)), rows=gappy),
    **{
        f"optimizer-{name}": Optimizer(make(sr.OnlineOptimizer, method(), ["u", "v", "w"]))
        for name, method in METHODS.items()
    },
    "optimizer-challengers": Optimizer(
        make(sr.OnlineOptimizer, convex.GradientDescent(BALL), 3, {"guess": [1.0, 0.5, 0.0]})
    ),
    "logs": Log(make(sr.OffPolicyTracker, windows=(20, "1m"), alert=QUICK), 600),
    "logs-doubly-robust": Log(make(sr.OffPolicyTracker, doubly_robust=True, audit=False)),
    "click-join": Clicks(lambda: sr.ClickJoin(make(sr.OffPolicyTracker)(), "30s", grace="5s")),
    "alarm": Alarm(lambda: sr.RegretAlarm(budget=10_000), 405),
    "alarm-paired": Alarm(lambda: sr.RegretAlarm(0.1, 1000, block=8), 350, paired=True),
    "several": Several(several),
    "report": SavedReport(lambda: report_of("blend-compared")),
    "report-of-logs": SavedReport(lambda: report_of("logs")),
    "decision": SavedDecision(lambda: sr.AdaptiveBandit(seed=1).decide(ITEMS, k=2, id="r1")),
}
