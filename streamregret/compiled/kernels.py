"""The `kernel` decorator."""

import functools
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar, overload

import numba

from streamregret.compiled.cache import KernelCache
from streamregret.compiled.lowering import SCALAR_TYPES, compiled

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, reorder: bool = ..., allocates: bool = ...) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, reorder: bool = False, allocates: bool = False) -> Any:
    """Compile a function, or a method of a `Compiled` class, on first use.

    Parameters
    ----------
    reorder
        Lets sums be taken in any order, so that they vectorise. NaN still behaves as NaN.
    allocates
        Needed to make or return arrays, or to assign one slice to another. It turns on reference
        counting, which costs more than the arithmetic in a small kernel.
    """
    if function is None:
        return functools.partial(kernel, reorder=reorder, allocates=allocates)
    if numba.config.DISABLE_JIT:
        return function
    options = {"fastmath": {"reassoc", "nsz"} if reorder else False, "_nrt": allocates}
    if function.__code__.co_varnames[:1] == ("self",):
        return KernelMethod(function, options)
    return _dispatcher(function, **options)


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher._cache = KernelCache(dispatcher)
    return dispatcher


class KernelMethod:
    """A kernel that binds itself to an object on first use, and stays bound."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.py_func, self.targetoptions = function, options
        _, *parameters = inspect.signature(function).parameters.values()
        self.scalar_types = [SCALAR_TYPES.get(parameter.annotation) for parameter in parameters]

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    @functools.cached_property
    def from_python(self) -> Any:
        return _dispatcher(self.py_func, **self.targetoptions)

    @functools.cached_property
    def from_kernels(self) -> Any:
        """Without the code that unpacks Python's arguments, which costs a blend's batches 6%."""
        return _dispatcher(self.py_func, no_cpython_wrapper=True, **self.targetoptions)

    def __get__(self, owner: Any, _: type) -> Any:
        if owner is None:  # So that `help` shows a method, with its signature and docstring.
            return self.py_func
        this = owner._numba_type_
        if all(self.scalar_types):  # The signature is known, so skip numba's dispatch.
            entry = compiled(self.from_python, this, *self.scalar_types).entry_point
            bound = functools.partial(entry, owner._address)
        else:
            stand_in = SimpleNamespace(_address=owner._address, _numba_type_=this)
            bound = functools.partial(self.from_python, stand_in)
        vars(bound)["keeps"] = owner._memory
        vars(owner)[self.name] = bound
        return bound
