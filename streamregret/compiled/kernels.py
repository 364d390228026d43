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
    dispatcher = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher._cache = KernelCache(dispatcher)
    is_method = function.__code__.co_varnames[:1] == ("self",)
    return KernelMethod(dispatcher) if is_method else dispatcher


class KernelMethod:
    """A kernel that binds itself to an object on first use, and stays bound."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher, self.__doc__ = dispatcher, dispatcher.__doc__
        _, *parameters = inspect.signature(dispatcher.py_func).parameters.values()
        self.scalar_types = [SCALAR_TYPES.get(parameter.annotation) for parameter in parameters]

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, owner: Any, _: type) -> Any:
        if owner is None:
            return self
        this = owner._numba_type_
        if all(self.scalar_types):  # The signature is known, so skip numba's dispatch.
            entry = compiled(self.dispatcher, this, *self.scalar_types).entry_point
            bound = functools.partial(entry, owner._address)
        else:
            stand_in = SimpleNamespace(_address=owner._address, _numba_type_=this)
            bound = functools.partial(self.dispatcher, stand_in)
        vars(bound)["keeps"] = owner._memory
        vars(owner)[self.name] = bound
        return bound
