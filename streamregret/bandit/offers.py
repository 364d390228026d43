"""The arms that a decision chooses among, with their features."""

import functools
import operator
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from streamregret.bandit.catalogue import Catalogue
from streamregret.bandit.features import Features, Items, flatten, sparse, table
from streamregret.bandit.keys import first_repeat, keys, spelling
from streamregret.compiled import IntVector
from streamregret.state import Stateful

Arm = Any
"""An arm's id, usually an int or a str. 7, 7.0 and "7" are one arm."""
Arms = Collection[Any] | Mapping[Arm, Mapping[Any, Any]] | None

MAX_OFFER = 100_000
NO_ID = 'an arm that is given as an object needs an "id" that is text or a whole number'
FEATURELESS = sparse([{}])[0]


class Offer(Stateful, tag="offer"):
    """The arms of one decision. It does not change, whatever becomes of what it was made from.

    Parameters
    ----------
    arms
        A list of ids, whose features are the catalogue's; a mapping `{id: features}`; a list of
        dicts that each hold an "id" and features, perhaps among bare ids; or None for the whole
        catalogue.
    catalogue
        The registered items. An id that is not among them has no features.
    """

    _transient = "arms keys matrix rows names _source _copy"
    arms: list[Arm]
    keys: IntVector
    """Each arm's key."""
    matrix: Items = FEATURELESS
    """It may be a whole catalogue's, with far more rows and columns than the offer uses."""
    names: list[Any] = []  # noqa: RUF012
    """The name of each column of the matrix."""
    _source: tuple[Catalogue | None, int, bool] | None = None
    """For bare ids: the catalogue, its revision, and whether they are all of it."""
    _copy: dict[Arm, Any] | None = None
    """For a mapping of plain numbers and text: what it held."""

    def __init__(self, arms: Arms, catalogue: Catalogue | None = None) -> None:
        if arms is None:
            if not catalogue:
                raise ValueError("no arms were offered, and no items are registered")
            _check_size(len(catalogue))
            self._look_up(None, catalogue)
            return
        listed = arms.copy() if type(arms) is list else _listed(arms)
        _check_size(len(listed))
        try:
            if type(arms) is not list and isinstance(arms, Mapping):
                if self._describe(listed, items := [*arms.values()]):
                    self._copy = dict(zip(listed, map(dict.copy, items), strict=True))
            elif type(listed[0]) is dict:
                self._read_objects(listed, catalogue)
            else:
                try:
                    self._look_up(listed, catalogue)
                except TypeError:  # A dict among the ids cannot be hashed.
                    self._read_objects(listed, catalogue)
        except TypeError as error:
            raise ValueError(f"an arm's id must be text or a number: {error}") from None
        if (again := first_repeat(self.keys)) >= 0:
            raise ValueError(f"the arm {spelling(self.arms[again])!r} is on offer twice")

    @functools.cached_property
    def rows(self) -> IntVector:
        """Each arm's row of the matrix."""
        return np.zeros(len(self.arms), np.int64)

    @property
    def is_bare(self) -> bool:
        """Whether it was given as ids alone."""
        return self._source is not None

    def features(self, index: int) -> Features:
        """Those of the arm at this index."""
        return self.matrix.features(self.rows[index], self.names) if self.names else {}

    def repeats(self, arms: Arms, catalogue: Catalogue | None = None) -> bool:
        """Whether it can stand for these arms. That takes 35 to 50% off a loop."""
        if type(arms) is not list and isinstance(arms, Mapping):
            try:
                return self._copy == arms and self.arms == [*arms]
            except ValueError:  # An array has taken a number's place.
                return False
        revision = 0 if catalogue is None else catalogue.revision
        if self._source != (catalogue, revision, arms is None):
            return False
        return arms is None or self.arms == (arms if type(arms) is list else _listed(arms))

    def _look_up(self, ids: list[Arm] | None, catalogue: Catalogue | None) -> None:
        revision = 0 if catalogue is None else catalogue.revision
        if catalogue is not None and revision:
            with catalogue._lock:
                found = catalogue.whole() if ids is None else (ids, *catalogue.find(ids))
                self.arms, self.keys, self.rows = found
                self.matrix, self.names = catalogue.items, catalogue.names
        elif ids:
            self.arms, self.keys = ids, keys(ids)
        self._source = catalogue, revision, ids is None

    def _read_objects(self, arms: list[Any], catalogue: Catalogue | None) -> None:
        try:
            ids = given = [*map(operator.itemgetter("id"), arms)]
        except (KeyError, TypeError, IndexError):
            given = [arm.get("id") for arm in arms if isinstance(arm, Mapping)]
            ids = [arm.get("id") if isinstance(arm, Mapping) else arm for arm in arms]
            known = Catalogue() if catalogue is None else catalogue
            arms = [arm if isinstance(arm, Mapping) else known.features(arm) for arm in arms]
        if not {*map(type, given)} <= {str, int}:
            raise ValueError(NO_ID)
        self._describe(ids, arms, "id")

    def _describe(self, ids: list[Arm], items: list[Any], id_field: str | None = None) -> bool:
        """Take each arm's raw features. Returns whether they were a plain table."""
        self.arms, self.keys, self.rows = ids, keys(ids), np.arange(len(ids))
        if not (plain := table(items, id_field)) and id_field:
            items = [{name: item[name] for name in item if name != id_field} for item in items]
        self.matrix, self.names = plain or sparse([*map(flatten, items)])
        return bool(plain)

    def __getstate__(self) -> dict[str, Any]:
        items = [*map(self.features, range(len(self.arms)))] if self.names else None
        return {"arms": self.arms, "items": items}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._describe(state["arms"], state["items"] or [{}] * len(state["arms"]))


def _check_size(size: int) -> None:
    if not 0 < size <= MAX_OFFER:
        raise ValueError(f"offer 1 to {MAX_OFFER:,} arms, not {size:,}")


def _listed(arms: Any) -> list[Arm]:
    if isinstance(arms, str) or not hasattr(arms, "__len__"):
        raise ValueError(f"the arms must be a list of ids, not {arms!r}")
    # A set's order differs from process to process, and so would a seeded draw.
    return sorted(arms, key=str) if isinstance(arms, (set, frozenset)) else list(arms)
