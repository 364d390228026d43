"""A `clone` that also resets the models in a list or a dict. River's would copy them trained."""

import copy
from typing import Any, Self

from river import base


class ClonesFresh(base.Estimator):
    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return an untrained copy with the same parameters. Any models inside are cloned too.

        Parameters
        ----------
        new_params
            A dict of parameters to change.
        include_attributes
            Whether to copy what has been learnt as well.
        """
        if include_attributes:
            twin = copy.deepcopy(self)
            vars(twin).update(new_params or {})
            return twin
        params = self._get_params() | (new_params or {})
        return type(self)(
            **{name: _fresh(value, getattr(self, name, None)) for name, value in params.items()}
        )

    def _get_params(self) -> dict[str, Any]:
        """With a list for `windows=()`, since river fails on an empty tuple."""
        params = super()._get_params()
        return params | {"windows": []} if params.get("windows") == () else params


def _fresh(value: Any, current: Any) -> Any:
    match value:
        case (type() as kind, dict() as params):  # How river describes a nested object.
            return current.clone(params) if isinstance(current, base.Base) else kind(**params)
        case base.Base():
            return value.clone()
        case dict():
            return {name: _fresh(item, None) for name, item in value.items()}
        case list() | tuple() if type(value) in (list, tuple):
            return type(value)(_fresh(item, None) for item in value)
    return copy.deepcopy(value)
