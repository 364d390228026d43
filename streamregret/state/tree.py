"""State as a tree of plain values, and back.

A node is a plain value, or a list of a `Kind` and its parts. Mutable values are numbered as they
are finished, so that one held in two places is stored once and comes back as one.
"""

import dataclasses
import datetime
import enum
import functools
import importlib
from collections import OrderedDict, deque
from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

import numpy as np

from streamregret.state import Stateful

PLAIN = frozenset({type(None), bool, float, str, bytes})
SMALL = range(-(2**63), 2**63)


class Kind(enum.IntEnum):
    """The numbers are part of the stored format."""

    SEEN = 0
    FOREIGN = 1
    OBJECT = 2
    RECORD = 3
    ARRAY = 4
    OBJECT_ARRAY = 5
    SCALAR = 6
    LARGE = 7
    DATETIME = 8
    DEQUE = 9
    LIST = 10
    TUPLE = 11
    SET = 12
    FROZENSET = 13
    DICT = 14
    ORDERED_DICT = 15
    BYTEARRAY = 16


ARRAY = int(Kind.ARRAY)
"""Most nodes are arrays, and looking a member up costs as much as reading one."""
SEQUENCES = {Kind.LIST: list, Kind.TUPLE: tuple, Kind.SET: set, Kind.FROZENSET: frozenset}
MAPPINGS = {Kind.DICT: dict, Kind.ORDERED_DICT: OrderedDict}
KINDS: dict[object, Kind] = {cls: kind for kind, cls in (SEQUENCES | MAPPINGS).items()}


@functools.cache
def _dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.str


def _is_ours(module: str) -> bool:
    return module.startswith("streamregret.")


def _is_record(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields"))


class Writer:
    """Makes a tree. Objects that are not the project's own are set aside in `foreign`.

    Given `locks`, it adds to them the `_lock` of each object that has one, before reading it.
    """

    def __init__(self, locks: ExitStack | None = None) -> None:
        self.locks = locks
        self.foreign: list[object] = []
        # Each value is kept beside its number, or a later one could be given its id.
        self._seen: dict[int, tuple[int, object]] = {}

    def node(self, value: Any) -> Any:
        cls = type(value)
        if cls in PLAIN or (cls is int and value in SMALL):
            return value
        if seen := self._seen.get(id(value)):
            return [Kind.SEEN, seen[0]]
        if cls is np.ndarray and not (dtype := value.dtype).hasobject:
            self._remember(value)
            data = value.tobytes() if value.size < 200 else value.ravel().view(np.uint8).data
            return [ARRAY, _dtype_name(dtype), value.shape, data]
        if isinstance(value, Stateful) and _is_ours(cls.__module__):
            self._remember(value)  # Before its parts, which may lead back to it.
            if self.locks and (lock := getattr(value, "_lock", None)):
                self.locks.enter_context(lock)
            state = value.__getstate__()
            return [Kind.OBJECT, cls.__module__, cls.__name__, [*state], self._all(state.values())]
        node = self._value(value, cls)
        self._remember(value)
        return node

    def _remember(self, value: object) -> None:
        self._seen[id(value)] = len(self._seen), value

    def _all(self, values: Collection[Any]) -> list[Any]:
        types = set(map(type, values))
        if types <= PLAIN or (types == {int} and min(values) in SMALL and max(values) in SMALL):
            return [*values]
        return [value if type(value) in PLAIN else self.node(value) for value in values]

    def _value(self, value: Any, cls: type) -> list[Any]:
        if cls is np.ndarray:
            return [Kind.OBJECT_ARRAY, value.shape, self._all(value.ravel())]
        if (kind := KINDS.get(cls)) in MAPPINGS:
            return [kind, self._all(value), self._all(value.values())]
        if kind:
            return [kind, self._all(value)]
        if cls is deque:
            return [Kind.DEQUE, self._all(value), value.maxlen]
        if cls is int:
            return [Kind.LARGE, hex(value)]
        if cls is bytearray:
            return [Kind.BYTEARRAY, value]
        if cls is datetime.datetime:
            return [Kind.DATETIME, value.isoformat()]
        if isinstance(value, np.generic):
            return [Kind.SCALAR, self.node(np.asarray(value))]
        if _is_ours(cls.__module__) and _is_record(cls):
            names = getattr(cls, "_fields", None) or [f.name for f in dataclasses.fields(cls)]
            parts = self._all([getattr(value, name) for name in names])
            return [Kind.RECORD, cls.__module__, cls.__name__, names, parts]
        self.foreign.append(value)
        return [Kind.FOREIGN, len(self.foreign) - 1]


class Reader:
    """Makes the state of a tree. It builds only the project's own classes."""

    def __init__(self, foreign: list[object]) -> None:
        self.foreign = foreign
        self._seen: list[object] = []

    def value(self, node: Any) -> Any:
        if type(node) is not list:
            return node
        if node[0] == ARRAY:
            _, dtype, shape, data = node
            self._seen.append(array := np.frombuffer(data, dtype).reshape(shape).copy())
            return array
        match node:
            case [Kind.SEEN, number]:
                return self._seen[number]
            case [Kind.OBJECT, module, name, names, parts]:
                cls = _own_class(module, name)
                if not issubclass(cls, Stateful):
                    raise ValueError(f"{name} holds no state")
                self._seen.append(made := cls.__new__(cls))
                made.__setstate__(self._pairs(names, parts))
                return made
        self._seen.append(made := self._make(node))
        return made

    def _all(self, nodes: list[Any]) -> list[Any]:
        if list not in map(type, nodes):
            return nodes
        return [self.value(node) if type(node) is list else node for node in nodes]

    def _pairs(self, keys: list[Any], values: list[Any]) -> dict[Any, Any]:
        return dict(zip(self._all(keys), self._all(values), strict=True))

    def _make(self, node: list[Any]) -> Any:
        match node:
            case [kind, items] if kind in SEQUENCES:
                return SEQUENCES[kind](self._all(items))
            case [kind, keys, values] if kind in MAPPINGS:
                return MAPPINGS[kind](self._pairs(keys, values))
            case [Kind.OBJECT_ARRAY, shape, items]:
                return np.fromiter(self._all(items), object).reshape(shape)
            case [Kind.DEQUE, items, length]:
                return deque(self._all(items), length)
            case [Kind.LARGE, digits]:
                return int(digits, 16)
            case [Kind.BYTEARRAY, bytes(data)]:
                return bytearray(data)
            case [Kind.DATETIME, text]:
                return datetime.datetime.fromisoformat(text)
            case [Kind.SCALAR, array]:
                return self.value(array)[()]
            case [Kind.RECORD, module, name, names, parts]:
                if _is_record(cls := _own_class(module, name)):
                    return cls(**self._pairs(names, parts))
            case [Kind.FOREIGN, number]:
                return self.foreign[number]
        raise ValueError("it holds a value of an unknown kind")


@functools.lru_cache(maxsize=256)
def _own_class(module: str, name: str) -> Any:
    public = _is_ours(module) and not module.endswith("__main__")
    cls = getattr(importlib.import_module(module), name) if public else None
    if not isinstance(cls, type) or not _is_ours(cls.__module__):
        raise ValueError(f"{module}.{name} is not one of streamregret's classes")
    return cls
