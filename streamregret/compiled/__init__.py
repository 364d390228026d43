"""Classes whose methods are numba kernels over named arrays.

Subclass `Compiled`, annotate its fields, and mark methods with `kernel`:

>>> import numpy as np
>>> class Totals(Compiled):
...     rounds: int
...     sums: PerSlot[Vector]
...
...     def __init__(self) -> None:
...         self.sums = np.zeros(1)
...
...     @kernel
...     def add(self, values: Vector) -> None:
...         self.rounds += 1
...         for i in range(values.size):
...             self.sums[i] += values[i]

A field is a `float`, `int` or `bool` (zero until set), a contiguous array, another `Compiled`
object, or a `tuple[SomeClass, ...]` of them. Python and kernels see the same memory. Only Python
may replace an array or an object. A call through a field goes to the class of the object in it,
so one loop serves every subclass. Attributes without an annotation are ordinary Python ones.

The fields are what an object stores, except those marked `Scratch[...]`, which matter only within
a round and come from `_make_scratch`. An object belongs to one tree: shared, it is stored twice.

The last axis of a `PerSlot` array has one column for each candidate, then at least one for a
candidate that is never present. An object starts with that column alone, and `reindex` moves
columns as candidates come and go, which gives every newcomer its exact starting state.
Trackers and learners keep the number of slots a multiple of four, for the loops in `lanes`.

>>> totals = Totals()
>>> totals.reindex(np.array([0, 0, 0]))
>>> totals.add(np.array([1.0, 2.0, 0.0]))
>>> totals.rounds, totals.sums
(1, array([1., 2., 0.]))

A call from Python is cheapest when every argument is annotated `float`, `int` or `bool`, so hot
paths write their input to a field. Kernels take arguments by position, have no `super()`, hold
the GIL and do not check bounds. Set `NUMBA_BOUNDSCHECK=1` to check, or `NUMBA_DISABLE_JIT=1` to
run them as plain Python.
"""

from streamregret.compiled.fields import (
    Cube,
    IntMatrix,
    IntVector,
    Matrix,
    PerSlot,
    Scratch,
    Vector,
)
from streamregret.compiled.kernels import kernel
from streamregret.compiled.objects import Compiled, capacity, grown

__all__ = [
    "Compiled",
    "Cube",
    "IntMatrix",
    "IntVector",
    "Matrix",
    "PerSlot",
    "Scratch",
    "Vector",
    "capacity",
    "grown",
    "kernel",
]
