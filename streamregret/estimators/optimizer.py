"""Online convex optimisation on gradients that the user supplies."""

import dataclasses
import math
import numbers
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from streamregret.compiled import Matrix, Scratch, Vector, kernel
from streamregret.convex import Method, Simplex
from streamregret.convex.domains import dot
from streamregret.docstrings import ROUND, TRACKER, shared
from streamregret.regret.accumulator import Core, RegretAccumulator
from streamregret.regret.report import Report
from streamregret.regret.report.regrets import Solved
from streamregret.regret.slots import MAX_CANDIDATES
from streamregret.regret.state import Tracked, TrackerState
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import LIFETIME, Lengths


class Tangents(Core, tag="tangents"):
    """The optimizer's core. It scores other points by the loss's linearisation at the point played.

    Those points are the challengers, and either the simplex's vertices or the running average.
    """

    method: Method
    gradient: Scratch[Vector]
    rivals: Matrix
    vertices: int

    def __init__(
        self, accumulator: RegretAccumulator, method: Method, rivals: Matrix, vertices: int
    ) -> None:
        super().__init__(accumulator)
        self.method, self.rivals, self.vertices = method, rivals, vertices

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.gradient = np.zeros_like(self.method.point)

    @kernel
    def is_sound(self) -> bool:
        return dot(self.gradient, self.gradient) < 1e200

    @kernel
    def push(self, loss: float, time: float) -> bool:
        gradient, staged, rivals = self.gradient, self.staged, len(self.rivals)
        played = dot(gradient, self.method.point)
        offset = 0.0 if math.isnan(loss) else loss - played
        for i in range(rivals):
            staged[i] = offset + dot(gradient, self.rivals[i])
        if not self.vertices:
            staged[rivals] = offset + dot(gradient, self.method.average)
        for i in range(self.vertices):
            staged[rivals + i] = offset + gradient[i]
        self.method.step(gradient)
        return self.record(offset + played, staged, time, self.segment)


