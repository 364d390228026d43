"""Reads the columns that the learner gets, and admits those that appear after the opening."""

import functools
import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from streamregret.runtime.batches import LOOSE, Column, Events, present
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells, Floats, shown
from streamregret.runtime.decode.faults import Faults
from streamregret.runtime.decode.kinds import FirstCells, Judge
from streamregret.runtime.decode.roles import fold
from streamregret.runtime.decode.schema import (
    EMPTY,
    FROM_ZERO,
    LABEL_FIELD,
    NOT_NEEDED,
    ROLES,
    SERVED,
    USED,
)
from streamregret.runtime.logs.fields import CHOICE, POSITION

TRIAL = 20
"""A late column is judged anew at each of so many cells, and each goes by the verdict so far."""
_REMEMBERED = 10_000


class Features:
    def __init__(self, judge: Judge, trials: dict[str, FirstCells]) -> None:
        self.judge, self.schema, self.trials = judge, judge.schema, trials
        self.labels, self.takes_text = judge.labels, judge.learner.takes_text
        self.is_verbatim = functools.lru_cache(_REMEMBERED)(judge.is_verbatim)
        self.improvised = False
        """Whether a cell has been read under a verdict that could yet change."""

    def read(
        self,
        columns: Mapping[str, Cells],
        loose: Sequence[Mapping[str, Any]],
        events: Events,
        faults: Faults,
    ) -> None:
        """Give the events their features. They have their other roles already."""
        labelled, kinds = events.has(events.labels), self.schema.kinds
        records, dense = [dict(record) for record in loose], []
        for name, column in columns.items():
            kind = kinds.setdefault(name, EMPTY)
            if kind in (EMPTY, LABEL_FIELD) or name in self.trials:
                rows = cells.filled(column)
                if rows.size and not (kind == LABEL_FIELD and labelled[rows].all()):
                    records = records or [{} for _ in range(len(events))]
                    values = cells.as_list(column)
                    for row in rows.tolist():
                        records[row][name] = values[row]
                    dense.append(name)
            elif kind in USED:
                feature = self.column(name, column, faults)
                if np.count_nonzero(present(feature)):
                    events.features[self.learner_name(name)] = feature
        if records:
            self._read_records(records, None if loose else dense, events, faults)
        elif events.ids is not None and not self.schema.apart:
            waits = events.featured() & present(events.ids) & ~labelled
            self.schema.apart = bool(waits.any())
        self._forget()

    def learner_name(self, name: str) -> str:
        served = self.judge.job.served
        if served and self.schema.kinds[name] == SERVED and fold(name) == fold(served):
            return served
        return name if name in self.schema.voters else self.labels.dotted(name)

    def column(self, name: str, column: Cells, faults: Faults) -> Column:
        if name in self.schema.voters or self.is_verbatim(name):
            rows = enumerate(cells.as_list(column))
            return cells.objects([self._cell(name, cell, row, faults) for row, cell in rows])
        values, others = cells.numbers(column, self.takes_text)
        if others and not self.takes_text and self.judge.takes_truth(name):
            values, others = cells.numbers(column, truth=True)
        if np.count_nonzero(infinite := np.isinf(values)):
            values = np.where(infinite, np.nan, values)
        values = self._from_one(name, values, range(len(values)), faults)
        read = {row: self._not_number(name, column[row], row, faults) for row in others}
        return cells.mixed(values, read) if self.takes_text else values

    def _cell(self, name: str, cell: Any, row: int, faults: Faults) -> Any:
        """What `column` would give."""
        if name in self.schema.voters:
            if (vote := self.labels.named(cell)) is None and not cells.is_empty(cell):
                faults.add_cell(row, name, cell, f"{shown(cell)} in {shown(name)} is not a class")
            return vote
        if self.is_verbatim(name):
            return self._text(name, cell, row, faults)
        truth = type(cell) is float or self.takes_text or self.judge.takes_truth(name)
        if (value := cells.number(cell, truth)) is None:
            return self._not_number(name, cell, row, faults)
        if name in self.schema.of_log:
            value = self._from_one(name, np.array([value]), [row], faults).item()
        return value if math.isfinite(value) else None

    def _from_one(self, name: str, values: Floats, rows: Sequence[int], faults: Faults) -> Floats:
        """A log's positions as counted from 1. Any other column stays as it is."""
        if (role := self.schema.of_log.get(name)) == FROM_ZERO:
            return values + 1
        if role == POSITION and not values.all() and self._needs_positions():
            why = f"{shown(name)} began by counting from 1, and now has 0: count all from 1"
            for at in np.flatnonzero(values == 0).tolist():
                faults.add_cell(rows[at], name, 0, why)
        return values

    def _needs_positions(self) -> bool:
        chooses = self.judge.learner.decides or self.judge.job.replay
        return bool(chooses or CHOICE in self.schema.of_log.values())

    def _not_number(self, name: str, cell: Any, row: int, faults: Faults) -> Any:
        if self.takes_text:
            return self._text(name, cell, row, faults)
        why = f"{shown(cell)} in {shown(name)} is not a number"
        faults.add_cell(row, name, cell, "; ".join(filter(None, [why, cells.hint(cell)])))
        return None

    def _text(self, name: str, cell: Any, row: int, faults: Faults) -> Any:
        if type(cell) is str and not cell.isascii() and self.schema.of_log.get(name) != NOT_NEEDED:
            faults.add_undecoded(row, name, cell)
        return cells.structured(cell)

    def _read_records(
        self, records: list[dict[str, Any]], dense: list[str] | None, events: Events, faults: Faults
    ) -> None:
        """Go row by row, so that a cell's fate depends only on the rows up to its own."""
        kinds, read = self.schema.kinds, []
        roles = map(events.values, (events.labels, events.ids, events.keys))
        each = zip(records, events.featured().tolist(), *roles, strict=True)
        for row, (written, featured, label, id, key) in enumerate(each):
            record = {name.strip(): cell for name, cell in written.items()}
            known = featured or any(kinds.get(name) in USED for name in record)
            only_label = self.schema.apart and label is not None and not known
            x = {}
            for name, cell in record.items():
                kind = kinds.get(name, EMPTY)
                if kind == EMPTY or name in self.trials or (kind == LABEL_FIELD and label is None):
                    kind = self._admit(name, cell, label, key, only_label)
                if kind in USED and (value := self._cell(name, cell, row, faults)) is not None:
                    x[name if self.takes_text else self.learner_name(name)] = value
            self.schema.apart |= bool((featured or x) and id and label is None)
            read.append(x or None)
        if dense is None:
            events.features[LOOSE] = cells.objects(read)
        for name in map(self.learner_name, dense or ()):
            given = {row: x[name] for row, x in enumerate(read) if x and name in x}
            if given:
                events.features[name] = _sparse(given, len(events))

    def _admit(self, name: str, cell: Any, label: Any, key: str | None, only_label: bool) -> str:
        kinds = self.schema.kinds
        if cells.is_empty(cell):
            return EMPTY
        if only_label and name not in self.trials:
            kinds[name] = self.judge.by_name(name) or LABEL_FIELD
            self.improvised = True
            return kinds[name]
        evidence = self.trials.setdefault(name, FirstCells([], [], []))
        evidence.cells.append(cell)
        evidence.labels.append(label if type(label) is float else math.nan)
        evidence.keys.append(key)
        complete = len(evidence.cells) == TRIAL
        if self.judge.judge(name, evidence, complete) or complete:
            del self.trials[name]
        self.improvised |= name in self.trials
        return kinds[name]

    def _forget(self) -> None:
        """Keep the first and the latest names of a stream whose names never stop changing."""
        schema, excess = self.schema, len(self.schema.kinds) - _REMEMBERED
        if excess > _REMEMBERED:
            for name in list(islice(schema.kinds, _REMEMBERED // 10, _REMEMBERED // 10 + excess)):
                if schema.kinds[name] not in (*ROLES, SERVED):
                    for table in schema.kinds, schema.voters, schema.problems, self.trials:
                        table.pop(name, None)
                    schema.of_log.pop(name, None)


def _sparse(given: dict[int, Any], length: int) -> Column:
    numbers = {row: value for row, value in given.items() if type(value) is float}
    values = np.full(length, np.nan)
    values[list(numbers)] = list(numbers.values())
    return cells.mixed(values, {row: given[row] for row in given.keys() - numbers.keys()})
