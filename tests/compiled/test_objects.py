import copy
import gc
import pickle

import numpy as np
import pytest

from streamregret.compiled import Compiled, Matrix, PerSlot, Vector, kernel
from streamregret.state.saving import dumps, loads


class Scale(Compiled):
    factor: float

    def __init__(self, factor):
        self.factor = factor

    @kernel
    def apply(self, value: float) -> float:
        return self.factor * value


class ScaleAndShift(Scale):
    @kernel
    def apply(self, value: float) -> float:
        return self.factor * value + 1


class Table(Compiled):
    used: bool
    rounds: int
    sums: PerSlot[Matrix]
    first: Scale
    others: tuple[Scale, ...]

    def __init__(self, first, *others):
        self.sums = np.zeros((2, 1))
        self.first = first
        self.others = others
        self.note = "plain"

    @kernel
    def add(self, row: int, values: Vector) -> None:
        self.used = True
        self.rounds += 1
        for i in range(values.size):
            self.sums[row, i] += self.first.apply(values[i])

    @kernel
    def total(self) -> float:
        total = 0.0
        for other in self.others:
            total += other.apply(1)
        return total

    @kernel(allocates=True)
    def doubled(self) -> Matrix:
        return 2 * self.sums


def filled(first):
    table = Table(first, Scale(3), Scale(4))
    table.reindex(np.zeros(3, int))
    table.add(1, np.array([1.0, 2.0, 0.0]))
    return table


def test_python_and_kernels_share_fields():
    table = filled(Scale(2))
    assert (table.used, table.rounds, table.total()) == (True, 1, 7)
    assert table.doubled().tolist() == [[0, 0, 0], [4, 8, 0]]
    assert Table(Scale(1)).total() == 0


def test_a_call_through_a_field_goes_to_the_class_in_it():
    assert filled(ScaleAndShift(2)).sums[1].tolist() == [3, 5, 1]


def test_reindex_moves_columns():
    table = filled(Scale(1))
    table.reindex(np.array([1, 2, 2, 2]))
    table.add(1, np.ones(4))
    assert table.sums[1].tolist() == [3, 1, 1, 1]


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), lambda x: loads(dumps(x))]
)
def test_a_copy_is_whole_and_apart(duplicate):
    table = filled(Scale(2))
    twin = duplicate(table)
    twin.add(1, np.ones(3))
    assert (twin.rounds, twin.note, twin.total()) == (2, "plain", 7)
    assert twin.sums[1].tolist() == [4, 6, 2]
    assert table.sums[1].tolist() == [2, 4, 0]


def test_a_bound_kernel_outlives_its_object():
    total = Table(Scale(1), Scale(5)).total
    gc.collect()
    Table(Scale(7), Scale(7))
    assert total() == 5


def test_what_kernels_could_misread_is_refused():
    table = filled(Scale(2))
    with pytest.raises(TypeError, match="needs 2 axes"):
        table.sums = np.zeros(3)
    with pytest.raises(TypeError, match="is compiled as"):
        table.first = ScaleAndShift(1)
    with pytest.raises(ValueError, match="the stored Scale lacks factor"):
        Scale(1).__setstate__({})
    with pytest.raises(TypeError, match="holds only Scale"):
        table.others = (ScaleAndShift(1),)


def test_a_class_defined_anew_is_compiled_anew():
    def define(shift):
        class Shift(Scale):
            @kernel
            def apply(self, value: float) -> float:
                return value + shift

        return Shift

    assert [filled(define(shift)(1)).sums[1, 0] for shift in (1, 2)] == [2, 3]
