"""The base of the learners whose models can be added and retired."""

from collections.abc import Hashable
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar

from streamregret.estimators._base.batches import BatchLearner
from streamregret.estimators._base.learner import Prediction
from streamregret.estimators._base.members import Members

Class = TypeVar("Class", bound=type)


class Roster(BatchLearner[Prediction]):
    """The parameter named by `_ROSTER` shows the models as they now are, and is read-only."""

    _ROSTER: ClassVar[str]

    def add(self, name: Hashable, model: Any) -> None:
        """Add a candidate. Its regret counts from the first prediction that it takes part in.

        Parameters
        ----------
        name
            Its name in the report.
        model
            A river model, which will be trained, or a fitted scikit-learn model or a function.
        """
        with self._lock:
            self._changeable().add(name, model)
            self._tracking.reinstate(name)
            self._show_roster()

    def retire(self, name: Hashable) -> Any:
        """Remove the model with this `name`, and return it. Its results stay in the report."""
        with self._lock:
            members = self._changeable()
            members.check(name)
            if len(members.models) == 1 and self._ROSTER == "models":
                raise ValueError(f"{name!r} is the blend's last model")
            model = members.given()[name]
            members.remove(name)
            members.failures.pop(name, None)
            self._tracking.sideline(name)
            if (slot := self._tracking.index.get(name)) is not None:
                self._core.acquit(slot)
            self._show_roster()
        return model

    def _changeable(self) -> Members:
        if self._members is None:
            raise TypeError("the candidates are the features: give or leave out a feature instead")
        return self._members

    def _show_roster(self) -> None:
        assert self._members is not None
        vars(self)[self._ROSTER] = MappingProxyType(self._members.given())

    def _restore(self) -> None:
        super()._restore()
        if isinstance(models := vars(self)[self._ROSTER], dict | list):
            frozen = MappingProxyType(dict(models)) if isinstance(models, dict) else tuple(models)
            vars(self)[self._ROSTER] = frozen

    def __getstate__(self) -> dict[str, Any]:
        return self._thawed(super().__getstate__())

    def _get_params(self) -> dict[str, Any]:
        return self._thawed(super()._get_params())

    def _thawed(self, values: dict[str, Any]) -> dict[str, Any]:
        if isinstance(models := vars(self)[self._ROSTER], MappingProxyType | tuple):
            return values | {self._ROSTER: list(models) if type(models) is tuple else dict(models)}
        return values


class _SetOnce:
    """With no `__get__`, reading the attribute costs nothing more."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __set__(self, learner: Any, value: Any) -> None:
        if "_tracking" in vars(learner):
            raise AttributeError(f"`{self.name}` cannot be assigned: use add, retire or promote")
        vars(learner)[self.name] = value


def fixed_roster(cls: Class) -> Class:
    """Have a dataclass refuse new values for its models, which it would otherwise ignore."""
    for name in {"model", "models", "challengers"} & vars(cls)["__annotations__"].keys():
        setattr(cls, name, _SetOnce(name))
    return cls
