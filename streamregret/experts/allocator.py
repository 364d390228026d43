"""`Allocator`, which runs a rule on losses alone, with no forecasts."""

import dataclasses
import itertools
import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from streamregret.compiled import IntVector, Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.docstrings import BATCH, ROUND, TRACKER, shared
from streamregret.experts.base import Rule, expected
from streamregret.experts.multi_scale import fresh
from streamregret.regret import columns, mixtures
from streamregret.regret.accumulator import Core, RegretAccumulator, scatter
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.report import Report
from streamregret.regret.slots import MAX_CANDIDATES
from streamregret.regret.state import Tracked, TrackerState
from streamregret.regret.tracker import loss_matrix, refuse_text
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

LARGEST = 1e300
"""A larger loss is absent, so that no difference of losses overflows."""
NOBODY = "no candidate has a finite loss"


class AllocatorCore(Core, tag="allocator core"):
    """Weighs the staged candidates, and learns from their losses."""

    rule: Rule
    served: Scratch[float]
    present: Scratch[PerSlot[Vector]]
    weights: Scratch[PerSlot[Matrix]]
    losses: Scratch[PerSlot[Matrix]]

    def __init__(self, accumulator: RegretAccumulator, rule: Rule) -> None:
        super().__init__(accumulator)
        self.rule = rule

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.present = np.zeros_like(self.staged)
        self.weights, self.losses = np.zeros((2, self.rule.views, self.staged.size))

    @kernel
    def preview(self, latest: bool) -> None:
        """Weigh the latest round's candidates, or else the staged."""
        present, before = self.present, self.accumulator.lifetime.round.present
        for i in range(present.size):
            present[i] = before[i] if latest else self.staged[i] == 0
        if expected(present, present):
            self.rule.weigh(present, self.weights)

    @kernel
    def play(self, time: float) -> bool:
        """True means `make_room`. With nobody present, `served` is NaN and that is all."""
        staged, present = self.staged, self.present
        for i in range(staged.size):
            present[i] = abs(staged[i]) <= LARGEST
            staged[i] = staged[i] if present[i] else math.nan
        if not expected(present, present):
            self.served = math.nan
            return False
        for view in range(len(self.losses)):
            for i in range(staged.size):
                self.losses[view, i] = staged[i] if present[i] else 0.0
        self.rule.weigh(present, self.weights)
        self.served = expected(self.weights[0], self.losses[0])
        self.rule.update(present, self.weights, self.losses)
        self.accumulator.extras.serve(self.weights[0])
        return self.record(self.served, staged, time, self.segment)

    @kernel
    def play_many(
        self,
        start: int,
        losses: Matrix,
        slots: IntVector,
        times: Vector,
        segments: IntVector,
        weights: Matrix,
    ) -> int:
        for t in range(start, times.size):
            self.enter_step(segments, t)
            scatter(losses[t], slots, self.staged)
            full = self.play(times[t])
            for j in range(slots.size):
                weights[t, j] = self.weights[0, slots[j]]
            if full:
                return -(t + 1)
        return times.size


@shared(TRACKER)
class Allocator(Tracked[AllocatorCore], tag="allocator"):
    """Shares weight among candidates when you know only their losses, such as servers or funds.

    This is the Hedge setting of prediction with expert advice. Read `weights`, act on them, and
    give `update` each candidate's loss. The round's loss is their weighted average, and `report()`
    gives its regret against the best candidate in hindsight. A candidate whose loss is missing,
    None, NaN or infinite is absent, and the round is played among the rest.

    Parameters
    ----------
    rule
        A rule from `streamregret.experts`, which sets the weights. It is cloned. None gives
        `MultiScale`, which has nothing to tune.
    {windows, switches, max_candidates, alert, comparisons}

    Examples
    --------
    >>> allocator = Allocator()
    >>> allocator.weights(["east", "west"])
    {'east': 0.5, 'west': 0.5}
    >>> allocator.update({"east": 120, "west": 80})
    100.0
    >>> allocator.weights()
    {'east': 0.0, 'west': 1.0}
    >>> allocator.report().windows["all"].static
    Static(regret=20.0, candidate='west')
    """

    _stored = "_tracking"

    def __init__(
        self,
        rule: Rule | None = None,
        windows: Lengths = (1000,),
        switches: int = 5,
        max_candidates: int = MAX_CANDIDATES,
        alert: Alert | None = None,
        comparisons: Comparisons | None = None,
    ) -> None:
        accumulator = RegretAccumulator(comparisons)
        accumulator.extras.refuse_solved()
        core = AllocatorCore(accumulator, fresh(rule))
        self._tracking = TrackerState(core, windows, switches, alert, max_candidates)

    def weights(self, candidates: Iterable[Hashable] | None = None) -> dict[Hashable, float]:
        """Return the next round's weights as a dict by name. They sum to 1.

        Parameters
        ----------
        candidates
            The names to share the weight among. None means those of the latest round.
        """
        state, core = self._tracking, self._tracking.core
        with state.lock:
            if candidates is not None:
                names = dict.fromkeys(candidates, 0.0)
                if not state.try_stage(names):
                    state.stage(names)
            core.preview(candidates is None)
            slots = zip(state.names, core.weights[0].tolist(), strict=False)
            weights = dict(itertools.compress(slots, core.present.tolist()))
            return weights if candidates is None else {name: weights[name] for name in names}

    @shared(ROUND)
    def update(
        self, losses: Any, time: Any = None, path: Any = None, segment: Hashable = None
    ) -> float:
        """Learn from one round, and return its loss: the weighted average of the candidates'.

        Parameters
        ----------
        losses
            A dict of losses by candidate, or a sequence, whose candidates are called 0, 1, 2 and so
            on.
        {time, path, segment}
        """
        if segment is not None:
            return self._within(segment, Allocator.update, self, losses, time, path)
        state, core = self._tracking, self._tracking.core
        losses = losses if hasattr(losses, "items") else dict(enumerate(losses))
        seconds = state.time(time)
        with state.lock:
            if path is not None:
                mixtures.queue(state, None, mixtures.one(path, "path"))
            if not state.try_stage(losses):
                refuse_text(losses)
                state.stage(losses)
            if core.play(seconds):
                core.make_room()
            if math.isnan(served := core.served):
                raise ValueError(NOBODY)
            return served

    @shared(BATCH)
    def update_many(
        self, losses: Any, time: Any = None, path: Any = None, segment: Any = None
    ) -> Matrix:
        """Learn from many rounds in order, and return the weights played, a row for each.

        Parameters
        ----------
        {losses, time, path, segment}
        """
        state, table = self._tracking, columns.columns(losses)
        rows = len(next(iter(table.values()), ()))
        values, seconds = loss_matrix(table, rows), state.times(time, rows)
        if not (playable := (abs(values) <= LARGEST).any(axis=1)).all():
            raise ValueError(f"{NOBODY} in row {playable.argmin()}")
        state.check_width(values)
        weights = np.zeros_like(values)
        with state.lock:
            segments = state.codes(segment, rows)
            mixtures.queue(state, None, mixtures.many(path, rows, "path"))
            for part, slots in state.stretches(list(table), values):
                arguments = values[part], slots, seconds[part], segments[part], weights[part]
                state.run(part.stop - part.start, state.core.play_many, *arguments)
        return weights

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return a `Report`, with the rule's `bounds` while their assumptions hold.

        Parameters
        ----------
        {detail}
        """
        state, core = self._tracking, self._tracking.core
        with state.lock:
            bounds = core.rule.bounds(core.accumulator.switches)
            return dataclasses.replace(state.report(detail), weights=self.weights(), bounds=bounds)
