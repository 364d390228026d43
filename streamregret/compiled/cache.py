"""Compiled kernels on disk, each in a file named by all that it was made from.

numba's own cache looks only at a kernel's file, so it keeps running the old version of a kernel
imported from another, and processes that share its index can overwrite each other's entries.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core import compiler, serialize
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

PACKAGE = Path(__file__).parents[1]
LAYERS = ("compiled", "regret", "experts", "convex", "offpolicy", "bandit", "estimators")
FOLDER = Path(numba.config.CACHE_DIR or user_cache_dir(), "streamregret")


def digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=12).hexdigest()


@functools.cache
def stamp(module: str) -> str:
    """A digest of the module, and of the kernel sources in its layer and those beneath."""
    layer = module.removeprefix("streamregret.").partition(".")[0]
    beneath = LAYERS[: LAYERS.index(layer) + 1] if layer in LAYERS else LAYERS
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    # Without a file, as in a notebook, there is no telling two definitions apart.
    source = file.read_bytes() if file.is_file() else os.urandom(16)
    return digest([source, *map(_layer_stamp, beneath)])


@functools.cache
def _layer_stamp(layer: str) -> str:
    sources = [path.read_bytes() for path in sorted((PACKAGE / layer).rglob("*.py"))]
    return digest([source for source in sources if b"streamregret.compiled" in source])


@functools.cache
def _announce() -> None:
    with contextlib.suppress(OSError):
        FOLDER.mkdir(parents=True, exist_ok=True)
    later = "Later runs will start at once."
    if not os.access(FOLDER, os.W_OK):
        later = f"Every run will, since {FOLDER} cannot be written: set NUMBA_CACHE_DIR."
    logging.getLogger("streamregret").info("Compiling kernels. %s", later)


class Unit(NamedTuple):
    """A compiled kernel in its stored form, with those that it calls rather than includes."""

    symbol: str
    parts: Any
    callees: list["Unit"]


_loaded: dict[str, tuple[Unit, Any]] = {}


def _load(unit: Unit, context: Any) -> Any:
    if unit.symbol not in _loaded:
        for callee in unit.callees:
            _load(callee, context)
        _loaded[unit.symbol] = unit, compiler.CompileResult._rebuild(context, *unit.parts)
    return _loaded[unit.symbol][1]


class KernelCache:
    """What a numba dispatcher asks of its cache."""

    cache_path = str(FOLDER)

    def __init__(self, function: Callable[..., Any], options: object) -> None:
        self.name = function.__name__
        self.code = function.__qualname__, stamp(function.__module__), options

    def _path(self, types: Any, context: Any) -> Path:
        machine = context.codegen().magic_tuple(), sys.version_info[:2], numba.__version__
        key = digest([machine, numba.config.BOUNDSCHECK, self.code, str(types)])
        return FOLDER / f"{self.name}-{key}"

    def load_overload(self, types: Any, context: Any) -> Any:
        try:
            unit = pickle.loads(self._path(types, context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce()
            return None
        rtsys.initialize(context)
        return _load(unit, context)

    def save_overload(self, types: Any, result: Any) -> None:
        module = result.library._get_module_for_linking()
        called = [function.name for function in module.functions if function.is_declaration]
        callees = [_loaded[symbol][0] for symbol in called if symbol in _loaded]
        unit = Unit(result.fndesc.mangled_name, result._reduce(), callees)
        _loaded[unit.symbol] = unit, result
        if result.library.has_dynamic_globals:
            return
        with contextlib.suppress(OSError):  # With nowhere to write, each process compiles.
            FOLDER.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=FOLDER, delete=False) as file:
                file.write(serialize.dumps(unit))
            os.chmod(file.name, 0o644)
            os.replace(file.name, self._path(types, result.target_context))
