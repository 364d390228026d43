"""What a learner does with a round: serve it, score it, learn from it and report."""

import abc
import dataclasses
import zlib
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from streamregret.docstrings import ROUND, shared
from streamregret.estimators._base import members
from streamregret.estimators._base.clones import ClonesFresh
from streamregret.estimators._base.members import Members
from streamregret.estimators._base.pending import Features, Pending
from streamregret.estimators._correction.blender import CorrectedBlender, Corrector
from streamregret.estimators._linear.encoding import as_numbers
from streamregret.estimators._scoring import scorer
from streamregret.estimators._scoring.blender import Blender
from streamregret.estimators._scoring.driver import (
    REPEATED,
    UNMATCHED,
    BatchDriver,
)
from streamregret.estimators._scoring.losses import FunctionLoss, Loss, RiverLoss, Squared
from streamregret.estimators._scoring.scoreboard import Scoreboard
from streamregret.estimators._scoring.scorer import Scorer
from streamregret.experts.base import Rule
from streamregret.regret import mixtures
from streamregret.regret.accumulator import RegretAccumulator
from streamregret.regret.report import Report
from streamregret.regret.report.parts import Correcting
from streamregret.regret.slots import MAX_CANDIDATES, number
from streamregret.regret.state import Tracked, TrackerState
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

if TYPE_CHECKING:
    from streamregret.estimators._base.solved import RoundLog

Prediction = TypeVar("Prediction")


