"""The alert under full feedback, where every challenger's loss is seen."""

import math
from typing import Any

import numpy as np

from streamregret.compiled import Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, largest, maximum, minimum, total, where
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.clipping import DISASTER, LARGEST, TINY, Clipping
from streamregret.regret.verdict.correlation import CorrelationTime
from streamregret.regret.verdict.detector import GROSS_LIFT, LARGE_LIFT, PROBATION, Detector
from streamregret.regret.verdict.evidence import BETS, Evidence

SETTLING = 128
"""A challenger's first rounds, in which it may still be learning, hold no disasters."""
SHARED = 0.01
"""A huge loss that the served model had too, to within this share, is the label's fault."""
CALM = 4.0
"""The evidence in a step, in nats, that counts in full toward keeping an alarm up."""
PATIENCE = 4.0


class LossDetector(Detector, tag="loss detector"):
    """Bets on each round's regret beyond the margin, clipped to an outcome x from -1 to 1.

    A bet of b multiplies its money by exp((y - y^2 / 2 + min(y, 0)^3) / tau), with y = b x,
    where tau rounds are worth one independent round. For tau = 1 that is at most 1 + y unless y is
    near -1. Rounds wait for a step of half a block, and are then taken together.
    """

    clipping: Clipping
    correlation: CorrelationTime
    waiting: int
    served: Vector
    losses: PerSlot[Matrix]

    rounds: PerSlot[Vector]
    # Lifetime sums, in the units of the bets, which tell what lift would have shown.
    outcomes: PerSlot[Vector]
    squares: PerSlot[Vector]
    sizes: PerSlot[Vector]

    # Of the step.
    present: Scratch[PerSlot[Vector]]
    regret: Scratch[PerSlot[Vector]]
    size: Scratch[PerSlot[Vector]]
    outcome: Scratch[PerSlot[Vector]]
    square: Scratch[PerSlot[Vector]]
    cube: Scratch[PerSlot[Vector]]
    """Of the outcomes below 0."""
    statistic: Scratch[PerSlot[Vector]]

    def __init__(self) -> None:
        self.evidence = Evidence(ceiling=math.inf, patience=PATIENCE)
        self.clipping, self.correlation = Clipping(), CorrelationTime()
        self.served, self.losses = np.zeros(0), np.zeros((0, 1))
        self.rounds, self.outcomes, self.squares, self.sizes = np.zeros((4, 1))

    def _make_scratch(self) -> None:
        self.present, self.regret, self.size, *rest = np.zeros((7, self.rounds.size))
        self.outcome, self.square, self.cube, self.statistic = rest

    def configure(self, alert: Alert) -> None:
        if (step := math.ceil(alert.block / 2)) != self.served.size:
            if self.waiting:
                self._step()
            self.served, self.losses = np.zeros(step), np.full((step, self.rounds.size), math.nan)
        super().configure(alert)
        self.clipping.memory = math.ceil(alert.memory / step)

    def clear(self, slot: int) -> None:
        super().clear(slot)
        self.losses[:, slot] = math.nan

    @kernel
    def push(self, served: float, losses: Vector, time: float) -> None:
        """With no `losses`, every challenger is absent."""
        row = self.losses[self.waiting]
        for i in fours(row.size):
            row[i] = losses[i] if losses.size and abs(served) < LARGEST else math.nan
        self.served[self.waiting] = served
        self.waiting += 1
        self.evidence.tick(time)
        if self.waiting == self.served.size:
            self._step()

    @kernel
    def _step(self) -> None:
        evidence, candidates, strongest = self.evidence, 0.0, 0.0
        self.clipping.begin_step()
        for i in fours(self.rounds.size):
            self._sum(i)
            candidates += where(self.present[i] > 0, 1.0, 0.0)
        self.waiting = 0
        self.correlation.add(self.outcome, self.square)
        evidence.open(int(total(candidates)))
        self.statistic.fill(0.0)
        firing = evidence.firing()
        for slot in range(self.rounds.size if firing else 0):
            self.statistic[slot] = -math.inf if evidence.fired_by[slot] >= 0 else 0.0
        for i in fours(self.rounds.size):
            self._bet(i)
            strongest = maximum(strongest, self.statistic[i])
        for slot in range(self.rounds.size if firing or largest(strongest) >= 1 else 0):
            self._conclude(slot)

    @kernel
    def _sum(self, i: Any) -> None:
        """Sum up the step for four slots, and learn from it where to clip."""
        clipping, step = self.clipping, self.served.size
        unit, premium = maximum(clipping.unit(i), TINY), clipping.premium(i, step)
        per_unit, far = 1 / unit, DISASTER * unit
        present = regrets = size = outcome = square = cube = clipped = near = claim = 0.0
        trails = trail_squares = leads = lead_squares = own = 0.0
        for t in range(self.waiting):
            here = abs(self.losses[t][i]) < LARGEST
            served, loss = where(here, self.served[t], 0.0), where(here, self.losses[t][i], 0.0)
            regret = served - loss
            excess = regret - self.margin * abs(served) - where(here, premium, 0.0)
            x = minimum(maximum(excess * per_unit, -1.0), 1.0)
            present, size = present + where(here, 1.0, 0.0), size + abs(served)
            regrets, outcome, square = regrets + regret, outcome + x, square + x * x
            cube += x * x * maximum(-x, 0.0)
            within = minimum(maximum(regret, -far), far)
            clipped, near = clipped + minimum(maximum(regret, -unit), unit), near + within
            claim += where(abs(regret) > SHARED * abs(served), within - regret, 0.0)
            trail, lead = maximum(-regret, 0.0), maximum(regret, 0.0)
            trails, trail_squares = trails + trail, trail_squares + trail * trail
            leads, lead_squares = leads + lead, lead_squares + lead * lead
            own = maximum(own, abs(loss))
        self.present[i], self.regret[i], self.size[i] = present, regrets, size
        self.outcome[i], self.square[i], self.cube[i] = outcome, square, cube
        self.rounds[i] = rounds = self.rounds[i] + present
        young = (present > 0) & (rounds < PROBATION)
        if total(where(young, 1.0, 0.0)):
            mean = regrets / maximum(present, 1.0)
            self.correlation.add_early(i, young, self.served[: self.waiting], self.losses, mean)

        settled = (rounds > SETTLING) & (unit > TINY)
        trailed = where(settled & (-regrets > SHARED * size), self.margin * size - regrets, 0.0)
        clipping.charge(i, present / step, clipped - near)
        clipping.insure(i, present, where(settled, claim, 0.0), trailed)
        clipping.note_trails(i, trails, trail_squares)
        clipping.note_leads(i, present, leads, lead_squares, own)

    @kernel
    def _bet(self, i: Any) -> None:
        tau = self.correlation.estimate(i, PROBATION / maximum(self.rounds[i], PROBATION))
        self.outcome[i] = outcome = self.outcome[i] / tau
        square, cube = self.square[i] / tau, self.cube[i] / tau
        regret, size = self.regret[i], self.size[i]
        live, statistic = (self.present[i] > 0) & (self.statistic[i] >= 0), 0.0
        for b in range(len(BETS)):
            payoff = _exp(BETS[b] * (outcome - BETS[b] * (square / 2 + BETS[b] * cube)))
            gain = minimum(maximum(BETS[b] / CALM * outcome, -1.0), 1.0)
            statistic += self.evidence.settle(b, i, live, payoff, gain, regret, size)
        self.statistic[i] = where(live, statistic, 0.0)
        self.outcomes[i] += outcome
        self.squares[i] += square
        widest = abs(regret - self.margin * size) / maximum(self.present[i], 1.0)
        self.sizes[i] += size / maximum(maximum(self.clipping.unit(i), widest), TINY) / tau

    @kernel
    def _conclude(self, slot: int) -> None:
        evidence = self.evidence
        if evidence.fired_by[slot] >= 0:
            evidence.review(slot, self.outcome[slot] / CALM, self.regret[slot], self.size[slot])
        elif self.statistic[slot] >= 1:
            b = evidence.richest(slot)
            if evidence.regret[b, slot] <= self.margin * evidence.size[b, slot]:
                evidence.clear(slot)  # It won most rounds, and lost it all in a few.
            else:
                before = self.rounds[slot] - evidence.outcomes[b, slot] * self.served.size
                on_probation = self.rounds[slot] < PROBATION and before < SETTLING
                evidence.decide(slot, GROSS_LIFT if on_probation else self.margin)

    @kernel
    def _survey(self, lifts: Vector) -> tuple[int, int]:
        needed, seen, enough = self.evidence.log_threshold(), 0, 0
        for i in range(lifts.size):
            if self.rounds[i] > 0:
                spread, size = math.sqrt(2 * needed * self.squares[i]), self.sizes[i]
                could_fire = self.rounds[i] >= needed * self.served.size
                lifts[seen] = spread / size if could_fire and size > 0 else math.inf
                seen += 1
                # A challenger that is far behind is ruled out however noisy it is.
                ahead = self.outcomes[i] if self.rounds[i] < PROBATION else min(self.outcomes[i], 0)
                enough += could_fire and ahead + spread <= LARGE_LIFT * size
        return seen, enough

    def _floor(self, slot: int) -> float:
        return float(self.clipping.deepest[:, slot].max())


@kernel
def _exp(x: Any) -> Any:
    """(1 + x / 256)^256, which is just under exp(x) and takes four at a time."""
    power = maximum(1 + minimum(x, 256.0) / 256, 0.0)
    for _ in range(8):
        power = power * power
    return power
