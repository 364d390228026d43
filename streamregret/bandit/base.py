"""What every policy shares: decisions, late rewards and the report."""

import copy
import dataclasses
import math
import numbers
import os
import secrets
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import river.bandit
import river.base

from streamregret.bandit.catalogue import Catalogue
from streamregret.bandit.decisions import UNDESCRIBED, Decision, Described, Draw, interned, logged
from streamregret.bandit.features import NO_FEATURES, Context, Features, flatten
from streamregret.bandit.offers import Arm, Arms, Offer
from streamregret.bandit.positions import Positions
from streamregret.bandit.strategy import Strategy
from streamregret.bandit.tracking.arm_tracker import ArmTracker
from streamregret.bandit.tracking.waiting import WaitingDraws
from streamregret.docstrings import DECIDING, shared
from streamregret.offpolicy.impression import checked_reward
from streamregret.regret.delegating import Delegating
from streamregret.regret.report import Report
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths
from streamregret.state import Stateful

MAX_PENDING = 100_000
LONGEST_LIST = 2000
MAX_PULLS = 1000
"""Pulls that wait for an update without an id."""
COUNTS = "unmatched", "unknown", "expired", "not_shown"

_UNSEEDED: weakref.WeakValueDictionary[int, "Policy"] = weakref.WeakValueDictionary()
"""The policies that must not draw alike in the two processes of a fork."""


