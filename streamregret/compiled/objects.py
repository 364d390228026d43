"""The Python side of a compiled object."""

import functools
import inspect
import itertools
import struct
import typing
from collections.abc import Iterable
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import fields, lowering, packing
from streamregret.compiled.fields import ArrayField, ObjectField, ScalarField, TupleField
from streamregret.compiled.kernels import KernelMethod
from streamregret.state import Stateful, components

Element = TypeVar("Element", bound=np.generic)


class Compiled(Stateful):
    """An object that kernels can read and write. See `streamregret.compiled`."""

    _transient = "_memory _address _numba_type_"
    _fields: ClassVar[dict[str, fields.Field]] = {}
    _stored_fields: ClassVar[dict[str, fields.Field]]
    """By stored name, in the order of those names."""
    _object_fields: ClassVar[list[str]]
    _kernels: ClassVar[dict[str, KernelMethod]]
    _offsets: ClassVar[dict[str, int]]
    _blank: ClassVar[bytes]
    _memory: fields.Memory
    _address: int

    def __init_subclass__(cls, **tagging: Any) -> None:
        super().__init_subclass__(**tagging)
        for name, annotation in inspect.get_annotations(cls, eval_str=True).items():
            if not name.startswith("_") and (field := _field(name, annotation)):
                setattr(cls, name, field)
        members = {n: member for base in cls.__mro__[::-1] for n, member in vars(base).items()}
        cls._fields = {n: f for n, f in members.items() if isinstance(f, fields.Field)}
        cls._kernels = {n: k for n, k in members.items() if isinstance(k, KernelMethod)}
        cls._object_fields = [n for n, f in cls._fields.items() if isinstance(f, ObjectField)]
        names = {attribute: name for name, attribute in components.renames(cls).items()}
        kept = {names.get(n, n): field for n, field in cls._fields.items() if not field.scratch}
        cls._stored_fields = dict(sorted(kept.items()))
        sizes = (fields.WORD * len(field.code) for field in cls._fields.values())
        *offsets, size = itertools.accumulate(sizes, initial=fields.WORD)
        cls._offsets = dict(zip(cls._fields, offsets, strict=True))
        cls._blank = struct.pack("q", packing.register(cls)).ljust(size, b"\0")

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self, memory = super().__new__(cls), fields.Memory(bytearray(cls._blank))
        vars(self).update(_memory=memory, _address=memory.start)
        return self

    if not typing.TYPE_CHECKING:  # Or any attribute would pass.

        def __setattr__(self, name: str, value: Any) -> None:
            if name in self._fields:
                self._fields[name].set(self, value)
            else:
                object.__setattr__(self, name, value)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        held = [getattr(self, name)._numba_type_.name for name in self._object_fields]
        kind: type = type(self)
        return lowering.object_type(kind, *held)

    def _make_scratch(self) -> None:
        """Make the `Scratch` arrays. Their shapes may depend only on those of stored arrays."""

    def __getstate__(self) -> dict[str, Any]:
        packed = packing.pack(self)
        nodes = packing.walk(self) if _has_attributes(packed.layout, packed.untagged) else ()
        return packed._asdict() | {"python attributes": [*map(Stateful.__getstate__, nodes)]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take what `__getstate__` gave, or from a migration this one object's fields by name."""
        if "python attributes" not in state:
            for name, field in self._stored_fields.items():
                if name not in state:  # A kernel would follow a null pointer.
                    raise ValueError(f"the stored {type(self).__name__} lacks {name}")
                field.set(self, state[name])
            self._make_scratch()
            return super().__setstate__(state)
        packed = packing.Packed(*map(state.__getitem__, packing.Packed._fields))
        if type(root := packing.unpack(packed)) is not type(self):
            raise ValueError(f"the stored {type(self).__name__} has the layout of another class")
        vars(self).update(vars(root))
        if _has_attributes(packed.layout, packed.untagged):
            nodes = list(zip(packing.walk(self), state["python attributes"], strict=True))
            for node, own in reversed(nodes):
                Stateful.__setstate__(node, own)

    def shed(self) -> None:
        """Free the Python views of an unpacked object's fields. They are made again on demand."""
        for name in self._fields if self._memory.parts else ():
            vars(self).pop(name, None)

    def reindex(self, index: fields.IntVector) -> None:
        """Make slot i what slot `index[i]` was, here and in every object held. Scratch is reset."""
        for name, field in self._fields.items():
            if isinstance(field, ArrayField) and field.per_slot and not field.scratch:
                field.set(self, getattr(self, name).take(index, -1))
            for part in () if field.scratch else self._held_in(field):
                part.reindex(index)
        self._make_scratch()

    def widened(self, width: int) -> Self:
        """Give an object that has just been made so many slots, and return it."""
        self.reindex(np.zeros(width, np.int64))
        return self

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

    def _held_in(self, field: fields.Field) -> tuple["Compiled", ...]:
        if isinstance(field, ObjectField):
            return (getattr(self, field.name),)
        return getattr(self, field.name) if isinstance(field, TupleField) else ()


@packing.remembering
def _has_attributes(layout: bytes, untagged: tuple[type, ...]) -> bool:
    """Whether any object in a tree may have Python attributes beside its fields."""
    return bool(untagged) or any(
        components.stored(cls) or cls._restore is not Stateful._restore
        for cls in packing.classes_in(layout, untagged)
    )


def _field(name: str, annotation: Any) -> fields.Field | None:
    annotated = typing.get_origin(annotation) is typing.Annotated
    kind, *marks = typing.get_args(annotation) if annotated else [annotation]
    field: fields.Field
    if marks and isinstance(marks[0], fields.Elements):
        field = ArrayField(name, marks[0], fields.PER_SLOT in marks)
    elif kind in fields.SCALARS:
        field = ScalarField(name, kind)
    elif typing.get_origin(kind) is tuple and _is_compiled(typing.get_args(kind)[0]):
        field = TupleField(name, typing.get_args(kind)[0])
    elif _is_compiled(kind):
        field = ObjectField(name, kind)
    else:
        return None
    field.scratch = fields.SCRATCH in marks
    return field


def _is_compiled(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Compiled)


def grown(array: NDArray[Element], rows: int, fill: float = 0) -> NDArray[Element]:
    """A copy of `array` with its first axis lengthened to `rows`."""
    longer = np.empty((rows, *array.shape[1:]), array.dtype)
    longer[: len(array)], longer[len(array) :] = array, fill
    return longer


def capacity(needed: int, most: int) -> int:
    """How many rows to allocate to hold those `needed`: 2, 8, 32 and so on, up to `most`.

    >>> capacity(1, 1000), capacity(33, 1000), capacity(600, 1000)
    (2, 128, 1000)
    """
    return min(2 << (needed - 1).bit_length() // 2 * 2, most)
