"""The service's requests and answers. Their docstrings go into its OpenAPI description."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType

from streamregret.runtime.logs.records import ItemId

LONGEST_ID = 200
Id = Annotated[str, Meta(min_length=1, max_length=LONGEST_ID)] | int
Fields = dict[str, Any]


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    pass


class DecideRequest(Message, frozen=True):
    """Choose `k` of the `arms` for a `context`.

    An arm is an id, or an object that has an `id` and features. Without `arms`, every registered
    item is on offer. Without an `id`, the service makes one.
    """

    arms: list[ItemId | Fields] | dict[str, Fields] | None = None
    context: Fields | None = None
    k: Annotated[int, Meta(ge=1)] | None = None
    id: Id | None = None


class ServedDecision(Message, frozen=True):
    """What to show, in order, and the probability that each arm had of being in its position."""

    id: Id
    arms: tuple[ItemId, ...]
    propensities: tuple[float, ...]
    version: int

    @property
    def arm(self) -> ItemId:
        """The first of `arms`."""
        return self.arms[0]

    @property
    def propensity(self) -> float:
        """The first of `propensities`."""
        return self.propensities[0]


class RewardRequest(Message, frozen=True):
    """What a decision earned: a number or, for a list, the clicked arms or a number for each."""

    id: Id
    reward: bool | float | list[ItemId] | dict[str, bool | float]


class PredictRequest(Message, frozen=True):
    """Predict from `features`, which are an event's fields as a run would read them."""

    features: Fields
    id: Id | None = None


class ServedPrediction(Message, frozen=True):
    """A number, the probability of true, or each class's probability; and any interval."""

    id: Id
    prediction: float | dict[str, float] | None
    version: int
    lower: float | UnsetType | None = UNSET
    upper: float | UnsetType | None = UNSET


class LabelRequest(Message, frozen=True):
    """The truth about a prediction."""

    id: Id
    y: bool | int | float | str


class Failure(Message, frozen=True):
    """Why a request was refused."""

    error: str


Items = dict[str, Fields | None]
"""Features by item id. None takes an item out of the catalogue."""
