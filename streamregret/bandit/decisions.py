"""A decision as the caller sees it, and as the policy remembers it."""

import functools
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import msgspec

from streamregret.bandit.catalogue import Catalogue
from streamregret.bandit.features import NO_FEATURES, Context, Features, flatten
from streamregret.bandit.keys import digest, key
from streamregret.bandit.offers import MAX_OFFER, Arm, Arms, Offer
from streamregret.offpolicy.impression import LEAST_PROPENSITY, checked_propensity, checked_reward
from streamregret.state import Stateful, record

WHICH_ARMS = "a list's reward must be {arm: reward} or, in an event, the arms that were clicked"


@record("decision")
class Decision(NamedTuple):
    """What a policy's `decide` chose to show, and how likely that was.

    Attributes
    ----------
    id
        The id to give to the policy's `reward`.
    arms
        The arms to show, in order.
    propensities
        The probability that each arm had of being in its position. Log these, to evaluate other
        policies later.

    Examples
    --------
    >>> from streamregret import AdaptiveBandit
    >>> decision = AdaptiveBandit(seed=1).decide(["hat", "cap"], id="visit-7")
    >>> decision.id, decision.arm in ("hat", "cap"), decision.propensity
    ('visit-7', True, 0.5)
    """

    id: Hashable
    arms: tuple[Arm, ...]
    propensities: tuple[float, ...]

    @property
    def arm(self) -> Arm:
        """The first of `arms`, which is the only one unless a list was asked for."""
        return self.arms[0]

    @property
    def propensity(self) -> float:
        """The first of `propensities`."""
        return self.propensities[0]


class Described(NamedTuple):
    """The features that a decision leaves to learn from, as they were when it was made."""

    context: Features
    shown: Sequence[Features]
    """For each position, the item's. It is empty if the offer had no features."""
    sample: Features
    """Those of an item drawn uniformly from the offer: unlike the shown, it is typical."""

    def item(self, position: int) -> Features:
        return self.shown[position] if self.shown else NO_FEATURES


UNDESCRIBED = Described(NO_FEATURES, (), NO_FEATURES)
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode
_Finite = Annotated[float, msgspec.Meta(ge=-1.7976931348623157e308, le=1.7976931348623157e308)]


class _Notes(msgspec.Struct):
    chances: tuple[Annotated[float, msgspec.Meta(ge=LEAST_PROPENSITY, le=1)], ...]
    offered: Annotated[int, msgspec.Meta(ge=1, le=MAX_OFFER)]
    challengers: list[str | int | float | bool]
    term: Annotated[int, msgspec.Meta(ge=0)]
    turn: Annotated[int, msgspec.Meta(ge=-1)] = -1
    sample: str | int | float | bool | None = None
    features: list[dict[Any, _Finite]] = []
    sample_features: dict[Any, _Finite] = {}


