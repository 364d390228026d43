"""A format 1 policy: its decisions, which each held a whole offer, and its contextual model."""

from collections import OrderedDict
from typing import Any

import numpy as np

from streamregret.state import components
from streamregret.state.format_1.reading import component

MAX_CHALLENGERS = 2000
"""A policy tracked up to this many arms, and one that is opened goes on doing so."""
PRIORS = (0.1, 0.02, 0.015, 0.015, 0.1, 0.15, 2.0, 30.0)
LIVES = (1e7, 1e6, 3e4, 5e3, 4e4, 4e3, 5e3, 5e3)
CATEGORIES = (2.0, 0.7, 2.0, 1.0, 2.0, 2.0, 2.0, 2.0)
"""The contextual model had eight diagonal filters, each with its own prior variance, half-life and
value for a user's category."""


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


def frames_additions(old: dict[str, Any]) -> dict[str, Any]:
    """No feature is dense yet. Those that are become so with the next reward."""
    blank = components.find("feature frames")(old["limit"])
    kept = {name: getattr(blank, name) for name in ("users", "dense", "dense_keys", "category")}
    return kept | {"first_seen": np.zeros_like(old["keys"])}


def bilinear_additions(old: dict[str, Any]) -> dict[str, Any]:
    """Every filter starts from the one that was deciding, with each weight as a block of one."""
    diagonal, best, frames = old["filters"], old["best"], old["frames"]
    frames.users, frames.category = diagonal.rounds, CATEGORIES[best]
    selector = components.find("filter selector")(diagonal.limit)
    filters, selector.disappointment = selector.filters, old["disappointment"]
    filters.rounds = diagonal.rounds
    filters.priors.noise[:], filters.priors.variances[:] = old["noise"], PRIORS[best]

    count, copies = diagonal.count, filters.blocks.filters
    left = LIVES[best] / (LIVES[best] + diagonal.rounds - diagonal.learnt_at[:count])
    means = diagonal.means[best, :count] * left
    variances = PRIORS[best] * (1 - diagonal.certainties[best, :count] * left**2)
    rows = np.tile(np.column_stack([means, np.full(count, PRIORS[best]), variances]), copies)
    slots = np.arange(diagonal.keys.size)
    table = "limit", "keys", "claimed_at", "buckets", "count", "claims"
    blocks = {name: getattr(diagonal, name) for name in table} | {
        "filters": copies,
        "widths": (slots < count).astype(np.int64),
        "starts": np.where(slots < count, slots * rows.shape[1], 0),
        "learnt_at": np.where(slots < count, diagonal.rounds, 0),
        "pool": rows.ravel(),
        "used": rows.size,
    }
    filters.blocks = component("weight blocks", blocks)
    return {"selector": selector}
