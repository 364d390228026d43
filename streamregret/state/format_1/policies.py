"""A format 1 policy's decisions, each of which held its whole offer."""

from collections import OrderedDict
from typing import Any

from streamregret.state import components
from streamregret.state.format_1.reading import component

MAX_CHALLENGERS = 2000
"""A policy tracked up to this many arms, and one that is opened goes on doing so."""


def policy_additions(old: dict[str, Any]) -> dict[str, Any]:
    queue = OrderedDict((id, _draw(served)) for id, served in old["_pending"].items())
    waiting = {"queues": [queue], "count": len(queue), "tosses": 0}
    latest = old["_latest"]
    return {
        "max_challengers": MAX_CHALLENGERS,
        "catalogue": components.find("catalogue")(),
        "pending": component("waiting draws", waiting),
        "pulls": [*map(_draw, old["_pulls"])],
        "latest": latest and (latest.offer, latest.context),
    }


def _draw(old: Any) -> Any:
    offer = old.offer
    items = [*map(offer.features, old.shown)] if offer.names else []
    state = {
        "arms": tuple(offer.arms[index] for index in old.shown),
        "chances": tuple(old.chances),
        "offered": len(offer.arms),
        "challengers": offer.arms,
        "term": 0,
        "turn": getattr(old, "turn", -1),
        "sample": None,
        "features": (old.context, items, {}),
        "earned": getattr(old, "earned", None),
    }
    return component("draw", state)
