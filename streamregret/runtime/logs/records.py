"""The records of the service's log. Each is one JSON object, whose first field says its kind.

The bulky fields stay encoded, so that neither a replica nor the trainer parses an offer twice.
"""

from typing import Any

import msgspec
from msgspec import Raw

MARK = b'{"streamregret"'
"""How every record begins."""
NULL = Raw(b"null")

ItemId = str | int
Reward = float | list[ItemId] | dict[str, float]
"""A number or, for a list, the arms that were clicked or what each one earned."""


class LogRecord(msgspec.Struct, tag_field="streamregret", omit_defaults=True, gc=False):
    time: float


class LoggedRequest(msgspec.Struct, gc=False):
    arms: Raw = NULL
    """Null stands for the whole catalogue."""
    context: Raw = NULL


class DecisionRecord(LogRecord, tag="decision"):
    id: str
    version: int
    """Of the snapshot that decided."""
    arms: list[ItemId]
    propensities: list[float]
    draw: Raw
    """What else the policy needs to learn from it: `Draw.notes`."""
    request: LoggedRequest
    """Just as it came."""

    @property
    def context(self) -> Raw:
        return self.request.context

    @property
    def offer(self) -> Raw:
        return self.request.arms


class RewardRecord(LogRecord, tag="reward"):
    id: str
    reward: Reward


class ItemsRecord(LogRecord, tag="items"):
    items: dict[str, dict[str, Any] | None]
    """Features by item id. None takes an item out of the catalogue."""


class PredictionRecord(LogRecord, tag="prediction"):
    id: str
    version: int
    prediction: Any
    features: dict[str, Any]


class LabelRecord(LogRecord, tag="label"):
    id: str
    y: bool | float | int | str


class TickRecord(LogRecord, tag="tick"):
    """Moves the clock while there is no traffic, so that waits come to an end."""


encode_record = msgspec.json.Encoder().encode
decode_record = msgspec.json.Decoder(
    DecisionRecord | RewardRecord | ItemsRecord | PredictionRecord | LabelRecord | TickRecord
).decode
