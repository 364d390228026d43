"""What the two monitors share: a served model, its challengers, and promotions."""

import itertools
import operator
from collections.abc import Container, Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from streamregret.compiled import Cube, IntVector, Matrix
from streamregret.docstrings import LEARNING, shared
from streamregret.estimators._base.batches import Forecasts
from streamregret.estimators._base.frames import Table
from streamregret.estimators._base.frozen import as_given, as_model
from streamregret.estimators._base.learner import Prediction
from streamregret.estimators._base.members import NO_MODELS, Models, call, listed
from streamregret.estimators._base.pending import Features
from streamregret.estimators._base.roster import Roster
from streamregret.estimators.baselines import baselines, is_baseline
from streamregret.regret import times
from streamregret.regret.report import Report
from streamregret.regret.report.parts import Tenure

OWN = -1
"""The slot that carries the forecast to serve."""
CHAMPION = "champion"
"""The name of a served model that was given none, until another takes its place."""
MOST_TENURES = 1_000
PATIENCE = 32
"""Under `auto_promote`, a served model is replaced once it has failed so many times in a row."""


class Monitor(Roster[Prediction]):
    """The base of the monitors. `model` is the served model, or the name of a feature.

    A promoted model also stays a candidate, so that its record has no gap.
    """

    _ROSTER = "challengers"
    _stored = "_named _champion _tenures _promotions _failures"
    model: Any
    challengers: Models | None
    auto_promote: bool

    def _watch(self, loss: Any) -> None:
        self.challengers = challengers = listed(self.challengers)
        self._named = isinstance(self.model, str | int)
        if not self._named and challengers is None:
            challengers = baselines(self._classifies)
        self._promotions, self._failures, self._champion = 0, 0, None
        self._set_up(loss, None, NO_MODELS if challengers == {} else challengers)
        taken = self._members.models if self._members else ()
        self._tenures = [Tenure(self.model if self._named else unused(CHAMPION, taken))]
        if self._members and not self._named:
            self._champion = as_model(self.model, self._members.pair)
            if any(each is self._champion for each in self._members.models.values()):
                raise ValueError("the model is also a challenger, and would learn twice; clone it")

    def _restore(self) -> None:
        super()._restore()
        self._attentive |= self.auto_promote

    @property
    def served(self) -> Hashable:
        """The name of the model that is being served."""
        return self._tenures[-1].name

    @shared(LEARNING)
    def learn_one(
        self,
        x: Features,
        y: Any,
        *,
        id: Hashable = None,
        time: Any = None,
        w: float = 1.0,
        segment: Hashable = None,
        **keywords: Any,
    ) -> None:
        """Score the predictions that were made for this example, and train all the models.

        If none were made, they are made now. `time` and `segment` may be given to either call.

        Parameters
        ----------
        {x, y, id, time, w, segment, keywords}
        """
        if keywords:
            self._passing(keywords, self._learn_one, x, y, id=id, time=time, w=w, segment=segment)
        else:
            self._learn_one(x, y, id=id, time=time, w=w, segment=segment)

    def _passing(self, keywords: dict[str, Any], method: Any, /, *given: Any, **own: Any) -> Any:
        """Call one of our methods, with keywords for the models that it calls."""
        with self._lock:
            if (members := self._members) is None:
                return method(*given, **own)
            members.keywords = keywords
            try:
                return method(*given, **own)
            finally:
                members.keywords = {}

    def debug_one(self, x: Features, *arguments: Any, **keywords: Any) -> Any:
        """Return the served model's explanation of its prediction for the features `x`.

        Other `arguments` and `keywords` go to that model's own `debug_one`.
        """
        if hasattr(self.model, "debug_one"):
            return self.model.debug_one(x, *arguments, **keywords)
        return f"Serving {self.served!r}, which has no debug_one."

    def add(self, name: Hashable, model: Any) -> None:
        if name == self.served or model is self._champion:
            raise ValueError(f"{name!r} is being served, and cannot be its own challenger")
        super().add(name, model)

    def retire(self, name: Hashable) -> Any:
        if name == self.served:
            raise ValueError(f"{name!r} is being served: promote another first")
        return super().retire(name)

    def promote(self, name: Hashable, previous: Hashable = "previous") -> None:
        """Serve a challenger from now on. The history and the waiting predictions are kept.

        The alert starts afresh, since its evidence was about the old model.

        Parameters
        ----------
        name
            The challenger to serve.
        previous
            The old model becomes a challenger under this name, unless it already has one.
        """
        with self._lock:
            if name != self.served:
                self._promote(name, previous, "by hand")

    def _promote(self, name: Hashable, previous: Hashable, cause: str) -> None:
        state, members, old = self._tracking, self._members, self._tenures[-1]
        if members is None and name not in state.index:
            known = ", ".join(map(repr, state.names)) or "none"
            raise ValueError(f"no candidate is called {name!r}; there are: {known}")
        if members is not None:
            champion = members.remove(name)
            if old.name in members.models or (len(self._tenures) == 1 and not self._named):
                old = replace(old, name=unused(previous, {name, *members.models, *state.names}))
            column = operator.methodcaller("get", self.model)
            members.add(old.name, column if self._named else self._champion)
            self._named, self._champion = False, champion
            self._show_roster()
        vars(self)["model"] = name if members is None else as_given(self._champion)
        accumulator = self._core.accumulator
        new = Tenure(name, accumulator.rounds + 1, times.known(accumulator.time), cause)
        self._tenures = [*self._tenures[1 - MOST_TENURES : -1], old, new]
        self._promotions += 1
        self._core.served.superseded.fill(1)
        self._failures = 0
        state.reinstate(old.name)
        state.sideline(name)
        self._core.promote()

    def _attend(self, row: int, y: Any, scored: bool) -> None:
        super()._attend(row, y, scored)
        if not (self.auto_promote and scored) or self._core.served.superseded[row]:
            return
        if not np.isfinite(self._core.served_loss):
            self._note_failure()
            return
        self._failures = 0
        if self._core.accumulator.detector.evidence.firing():
            self._answer_alert()

    def _answer_alert(self) -> None:
        """A winner that has been retired, or is absent, is no reason to serve another."""
        if (alarm := self._leading_alarm()) is None:
            return
        accumulator, slot = self._core.accumulator, alarm[1]
        if self._members and self._tracking.name(slot) not in self._members.models:
            self._core.acquit(slot)
        elif accumulator.lifetime.round.present[slot]:
            since = int(accumulator.detector.evidence.since[alarm]) or 1
            self._promote_best(accumulator.rounds - since + 1, "on the alert")

    def _leading_alarm(self) -> tuple[int, int] | None:
        """Its bet and slot. Losing to a baseline is no sign that another model is better."""
        detector, name = self._core.accumulator.detector, self._tracking.name
        alarms = detector.evidence.alarms().items()
        wanted = {slot: bet for slot, bet in alarms if not self._is_baseline(name(slot))}
        return detector.leading(wanted) if wanted else None

    def _is_baseline(self, name: Hashable) -> bool:
        return self._members is not None and is_baseline(self._members.models.get(name))

    def _note_failure(self) -> None:
        self._failures += 1
        if self.auto_promote and self._failures >= PATIENCE:
            self._promote_best(self._core.accumulator.rounds, "after failures")

    def _promote_best(self, rounds: int, cause: str) -> None:
        """Go by the latest rounds, since the first challenger to be proved need not be the best.

        An alarm may take only tens of rounds, so earlier ones settle what those leave in doubt.
        """
        ring, state = self._core.accumulator.ring, self._tracking
        present = self._core.accumulator.lifetime.round.present
        names = self._members.models if self._members else state.names
        given = [name for name in names if name != self.served and not self._is_baseline(name)]
        slots = {name: state.index.get(name, OWN) for name in given}
        too_few = ring.held < min(rounds, PATIENCE)
        if too_few and (alarm := self._leading_alarm()) and (name := state.name(alarm[1])) in slots:
            slots = {name: slots[name]}
        if slots:
            rows = ring.rows(ring.held)
            regrets = np.nan_to_num(ring.served[rows, None] - ring.losses[rows], posinf=0, neginf=0)
            here = {name: slot for name, slot in slots.items() if present[slot]} or slots
            best = _best_column(regrets[:, [*here.values()]], rounds)
            self._promote([*here][best], "previous", cause)

    def _ask_champion(self, method: Any, x: Features) -> Any:
        """It gets a copy, so that whatever it does to the features is its own affair."""
        assert self._members is not None
        try:
            return method(
                self._champion, x.copy() if type(x) is dict else x, self._members.keywords
            )
        except Exception:
            self._core.pass_over(self._core.segment)
            self._note_failure()
            raise

    def _teach(self, x: Features, y: Any, w: float) -> None:
        assert self._members is not None
        self._members.learn(x, y, w)
        if self._champion is not None:
            call(self._champion.learn_one, x, y, keywords=self._members.weighted(w))

    def _report(self, detail: bool) -> Report:
        models = self._members.models | {self.served: self._champion} if self._members else {}
        return replace(
            super()._report(detail),
            served=list(self._tenures),
            promotions=self._promotions,
            baselines=[name for name, model in models.items() if is_baseline(model)],
        )

    def _tallies(self) -> tuple[dict[str, int], int]:
        return super()._tallies()[0], self._promotions

    def _reserve(self, features: int, rounds: int) -> None:
        super()._reserve(features - 1, rounds)

    def _columnar(self, table: Table, count: int) -> Forecasts | None:
        """Put the served column at the end, behind the candidates that have names."""
        forecasts = super()._columnar(table, count)
        if not forecasts or self.model not in forecasts[0]:
            return None
        names, values = forecasts
        own = names.index(self.model)
        others = [j for j in range(len(names)) if j != own or len(self._tenures) > 1]
        return [names[j] for j in others], values.take([*others, own], axis=2)

    def _stretches(self, names: list[Hashable], values: Cube) -> Iterator[tuple[slice, IntVector]]:
        for part, slots in super()._stretches(names, values):
            yield part, np.append(slots, OWN)


def _best_column(regrets: Matrix, latest: int) -> int:
    """Of those within two standard errors of the best in the `latest` rows, the best in all."""
    recent = regrets[-latest:] if latest else regrets
    behind = recent[:, [recent.sum(axis=0).argmax()]] - recent
    close = behind.sum(axis=0) <= 2 * np.linalg.norm(behind, axis=0)
    return int(np.where(close, regrets.sum(axis=0), -np.inf).argmax())


def unused(name: Hashable, taken: Container[Hashable]) -> Hashable:
    names = itertools.chain([name], (f"{name} {n}" for n in itertools.count(2)))
    return next(each for each in names if each not in taken)
