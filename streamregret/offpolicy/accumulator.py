"""Takes each logged round, and updates the comparators, the alert and the estimates."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from streamregret.compiled import IntVector, Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.offpolicy.impression import fit
from streamregret.offpolicy.reward_detector import RewardDetector
from streamregret.offpolicy.tally import Moments, Tally
from streamregret.regret.accumulator import PAST_THE_CAP, Core, RegretAccumulator, scatter
from streamregret.regret.report.regrets import Estimate
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.detector import Namer
from streamregret.regret.verdict.rewards import FAILED, LoggedRewards, LoggedSums, estimate
from streamregret.regret.verdict.support import as_supported, compiled_lacks_support
from streamregret.regret.windows import rolling


class LogAccumulator(RegretAccumulator, tag="log accumulator"):
    """An accumulator whose alert bets on rewards, with a tally for the lifetime and each window."""

    detector: RewardDetector  # type: ignore[assignment]
    tallies: tuple[Tally, ...]
    moments: Moments
    usual: Scratch[PerSlot[Vector]]
    """Each challenger's reward so far, which is the guess where no model gives one."""
    losses: Scratch[PerSlot[Vector]]

    DETECTOR = RewardDetector

    def __init__(self) -> None:
        super().__init__()
        self.moments = Moments()

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.usual, self.losses = np.zeros((2, self.last_seen.size))
        self.detector.moments = self.moments

    def blank(self) -> Self:
        made = super().blank()
        made.detector.audits = self.detector.audits
        return made

    def configure(self, windows: list[rolling.Window], switches: int, alert: Alert) -> None:
        super().configure(windows, switches, alert)
        every = rolling.Window(rolling.LIFETIME, math.inf, timed=False), *windows
        width = self.last_seen.size
        self.tallies = rolling.matched(self.tallies, every, lambda w: Tally(w).widened(width))

    def make_room(self, rounds: int = 1) -> None:
        super().make_room(rounds)
        for tally in self.tallies:
            tally.make_room()

    @kernel
    def add_item(
        self,
        reward: float,
        propensity: float,
        probabilities: Vector,
        expected: float,
        modelled: Vector,
    ) -> None:
        detector, lifetime = self.detector, self.tallies[0]
        detector.lowest = min(detector.lowest, reward)
        detector.highest = max(detector.highest, reward)
        for i in range(self.usual.size):
            weight = lifetime.weight[0, i]
            self.usual[i] = lifetime.weighted[0, i] / weight if weight > 0 else 0.0
        detector.impression.add(reward, propensity, probabilities, expected, modelled, self.usual)

    @kernel
    def end_round(self, doubly_robust: bool, time: float) -> bool:
        """If this returns True, call `make_room` before the next round."""
        impression = self.detector.impression
        for i in range(self.losses.size):
            self.losses[i] = -self._earned(i, doubly_robust)
        full = self.push(0.0 - impression.reward, self.losses, time)
        for tally in self.tallies:
            full |= tally.add(impression, self.ring.rounds, self.time)
        self.moments.add(impression)
        impression.clear()
        return full

    @kernel
    def _earned(self, i: int, doubly_robust: bool) -> float:
        """An unbiased estimate of a challenger's reward in this round.

        Where the log lacks support it has to err low. But w r counts a round that was not seen as
        0, which flatters if rewards are negative, and the doubly robust estimate counts it as a
        guess. So such a round gets the lowest reward. With no audit to refuse a challenger, as for
        a policy's arms, that cannot wait until the lack shows.
        """
        detector, lifetime = self.detector, self.tallies[0]
        impression, items, weight = detector.impression, lifetime.items[0, i], lifetime.weight[0, i]
        lacking = compiled_lacks_support(items, weight, self.moments.spread[i])
        if doubly_robust and not lacking:
            return float(impression.robust[i])
        unseen = detector.lowest if lacking or not detector.audits else 0.0
        return float(impression.weighted[i] + unseen * (impression.items - impression.weight[i]))

    def counts(self) -> dict[str, int]:
        return {"rewarded": self.detector.rewarded}

    def rewards(self, name: Namer) -> LoggedRewards:
        detector, tally = self.detector, self.tallies[0]
        sums = LoggedSums._make([*(getattr(tally, n)[0] for n in tally.SUMS), self.moments.spread])
        known = detector.size, detector.energy, detector.lowest
        return LoggedRewards(sums, *known, detector.lasting_refusals(), detector.failure(name))

    def estimates(self, failed: bool) -> list[dict[int, Estimate]]:
        refusals = self.detector.refusals()
        if failed or self.detector.audit.high.failures():
            refusals = dict.fromkeys(range(self.last_seen.size), FAILED)
        return [self._read(tally, refusals) for tally in self.tallies]

    def _read(self, tally: Tally, refusals: dict[int, str]) -> dict[int, Estimate]:
        detector, estimates = self.detector, {}
        width, lifelong = detector.highest - detector.lowest, tally is self.tallies[0]
        if bounded := lifelong and width > 0:
            lower, upper = self.moments.bounds(detector.lowest, detector.highest, detector.longest)
        for slot, (n, served, weight, weighted, robust) in enumerate(
            zip(*tally.totals(), strict=True)
        ):
            if n:
                estimates[slot] = estimate(refusals.get(slot), n, served, weight, weighted, robust)
            if n and slot not in refusals:
                squares = float(self.moments.spread[slot]) + 2 * weight - n
                estimates[slot] = replace(
                    estimates[slot],
                    lower=max(float(lower[slot]) / n, -width) if bounded else None,
                    upper=min(float(upper[slot]) / n, width) if bounded else None,
                    effective_rounds=weight**2 / squares if lifelong and squares > 0 else None,
                )
                # A window has no spread of its own. It takes its share, which its weights limit.
                share = float(self.moments.spread[slot] * n / detector.shown[slot])
                spread = min(share, weight**2 + n)
                estimates[slot] = as_supported(estimates[slot], weight, spread, detector.lowest)
        return estimates


