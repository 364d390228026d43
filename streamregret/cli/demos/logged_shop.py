"""`streamregret demo recommendations`: a simulated shop whose customers change their taste."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from streamregret.cli.demos.replay import Story

ITEMS = ("sandals", "umbrella", "socks", "hat", "scarf")
OPENING, NOON = (datetime(2024, 6, 1, hour, tzinfo=UTC).timestamp() for hour in (6, 12))
IMPRESSIONS = 40_000
EXPLORATION = 0.5
FAVOURITE_RATE, OTHER_RATE = 0.12, 0.05
MEAN_DELAY, REPEATED = 120, 0.1

INTRODUCTION = (
    "A SIMULATED shop, open from 06:00 to 18:00. Its ranker favours sandals, and logs the\n"
    "propensity of what it shows. Clicks come minutes late, and one in ten comes twice.\n"
    "At noon it starts to rain, and customers want umbrellas. Three challengers are never shown:\n"
    "the log alone must tell whether one would have done better. Regret is in lost clicks."
)


def shop() -> Story:
    rng, gap = random.Random(1), 2 * (NOON - OPENING) / IMPRESSIONS
    events = [event for n in range(IMPRESSIONS) for event in _visit(n, OPENING + n * gap, rng)]
    events.sort(key=lambda event: event["time"])
    settings = {
        "learner": "logs",
        "target": "click",
        "id": "id",
        "windows": ["1h"],
        "join.window": "10m",
        "join.default": 0,
    }
    return Story(INTRODUCTION, events, settings, {len(events): 8})


def _visit(id: int, time: float, rng: random.Random) -> Iterator[dict[str, Any]]:
    """An impression, and its clicks if it gets any."""
    item = rng.choice(ITEMS) if rng.random() < EXPLORATION else "sandals"
    yield {
        "id": id,
        "time": time,
        "item": item,
        "propensity": EXPLORATION / len(ITEMS) + (1 - EXPLORATION) * (item == "sandals"),
        "choice": {"rainwear": "umbrella", "bargains": "socks"},
        "probability": {"shuffle": 1 / len(ITEMS)},
    }
    favourite = "sandals" if time < NOON else "umbrella"
    if rng.random() < (FAVOURITE_RATE if item == favourite else OTHER_RATE):
        time += rng.expovariate(1 / MEAN_DELAY)
        for repeat in range(1 + (rng.random() < REPEATED)):
            yield {"id": id, "time": time + repeat, "click": 1}
