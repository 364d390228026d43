"""The one way in which the project's objects give and take their state."""

from typing import Any, ClassVar


class Stateful:
    """An object whose attributes are its state, for pickles and checkpoints alike.

    Attributes hold arrays, plain values, containers of those, other `Stateful` objects, or a
    user's own models. What can be derived or cannot be stored, such as a lock, is named in
    `_transient` and made by `_restore`.
    """

    _transient: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._transient}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
        self._restore()

    def _restore(self) -> None:
        """Make the transient attributes."""
