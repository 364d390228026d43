"""Reads labels, and finds the classes that a row of probabilities is about."""

import re
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from streamregret.runtime.batches import Column, present
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells, listed, shown
from streamregret.runtime.decode.faults import Faults
from streamregret.runtime.decode.roles import fold
from streamregret.runtime.decode.schema import Schema
from streamregret.runtime.job import MODEL, Job, classifies
from streamregret.runtime.models.inputs import typed

_SEPARATORS = "._:- "


class Labels:
    def __init__(self, job: Job, schema: Schema, takes_text: bool) -> None:
        self.name = job.target
        self.classifies = classifies(job) and job.loss is not None
        self.any_class = self.classifies and takes_text and not (job.model and job.model.binary)
        """Whether the learner meets its classes as they come."""
        self.takes_text, self.as_given = takes_text, self.any_class and job.learner == MODEL
        self.classes, self.by_class = schema.classes, schema.by_class

    @property
    def binary(self) -> bool:
        """Whether the label is true or false, so that those are forecasts too."""
        return self.classifies and not self.classes

    def dotted(self, name: str) -> str:
        """A column such as "oddsH" or "odds_H" as "odds.H", so that no learner need guess."""
        return _by_class(self.classes).sub(r"\1.\2", name) if self.by_class else name

    def named(self, cell: Any) -> str | None:
        """The class that a cell names, if any."""
        label = cells.text(cell)
        return label if label is None or label in self.classes else _match(self.classes, label)

    def is_vote(self, name: str, cell: Any) -> bool:
        """Whether a column that begins with this cell holds classes, and not probabilities."""
        if self.named(cell) is None:
            return False
        if cells.number(cell) is None:
            return True
        return (
            len(self.classes) > 2
            and not self.by_class
            and name.rpartition(".")[2] not in self.classes
        )

    def read(self, column: Cells, faults: Faults) -> Column:
        if self.classes:
            return self._read_classes(column, faults)
        if self.as_given:
            return cells.objects([*map(_class, cells.as_list(column))])
        labels, others = cells.numbers(column, truth=True)
        for row in np.flatnonzero(np.isinf(labels)).tolist():
            faults.add(row, "bad_label", "the label is infinite")
        if self.any_class:
            return cells.mixed(labels, {row: cells.text(column[row]) for row in others})
        given = {row: cells.structured(column[row]) for row in others}
        # The reward of a list is the list of its clicks.
        lists = {row: cell for row, cell in given.items() if self.takes_text and type(cell) is list}
        hint = "for class labels, " + ("use --loss log" if self.takes_text else "name --classes")
        hint = "the model takes only true and false" if self.takes_text and self.binary else hint
        for row in (row for row in others if row not in lists):
            why = (
                f"the label {shown(column[row])} is not a number; {cells.hint(given[row]) or hint}"
            )
            faults.add_cell(row, self.name, column[row], why, "bad_label")
        if self.classifies:
            for row in np.flatnonzero(present(labels) & (labels != 0) & (labels != 1)).tolist():
                why = f"the label {labels[row]:g} is not 0 or 1; {hint}"
                faults.add_cell(row, self.name, None, why, "bad_label")
        return cells.mixed(labels, lists)

    def _read_classes(self, column: Cells, faults: Faults) -> Column:
        labels = cells.texts(column).tolist()
        match = {label: self.named(label) for label in set(labels) if label}
        wrong = {label for label, name in match.items() if not name}
        wrong = {label for label in wrong if fold(label) not in cells.MISSING}
        for row, label in enumerate(labels if wrong else ()):
            if label in wrong:
                why = f"the label {shown(label)} is not one of {listed(self.classes)}"
                faults.add_cell(row, self.name, label, why, "bad_label")
        return cells.objects(list(map(match.get, labels)))


def _class(cell: Any) -> Any:
    """One form for a class in any format: 7 for "7" and 7.0, and True for "true"."""
    if type(cell) is bool:
        return cell
    label = typed(cell)
    if (
        isinstance(cell, str)
        and not isinstance(label, bool)
        and cells.text(label) != cells.text(cell)
    ):
        return cells.text(cell)  # As "007" and "None" are.
    return label if isinstance(label, Hashable) else str(label)


@lru_cache
def _by_class(classes: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"\A(.+?)[{re.escape(_SEPARATORS)}]*({'|'.join(map(re.escape, classes))})\Z")


@lru_cache
def _match(classes: tuple[str, ...], label: str) -> str | None:
    meaning = _meaning(label)
    return next((name for name in classes if _meaning(name) == meaning), None)


def _meaning(label: str) -> float | str:
    """What "1", "1.0" and "True" have in common, or "Spam" and "spam"."""
    value = cells.number(label, truth=True)
    return fold(label) if value is None or value != value else value


def find_classes(row: Mapping[str, float], label: object) -> tuple[str, ...]:
    """The classes, if each name is a candidate and a class and each candidate's sum is one.

    Examples
    --------
    >>> find_classes({"oddsH": 0.5, "oddsD": 0.2, "oddsA": 0.3}, "D")
    ('H', 'D', 'A')
    >>> find_classes({"model_1": 0.4, "model_2": 0.6}, 1)
    ()
    """
    first = next(iter(row), "")
    for cut in range(len(first) - 1, 0, -1):
        endings = [name[cut:] for name in row if name.startswith(first[:cut])]
        candidates = [name.removesuffix(first[cut:]) for name in row if name.endswith(first[cut:])]
        classes = tuple(ending.lstrip(_SEPARATORS) for ending in endings)
        if not _is_grid(row, candidates, endings) or not all(classes):
            continue
        # Two forecasts of one event can sum to one by chance, so two classes need more evidence.
        named = cells.text(label) in classes or (label is None and len(candidates) > 1)
        numbered = all(map(str.isdigit, classes)) and ("0" not in classes or len(candidates) == 1)
        if len(classes) > 2 or (named and not numbered):
            return classes
    return ()


def _is_grid(row: Mapping[str, float], candidates: list[str], endings: list[str]) -> bool:
    if len(endings) < 2 or len(candidates) * len(endings) != len(row):
        return False
    sums = (sum(row.get(name + ending, -1.0) for ending in endings) for name in candidates)
    return all(abs(total - 1) <= 0.02 for total in sums)
