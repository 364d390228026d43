"""What `help` and `dir` show of a compiled class that users see, such as a rule."""

import inspect
from abc import ABCMeta
from collections.abc import Iterable
from typing import Any

from streamregret.compiled.objects import Compiled


class PublicType(ABCMeta):
    """An `ABCMeta`, so that a user's subclass may also derive from an abstract class."""

    def __dir__(cls) -> list[str]:
        return _listed(cls, super().__dir__())


class PublicCompiled(Compiled, metaclass=PublicType):
    """Lists only its own methods, and the attributes that its docstrings describe.

    Fields have plain names so that kernels read like formulas, but most are working state. Those,
    and the methods with which trackers resize a `Compiled` object, work but are not listed.
    """

    def __dir__(self) -> list[str]:
        return _listed(type(self), super().__dir__())


def _listed(cls: Any, names: Iterable[str]) -> list[str]:
    """A NumPy docstring describes an attribute or a parameter under a line with just its name."""
    lines = (line for base in cls.__mro__ for line in (base.__doc__ or "").splitlines())
    annotated = {name for base in cls.__mro__ for name in inspect.get_annotations(base)}
    hidden = (annotated - {*map(str.strip, lines)}) | vars(Compiled).keys()
    # `help` takes a class with `_fields` for a named tuple, and would show its private names.
    return [n for n in names if n.startswith("__") or not (n.startswith("_") or n in hidden)]
