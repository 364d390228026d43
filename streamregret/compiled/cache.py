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
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import compiler, serialize
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

FOLDER = Path(numba.config.CACHE_DIR or user_cache_dir(), "streamregret")
_COMPILER = [
    Path(__file__).with_name(f"{name}.py") for name in ("fields", "kernels", "lowering", "objects")
]
_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names}


def digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=12).hexdigest()


def fingerprint(kernel: Any) -> str:
    """A digest of a kernel and of all that it calls or reads, in whatever modules those are."""
    parts: list[object] = [_source(str(path)) for path in _COMPILER]
    work, seen = [(kernel, ())], set()  # Each value, with the names that its user looks up.
    for value, names in work:
        if hasattr(value, "py_func"):
            options = value.targetoptions.items()
            parts.append({name: sorted(o) if type(o) is set else o for name, o in options})
            value = value.py_func
        elif isinstance(value, FunctionType):  # How it is compiled may be said beside it.
            parts.append(_source(value.__code__.co_filename))
        if isinstance(value, FunctionType):  # Loading a kernel imports the module that it was in.
            parts.append(value.__module__)
        if isinstance(value, FunctionType | ModuleType):
            if (id(value), names) not in seen:
                seen.add((id(value), names))
                work += _uses(value, names)
        elif isinstance(value, CodeType):
            parts += value.co_code, value.co_names, value.co_varnames
            work += [(constant, ()) for constant in value.co_consts]
        elif isinstance(value, tuple):
            work += [(item, names) for item in (len(value), *value)]
        elif isinstance(value, np.ndarray):
            parts += value.dtype.str, value.shape, value.tobytes()
        else:
            parts.append(getattr(value, "__qualname__", None) or repr(value))
    return digest(parts)


def _uses(value: FunctionType | ModuleType, names: tuple[str, ...]) -> list[tuple[Any, Any]]:
    """What a function refers to, or what a module has under the names that a function uses."""
    used: list[object] = []
    if isinstance(value, ModuleType):
        scope = {} if value.__name__.partition(".")[0] in _LIBRARIES else vars(value)
    else:
        scope, names = value.__globals__, _names(value.__code__)
        cells = (cell.cell_contents for cell in value.__closure__ or ())
        used = [value.__code__, value.__defaults__, *cells]
    return [(each, names) for each in (*used, *(scope[name] for name in names if name in scope))]


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return sum(inner, code.co_names)


@functools.cache
def _source(path: str) -> str:
    return digest(Path(path).read_bytes()) if os.path.isfile(path) else ""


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

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def _path(self, types: Any, context: Any) -> Path:
        machine = context.codegen().magic_tuple(), sys.version_info[:2], numba.__version__
        function, code = self.dispatcher.py_func, fingerprint(self.dispatcher)
        # Symbols are made from this name, and two versions of a kernel may meet in a notebook.
        function.__qualname__ = f"{function.__qualname__.partition(' ')[0]} {code}"
        key = digest([machine, numba.config.BOUNDSCHECK, code, str(types)])
        return FOLDER / f"{function.__name__}-{key}"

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
