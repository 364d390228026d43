"""Seeded worlds for bandit policies, and the loop that plays a policy in one."""

import collections
import functools

import numpy as np

REGIMES = 5
STEPS = 200
"""Rates that drift move this many times in a run."""


def one_best(low, high, best):
    """Rates uniform between `low` and `high`, and one arm at `best`."""

    def draw(random, arms, leader):
        rates = random.uniform(low, high, arms)
        rates[leader] = best
        return rates

    return draw


def anywhere(low, high):
    return lambda random, arms, leader: random.uniform(low, high, arms)


def stationary(draw):
    return lambda random, arms: draw(random, arms, random.integers(arms))[None]


def switching(draw):
    """The rates are drawn afresh in each regime, and a leader never keeps its place."""

    def rates(random, arms):
        leaders = random.integers(1, arms, REGIMES).cumsum() % arms
        return np.array([draw(random, arms, leader) for leader in leaders])

    return rates


def waves(random, arms):
    """Each rate swings between 2% and 12%, a half to two times in a run."""
    turns = np.linspace(0, 1, STEPS)[:, None] * random.uniform(0.5, 2, arms) + random.random(arms)
    return 0.07 + 0.05 * np.sin(2 * np.pi * turns)


class Late:
    """A policy that learns each reward only after `delay` more decisions."""

    def __init__(self, policy, delay):
        self.policy, self.delay, self.waiting = policy, delay, collections.deque()

    def pull(self, arms, *context):
        if hasattr(self.policy, "decide"):
            decision = self.policy.decide(arms, *context)
            arm, self.learn = decision.arm, functools.partial(self.policy.reward, decision.id)
        else:
            arm = self.policy.pull(arms, *context)
            self.learn = functools.partial(self.policy.update, arm, *context)
        return arm

    def update(self, *arm_context_reward):
        self.waiting.append(functools.partial(self.learn, arm_context_reward[-1]))
        if len(self.waiting) > self.delay:
            self.waiting.popleft()()


def play(policy, rates, rounds, seed, each_regime=lambda policy: policy):
    """The clicks that a policy is expected to have lost against the best arm of each round."""
    random, arms, lost = np.random.default_rng(seed), list(range(rates.shape[1])), 0.0
    for now in rates.tolist():
        policy, best = each_regime(policy), max(now)
        for luck in random.random(rounds // len(rates)).tolist():
            arm = policy.pull(arms)
            policy.update(arm, luck < now[arm])
            lost += best - now[arm]
    return lost


def tastes(random, rounds, arms, drift, features=5):
    """Users' features, and a standard normal score for each arm that is linear in them."""
    users = random.normal(size=(rounds, features))

    def scores(users):
        return users @ random.normal(size=(features, arms)) / features**0.5

    if drift == "switching":
        return users, np.concatenate([scores(part) for part in np.array_split(users, 4)])
    angle = np.linspace(0, 2 * np.pi * (drift == "slow"), rounds)[:, None]
    return users, np.cos(angle) * scores(users) + np.sin(angle) * scores(users)


def logistic(scores):
    return 1 / (1 + np.exp(-scores))


def play_in_context(policy, users, rates, seed):
    arms, lost = list(range(rates.shape[1])), 0.0
    lucks = np.random.default_rng(seed).random(len(users)).tolist()
    for user, now, luck in zip(users.tolist(), rates.tolist(), lucks, strict=True):
        context = {f"x{i}": value for i, value in enumerate(user)}
        arm = policy.pull(arms, context)
        policy.update(arm, context, float(luck < now[arm]))
        lost += max(now) - now[arm]
    return lost


def named(values):
    return {f"x{i}": value for i, value in enumerate(values.tolist())}


class Shop:
    """Click rates whose log-odds are bilinear in a user's 10 features and an item's 5.

    For normal features the log-odds have a deviation near 1, and the item's own appeal, which is
    the same for every user, makes up a third of their variance.
    """

    def __init__(self, random, level):
        weights = random.normal(size=(6, 11)) / 90**0.5
        weights[1:, 0] *= 6**0.5
        weights[0, 0] = level
        self.weights = weights.ravel()

    def products(self, user, items):
        return np.kron(np.c_[np.ones(len(items)), items], np.r_[1, user])

    def rates(self, users, items):
        return logistic(np.array([self.products(user, items) @ self.weights for user in users]))
