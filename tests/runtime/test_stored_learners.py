import functools
import lzma

import pytest

from streamregret.compiled.moulds import Mould
from streamregret.state import Stateful
from streamregret.state.saving import loads
from tests.runtime.stored_learners import EXAMPLE, ROUNDS, play, subjects


@functools.cache
def stored():
    return loads(lzma.decompress(EXAMPLE.read_bytes()), trusted=False)


def layout(value):
    """The classes and attribute names all the way down."""
    if isinstance(value, tuple):
        return [*map(layout, value)]
    if isinstance(value, Stateful):
        return type(value), {name: layout(part) for name, part in value.__getstate__().items()}
    return None


@pytest.mark.parametrize("name", subjects())
def test_a_learner_stored_in_format_1_opens_whole_and_carries_on(name):
    fresh, step = subjects()[name]
    assert layout(stored()[name]) == layout(play(fresh, step, 1, ROUNDS))
    resumed, straight = (
        play(each, step, ROUNDS + 1, 2 * ROUNDS).report() for each in (stored()[name], fresh)
    )
    assert resumed.rounds == 2 * ROUNDS
    assert resumed.windows["all"].loss == pytest.approx(straight.windows["all"].loss)
    assert resumed.weights == pytest.approx(straight.weights)


@pytest.mark.parametrize("name", subjects())
@pytest.mark.parametrize("rounds", [0, ROUNDS])
def test_a_standing_is_part_of_the_report(name, rounds):
    subject = play(*subjects()[name], 1, rounds)
    report = subject.report()
    assert subject.standing() == (rounds, report.windows["all"].static, report.alert)


@pytest.mark.parametrize("name", subjects())
@pytest.mark.parametrize("rounds", [0, 3])
def test_a_cast_is_whole_and_apart_from_its_mould(name, rounds):
    original, step = subjects()[name]
    mould = Mould(play(original, step, 1, rounds))
    expected = play(original, step, rounds + 1, 80).report()
    for _ in range(2):
        assert play(mould.cast(), step, rounds + 1, 80).report() == expected