class Policy(Delegating, Stateful, river.bandit.base.Policy):
    """A river policy that also gives decisions with ids and exact propensities."""

    _stored = """_strategy _positions _tracker _catalogue _pending _pulls _latest _tally _n
        _last_id"""
    _transient = "_lock _sampler _all_rewards"
    _contextual = False

    def __init__(
        self,
        rule: Strategy,
        seed: int | None,
        windows: Lengths,
        switches: int,
        alert: Alert | None,
        max_pending: int,
        max_challengers: int,
    ) -> None:
        # river's constructor is not called: its statistics keep every arm for ever.
        check_limits(max_pending=max_pending, max_challengers=max_challengers)
        self.seed, self.switches = seed, switches
        self.windows = [] if windows == () else windows  # river cannot clone an empty tuple.
        self.alert, self.max_pending, self.max_challengers = alert, max_pending, max_challengers
        self._strategy, self._positions = rule, Positions()
        self._tracker = ArmTracker(windows, switches, max_challengers, alert)
        self._catalogue, self._pending = Catalogue(), WaitingDraws()
        self._pulls: list[Draw] = []
        self._latest: tuple[Offer, Features] | None = None
        """The latest decision's offer and context."""
        self._tally = dict.fromkeys(COUNTS, 0)
        self._n = self._last_id = 0
        self._restore()

    def _restore(self) -> None:
        self._lock = self._tracker._lock
        self._sampler, self._all_rewards = self._strategy.sampler, self._strategy.rewards
        if self.seed is None:
            _UNSEEDED[id(self)] = self

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"latest": self._latest_if_small()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.seed is None:
            self.reseed()

    def reseed(self) -> None:
        """From now on, draw independently of every copy of this policy, and give different ids."""
        self._sampler.reseed()
        self._last_id = secrets.randbits(52)  # JSON readers keep 53 bits of an integer.
        _UNSEEDED[id(self)] = self

    def register(self, items: Mapping[Arm, Context]) -> None:
        """Store items' features, so that an offer can be a list of ids, or None for every item.

        Parameters
        ----------
        items
            A dict of features by item id. They replace any that the item had. None removes the
            item.
        """
        self._catalogue.register(items)

    @shared(DECIDING)
    def pull(self, arm_ids: Arms, context: Context = None) -> Arm:
        """Choose one arm and return it, as river's policies do. For late rewards, use `decide`.

        Parameters
        ----------
        {arm_ids, context}
        """
        with self._lock:
            served, (arm,), _ = self._draw(self._offer(arm_ids), context, 1)
            self._pulls.append(served)
            if len(self._pulls) > MAX_PULLS:
                del self._pulls[0]
                self._tally["expired"] += 1
        return arm

    _pull = pull

    @shared(DECIDING)
    def update(
        self,
        arm_id: Arm,
        reward: float,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
    ) -> None:
        """Learn what one arm earned, as river's policies do.

        Parameters
        ----------
        {arm_id, reward, id, time, segment}
        """
        self._update(arm_id, NO_FEATURES, reward, id, time, segment)

    @shared(DECIDING)
    def decide(
        self, arm_ids: Arms = None, context: Context = None, k: int = 1, id: Hashable = None
    ) -> Decision:
        """Choose what to show, and remember the choice until `reward` is called with its id.

        Parameters
        ----------
        {arm_ids, context, k}
        id
            Your own id for the decision. With None, the policy gives it a number.

        Returns
        -------
        A `Decision`, with the `id`, the `arms` to show, and the exact `propensities` of the draw.
        """
        with self._lock:
            pending = self._pending
            if id is not None and pending.get(id):
                raise ValueError(f"the decision {id!r} is already waiting for its reward")
            served, arms, propensities = self._draw(self._offer(arm_ids), context, k)
            if id is None:
                id = self._last_id + 1
                while pending.get(id):
                    id += 1
                self._last_id = id
            self._tally["expired"] += pending.add(id, served, self.max_pending)
            return Decision(id, arms, propensities)

    @shared(DECIDING)
    def reward(
        self,
        id: Hashable,
        reward: float | Mapping[Arm, float],
        time: Any = None,
        segment: Hashable = None,
    ) -> None:
        """Learn what a decision earned. Reward every decision, even with 0, after the same wait.

        A second reward for a decision is counted and ignored. So is one for an unknown id, or for
        an arm that was not shown.

        Parameters
        ----------
        id
            The decision's id.
        reward
            A number, such as 1 for a click. For a list, a dict by arm, where those left out earned
            0.
        {time, segment}
        """
        if segment is not None:
            return self._within(segment, Policy.reward, self, id, reward, time)
        with self._lock:
            if (served := self._pending.get(id)) is None:
                self._tally["unknown"] += 1
                return
            self._settle(served, reward, time)
            self._pending.remove(id)

    def forget(self, id: Hashable) -> None:
        """Drop the decision with this `id`, because its reward will never come."""
        with self._lock:
            self._pending.remove(id)

    @shared(DECIDING)
    def learn_logged(
        self,
        arms: Arms,
        rewards: Sequence[float],
        propensities: Sequence[float],
        context: Context = None,
        *,
        offered: Arms | Offer | int = None,
        position: int = 1,
    ) -> None:
        """Learn from a decision that something else made, as in an old log. It adds no regret.

        Parameters
        ----------
        arms
            The arms that were shown, in order: a list of ids, or a dict of features by id.
        rewards
            What each of them earned.
        propensities
            The probability with which each was shown in its position.
        {context}
        offered
            The arms that were on offer, or their number, if known. A shown arm that is given by its
            id alone takes its features from here.
        position
            The position of the first of `arms`, counting from 1, for a log with a row for each
            position.
        """
        with self._lock:
            draw, earned = logged(arms, rewards, propensities, offered, self._catalogue)
            if not isinstance(position, numbers.Integral) or position < 1:
                raise ValueError(f"a position is a whole number from 1, not {position!r}")
            described = draw.described._replace(context=self._features(context))
            for at, reward in enumerate(earned):
                self._learn(draw, at, described, reward, int(position) - 1)
            self._tally["logged"] = self._tally.get("logged", 0) + 1

    def warm_from(self, other: Self) -> None:
        """Replace what this policy has learnt with a copy of what `other`, of the same class, has.

        It keeps its own settings, regret, registered items, waiting decisions and random state.
        """
        if type(other) is not type(self) or type(other._strategy) is not type(self._strategy):
            raise ValueError(
                f"{type(self).__name__} can be warmed only from its own kind of policy and model, "
                f"not from this {type(other).__name__}"
            )
        with other._lock:
            strategy, positions = copy.deepcopy((other._strategy, other._positions))
        with self._lock:
            self._adopt(strategy)
            self._positions = positions

    def _adopt(self, strategy: Any) -> None:
        """Go on with another policy's strategy, under this one's settings."""
        strategy.sampler.counter = self._sampler.counter
        strategy.sampler.exploration = self._sampler.exploration
        self._strategy = strategy
        self._restore()

    @shared(DECIDING)
    def probabilities(
        self, arm_ids: Arms = None, context: Context = None, k: int = 1
    ) -> dict[Arm, float]:
        """Return each arm's probability of being shown if `decide` were called now. They sum to k.

        Parameters
        ----------
        {arm_ids, context, k}
        """
        with self._lock:
            offer = self._offer(arm_ids)
            return self._chances(offer, self._features(context), length(k, offer))

    @shared(DECIDING)
    def report(self, detail: bool = True) -> Report:
        """Return a `Report` of the estimated regret against each tracked arm, in lost reward.

        Any thread may call it.

        Parameters
        ----------
        {detail}
        """
        with self._lock:
            report = self._tracker.report(detail)
            counts = report.counts | self._tally | {"pending": self._pending.count}
            weights = self._weights(self._latest_if_small())
            return dataclasses.replace(report, weights=weights, counts=counts)

    @property
    def _tracked(self) -> Any:
        return self._tracker

    @property
    def ranking(self) -> list[Arm]:
        """The arms of the latest offer, the likeliest first. Without one, the arms shown most."""
        with self._lock:
            chances = self._weights(self._latest)
        return sorted(chances, key=chances.__getitem__, reverse=True)

    def __repr__(self) -> str:
        return river.base.Base.__repr__(self)

    def _offer(self, arms: Arms) -> Offer:
        if (latest := self._latest) and latest[0].repeats(arms, self._catalogue):
            return latest[0]
        return Offer(arms, self._catalogue)

    def _features(self, context: Context) -> Features:
        return flatten(context) if self._contextual else NO_FEATURES

    def _draw(self, offer: Offer, context: Context, k: int) -> tuple[Draw, Any, Any]:
        k = 1 if k == 1 else length(k, offer)
        features = flatten(context) if self._contextual else NO_FEATURES
        sampler, tracker, offered = self._sampler, self._tracker, offer.arms
        sampler.stage(offer)
        self._strategy.weigh(offer, features, k)
        self._latest = offer, features
        arms: tuple[Arm, ...]
        chances: tuple[float, ...]
        propensities: tuple[float, ...]
        if k == 1:
            index, chance = sampler.draw()
            shown, arms, turn = [index], (offered[index],), -1
            chances = propensities = (chance,)
        else:
            turn = sampler.draw_list(k, self._positions.turning())
            shown, propensities = sampler.shown[:k].tolist(), (*sampler.propensities[:k].tolist(),)
            arms = interned(map(offered.__getitem__, shown))
            chances = (*map(sampler.chances.item, shown),)
        described = Described(features, (), NO_FEATURES) if features else UNDESCRIBED
        if self._contextual and offer.names:
            items = [*map(offer.features, shown)]
            described = Described(features, items, offer.features(sampler.sample()))
        size, challengers, term = len(offered), tracker.challengers(offer), tracker.roster.term
        sample = offered[sampler.sample()] if len(challengers) < size else None
        draw = Draw(arms, chances, size, challengers, term, turn, sample, described)
        return draw, arms, propensities

    def _settle(self, served: Draw, reward: Any, time: Any) -> None:
        rewards, strays = served.earnings(reward)
        self._score(served, served.described, rewards, time)
        self._tally["not_shown"] += strays

    def _chances(self, offer: Offer, context: Features, k: int) -> dict[Arm, float]:
        self._sampler.stage(offer)
        self._strategy.weigh(offer, context, k)
        self._sampler.spread(k)
        return dict(zip(offer.arms, self._sampler.chances.tolist(), strict=False))

    def _latest_if_small(self) -> tuple[Offer, Features] | None:
        small = self._latest and len(self._latest[0].arms) <= self.max_challengers
        return self._latest if small else None

    def _weights(self, request: tuple[Offer, Features] | None) -> dict[Arm, float]:
        return self._chances(*request, 1) if request else self._tracker.shares()

    def _update(
        self,
        arm: Arm,
        context: Features,
        given: Any,
        id: Hashable,
        time: Any,
        segment: Hashable = None,
    ) -> None:
        if segment is not None:
            return self._within(segment, self._update, arm, context, given, id, time)
        reward, pulls = checked_reward(given), self._pulls
        with self._lock:
            if id is not None:
                return self._update_decision(arm, id, reward, time)
            for at in reversed(range(len(pulls))):
                served = pulls[at]
                if served.arms[0] == arm and (described := served.described).context == context:
                    self._score(served, described, [reward], time)
                    del pulls[at]
                    return
            # With no propensity the reward can teach, but it cannot count towards the regret.
            offer = self._latest[0] if self._latest and arm in self._latest[0].arms else None
            draw, _ = logged([arm], [reward], [1.0], offer, self._catalogue)
            self._learn(draw, 0, draw.described._replace(context=context), reward)
            self._tally["unmatched"] += 1

    def _update_decision(self, arm: Arm, id: Hashable, reward: float, time: Any) -> None:
        served = self._pending.get(id)
        if served is None or (position := served.position(arm)) in (served.earned or ()):
            self._tally["unknown"] += 1
        elif position is None:
            self._tally["not_shown"] += 1
        elif len(served.earned or ()) == len(served.arms) - 1:
            self.reward(id, {arm: reward}, time)
        else:
            served.earned = (served.earned or {}) | {position: reward}

    def _score(self, served: Draw, described: Described, rewards: list[float], time: Any) -> None:
        self._tracker.score(served, rewards, time)  # First, because it may refuse the time.
        for position, reward in enumerate(rewards):
            self._learn(served, position, described, reward)

    def _learn(
        self, served: Draw, position: int, described: Described, reward: float, above: int = 0
    ) -> None:
        """Learn from one of a draw's arms. The list had `above` others before the first."""
        self._n += 1
        reward, misled = self._all_rewards.take(reward)
        if math.isnan(reward):
            return
        if misled:
            self._strategy.start_over()
            self._positions = Positions()
        if served.turn >= 0:
            self._positions.add(position, reward)
        attention = 1.0
        if position + above:
            low = self._all_rewards.range.low
            attention = self._positions.attention(position + above, self._all_rewards)
            reward = low + (reward - low) / attention
        self._strategy.learn(served, position, described, reward, attention)


def length(k: int, offer: Offer) -> int:
    """How many arms a request for k gets."""
    if not (type(k) is int or isinstance(k, numbers.Integral)) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
    if (k := min(int(k), len(offer.arms))) > LONGEST_LIST:
        raise ValueError(f"a list holds up to {LONGEST_LIST:,} arms, not {k:,}")
    return k


def check_limits(**limits: int) -> None:
    for name, limit in limits.items():
        if limit < 1:
            raise ValueError(f"{name} must be at least 1, not {limit!r}")


def _reseed_after_fork() -> None:
    for policy in [*_UNSEEDED.values()]:
        policy.reseed()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed_after_fork)
