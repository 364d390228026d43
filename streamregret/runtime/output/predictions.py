"""The answers to some events, as rows for the job's output."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamregret.runtime.adapters.base import Answer
from streamregret.runtime.batches import DEFAULT, Events, Rows


def prediction_rows(events: Events, answers: Mapping[int, Answer], names: Sequence[str]) -> Rows:
    """In the order of the events, given the answers by row."""
    rows = sorted(answers)
    answered, columns = events[np.array(rows)], zip(*map(answers.__getitem__, rows), strict=True)
    return {
        "stream": [key or DEFAULT for key in answered.values(answered.keys)],
        "id": answered.values(answered.ids),
        "time": _times(answered),
        **dict(zip(names, map(list, columns), strict=True)),
        "label": answered.values(answered.labels),
    }


def _times(events: Events) -> list[Any]:
    """As they were written, or else as the log has them."""
    stamps = events.values(events.stamps)
    if None not in stamps:
        return stamps
    logged = events.values(events.times)
    return [time if stamp is None else stamp for stamp, time in zip(stamps, logged, strict=True)]
