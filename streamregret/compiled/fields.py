"""The kinds of field, and how each is mirrored in the struct of 8-byte words that kernels read."""

import ctypes
import struct
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray


class Elements(NamedTuple):
    dtype: type[np.generic]
    ndim: int


T = TypeVar("T")
PER_SLOT, SCRATCH = "per slot", "scratch"

Vector: TypeAlias = Annotated[NDArray[np.float64], Elements(np.float64, 1)]
Matrix: TypeAlias = Annotated[NDArray[np.float64], Elements(np.float64, 2)]
Cube: TypeAlias = Annotated[NDArray[np.float64], Elements(np.float64, 3)]
IntVector: TypeAlias = Annotated[NDArray[np.int64], Elements(np.int64, 1)]
IntMatrix: TypeAlias = Annotated[NDArray[np.int64], Elements(np.int64, 2)]
PerSlot: TypeAlias = Annotated[T, PER_SLOT]
Scratch: TypeAlias = Annotated[T, SCRATCH]

WORD = 8
SCALARS = {float: "d", int: "q", bool: "?"}
_NO_BYTES = ctypes.c_char * 0


class Memory:
    """The bytes that hold one object's struct, or a whole unpacked tree of structs and arrays.

    Bound kernels hold this in place of the object, so they keep it valid without making a cycle.
    """

    __slots__ = ("data", "held", "parts", "start")

    def __init__(self, data: Any, parts: Mapping[int, tuple[Any, Any]] | None = None) -> None:
        self.data, self.start = data, address(data)
        self.parts = parts or {}
        """The class and numba type of each unpacked struct, by offset."""
        self.held: dict[int, Any] = {}
        """What has been assigned to each field that points elsewhere, by the field's offset."""

    def part(self, at: int) -> Any:
        """The Python side of the struct at an address."""
        cls, numba_type = self.parts[at - self.start]
        made = object.__new__(cls)
        made.__dict__.update(_memory=self, _address=at, _numba_type_=numba_type)
        return made


class Field:
    """A descriptor over some words of its owner's struct."""

    def __init__(self, name: str, code: str, symbol: str) -> None:
        """`code` spells the words as `struct` does, and `symbol` is the kind in a stored layout."""
        self.name, self.code, self.symbol = name, code, symbol
        self.pack, self.unpack = struct.Struct(code).pack_into, struct.Struct(code).unpack_from
        self.scratch = False

    def offset(self, owner: Any) -> int:
        at: int = owner._address - owner._memory.start + owner._offsets[self.name]
        return at

    def __get__(self, owner: Any, _: type) -> Any:
        return self if owner is None else self.unpack(owner._memory.data, self.offset(owner))[0]

    def set(self, owner: Any, value: Any) -> None:
        self.pack(owner._memory.data, self.offset(owner), value)


class ScalarField(Field):
    def __init__(self, name: str, kind: type) -> None:
        super().__init__(name, SCALARS[kind], SCALARS[kind])
        self.kind = kind


class PointerField(Field):
    """An address, and then any lengths. The value is kept among its owner's own attributes.

    An unpacked object makes each value only when Python first asks for it.
    """

    def __get__(self, owner: Any, _: type) -> Any:
        if owner is None:
            return self
        memory, at = owner._memory, self.offset(owner)
        value = (
            memory.held[at][0]
            if at in memory.held
            else self.view(memory, *self.unpack(memory.data, at))
        )
        owner.__dict__[self.name] = value
        return value

    def view(self, memory: Memory, at: int, *lengths: int) -> Any:
        raise NotImplementedError

    def point(self, owner: Any, value: object, target: object, *words: int) -> None:
        memory, at = owner._memory, self.offset(owner)
        owner.__dict__[self.name], memory.held[at] = value, (value, target)
        self.pack(memory.data, at, *words)


class ArrayField(PointerField):
    def __init__(self, name: str, elements: Elements, per_slot: bool) -> None:
        element = "d" if elements.dtype is np.float64 else "q"
        super().__init__(name, "q" * (1 + elements.ndim), f"{element}{elements.ndim}")
        self.elements, self.per_slot = elements, per_slot

    def view(self, memory: Memory, at: int, *lengths: int) -> Any:
        return np.ndarray(lengths, self.elements.dtype, memory.data, at and at - memory.start)

    def set(self, owner: Any, value: NDArray[Any]) -> None:
        dtype, ndim = self.elements
        array = np.asarray(value, dtype)
        if not array.flags.carray:
            array = array.copy()
        if array.ndim != ndim:
            raise TypeError(f"{self.name} needs {ndim} axes, not {array.ndim}")
        self.point(owner, array, None, address(array), *array.shape)


class ObjectField(PointerField):
    def __init__(self, name: str, declared: type) -> None:
        super().__init__(name, "q", "o")
        self.declared = declared

    def view(self, memory: Memory, at: int, *lengths: int) -> Any:
        if not at:
            raise AttributeError(f"{self.name} has not been set")
        return memory.part(at)

    def set(self, owner: Any, value: Any) -> None:
        before = getattr(owner, self.name, value)
        if before is not value and before._numba_type_ != value._numba_type_:
            raise TypeError(f"{self.name} is compiled as {before._numba_type_}")
        self.point(owner, value, None, value._address)


class TupleField(PointerField):
    """A vector of the addresses of objects of exactly one class."""

    def __init__(self, name: str, declared: Any) -> None:
        super().__init__(name, "qq", "t")
        self.declared = declared

    def view(self, memory: Memory, at: int, *lengths: int) -> Any:
        addresses = struct.unpack_from(f"{lengths[0]}q", memory.data, at and at - memory.start)
        return tuple(map(memory.part, addresses))

    def set(self, owner: Any, value: tuple[Any, ...]) -> None:
        if any(type(item) is not self.declared for item in value):
            raise TypeError(f"{self.name} holds only {self.declared.__name__} objects")
        addresses = np.array([item._address for item in value], np.int64)
        self.point(owner, tuple(value), addresses, address(addresses), addresses.size)


def address(buffer: Any) -> int:
    """Where a buffer's data is."""
    return ctypes.addressof(_NO_BYTES.from_buffer(buffer))