class Learner(Tracked[Scorer], ClonesFresh, Generic[Prediction]):
    """Stores each prediction in a row of the `Served` table, and scores the row given its label.

    The candidates are the features themselves, or river models. A subclass with other candidates
    overrides `_serve`.
    """

    _stored = "_tracking _river_loss _members _history _scoreboard _pending"
    _transient = "_core _feed _attentive _serve _instead"
    _classifies: ClassVar[bool]
    _history: "RoundLog | None" = None
    _scoreboard: Scoreboard | None = None
    _instead: Any = None

    windows: Lengths
    switches: int
    alert: Alert | None
    max_pending: int

    def _set_up(
        self,
        loss: Loss | RiverLoss,
        rule: Rule | None,
        models: members.Models | None,
        corrector: Corrector | None = None,
    ) -> None:
        """Without a rule nothing is blended, and `_serve` must stage a forecast to serve."""
        self._river_loss = loss if isinstance(loss, RiverLoss) else None
        compiled = Squared() if isinstance(loss, RiverLoss) else loss
        accumulator = RegretAccumulator(getattr(self, "comparisons", None))
        core: Scorer
        if rule is not None and corrector is not None:
            core = CorrectedBlender(accumulator, compiled, self._classifies, rule, corrector)
        elif rule is not None:
            core = Blender(accumulator, compiled, self._classifies, rule)
        elif accumulator.extras.swaps:
            raise ValueError("swap regret is about a blend's weights, and this learner has none")
        else:
            core = Scorer(accumulator, compiled, self._classifies)
        self._tracking = TrackerState(core, self.windows, self.switches, self.alert)
        self._members = None if models is None else Members(models, getattr(self, "classes", None))
        if accumulator.extras.solved:
            if self._river_loss or not compiled.convex:
                raise ValueError("the solved comparators need a built-in loss that is convex")
            from streamregret.estimators._base.solved import RoundLog  # It is slow to load.

            self._history = RoundLog(accumulator.ring.length)
        self._pending = Pending(self.max_pending)
        self.keep_metrics(getattr(self, "metrics", None))

    def _restore(self) -> None:
        # Python 3.11 is slow to read a dict that shares its keys: a blend's round by 7%.
        self.__dict__ = dict(vars(self).items())
        self._core = self._tracking.core
        self._feed: BatchDriver = self._core
        self._attentive = self._scoreboard is not None
        """Whether each round ends with `_attend`."""
        vars(self).pop("_serve", None)
        if self._scoreboard:  # In the method's place, so that other learners pay nothing for it.
            vars(self)["_serve"] = self._serve_and_note

    def keep_metrics(self, metrics: Any) -> None:
        """From now on, report these river `metrics` for what is served and for each candidate.

        They replace those kept so far. One that was already kept goes on from its current value.
        """
        with self._lock:
            board = None if metrics in (None, (), []) else self._scoreboard or Scoreboard()
            if board:
                board.configure(metrics, self._classifies)
            self._scoreboard = board
            self._restore()

    def _configure(self, **settings: Any) -> None:
        """Change the windows, switches, alert, limits or `auto_promote`, keeping the state."""
        with self._lock:
            vars(self).update(settings)
            self._tracking.configure(self.windows, self.switches, self.alert, MAX_CANDIDATES)
            self._pending.limit = self.max_pending
            self._restore()
            if self._history:
                self._history.resize(self._core.accumulator.ring.length)

    @abc.abstractmethod
    def _serve(self, x: Features, row: int, time: float) -> Prediction:
        """Stage the candidates' forecasts for `x`, and have the core serve into `row`."""

    @abc.abstractmethod
    def _check(self, y: Any, x: Features | None = None) -> Any:
        """The label, ready for `_target` and `_teach`. Raises if it is unfit, or `x` is."""

    def _target(self, y: Any) -> float:
        """The label as the core takes it, with room made for whatever the round brings."""
        return y  # type: ignore[no-any-return]

    def _teach(self, x: Features, y: Any, w: float) -> None:
        """Train the river models, of which there are some, unless the label is doubted."""
        assert self._members is not None
        if self._core.screen.misled and self._core.screen.untrained:
            self._members.start_over()
            self._show_roster()
        if not self._core.doubting:
            self._members.learn(x, y, w)

    def _show_roster(self) -> None:
        """Have the parameter that gave the models show them as they now are."""

    @property
    def _is_new(self) -> bool:
        return not (self._core.served.made or self._core.accumulator.rounds)

    @property
    def _learns_features(self) -> bool:
        """Whether the features are inputs to models, and so may have come through a scaler."""
        return self._members is not None

    def _start_from(self, level: float) -> None:
        """Have a new regressor say this, where it would say 0 for want of a label."""
        self._core.last_label = level

    def _attend(self, row: int, y: Any, scored: bool) -> None:
        """Whatever else a round needs once it has been learnt from."""
        if self._scoreboard and scored:
            self._scoreboard.update(row, y)

    def _serve_and_note(self, x: Features, row: int, time: float) -> Prediction:
        assert self._scoreboard is not None
        prediction = type(self)._serve(self, x, row, time)
        served, names = self._core.served, self._tracking.names
        slots = zip(
            names, served.present[row].tolist(), served.forecasts[row].T.tolist(), strict=False
        )
        forecasts = {name: self._as_forecast(values) for name, here, values in slots if here}
        if self._members:  # Their own order of classes decides a tie, as it would without us.
            forecasts |= {n: f for n, f in self._members.latest.items() if n in forecasts}
        self._scoreboard.said[int(row)] = prediction, forecasts
        return prediction

    def _as_forecast(self, components: list[float]) -> Any:
        """A forecast as the user sees it."""
        return components[0]

    def _as_components(self, answer: Any) -> list[float]:
        """A prediction, as a job's output has it, as the core holds it."""
        return [number(answer)]

    def _inputs(self, x: Features) -> dict[Hashable, float] | None:
        """The features that the best linear model would be fitted to, if there is one."""
        return None

    def _weight(self, w: Any) -> float:
        if not 0 <= (weight := 1.0 if w is None else number(w)) <= scorer.LARGEST:
            raise ValueError(f"a weight must be a finite number from 0 up, not {w!r}")
        if self._history and weight != 1:
            raise ValueError("the solved comparators take no sample weights")
        return weight

    def _learn(self, x: Features, y: Any, row: int, time: float, w: float) -> None:
        scored = row != UNMATCHED
        if row < 0:
            if row == REPEATED:
                return
            row = self._pending.spare
            self._serve(x, row, time)
        if self._members is not None and self._core.BLENDS and self._core.screen.doubted:
            self._stage_signs(x, y)
        self._score(self._feed, x, y, row, time, w, scored and self._instead is None)
        if self._members is not None:
            self._teach(x, y, w)
        if self._instead is not None:
            self._put_in_row(row, self._instead)
            self._score_only(x, y, row, time, w)
        elif self._attentive:
            self._attend(row, y, scored)

    def _stage_signs(self, x: Features, y: float) -> None:
        """Show the screen the features of river models. A linear model's feed shows its own."""
        signs = self._core.screen.signs
        if self._feed is not self._core or type(x) is not dict or not signs.needs_inputs(y):
            return
        try:
            numbers = as_numbers(x)
        except ValueError:  # A river model may take features of any kind.
            return
        signs.wanted = len(numbers)
        signs.make_room()
        keys = [zlib.crc32(repr(name).encode()) for name in numbers]  # `hash` varies by process.
        signs.stage(np.array(keys, np.int64), np.array([*numbers.values()], float), y)

    def _score_instead(self, served: Any) -> None:
        """Score this, which an older copy of the learner served, and still learn from the row."""
        self._instead = served

    def _put_in_row(self, row: int, served: Any) -> None:
        self._core.served.predictions[row, 0] = components = self._as_components(served)
        if self._scoreboard and (said := self._scoreboard.said.get(row)):
            self._scoreboard.said[row] = self._as_forecast(components), said[1]

    def _score(
        self, feed: BatchDriver, x: Features, y: Any, row: int, time: float, w: float, scored: bool
    ) -> None:
        target = self._target(y)
        if self._river_loss is None:
            full = feed.learn(row, target, time, w, scored)
        else:
            self._measure(self._river_loss, row, y, target)
            full = self._core.conclude(row, target, time, w, scored)
        if full:
            self._core.make_room()
        if self._history is not None and scored:
            self._history.record(self._core, self._tracking.names, row, target, self._inputs(x))

    def _learn_guessed(self, x: Features, y: Any, row: int, time: float, w: float) -> None:
        """Score `row`, but since it may be another's, move the weights by forecasts for `x`."""
        self._learn(x, y, UNMATCHED, time, w)
        self._score_only(x, y, row, time, w)

    def _score_only(self, x: Features, y: Any, row: int, time: float, w: float) -> None:
        self._core.scores_only = True
        try:
            self._score(self._core, x, y, row, time, w, True)
        finally:
            self._core.scores_only = False
        if self._attentive:
            self._attend(row, y, True)

    def _measure(self, loss: RiverLoss, row: int, y: Any, target: float) -> None:
        if isinstance(loss, FunctionLoss):
            scorer.measure_whole(
                self._core, row, lambda each: loss.loss(y, self._as_forecast(each))
            )
        else:
            loss.expect(target)
            scorer.measure(self._core, loss, row, target)

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return a `Report` on the predictions that were served. Any thread may call it.

        Parameters
        ----------
        {detail}
        """
        with self._tracking.lock:
            report = self._report(detail)
            history = self._history.snapshot() if detail and self._history else None
        core = self._core
        return history.solve(report, core.loss, core.accumulator.switches) if history else report

    def _report(self, detail: bool) -> Report:
        report = self._tracking.report(detail)
        counts, _ = self._tallies()
        if self._members is not None:
            report = dataclasses.replace(report, failures=dict(self._members.failures))
        if self._scoreboard:
            self._scoreboard.keep_only(self._tracking.names)
            served, candidates = self._scoreboard.values()
            report = dataclasses.replace(report, metrics=served, candidate_metrics=candidates)
            for contender in report.leaderboard:
                contender.metrics.update(candidates.get(contender.candidate, {}))
        misses = self._core.loss.sure_misses(self._tracking.names)
        return dataclasses.replace(
            report,
            weights=self._weights(),
            counts=counts,
            bounds=self._bounds(),
            sure_misses=misses,
            correction=self._correction(),
            intervals=self._coverage(),
        )

    def _correction(self) -> Correcting | None:
        return self._core.correcting() if isinstance(self._core, CorrectedBlender) else None

    def _tallies(self) -> tuple[dict[str, int], int]:
        counts = self._pending.counts | {"unscored": self._core.unscored} | super()._tallies()[0]
        if doubted := self._core.screen.doubted:
            counts["doubted"] = doubted
        return counts | ({"model_errors": self._members.errors} if self._members else {}), 0

    def compare_with(self, path: Any) -> None:
        """From the next round on, also track the regret against a choice of your own.

        The regret is `report().windows["all"].path`. Call it again whenever your choice changes.

        Parameters
        ----------
        path
            A candidate's name, or a dict of weights by candidate.
        """
        with self._tracking.lock:
            mixtures.queue(self._tracking, None, mixtures.one(path, "path"))

    def _bounds(self) -> dict[str, float]:
        """The rule's, if the loss is known to be convex and it has seen what the report has."""
        core = self._core
        if not isinstance(core, Blender) or self._river_loss or core.benched.any():
            return {}
        counts = self._pending.counts
        differs = counts["unmatched"] or counts["guessed"] or counts["resampled"]
        if differs or core.screen.doubted or not core.loss.convex:
            return {}
        # Tangents bound the regret against candidates, but not the regret between two of them.
        bounds = core.rule.bounds(core.accumulator.switches)
        return {kind: bound for kind, bound in bounds.items() if kind not in ("internal", "swap")}

    def _weights(self) -> dict[Hashable, float]:
        weights, present = self._core.weights(), self._core.accumulator.lifetime.round.present
        if weights is None:
            return {}
        slots = zip(self._tracking.names, weights.tolist(), present.tolist(), strict=False)
        return {name: weight for name, weight, here in slots if here}
