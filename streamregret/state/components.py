"""Components: the objects that are stored as data, each under a stable tag and version."""

import copy
import dataclasses
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from streamregret.state.locks import HeldUntilPickled

Class = TypeVar("Class", bound=type)


class Tag(NamedTuple):
    name: str
    version: int


TAGS: dict[type, Tag] = {}
_CLASSES: dict[str, type] = {}


class Stateful:
    """A component. It says what it stores, so its class and attributes are free to move.

    >>> class Counter(Stateful, tag="example counter"):
    ...     _stored = "_step count=total"  # The attribute `total` is stored as "count".
    ...
    ...     def __init__(self):
    ...         self._step, self.total = 1, 5
    >>> Counter().__getstate__()
    {'step': 1, 'count': 5}

    `_stored` adds to what the base classes store, and a river estimator stores its parameters
    too. Scratch and derived attributes are listed in `_transient`, and made by `_restore`. If
    there is a `_lock`, it is held while the object is saved, pickled or copied.
    """

    _stored: ClassVar[str] = ""
    _transient: ClassVar[str] = ""
    _lock: Any = None

    def __init_subclass__(cls, tag: str | None = None, version: int = 1) -> None:
        super().__init_subclass__()
        if tag:
            _register(cls, Tag(tag, version))

    def _restore(self) -> None:
        """Make the transient attributes."""

    def __getstate__(self) -> dict[str, Any]:
        kind: type = type(self)
        state = {name: getattr(self, attribute) for name, attribute in stored(kind).items()}
        if added := vars(self).keys() - _declared(kind):  # By a user, or by a user's subclass.
            state["added"] = {name: value for name, value in vars(self).items() if name in added}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        kind: type = type(self)
        if missing := (names := stored(kind)).keys() - state.keys():
            raise ValueError(f"the stored {kind.__name__} lacks {', '.join(sorted(missing))}")
        vars(self).update({names[name]: state[name] for name in names}, **state.get("added", {}))
        self._restore()

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        held = {"lock": HeldUntilPickled(self._lock)} if self._lock else {}
        return blank, tuple(TAGS.get(type(self), [type(self)])), self.__getstate__() | held

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = type(self).__new__(type(self))
        with self._lock or nullcontext():
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin


def record(tag: str, version: int = 1) -> Callable[[Class], Class]:
    """Make a component of a dataclass or a named tuple. It is stored by its fields' names."""

    def reduce(self: Any, protocol: Any) -> Any:
        if type(self) not in TAGS:
            return object.__reduce_ex__(self, protocol)
        return blank, (tag, version, fields_of(self))

    def register(cls: Class) -> Class:
        _register(cls, Tag(tag, version))
        setattr(cls, "__reduce_ex__", reduce)  # noqa: B010
        return cls

    return register


def fields_of(value: Any) -> dict[str, Any]:
    names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
    return {name: getattr(value, name) for name in names}


def blank(tag: str | type, version: int = 1, fields: dict[str, Any] | None = None) -> Any:
    """An object that awaits its state, or a whole record. Users' own pickles name this function."""
    cls: Any = find(tag, version) if isinstance(tag, str) else tag
    return cls.__new__(cls) if fields is None else cls(**fields)


def renames(cls: type) -> dict[str, str]:
    """The attribute behind each name that the class and its bases list in `_stored`."""
    pairs = (word.rpartition("=") for word in _words(cls, "_stored"))
    return {name or attribute.lstrip("_"): attribute for name, _, attribute in pairs}


@functools.cache
def stored(cls: type) -> dict[str, str]:
    """The attribute behind each stored name, apart from a compiled object's fields."""
    tagged: Any = next((base for base in cls.__mro__ if base in TAGS), None)
    init = tagged.__init__ if hasattr(tagged, "_get_params") else lambda self: None
    names = {name: name for name in inspect.getfullargspec(init).args[1:]}
    fields = getattr(cls, "_fields", ())
    return {name: held for name, held in (names | renames(cls)).items() if held not in fields}


@functools.cache
def _declared(cls: type) -> frozenset[str]:
    compiled = [*getattr(cls, "_fields", ()), *getattr(cls, "_kernels", ())]
    return frozenset([*stored(cls).values(), *_words(cls, "_transient"), *compiled])


def _words(cls: type, listing: str) -> Iterator[str]:
    return (word for base in cls.__mro__[::-1] for word in vars(base).get(listing, "").split())


def _register(cls: type, tag: Tag) -> None:
    TAGS[cls], _CLASSES[tag.name] = tag, cls


def find(tag: str, version: int = 1) -> Any:
    """The class that has a tag, wherever it lives now."""
    modules = _modules()
    while tag not in _CLASSES:
        if (module := next(modules, None)) is None:
            raise ValueError(f"this release has no component called {tag!r}")
        importlib.import_module(module)
    if version != (known := TAGS[_CLASSES[tag]].version):
        raise ValueError(f"its {tag} has version {version}, and this release reads {known}")
    return _CLASSES[tag]


def _modules() -> Iterator[str]:
    """Those that may define components, the likeliest first, since importing all is slow."""
    for layer in "regret", "experts", "estimators", "convex", "offpolicy", "bandit", "runtime":
        package = importlib.import_module(f"streamregret.{layer}")
        yield from (m.name for m in pkgutil.walk_packages(package.__path__, f"{package.__name__}."))