class Draw(Stateful, tag="draw"):
    """A decision that waits for its rewards. Its size does not depend on the offer's.

    Parameters
    ----------
    arms
        Those shown, in order.
    chances
        For each position, the arm's probability of being shown anywhere.
    offered
        The number of arms on offer, or 0 if that is not known.
    challengers
        The arms on offer that the regret is measured against. They were fixed before the draw.
    term
        The term of the roster from which they came.
    turn
        The places by which a list was rotated at random, or -1.
    sample
        An arm drawn uniformly from the offer, if the policy has a use for one.
    described
        The features to learn from.
    """

    _stored = "arms chances offered challengers term turn sample _features earned"

    def __init__(
        self,
        arms: tuple[Arm, ...],
        chances: tuple[float, ...],
        offered: int,
        challengers: tuple[Arm, ...] = (),
        term: int = 0,
        turn: int = -1,
        sample: Arm = None,
        described: Described = UNDESCRIBED,
    ) -> None:
        self.arms, self.chances, self.offered = arms, chances, offered
        self.challengers, self.term, self.turn, self.sample = challengers, term, turn, sample
        self._features = None if described is UNDESCRIBED else _packed(described)
        self.earned: dict[int, float] | None = None
        """The rewards that have come so far, by position."""

    def _restore(self) -> None:
        self.arms, self.challengers = interned(self.arms), interned(self.challengers)

    @property
    def described(self) -> Described:
        if (packed := self._features) is None:
            return UNDESCRIBED
        return Described(*(_decode(packed) if type(packed) is bytes else packed))

    def notes(self) -> dict[str, Any]:
        """All but the shown arms and the context, as plain data for a log."""
        notes = {
            "chances": [*self.chances],
            "offered": self.offered,
            "challengers": [*self.challengers],
            "term": self.term,
        }
        if self.turn >= 0:
            notes["turn"] = self.turn
        if self.sample is not None:
            notes["sample"] = self.sample
        if (described := self.described).shown:
            notes["features"], notes["sample_features"] = described.shown, described.sample
        return notes

    @classmethod
    def from_notes(cls, arms: Sequence[Arm], context: Context, notes: Any) -> Self:
        """The draw that showed these arms in this raw context, and gave these `notes`."""
        try:
            read, count = msgspec.convert(notes, _Notes), len({*map(key, arms)})
        except (msgspec.ValidationError, TypeError) as error:
            raise ValueError(f"the notes of a draw are malformed: {error}") from None
        sizes = {len(arms), len(read.chances), len(read.features) or count}
        if sizes != {count} or not max(read.turn, 0) < count <= read.offered:
            raise ValueError(f"the notes of a draw do not fit the arms shown, {arms!r}")
        described = Described(flatten(context), read.features, read.sample_features)
        rivals = interned(read.challengers), read.term
        return cls(
            interned(arms), read.chances, read.offered, *rivals, read.turn, read.sample, described
        )

    def position(self, arm: Arm) -> int | None:
        """Where the arm was shown, if it was."""
        shown = [*map(key, self.arms)]
        return shown.index(key(arm)) if key(arm) in shown else None

    def explored(self, position: int) -> bool:
        """Whether the arm there may have been no likelier to be shown than by a uniform draw.

        A decision that is given as certain was made elsewhere, or has lost its propensity.
        """
        chances = self.chances
        return chances[position] * self.offered < len(chances) + 1e-9 or min(chances) == 1

    def earnings(self, reward: Any) -> tuple[list[float], int]:
        """The reward of each position, and the number given for arms that were not shown."""
        if type(reward) in (float, bool, int) or not isinstance(reward, Mapping):
            if len(self.arms) > 1 and reward != 0:
                raise ValueError(f"{WHICH_ARMS}, not {reward!r}")
            return [checked_reward(reward)] * len(self.arms), 0
        positions = [*map(self.position, reward)]
        earned = dict(zip(positions, map(checked_reward, reward.values()), strict=True))
        earned.update((self.earned or {}).items())
        return [earned.get(at, 0.0) for at in range(len(self.arms))], positions.count(None)


def logged(
    arms: Arms, rewards: Any, propensities: Any, offered: Any, catalogue: Catalogue
) -> tuple[Draw, list[float]]:
    """A decision that something else made, without its context, and its checked rewards."""
    shown = Offer(() if arms is None else arms, catalogue)
    count, items = len(shown.arms), [*map(shown.features, range(len(shown.arms)))]
    if any(not hasattr(each, "__len__") or len(each) != count for each in (rewards, propensities)):
        raise ValueError("give a list of rewards and one of propensities, one for each shown arm")
    # A log has the chance of one position. That of any is taken to be as if all were alike.
    chances = (*(min(count * checked_propensity(each), 1.0) for each in propensities),)
    size, sample = offered, NO_FEATURES
    if offered is not None and not isinstance(offered, numbers.Integral):
        offer = offered if isinstance(offered, Offer) else Offer(offered, catalogue)
        size = len(offer.arms)
        if offer.names:
            places = [(offer.keys == arm).nonzero()[0] for arm in shown.keys]
            for position, place in enumerate(places):
                if place.size and shown.is_bare:
                    items[position] = offer.features(place[0])
            # The same log must teach the same, so a hash stands in for a draw.
            sample = offer.features(digest(f"{shown.arms} {chances} {items}") % size)
    if size is not None and size < count:
        raise ValueError(f"{count} arms were shown, but only {size} were on offer")
    draw = Draw((*shown.arms,), chances, int(size or 0), described=Described({}, items, sample))
    return draw, [*map(checked_reward, rewards)]


def _packed(described: Described) -> Any:
    """As bytes, a quarter of the size of the dicts, unless a name cannot be written that way."""
    try:
        return memoryview(_encode(described)).tobytes()  # The encoder leaves spare room.
    except (TypeError, ValueError, OverflowError):
        return (*described,)


def interned(arms: Iterable[Arm]) -> tuple[Arm, ...]:
    """The same ids, as objects that waiting decisions share."""
    return (*map(_first_seen, arms),)


@functools.lru_cache(4096, typed=True)
def _first_seen(arm: Arm) -> Arm:
    return arm
