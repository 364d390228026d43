"""The alert under bandit feedback, where only the shown item's reward is seen."""

import math
from dataclasses import replace

import numpy as np

from streamregret.compiled import PerSlot, Scratch, Vector, kernel
from streamregret.offpolicy.audit import CEILING, STAKE, Audit
from streamregret.offpolicy.impression import Impression
from streamregret.offpolicy.tally import Moments
from streamregret.regret.report import wording
from streamregret.regret.report.verdict import Verdict
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.confidence import compiled_slack
from streamregret.regret.verdict.detector import LARGE_LIFT, Detector, Namer
from streamregret.regret.verdict.evidence import Evidence
from streamregret.regret.verdict.rewards import UNMATCHED
from streamregret.regret.verdict.support import compiled_lacks_support

HEAD_START = 0.02
PATIENCE = 18.0
"""Clicks are noisier than blocks of losses, so their alarms wait longer before they clear."""
FEW_REWARDS = 100
MOST_UNSUPPORTED = 0.05
CERTAIN = "no support: it differs where the shown item had a propensity of 1"


class RewardDetector(Detector, tag="reward detector"):
    """Bets on r (w - 1) less the margin, in each round with a reward r and importance weight w.

    The logging policy's own draw makes each round a fair bet whatever came before, so there is no
    need for blocks. The unit is the variance of w, which makes a bet of b best for a lift of b.
    """

    impression: Scratch[Impression]
    moments: Scratch[Moments]
    """The accumulator's."""
    audit: Audit
    audits: bool
    memory: int

    lowest: float
    highest: float
    longest: int
    rewarded: int
    size: float
    energy: float

    shown: PerSlot[Vector]
    matched: PerSlot[Vector]
    variance: PerSlot[Vector]

    def __init__(self) -> None:
        self.evidence, self.audit = Evidence(CEILING, PATIENCE, HEAD_START), Audit()
        self.shown, self.matched, self.variance = np.zeros((3, 1))

    def _make_scratch(self) -> None:
        self.impression = Impression().widened(self.shown.size)

    def configure(self, alert: Alert) -> None:
        super().configure(alert)
        self.memory = alert.memory
        self.audit.configure(alert)

    @kernel
    def push(self, served: float, losses: Vector, time: float) -> None:
        impression, variance, candidates = self.impression, self.variance, 0
        for i in range(losses.size):
            candidates += losses[i] == losses[i]
        self.longest = max(self.longest, impression.items)
        self.rewarded += impression.reward != 0
        self.size += abs(impression.reward)
        self.energy += (impression.reward - self.lowest * impression.items) ** 2

        self.evidence.tick(time)
        if self.audits:
            self.audit.push(impression, variance, candidates, time)
        if self.audits and self.audit.high.evidence.firing():
            self.evidence.open(candidates)
            for i in range(losses.size):
                self.evidence.clear(i)
        elif impression.reward != 0 or self.lowest < 0:
            self._bet(candidates)

        for i in range(losses.size):
            if losses[i] == losses[i]:
                self.shown[i] += impression.items
                self.matched[i] += impression.weight[i] > 0
                change = impression.spread[i] - variance[i] * impression.items
                variance[i] += change / max(min(self.shown[i], self.memory), impression.items)

    @kernel
    def _bet(self, candidates: int) -> None:
        impression, size = self.impression, abs(self.impression.reward)
        self.evidence.open(candidates)
        least_unit = (1 + self.margin) * self.longest * (self.highest - self.lowest) / STAKE
        for i in range(impression.weight.size):
            # The weights have a mean of 1, so measuring rewards from the lowest changes no mean.
            shift = self.lowest * (impression.weight[i] - impression.items)
            regret = impression.weighted[i] - impression.reward - shift
            if regret == regret:
                unit = max(self.variance[i] * self.energy / self.size, least_unit)
                self.evidence.bet(i, (regret - self.margin * size) / unit, regret, size)
            else:
                self.evidence.skip(i)

    def verdict(self, name: Namer, slots: int) -> Verdict:
        verdict, audit = super().verdict(name, slots), self.audit
        if reason := self.failure(name):
            return Verdict(episodes=verdict.episodes, audit="failed", reason=reason)

        verdict = replace(verdict, audit="passed" if self.audits else None)
        refusals = self.refusals()
        if self.audits and refusals:
            slot, refusal = next(iter(refusals.items()))
            verdict = replace(verdict, reason=f"{wording.name(name(slot))} has {refusal}")
            if len(refusals) == np.count_nonzero(self.shown):
                failed = audit.low.failures() or self._unsupported()
                audited = "failed" if failed else verdict.audit
                return Verdict(episodes=verdict.episodes, audit=audited, reason=verdict.reason)
        if verdict.state == "not_enough_data" and self.evidence.rounds:
            return replace(verdict, reason=self._shortage())
        if verdict.state == "ok" and not verdict.reason:
            return replace(verdict, reason=self._blind_spot(0.0))
        return verdict

    def _blind_spot(self, share: float) -> str | None:
        """What the alert cannot see, if that concerns over this `share` of the challengers."""
        lacking, seen = self._count_lacking()
        if lacking <= share * seen:
            return None
        return (
            f"the choices of {lacking:,} of {wording.plural(seen, 'challenger')} are almost never "
            "shown to some users, and only more exploration could reveal a gain there"
        )

    def _shortage(self) -> str:
        if self.rewarded >= FEW_REWARDS:
            rewards = f"{self.rewarded:,} rewards"
            seldom = f"the challengers' choices are shown too seldom for {rewards} to tell"
            return self._blind_spot(0.5) or seldom
        few = f"only {self.rewarded:,}" if self.rewarded else "none"
        rounds = wording.plural(self.evidence.rounds, "round")
        return f"{few} of {rounds} had a click or other reward"

    def failure(self, name: Namer) -> str | None:
        """Why the log can speak for no challenger, if it cannot."""
        for slot, mean in self.audit.high.failures().items():
            return (
                f"the propensity audit failed. The importance weights of "
                f"{wording.name(name(slot))} average {mean:.3g}, not 1, so the logged "
                "propensities are too low or its probabilities too high"
            )
        return None

    def refusals(self) -> dict[int, str]:
        """Why the log cannot speak for a challenger, by slot, where it cannot."""
        unmatched = np.flatnonzero((self.shown > 0) & (self.matched == 0)).tolist()
        lasting = self.lasting_refusals()
        return lasting | {s: UNMATCHED for s in unmatched if lasting.get(s) != CERTAIN}

    def lasting_refusals(self) -> dict[int, str]:
        """Those that more rounds of the same kind would not lift."""
        refusals = {
            slot: f"no full support: its importance weights average {mean:.3g}, not 1, so it "
            "chooses items that are never shown, or the logged propensities are too high"
            for slot, mean in self.audit.low.failures().items()
        }
        return refusals | dict.fromkeys(self._unsupported(), CERTAIN)

    def _unsupported(self) -> list[int]:
        return np.flatnonzero(self.audit.unsupported > MOST_UNSUPPORTED * self.shown).tolist()

    @kernel
    def _survey(self, lifts: Vector) -> tuple[int, int]:
        most, seen, enough = max(self.shown), 0, 0
        for i in range(lifts.size):
            if self.shown[i] > 0:
                lifts[seen] = math.inf
                # Weights that were never drawn are missing from the variance, which then flatters.
                if self.energy > 0 and self.matched[i] > 0 and not self._lacks_support(i):
                    size = self.size * self.shown[i] / most
                    needed = self.evidence.log_threshold() * self.energy / self.size / size
                    lifts[seen] = math.sqrt(2 * needed * self.variance[i]) + needed
                    # A challenger that is far behind is ruled out however noisy it is.
                    lift = min(lifts[seen], self._most_regret(i) / size)
                    enough += lift <= LARGE_LIFT and self.rewarded >= FEW_REWARDS
                seen += 1
        return seen, enough

    @kernel
    def _most_regret(self, i: int) -> float:
        """An upper bound on the regret so far, at the alert's own level of confidence."""
        moments, low = self.moments, self.lowest
        squares = moments.lift_squared[i] - 2 * low * moments.product[i]
        squares = max(squares + low * low * moments.surplus_squared[i], 0.0)
        jump = self.energy / self.size * max(self.variance[i], 1.0)
        errors = math.sqrt(2 * self.evidence.log_threshold())
        regret = moments.lift[i] - low * moments.surplus[i]
        return float(regret + compiled_slack(squares, jump, errors))

    @kernel
    def _lacks_support(self, i: int) -> bool:
        weight = self.shown[i] + self.moments.surplus[i]
        return compiled_lacks_support(self.shown[i], weight, self.moments.spread[i])

    @kernel
    def _count_lacking(self) -> tuple[int, int]:
        """How many challengers lack support, and how many there are."""
        lacking = seen = 0
        for i in range(self.shown.size):
            lacking += self._lacks_support(i)
            seen += self.shown[i] > 0
        return lacking, seen

    def _floor(self, slot: int) -> float:
        return self.longest * (self.highest - self.lowest)
