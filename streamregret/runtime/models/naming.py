"""Finds what a job names as `file.py:NAME` or `package.module:NAME`."""

import importlib
import sys
import sysconfig
import traceback
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from streamregret.runtime.errors import JobError

_OURS = "__loaded_by_streamregret__"
_LIBRARIES = (
    f"{Path(__file__).parents[2]}/",
    *map(sysconfig.get_path, ["stdlib", "purelib"]),
    "<frozen",
)


class Finder:
    """Runs each file once, however many names are taken from it."""

    def __init__(self) -> None:
        self.files: dict[str, ModuleType] = {}

    def find(self, address: str) -> Any:
        place, _, name = address.rpartition(":")
        if not (place and name):
            raise JobError(f"{address!r} is not FILE.py:NAME or package.module:NAME")
        try:
            module = self._module(place)
        except JobError:
            raise
        except Exception as error:
            raise JobError(f"cannot load {place}: {describe(error)}") from error
        try:
            return attrgetter(name)(module)
        except AttributeError:
            own = (n for n, v in vars(module).items() if n[0] != "_" and type(v) is not ModuleType)
            raise JobError(f"{place} has no {name!r}; it has: {', '.join(own)}") from None

    def _module(self, place: str) -> ModuleType:
        if not place.endswith(".py"):
            _search(Path.cwd())
            return importlib.import_module(place)
        if (path := str(Path(place).resolve())) not in self.files:
            if not Path(path).is_file():
                raise JobError(f"there is no file {place}")
            self.files[path] = import_file(Path(path))
        return self.files[path]


def import_file(path: Path) -> ModuleType:
    """Under the name that `import` would give it, by which a checkpoint refers to its code."""
    if (known := sys.modules.get(path.stem)) and not hasattr(known, _OURS):
        if Path(getattr(known, "__file__", None) or "").resolve() == path:
            return known
        raise JobError(f"another module is called {path.stem} already: rename {path.name}")
    _search(path.parent)
    module = sys.modules[path.stem] = ModuleType(path.stem)
    vars(module).update({"__file__": str(path), _OURS: True})
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _search(folder: Path) -> None:
    """So that a file can import its neighbours."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def describe(error: Exception) -> str:
    """An error, with the last line of the user's own code that led to it, if any did."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
    where = f" ({Path(own[-1].filename).name}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {str(error)[:300]}{where}"
