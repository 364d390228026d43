"""How a format 1 run read its input, as a schema and a watermark.

Its guesses about the columns are taken as settled, since its opening records were not kept.
"""

import re
from collections import deque
from collections.abc import Iterable
from itertools import pairwise
from math import inf, isfinite, nan
from typing import Any

from streamregret.state.components import blank, find

YEAR = 366 * 86_400.0
"""A tracker took a longer step for a leap."""
PACKED_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?"


def component(tag: str, state: dict[str, Any]) -> Any:
    (made := blank(tag)).__setstate__(state)
    return made


def tracker_watermark(old: dict[str, Any]) -> Any:
    spans = (window.length for window in old["buckets"] if window.timed)
    made = _watermark(min(spans, default=86_400.0), old["time"], old["ring"].rounds)
    if old["time"] - old["time_before"] > YEAR:
        made.before, made.landing = old["time_before"], old["time"]
        made.on_trial, made.since_leap = True, 1
    return made


def join_watermark(old: dict[str, Any]) -> Any:
    made = _watermark(old["wait"], max(old["clock"], old["previous"]), len(old["finished"]))
    made.firm, made.previous = old["clock"], old["previous"]
    return made


def _watermark(span: float, latest: float, events: int) -> Any:
    made = find("watermark")(span)
    made.latest, made.events = latest if isfinite(latest) else nan, events
    return made


def stages(shard: Any, watermark: Any) -> dict[str, Any]:
    """The parts of a task's state that come before the join."""
    old, guard = shard.decoder, shard.guard
    counters = old.counters.found or (_even(old.counters.suspects) if old.counters.held else [])
    for events in old.counters.held:
        events.features = {n: column for n, column in events.features.items() if n not in counters}
    queues = shard.merge.queues
    queues[0] = deque([*old.counters.held, *(guard.held if guard else ()), *queues.get(0, ())])
    if guard and guard.clock > -inf and not watermark.latest >= guard.clock:
        watermark.latest, watermark.events = guard.clock, shard.read
    chosen = {(f"--{flag}", n) for flag in ("use", "ignore") for n in shard.settings.get(flag, ())}
    decoder = {"schema": _schema(old, counters), "events": shard.read, "chosen": chosen}
    decoder |= {"trials": {}, "unreadable": {}, "required": [], "tolerated": []}
    return {
        "opening": None,
        "repeats": set(),
        "decoder": component("decoder", decoder),
        "orders": {},
        "merge": component("merge", {"queues": queues, "lookaheads": {}}),
        "pivot": find("pivot")(),
        "delay": find("delay")(),
        "watermark": watermark,
    }


def _even(suspects: dict[str, list[float]]) -> list[str]:
    steps = {name: [b - a for a, b in pairwise(values)] for name, values in suspects.items()}
    return [name for name, each in steps.items() if len(each) > 1 and len(set(each)) == 1]


def _schema(old: Any, counters: Iterable[str]) -> Any:
    features, labels, asides = old.features, old.labels, old.asides
    kinds = dict.fromkeys(features.candidates.wordy, "left out, not numbers") | features.taken
    kinds |= dict.fromkeys(counters, "left out, a row number or id")
    kinds |= dict.fromkeys(asides.cleared.keys() - asides.predicted, "left out, only beside labels")
    return find("schema")(
        kinds,
        voters=features.candidates.voters,
        classes=labels.classes,
        by_class=labels.by_class,
        time_format="packed" if re.fullmatch(PACKED_DATE, old.times.first or "") else None,
        apart=bool(asides.predicted),
    )
