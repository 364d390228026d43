"""The answers to a run of events, as rows for the job's output."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamregret.runtime.adapters.base import Answers
from streamregret.runtime.batches import Column, Events, Rows
from streamregret.runtime.streams import DEFAULT


class Outputs:
    """Keeps nothing unless `wanted`."""

    def __init__(self, events: Events, names: Sequence[str], wanted: bool) -> None:
        self.events, self.wanted = events, wanted
        self.answered = np.zeros(len(events), bool)
        self.columns = {name: np.empty(len(events), object) for name in names if wanted}

    def add(self, row: int, answer: tuple[Any, ...]) -> None:
        if self.wanted:
            self.answered[row] = True
            for column, value in zip(self.columns.values(), answer, strict=True):
                column[row] = value

    def add_many(self, rows: Column, answers: Answers) -> None:
        if self.wanted:
            self.answered[rows] = True
            for name, column in self.columns.items():
                values = answers[name]  # One cell for each, even if they are lists.
                column[rows] = values if type(values) is np.ndarray else np.fromiter(values, object)

    def rows(self) -> list[Rows]:
        if not self.answered.any():
            return []
        events = self.events[self.answered]
        return [
            {
                "stream": [key or DEFAULT for key in events.values(events.keys)],
                "id": events.values(events.ids),
                "time": events.values(events.times),
                **{name: column[self.answered].tolist() for name, column in self.columns.items()},
                "label": events.values(events.labels),
            }
        ]