@shared(TRACKER)
class OnlineOptimizer(Tracked[Tangents], tag="online optimizer"):
    """Online convex optimisation of any loss whose gradient you can compute, with its regret.

    In each round, read `point`, act on it, and give `update` the gradient of that round's loss
    there. `report()` compares the points played with the challengers, and with the simplex's
    vertices or, on other domains, the running average. On a bounded domain it also gives the regret
    against the best fixed point as `windows["all"].point`, and the method's bound on it as
    `bounds["point"]`.

    Other points' losses are estimated from the gradient, as if the loss were linear. For convex
    losses, every regret reported is therefore at least the true one.

    Parameters
    ----------
    method
        The optimiser, from `streamregret.convex`, with its domain. It is cloned.
    coordinates
        The number of dimensions, or a list of their names.
    challengers
        Fixed points to measure regret against, in a dict by name.
    {windows, switches, alert}

    Examples
    --------
    A portfolio that is rebalanced every day:

    >>> from streamregret.convex import EntropicMirrorDescent
    >>> optimizer = OnlineOptimizer(EntropicMirrorDescent(rate=0.05), ["cash", "stock"])
    >>> for growth in np.array([[1, 2.0], [1, 0.5]] * 50):
    ...     gain = optimizer.point @ growth
    ...     optimizer.update(-growth / gain, loss=-math.log(gain))
    >>> round(math.exp(-optimizer.report().windows["all"].loss))  # Either alone ends at 1.
    273

    References
    ----------
    Zinkevich (2003). Online convex programming and generalized infinitesimal gradient ascent.
    """

    _stored = "_tracking coordinates"

    def __init__(
        self,
        method: Method,
        coordinates: int | Sequence[Hashable],
        challengers: Mapping[Hashable, Any] | None = None,
        windows: Lengths = (1000,),
        switches: int = 5,
        alert: Alert | None = None,
    ) -> None:
        counted = isinstance(coordinates, numbers.Integral)
        names: list[Hashable] = list(range(coordinates) if counted else coordinates)  # type: ignore[arg-type]
        if not 0 < len(names) == len(set(names)):
            raise ValueError(f"give a positive number or distinct names, not {coordinates!r}")
        self.coordinates, challengers = names, challengers or {}
        method = fresh(method)
        method.resize(len(names))
        rivals = np.array([self._vector(point) for point in challengers.values()], float)
        room = MAX_CANDIDATES - len(challengers)
        vertices = names if isinstance(method.domain, Simplex) and len(names) <= room else []
        candidates = [*challengers, *(vertices or ["average"])]
        if len(set(candidates)) < len(candidates):
            raise ValueError("a challenger cannot share a name with a coordinate or the average")
        core = Tangents(RegretAccumulator(), method, rivals.reshape(-1, len(names)), len(vertices))
        self._tracking = TrackerState(core, windows, switches, alert)
        self._tracking.admit(candidates)

    @property
    def point(self) -> Vector:
        """The point to play now, as a new array."""
        return self._tracking.core.method.point.copy()

    @property
    def average(self) -> Vector:
        """The mean of the points played: the answer, if the rounds are independent samples."""
        return self._tracking.core.method.average.copy()

    @shared(ROUND)
    def update(
        self, gradient: Any, loss: float | None = None, time: Any = None, segment: Hashable = None
    ) -> None:
        """Take this round's gradient, and move `point`.

        Parameters
        ----------
        gradient
            The gradient at `point`: a sequence, or a dict by coordinate, where a missing one is 0.
        loss
            The loss at `point`. It changes no regret, but makes the report's `loss` the true one.
        {time, segment}
        """
        if segment is not None:
            return self._within(segment, OnlineOptimizer.update, self, gradient, loss, time)
        state, core = self._tracking, self._tracking.core
        if loss is not None and not math.isfinite(loss):
            raise ValueError(f"the loss must be a finite number, not {loss!r}")
        seconds = state.time(time)
        with state.lock:
            core.gradient[:] = self._vector(gradient)
            if not core.is_sound():
                raise ValueError("the gradient must be finite, with a norm under 1e100")
            if core.push(math.nan if loss is None else loss, seconds):
                core.make_room()

    def _vector(self, values: Any) -> Vector:
        if type(values) is not np.ndarray and hasattr(values, "keys"):
            if unknown := set(values.keys()) - set(self.coordinates):
                raise ValueError(f"{unknown.pop()!r} is not a coordinate")
            values = [values.get(name, 0.0) for name in self.coordinates]
        vector: Vector = np.asarray(values, float)
        if vector.shape != (len(self.coordinates),):
            raise ValueError(f"there are {len(self.coordinates)} coordinates, not {vector.shape}")
        return vector

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return a `Report` of the regret so far. Any thread may call it.

        Parameters
        ----------
        {detail}
        """
        with self._tracking.lock:
            core = self._tracking.core
            report = with_guarantee(self._tracking.report(detail), core.method)
            held = self.coordinates if core.vertices else []
            weights = dict(zip(held, core.method.point.tolist(), strict=False))
            return dataclasses.replace(report, weights=weights)


def fresh(method: Method) -> Method:
    if not isinstance(method, Method):
        raise TypeError(f"method must be one of streamregret.convex, not {method!r}")
    return method.clone()


def with_guarantee(report: Report, method: Method, withheld: float = 0.0) -> Report:
    """Add the regret against the domain's best fixed point, and its bound.

    Both allow for the worst in gradients that the method never saw, whose norms sum to `withheld`.
    """
    if not (method.domain.bounded and method.rounds) or (bound := method.bound()) is None:
        return report
    unseen = withheld * method.diameter
    lifetime = dataclasses.replace(report.windows[LIFETIME], point=Solved(method.regret() + unseen))
    windows = report.windows | {LIFETIME: lifetime}
    return dataclasses.replace(report, windows=windows, bounds={"point": bound + unseen})