class LogFeed(Core, tag="log feed"):
    """Takes staged probabilities, item by item, and passes on each round as losses."""

    accumulator: LogAccumulator
    segments: tuple[LogAccumulator, ...]
    doubly_robust: bool
    modelled: Scratch[PerSlot[Vector]]

    def __init__(self, accumulator: LogAccumulator, doubly_robust: bool) -> None:
        super().__init__(accumulator)
        self.doubly_robust = doubly_robust

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.modelled = np.full(self.staged.size, math.nan)

    @kernel
    def add_item(self, reward: float, propensity: float, expected: float) -> None:
        self.accumulator.add_item(reward, propensity, self.staged, expected, self.modelled)
        if self.segment > 0:
            part = self.segments[self.segment - 1]
            part.add_item(reward, propensity, self.staged, expected, self.modelled)

    @kernel
    def end_round(self, time: float) -> bool:
        """In place of `record`, since each accumulator makes its own estimates of the losses."""
        full, segment = self.accumulator.end_round(self.doubly_robust, time), self.segment
        if segment > 0:
            self.crowded = segment * self.segments[segment - 1].end_round(self.doubly_robust, time)
        self.unsegmented += segment == PAST_THE_CAP
        return full or self.crowded > 0

    @kernel
    def push_if_fit(self, reward: float, propensity: float, time: float) -> tuple[bool, bool]:
        """A round of one item. Returns whether it was fit to take, and what `end_round` did."""
        if not fit(reward, propensity, self.staged):
            return False, False
        self.add_item(reward, propensity, math.nan)
        return True, self.end_round(time)

    @kernel
    def push_arm(self, reward: float, propensity: float, slot: int, time: float) -> bool:
        """A round against single arms. Those on offer are staged as 0."""
        self.staged[slot] = 1.0
        self.add_item(reward, propensity, math.nan)
        self.staged[slot], self.accumulator.history.weights[slot] = 0.0, 1.0
        full = self.end_round(time)
        self.accumulator.history.weights[slot] = 0.0
        return full

    @kernel
    def push_many(
        self,
        start: int,
        rewards: Vector,
        propensities: Vector,
        probabilities: Matrix,
        slots: IntVector,
        times: Vector,
        segments: IntVector,
    ) -> int:
        for t in range(start, rewards.size):
            self.enter_step(segments, t)
            scatter(probabilities[t], slots, self.staged)
            self.add_item(rewards[t], propensities[t], math.nan)
            if self.end_round(times[t]):
                return -(t + 1)
        return rewards.size
