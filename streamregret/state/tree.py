"""State as a tree of plain values, and back.

A node is a plain value, or a list of a `Kind` and its parts. Mutable values are numbered as they
are finished, so that one held in two places is stored once and comes back as one.
"""

import datetime
import enum
from collections import OrderedDict, deque
from collections.abc import Collection
from contextlib import nullcontext
from typing import Any

import numpy as np

from streamregret.state.components import TAGS, Stateful, blank, fields_of

PLAIN = frozenset({type(None), bool, float, str, bytes})
SMALL = range(-(2**63), 2**63)


class Kind(enum.IntEnum):
    """The numbers are part of the stored format. Format 1 had 1, 2 and 3 too."""

    SEEN = 0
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
    COMPONENT = 17
    RECORD = 18


SEQUENCES = {Kind.LIST: list, Kind.TUPLE: tuple, Kind.SET: set, Kind.FROZENSET: frozenset}
MAPPINGS = {Kind.DICT: dict, Kind.ORDERED_DICT: OrderedDict}
KINDS: dict[object, Kind] = {cls: kind for kind, cls in (SEQUENCES | MAPPINGS).items()}


class NotData(TypeError):
    """The state holds an object that only pickle can store. The message is its class's name."""


class Writer:
    def __init__(self) -> None:
        # Each value is kept beside its number, or a later one could be given its id.
        self._seen: dict[int, tuple[int, object]] = {}

    def node(self, value: Any) -> Any:
        return self._all([value])[0]

    def _node(self, value: Any, cls: type) -> list[Any]:
        if seen := self._seen.get(id(value)):
            return [Kind.SEEN, seen[0]]
        if cls in TAGS and isinstance(value, Stateful):
            self._seen[id(value)] = len(self._seen), value  # Its parts may lead back to it.
            with value._lock or nullcontext():
                return [Kind.COMPONENT, *TAGS[cls], self._named(value.__getstate__())]
        node = self._value(value, cls)
        self._seen[id(value)] = len(self._seen), value
        return node

    def _named(self, state: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(state, self._all(state.values()), strict=True))

    def _all(self, values: Collection[Any]) -> list[Any]:
        return [
            v if (cls := type(v)) in PLAIN or (cls is int and v in SMALL) else self._node(v, cls)
            for v in values
        ]

    def _value(self, value: Any, cls: type) -> list[Any]:
        if kind := KINDS.get(cls):
            items = self._all(value)
            return [kind, items, self._all(value.values())] if kind in MAPPINGS else [kind, items]
        if cls is np.ndarray and value.dtype.hasobject:
            return [Kind.OBJECT_ARRAY, value.shape, self._all(value.ravel())]
        if cls is np.ndarray:
            return [Kind.ARRAY, value.dtype.str, value.shape, value.tobytes()]
        if cls in TAGS:
            return [Kind.RECORD, *TAGS[cls], self._named(fields_of(value))]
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
        raise NotData((value if isinstance(value, type) else cls).__name__)


class Reader:
    """Makes the state of a tree. It builds plain values and components, and nothing else."""

    def __init__(self) -> None:
        self._seen: list[object] = []

    def value(self, node: Any) -> Any:
        if type(node) is not list:
            return node
        match node:
            case [Kind.SEEN, number]:
                return self._seen[number]
            case [Kind.COMPONENT, str(tag), version, state]:
                self._seen.append(made := blank(tag, version))
                made.__setstate__(self._pairs(state, state.values()))
                return made
        self._seen.append(made := self._make(node))
        return made

    def _all(self, nodes: Any) -> list[Any]:
        return [self.value(node) if type(node) is list else node for node in nodes]

    def _pairs(self, keys: Any, values: Any) -> dict[Any, Any]:
        return dict(zip(self._all(keys), self._all(values), strict=True))

    def _make(self, node: list[Any]) -> Any:
        match node:
            case [kind, items] if kind in SEQUENCES:
                return SEQUENCES[kind](self._all(items))
            case [kind, keys, values] if kind in MAPPINGS:
                return MAPPINGS[kind](self._pairs(keys, values))
            case [Kind.ARRAY, dtype, shape, data]:
                return np.frombuffer(data, dtype).reshape(shape).copy()
            case [Kind.OBJECT_ARRAY, shape, items]:
                return np.fromiter(self._all(items), object).reshape(shape)
            case [Kind.RECORD, str(tag), version, fields]:
                return blank(tag, version, self._pairs(fields, fields.values()))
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
        raise ValueError("it holds a value of an unknown kind")
