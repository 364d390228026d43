"""The Python side of a compiled object."""

import ctypes
import functools
import inspect
import typing
from collections.abc import Iterable
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import fields, lowering
from streamregret.compiled.fields import ArrayField, ObjectField, ScalarField, TupleField
from streamregret.compiled.kernels import KernelMethod
from streamregret.state import Stateful

Element = TypeVar("Element", bound=np.generic)


class Compiled(Stateful):
    """An object that kernels can read and write. See `streamregret.compiled`."""

    _fields: ClassVar[dict[str, fields.Field]] = {}
    _object_fields: ClassVar[list[str]]
    _layout: ClassVar[type[ctypes.Structure]]
    _offsets: ClassVar[dict[str, int]]
    _unstored: ClassVar[set[str]]
    _memory: fields.Memory
    _address: int

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._fields = {
            name: field
            for base in reversed(cls.__mro__)
            for name, field in vars(base).get("_fields", {}).items()
        }
        for name, annotation in inspect.get_annotations(cls, eval_str=True).items():
            if not name.startswith("_") and (field := _field(name, annotation)):
                cls._fields[name] = field
                setattr(cls, name, field)
        cls._object_fields = [n for n, f in cls._fields.items() if isinstance(f, ObjectField)]
        kinds = [(name, field.ctype) for name, field in cls._fields.items()]
        cls._layout = type(cls.__name__, (ctypes.Structure,), {"_fields_": kinds})
        cls._offsets = {name: getattr(cls._layout, name).offset for name in cls._fields}
        members = (member for base in cls.__mro__ for member in vars(base).items())
        kernels = {name for name, member in members if isinstance(member, KernelMethod)}
        cls._unstored = {"_memory", "_address", "_numba_type_", *cls._transient, *kernels}

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._memory = fields.Memory(cls._layout())
        self._address = self._memory._address
        return self

    @functools.cached_property
    def _numba_type_(self) -> Any:
        held = [getattr(self, name)._numba_type_.name for name in self._object_fields]
        kind: type = type(self)
        return lowering.object_type(kind, *held)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in self._unstored}
        for name, field in self._fields.items():
            if type(field) is ScalarField:
                state[name] = getattr(self._memory.struct, name)
            elif name not in state and type(field) is ArrayField:  # Not sized yet.
                state[name] = np.zeros((0,) * field.elements.ndim, field.elements.dtype)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if missing := self._fields.keys() - state.keys():  # A kernel would follow a null pointer.
            raise ValueError(f"the stored {type(self).__name__} lacks {', '.join(sorted(missing))}")
        super().__setstate__(state)

    def reindex(self, index: fields.IntVector) -> None:
        """Make slot i what slot `index[i]` was, here and in every object held."""
        held = vars(self)
        for field in self._fields.values():
            if type(field) is ArrayField:
                if field.per_slot:
                    field.__set__(self, held[field.name].take(index, -1))
            elif type(field) is ObjectField:
                held[field.name].reindex(index)
            elif type(field) is TupleField:
                for part in held[field.name]:
                    part.reindex(index)

    def lengthen(self, rows: int, names: Iterable[str] | None = None) -> None:
        """Give the named arrays, or else all, so many rows. The new ones are zero."""
        for name in dict(self._array_fields()) if names is None else names:
            setattr(self, name, grown(getattr(self, name), rows))

    def _start_arrays(self) -> None:
        """Make every array a single zero."""
        for name, field in self._array_fields():
            setattr(self, name, np.zeros((1,) * field.elements.ndim))

    def _array_fields(self) -> list[tuple[str, ArrayField]]:
        return [(name, f) for name, f in self._fields.items() if isinstance(f, ArrayField)]


def _field(name: str, annotation: Any) -> fields.Field | None:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in fields.SCALARS:
        return ScalarField(name, annotation)
    if origin is typing.Annotated:
        return ArrayField(name, arguments[1], fields.PER_SLOT in arguments[2:])
    if origin is tuple and _is_compiled(arguments[0]):
        return TupleField(name, arguments[0])
    return ObjectField(name, annotation) if _is_compiled(annotation) else None


def _is_compiled(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Compiled)


def grown(array: NDArray[Element], rows: int, fill: float = 0) -> NDArray[Element]:
    """A copy of `array` with its first axis lengthened to `rows`."""
    longer = np.empty((rows, *array.shape[1:]), array.dtype)
    longer[: len(array)], longer[len(array) :] = array, fill
    return longer
