"""A classifier's classes, and the forms in which candidates may give their probabilities."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from streamregret.regret.slots import number
from streamregret.regret.times import is_missing
from streamregret.state import Stateful

MAX_CLASSES = 1000
REMEMBERED_NAMES = 10_000
BINARY = [False, True]
NAME_THEM = "name the classes, as in classes=('no', 'yes'), with the positive one last"

Distribution = Mapping[Any, Any]


class Classes(Stateful, tag="classes"):
    """Labels in the order of a forecast's components. Undeclared ones are added as they come."""

    _stored = "labels index closed"
    _transient = "binary _splits"

    def __init__(self, declared: Iterable[Hashable] | None) -> None:
        self.labels = [] if declared is None else list(declared)
        self.index = {label: position for position, label in enumerate(self.labels)}
        self.closed = declared is not None
        if self.closed and not 2 <= len(self.index) == len(self.labels) <= MAX_CLASSES:
            raise ValueError(
                f"classes must be 2 to {MAX_CLASSES} distinct labels, not {declared!r}"
            )
        self._restore()

    def _restore(self) -> None:
        self.binary = self.closed and len(self.labels) == 2
        """Whether a single number is the probability of the second class."""
        self._splits: dict[Hashable, tuple[Hashable, Hashable] | None] = {}

    def check(self, label: Any) -> None:
        try:
            if label in self.index:
                return
        except TypeError:
            raise ValueError(f"the label must be a class, not {label!r}") from None
        if is_missing(label):
            raise ValueError(f"the label must be a class, not {label!r}")
        if self.closed:
            advice = f": {NAME_THEM}" if self.labels == BINARY else ""
            raise ValueError(f"the label {label!r} is not one of {self.labels}{advice}")
        if len(self.labels) >= MAX_CLASSES:
            raise ValueError(f"the label {label!r} would pass the limit of {MAX_CLASSES:,} classes")

    def add(self, labels: Iterable[Hashable]) -> None:
        for label in labels:
            if not self.closed and label not in self.index and len(self.labels) < MAX_CLASSES:
                self.index[label] = len(self.labels)
                self.labels.append(label)

    def assume_binary(self) -> None:
        """Single probabilities have come, and nothing else says what the classes are."""
        if self.closed:
            return
        if not self.index.keys() <= {False, True}:
            raise ValueError(f"a single probability cannot forecast {self.labels}: {NAME_THEM}")
        self.labels, self.index, self.closed = list(BINARY), {False: 0, True: 1}, True
        self._restore()

    def split(self, name: Hashable) -> tuple[Hashable, Hashable] | None:
        """The candidate and class in a name such as "bookie.H", or with many classes "bookieH".

        Two classes need the dot, or "model_0" and "model_1" would be taken for one candidate.
        """
        if name not in self._splits:
            if len(self._splits) >= REMEMBERED_NAMES:
                self._splits.clear()
            self._splits[name] = self._split(name)
        return self._splits[name]

    def _split(self, name: Hashable) -> tuple[Hashable, Hashable] | None:
        if not (self.closed and isinstance(name, str)):
            return None
        separator = r"\." if self.binary else "[._ ]?"
        for label in sorted(self.labels, key=lambda label: -len(str(label))):
            if match := re.fullmatch(f"(.+?){separator}{re.escape(str(label))}", name):
                return match[1], label
        return None

    @property
    def numbers_vote(self) -> bool:
        """Whether a number can be a class. With two classes it is a probability."""
        return self.closed and not self.binary and not all(isinstance(c, str) for c in self.labels)

    def _is_vote(self, value: Any) -> bool:
        fit = isinstance(value, str) or (self.numbers_vote and isinstance(value, Hashable))
        return fit and value in self.index

    def distributions(self, forecasts: Mapping[Any, Any]) -> dict[Hashable, Distribution]:
        """Each candidate's probabilities by class, from a mapping, a number or a vote.

        They are empty for a candidate whose forecast is none of those.
        """
        if not self.closed:
            given = [value for value in forecasts.values() if isinstance(value, Mapping)]
            for distribution in given:
                self.add(distribution)
            if not given and any(0 <= number(value) <= 1 for value in forecasts.values()):
                self.assume_binary()

        found: dict[Hashable, Any] = {}
        for name, value in forecasts.items():
            if type(value) is not float and isinstance(value, Mapping):
                found[name] = dict(value)
            elif part := self.split(name):
                found.setdefault(part[0], {})[part[1]] = value
            elif self._is_vote(value):
                found[name] = {value: 1.0}
            elif self.binary and (p := number(value)) == p:
                found[name] = {self.labels[0]: 1 - p, self.labels[1]: p}
            else:
                found[name] = {}
        return found
