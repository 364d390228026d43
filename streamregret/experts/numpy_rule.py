"""Rules that are written in plain NumPy."""

from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from streamregret.compiled import Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lowering import call_python
from streamregret.experts.base import Rule


class NumPyRule(Rule):
    """The base for a rule of your own in plain NumPy: write `score` and `learn`.

    Rolling windows, late labels, saving, and candidates that come and go are taken care of. State
    that is not about one candidate goes in ordinary attributes.

    Attributes
    ----------
    per_candidate
        Set it on your class: a dict of the numbers to keep for each candidate, by name, with the
        value that a new candidate starts from.

    Examples
    --------
    >>> from streamregret import Allocator
    >>> class Softmax(NumPyRule):
    ...     per_candidate = {"loss": 0.0}
    ...
    ...     def __init__(self, rate=1.0):
    ...         self.rate = rate
    ...
    ...     def score(self, candidates):
    ...         return np.exp(-self.rate * (candidates.loss - candidates.loss.min()))
    ...
    ...     def learn(self, candidates, weights, losses):
    ...         candidates.loss += losses
    >>> allocator = Allocator(Softmax(rate=np.log(3)))
    >>> loss = allocator.update({"a": 0.0, "b": 1.0})
    >>> round(allocator.weights()["a"], 2)
    0.75
    """

    per_candidate: ClassVar[dict[str, float]] = {}
    _transient = "_callback"

    candidate_state: PerSlot[Matrix]
    """A row for each name in `per_candidate`."""
    exchange: Scratch[Matrix]
    """What the kernels and Python pass each other: rows for who is present, weights and losses."""
    exchange_learns: Scratch[bool]
    callback_id: Scratch[int]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)  # Here, so that a subclass need not call `super().__init__`.
        self.candidate_state = np.array([*cls.per_candidate.values()], float)[:, None]
        self._restore()
        return self

    def __init__(self) -> None:
        pass

    def score(self, candidates: Any) -> Any:
        """Return a score of 0 or more for each candidate. Weights are proportional to scores.

        It must not learn anything.

        Parameters
        ----------
        candidates
            An object with an array for each name in `per_candidate`, over this round's candidates.
        """
        raise NotImplementedError(f"{self} needs a `score` method")

    def learn(self, candidates: Any, weights: Vector, losses: Vector) -> None:
        """Learn from a round, which may have been served long ago.

        Parameters
        ----------
        candidates
            An object with an array for each name in `per_candidate`, over that round's candidates.
            Change the arrays in place, or assign new ones.
        weights
            The weights that were served.
        losses
            Each candidate's loss, of any sign and scale. A blend gives how much it exceeds the
            blend's own, with the loss linearised at the blend's prediction.
        """
        raise NotImplementedError(f"{self} needs a `learn` method")

    def _make_scratch(self) -> None:
        self.exchange = np.zeros((3, self.candidate_state.shape[1]))

    def _restore(self) -> None:
        self._callback = self._answer_kernel
        self.callback_id = id(self._callback)

    def _answer_kernel(self) -> None:
        present, weights, losses = self.exchange
        here = present > 0
        rows = dict(zip(self.per_candidate, self.candidate_state, strict=True))
        candidates = SimpleNamespace(**{name: row[here] for name, row in rows.items()})
        if self.exchange_learns:
            self.learn(candidates, weights[here], losses[here])
            if strays := vars(candidates).keys() - rows:
                raise AttributeError(f"{self} sets {strays}, which per_candidate lacks")
            for name, row in rows.items():
                row[here] = getattr(candidates, name)
            return
        weights[:], scores = 0.0, np.asarray(self.score(candidates))
        fit = scores.dtype.kind in "biuf" and scores.shape in ((), (here.sum(),))
        weights[here] = scores if fit else np.nan
        if not (weights.min() >= 0 and (mass := weights.sum()) < np.inf):
            raise ValueError(f"{self} must give each candidate a finite score >= 0, not {scores}")
        weights[:] = weights / mass if mass else present / present.sum()

    @kernel
    def weigh(self, present: Vector, weights: Matrix) -> None:
        self._call(False, present, weights[0], present)
        for i in range(present.size):
            weights[0, i] = self.exchange[1, i]

    @kernel
    def update(self, present: Vector, weights: Matrix, losses: Matrix) -> None:
        self._call(True, present, weights[0], losses[0])

    @kernel
    def _call(self, learns: bool, present: Vector, weights: Vector, losses: Vector) -> None:
        for row, values in enumerate((present, weights, losses)):
            for i in range(values.size):
                self.exchange[row, i] = values[i]
        self.exchange_learns = learns
        call_python(self.callback_id)
