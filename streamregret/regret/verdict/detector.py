"""What the alerts on losses and on logged rewards share: from evidence to a verdict."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

import numpy as np

from streamregret.compiled import Compiled, Vector, kernel
from streamregret.regret import times
from streamregret.regret.report.verdict import FADED, Verdict
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.confidence import least_mean
from streamregret.regret.verdict.evidence import Evidence

Namer = Callable[[int], Hashable]

# Until a lift of this size would have shown, silence means nothing.
LARGE_LIFT = 0.5
PROBATION, GROSS_LIFT = 900, 0.65
"""A challenger whose losses are rarely huge looks simply better until the first of them. So one
that has led from its start needs so many rounds, or such a lift, to raise an alarm."""


def winner(won: Mapping[int, tuple[float, float]]) -> int:
    """Of the slots that fire, each with its regret and the served loss since its own start.

    Starts are uncertain, so it is the greatest lift among those that have won half the most.
    """
    most = max(regret for regret, _ in won.values())
    near = [slot for slot, (regret, _) in won.items() if regret >= min(most / 2, most)]
    return max(near, key=lambda slot: won[slot][0] / (won[slot][1] or math.inf))


class Detector(Compiled):
    """Turns rounds into outcomes for its `Evidence` to bet on."""

    margin: float
    evidence: Evidence

    def configure(self, alert: Alert) -> None:
        """Evidence of a lead over one margin holds for any smaller one, and not for a larger."""
        evidence = self.evidence
        if alert.margin > self.margin and evidence.rounds:
            for slot, bet in enumerate(evidence.fired_by):
                if bet < 0 or self._least_regret(slot) <= alert.margin * evidence.size[bet, slot]:
                    evidence.clear(slot)
        self.margin = alert.margin
        evidence.configure(alert)

    def clear(self, slot: int) -> None:
        """Forget the evidence for a challenger."""
        self.evidence.clear(slot)

    @kernel
    def push(self, served: float, losses: Vector, time: float) -> None:
        raise NotImplementedError

    def verdict(self, name: Namer, slots: int) -> Verdict:
        seen, enough, strongest, episodes, firing = self._review(lifts := np.empty(slots))
        lift = sorted(lifts[:seen].tolist())[(seen - 1) // 2] if seen else math.inf
        verdict = Verdict(
            state="ok" if 2 * enough >= max(seen, 1) else "not_enough_data",
            detectable=self.margin + lift if lift < math.inf else None,
            evidence=strongest,
            episodes=episodes,
        )
        return self._losing(verdict, name) if firing else verdict

    @kernel
    def _review(self, lifts: Vector) -> tuple[int, int, float, int, bool]:
        (seen, enough), evidence = self._survey(lifts), self.evidence
        return seen, enough, evidence.strongest(), evidence.episodes, evidence.firing()

    def leading(self, alarms: Mapping[int, int]) -> tuple[int, int]:
        """The bet and the slot of the `winner` among some of the evidence's alarms."""
        regret, size = self.evidence.regret, self.evidence.size
        slot = winner({i: (regret[b, i], size[b, i]) for i, b in alarms.items()})
        return alarms[slot], slot

    def _losing(self, verdict: Verdict, name: Namer) -> Verdict:
        evidence = self.evidence
        at = self.leading(evidence.alarms())
        slot, regret, size = at[1], float(evidence.regret[at]), float(evidence.size[at])
        # The alarm has itself ruled out a regret within the margin, unless the lead has faded.
        faded, least = regret <= self.margin * size, self._least_regret(slot)
        return replace(
            verdict,
            candidate=name(slot),
            state="losing",
            since=int(evidence.since[at]),
            since_time=times.known(evidence.since_time[at]),
            regret=regret,
            lower_bound=min(least if faded else max(self.margin * size, least), regret),
            reason=FADED if faded else None,
            lift=regret / size if size else None,
            evidence=1.0,
        )

    def _least_regret(self, slot: int) -> float:
        """A lower bound on the expected regret since a firing alarm's start."""
        evidence = self.evidence
        at = evidence.fired_by[slot], slot
        regret, odds = float(evidence.regret[at]), evidence.log_threshold()
        floor = self._floor(slot) + max(regret, 0) / int(evidence.outcomes[at])
        return float(least_mean(regret, evidence.squares[at], floor, odds)) if floor else 0.0

    def _survey(self, lifts: Vector) -> tuple[int, int]:
        """List the lift that would have shown for each challenger seen, from the start of `lifts`.

        Return how many those are, and for how many of them it is small enough.
        """
        raise NotImplementedError

    def _floor(self, slot: int) -> float:
        """The most by which the challenger can trail in one outcome."""
        raise NotImplementedError
