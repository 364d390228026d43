"""Objects that `sr.save` or `pickle` stores, with how each is used before and after.

The stored pickles name this module, `FollowTheLeader` and `CountingBlend`, so keep those names.
"""

import datetime
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from river import base, dummy, linear_model, naive_bayes, optim, preprocessing, reco, stats

import streamregret as sr
from streamregret.compiled import Matrix, PerSlot, Vector, kernel

START = 1_700_000_000
FURTHER = 40
"""The rounds that are played after opening."""
KEY = b"a key for the examples"
ITEMS = ["hat", "cap", "scarf", "glove"]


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


def when(t):
    return START + 3 * t


def forecasts(t):
    """Three forecasts and their label. The best one changes every 25 rounds."""
    rng = random.Random(t)
    y = round(rng.gauss(1, 0.5), 2)
    spreads = {name: 0.1 + 0.3 * ((t // 25 + i) % 3) for i, name in enumerate("abc")}
    return {name: round(rng.gauss(y, spread), 2) for name, spread in spreads.items()}, y


def gappy(t):
    """Candidates come and go, and one forecast is absurd."""
    x, y = forecasts(t)
    x |= {"b": None} if t % 7 == 0 else {}
    x |= {"late": round(y + t % 3 / 10, 2)} if t > 30 else {}
    x |= {"newest": round(y - t % 4 / 10, 2)} if t > 80 else {}
    return x | ({"c": 1e9} if t == 41 else {}), y


def failing(t):
    """The candidate `a` is far the worst."""
    x, y = forecasts(t)
    return x | {"a": round(y + 2 + t % 3 / 10, 2)}, y


def passing(t):
    """Short-lived candidates, enough for the oldest to be evicted."""
    x, y = forecasts(t)
    return {"a": x["a"], f"trial {t // 12}": x["b"]}, y


def chances(t):
    x, y = forecasts(t)
    return {name: round(min(max(p / 2, 0.02), 0.98), 2) for name, p in x.items()}, y > 1


def spam(t):
    x, y = chances(t)
    return x, "spam" if y else "ham"


def many_classes(t):
    """Each candidate gives a probability to each of twelve classes."""
    rng = random.Random(t)
    y, x = rng.randrange(min(12, 3 + t // 5)), {}
    for name, skill in ("a", 0.8), ("b", 0.4):
        guess = y if rng.random() < skill else rng.randrange(12)
        x[name] = {f"class {c}": 0.45 if c == guess else 0.05 for c in range(12)}
    return x, f"class {y}"


def numbers(t):
    rng = random.Random(t)
    x = {name: round(rng.gauss(0, 1), 2) for name in "uvw"}
    return x, round((1 if t < 35 else -1) * x["u"] + x["v"] / 2 + rng.gauss(0, 0.1), 2)


def signs(t):
    x, y = numbers(t)
    return x, y > 0


def thirds(t):
    x, y = numbers(t)
    return x, "low" if y < -0.5 else "high" if y > 0.5 else "middle"


def texts(t):
    """Features of every kind that the linear models take."""
    (x, y), rng = numbers(t), random.Random(-t)
    town = rng.choice(["Bath", "Hull", "York"])
    x |= {"town": town, "words": [f"word {rng.randrange(t + 1)}" for _ in range(3)]}
    x |= {"pair": [x["v"] / 2, 0.5], "open": t % 2 == 0, "day": datetime.date(2024, 1, 1 + t % 28)}
    return x | ({"w": None} if t % 5 == 0 else {}), y + (town == "Bath")


def text_classes(t):
    x, y = texts(t)
    return x, f"class {round(y * 1.5) % (3 if t < 70 else 7)}"


def shown_by(report):
    """The report's plain values, and a summary of the timelines that `to_dict` leaves out."""
    timelines = {
        f"{window} {kind} {name}": [len(curve), math.fsum(abs(curve[np.isfinite(curve)]))]
        for window, timeline in report.timelines.items()
        for kind in ("regrets", "candidates", "weights")
        for name, curve in getattr(timeline, kind).values.items()
    }
    return {"report": report.to_dict(), "timelines": timelines}


@dataclass
class Scenario:
    """An object that is saved after `rounds` rounds."""

    make: Callable
    rounds: int = 60
    key: bytes | None = None
    pickled: bool = False
    """Whether `pickle.dumps` stores it, in place of `sr.save`."""
    trusted: bool = False
    """Whether the file holds pickles: river models, a user's classes, or a date among features."""

    def start(self, subject):
        """Play the rounds before saving. Return what a program would note, for `go_on`."""
        self.play(subject, range(1, self.rounds + 1))
        return self.leave_waiting(subject)

    def go_on(self, subject, notes):
        """Settle what waits, and play further rounds. Return what is served in those."""
        self.settle(subject, notes)
        first = self.rounds + 16
        return self.play(subject, range(first, first + FURTHER))

    def play(self, subject, rounds):
        return [self.step(subject, t) for t in rounds]

    def step(self, subject, t):
        pass

    def leave_waiting(self, subject):
        pass

    def settle(self, subject, notes):
        pass

    def view(self, subject):
        """What the object shows of its state."""
        return shown_by(subject.report())


@dataclass
class Learner(Scenario):
    rows: Callable = forecasts
    waits: tuple = ("id", "features", "batch", "latest")
    """The kinds of prediction that are left without a label."""
    path: tuple = ()
    """What `compare_with` is given, in turn."""
    shows: tuple = ()
    """Public attributes to compare."""

    def predict(self, model, x, **options):
        if isinstance(self.rows(1)[1], float):
            return model.predict_one(x, **options)
        return model.predict_proba_one(x, **options)

    def step(self, model, t):
        if self.path and t % 25 == 5:
            model.compare_with(self.path[t // 25 % len(self.path)])
        x, y = self.rows(t)
        options = {"time": when(t)} | ({"id": t} if t % 2 and "id" in self.waits else {})
        prediction = self.predict(model, x, **options)
        model.learn_one(x, y, **options)
        return prediction

    def waiting(self):
        """The round of each single prediction that waits, with its options."""
        n = self.rounds
        ids = {n + 1: n + 1, n + 2: "order-17", n + 3: ("shop", 4)} if "id" in self.waits else {}
        plain = [n + 4, n + 5] * ("features" in self.waits) + [n + 14] * ("latest" in self.waits)
        return [(t, {"id": id}) for t, id in ids.items()] + [(t, {}) for t in plain]

    def batches(self):
        """Columns, labels and options of a batch with ids, and of one without."""
        for first in (self.rounds + 6, self.rounds + 10) if "batch" in self.waits else ():
            rounds = range(first, first + 4)
            xs, ys = zip(*map(self.rows, rounds), strict=True)
            options = {"time": [when(t) for t in rounds]}
            options |= {"id": [f"row {t}" for t in rounds]} if first == self.rounds + 6 else {}
            yield {name: [x.get(name) for x in xs] for name in xs[0]}, list(ys), options

    def leave_waiting(self, model):
        for columns, _, options in self.batches():
            model.predict_many(columns, **options)
        for t, options in self.waiting():
            self.predict(model, self.rows(t)[0], time=when(t), **options)

    def settle(self, model, notes):
        for columns, labels, options in self.batches():
            model.learn_many(columns, labels, **options)
        for t, options in self.waiting():
            model.learn_one(*self.rows(t), time=when(t), **options)
        if "id" in self.waits:  # The stored learner knows that this label is a repeat.
            model.learn_one(*self.rows(self.rounds - 1), id=self.rounds - 1, time=when(self.rounds))

    def view(self, model):
        return shown_by(sr.report(model)) | {name: getattr(model, name) for name in self.shows}


class Nested(Learner):
    """A blend of two learners, which have reports of their own."""

    def view(self, model):
        inner = {name: each.report().to_dict() for name, each in model.models.items()}
        return super().view(model) | {"inner": inner}


class Ranker(Scenario):
    def rating(self, t):
        rng = random.Random(t)
        user, item = rng.randrange(5), rng.randrange(4)
        return f"user {user}", ITEMS[item], float(1 + (user + item + (rng.random() < 0.2)) % 5)

    def step(self, ranker, t):
        user, item, rating = self.rating(t)
        prediction = ranker.predict_one(user, item)
        ranker.learn_one(user, item, rating, time=when(t))
        return prediction

    def leave_waiting(self, ranker):
        ranker.predict_one("user 1", "hat", id="shown")
        ranker.predict_one("user 2", "cap")
        ranker.predict_one("user 3", "scarf")

    def settle(self, ranker, notes):
        ranker.learn_one("user 3", "scarf", 2.0)
        ranker.learn_one("user 1", "hat", 5.0, id="shown")
        ranker.learn_one("user 2", "cap", 4.0)


@dataclass
class Policy(Scenario):
    k: int = 1
    contextual: bool = False
    turnover: bool = False
    """Whether new arms keep coming."""

    def offer(self, t):
        arms = [*ITEMS[: 3 + t % 2], f"new {t // 6}"] if self.turnover else ITEMS
        if not self.contextual:
            return arms, None
        described = {arm: {"warm": arm in ITEMS[2:], "price": 3.0 * len(arm)} for arm in arms}
        return described, {"weather": ["sun", "snow"][t % 2], "age": 20 + t % 37}

    def earned(self, arm, t):
        suits = (arm in ITEMS[2:]) == bool(t % 2) if self.contextual else arm == "cap"
        return float(random.Random(f"{arm} {t}").random() < (0.7 if suits else 0.2))

    def reward(self, policy, id, arms, t):
        rewards = {arm: self.earned(arm, t) for arm in arms}
        policy.reward(id, rewards if self.k > 1 else rewards[arms[0]], time=when(t))

    def step(self, policy, t):
        decision = policy.decide(*self.offer(t), k=self.k)
        self.reward(policy, decision.id, decision.arms, t)
        return [decision.id, decision.arms, decision.propensities]

    def leave_waiting(self, policy):
        n = self.rounds
        ids = {n + 1: "request-1", n + 2: None, n + 3: "request-3"}
        made = {t: policy.decide(*self.offer(t), k=self.k, id=id) for t, id in ids.items()}
        return {
            "decisions": [[each.id, each.arms, t] for t, each in made.items()],
            "pulls": [[policy.pull(*self.offer(t)), t] for t in (n + 4, n + 5, n + 6)],
        }

    def settle(self, policy, notes):
        for id, arms, t in reversed(notes["decisions"]):
            self.reward(policy, id, arms[-1:], t)  # Of a list, only the last arm has a reward.
        for arm, t in notes["pulls"]:
            context = [self.offer(t)[1]] if self.contextual else []
            policy.update(arm, *context, self.earned(arm, t), time=when(t))
        policy.reward("request-1", 0.0)

    def view(self, policy):
        return super().view(policy) | {"chances": policy.probabilities(*self.offer(1), k=self.k)}


def losses(rows, t):
    x, y = rows(t)
    return {name: round(abs(value - y), 2) for name, value in x.items() if value is not None}


@dataclass
class Tracker(Scenario):
    rows: Callable = forecasts
    compares: bool = False

    def step(self, tracker, t):
        each = losses(self.rows, t)
        options = {"weights": "a"} if self.compares else {}
        if self.compares and t % 25 == 5:
            options["path"] = {"b": 0.25, "c": 0.75} if t % 2 else "a"
        tracker.update(each["a"], each, time=when(t), **options)


@dataclass
class Allocator(Scenario):
    rows: Callable = forecasts

    def step(self, allocator, t):
        return allocator.update(losses(self.rows, t), time=when(t))

    def leave_waiting(self, allocator):
        allocator.weights(["a", "b", "c"])


class Optimizer(Scenario):
    def step(self, optimizer, t):
        x, y = numbers(t)
        row = np.array([*x.values()])
        error = float(optimizer.point @ row) - y
        optimizer.update(error * row / 4, loss=error**2 / 8, time=when(t))
        return error

    def view(self, optimizer):
        points = {"point": optimizer.point.tolist(), "average": optimizer.average.tolist()}
        return super().view(optimizer) | points


def impression(t):
    """A reward, a propensity, and what the challengers would have shown."""
    rng = random.Random(t)
    item = rng.choice(ITEMS)
    choices = {"hats": "hat", "mixed": {"cap": 0.5, "scarf": 0.5}}
    shown = {"item": item, "choices": choices}
    shown |= {"expected": dict.fromkeys(ITEMS, 0.25)} if t % 3 == 0 else {}
    return float(rng.random() < (0.8 if item == "hat" else 0.1)), 0.25, shown


class Log(Scenario):
    def step(self, tracker, t):
        reward, propensity, shown = impression(t)
        if t % 10:
            tracker.update(reward, propensity, **shown, id=t, time=when(t))
        else:
            lists = {"items": ITEMS[:2], "choices": {"hats": ["hat", "glove"]}}
            tracker.update_list([reward, 0], [0.25, 0.25], **lists, id=t, time=when(t))

    def settle(self, tracker, notes):
        self.step(tracker, self.rounds - 1)  # A repeat.


class Clicks(Scenario):
    def step(self, log, t):
        _, propensity, shown = impression(t)
        log.impression(f"i{t}", when(t), propensity, **shown)
        if t > 4 and impression(t - 4)[0]:
            log.click(f"i{t - 4}", when(t))

    def leave_waiting(self, log):
        log.click("early", when(self.rounds), 2.0)

    def settle(self, log, notes):
        now = when(self.rounds)
        log.impression("early", now + 1, 0.25, item="hat", choices={"hats": "hat"})
        for t in self.rounds, self.rounds - 1, self.rounds - 1, 5:
            log.click(f"i{t}", now + 2)


@dataclass
class Alarm(Scenario):
    paired: bool = False

    def step(self, alarm, t):
        rng = random.Random(t)
        alarm.update(rng.random() + (t > 300), rng.random() if self.paired else None)
        return alarm.drift_detected

    def go_on(self, alarm, notes):
        rounds = range(self.rounds + 1, self.rounds + 2000)
        return [t for t in rounds if self.step(alarm, t)]

    def view(self, alarm):
        return {name: getattr(alarm, name) for name in ("drift_detected", "margin", "budget")}


class Several(Scenario):
    """A dictionary of objects, two of which share a tracker."""

    def parts(self):
        return {"blend": Learner(None), "policy": Policy(None), "log": Clicks(None)}

    def start(self, subjects):
        return {name: part.start(subjects[name]) for name, part in self.parts().items()}

    def go_on(self, subjects, notes):
        return {n: part.go_on(subjects[n], notes[n]) for n, part in self.parts().items()}

    def view(self, subjects):
        views = {name: part.view(subjects[name]) for name, part in self.parts().items()}
        return views | {"tracker": subjects["tracker"].report().to_dict(), "run": subjects["run"]}


class SavedReport(Scenario):
    def view(self, report):
        return shown_by(report) | {"is a report": isinstance(report, sr.Report)}


class SavedDecision(Scenario):
    def view(self, decision):
        fields = {name: getattr(decision, name) for name in ("id", "arms", "propensities")}
        return fields | {"is a decision": isinstance(decision, sr.Decision)}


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
