"""What each column of a log is, and the decision that a row of them describes."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from streamregret.offpolicy.impression import NO_PROPENSITY, checked_propensity
from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.roles import fold, item_fields
from streamregret.runtime.job import Job
from streamregret.runtime.logs.decisions import Fields, LoggedDecision

ITEM, PROPENSITY, POSITION, OFFER = "item", "propensity", "position", "offer"
CHOICE, PROBABILITY, EXPECTED = CHALLENGERS = "choice", "probability", "expected"
ITEM_FEATURES, CONTEXT = "item features", "features"
PROPENSITY_NAMES = ("pscore", "propensity_score", "propensity", "propensities")
NO_SHOWN_ITEM = 'it does not say what was shown: give "item", or name the column with --item'
NO_ARMS = '"arms" is a list of ids, or of objects that each have an "id"'

Grouped = Mapping[str, Fields]
"""By role, each field under its short name. A role that takes one value has it under its rank."""


class LogFields:
    """Goes by the job's flags, or else by the usual names."""

    def __init__(self, job: Job) -> None:
        spellings = {
            OFFER: ["arms"],
            POSITION: [job.position] if job.position else [POSITION],
            PROPENSITY: [job.propensity] if job.propensity else [*PROPENSITY_NAMES],
            ITEM: item_fields(job),
        }
        self._single = {
            fold(name): (role, str(rank))
            for role, names in spellings.items()
            for rank, name in enumerate(names)
        }
        stem = re.escape(re.sub(r"(?i)[._ ]?id$", "", job.item or "") or ITEM)
        self._of_item = re.compile(rf"(?i)(?:{ITEM}|{stem})[._](.+)")
        self.role = functools.lru_cache(4096)(self._role)

    def _role(self, name: str) -> tuple[str, str]:
        """A column's role, and its name there."""
        head, _, rest = name.partition(".")
        if found := self._single.get(fold(name)):
            return found
        if rest and fold(head) in CHALLENGERS:
            return fold(head), rest
        match = self._of_item.fullmatch(name)
        return (ITEM_FEATURES, match[1]) if match else (CONTEXT, name)

    def named(self, role: str, names: Collection[str]) -> list[str]:
        return [name for name in names if self.role(name)[0] == role]

    def group(self, x: Mapping[str, Any]) -> Grouped:
        grouped: dict[str, Fields] = defaultdict(dict)
        for name, value in x.items():
            role, short = self.role(name)
            grouped[role][short] = value
        return grouped


def log_fields(job: Job, names: Collection[str]) -> LogFields | None:
    """None unless these are the columns of a log. A policy may get requests instead."""
    learner, fields = find_learner(job.learner), LogFields(job)
    if learner.decides and not (job.item or job.propensity):
        return fields if fields.named(ITEM, names) and fields.named(PROPENSITY, names) else None
    return None if learner.predicts else fields


def one(grouped: Grouped, role: str) -> Any:
    """The value of a role that takes one, from its most usual spelling."""
    return given[min(given)] if (given := grouped[role]) else None


def propensity_of(grouped: Grouped) -> Any:
    if (propensity := one(grouped, PROPENSITY)) is None:
        raise ValueError(f"{NO_PROPENSITY}. If its column has another name, give --propensity")
    return propensity


def logged_decision(grouped: Grouped) -> LoggedDecision:
    """A row shows one item, or a list of them with a list of propensities."""
    propensities = [*map(checked_propensity, _listed(propensity_of(grouped)))]
    items = [cells.text(item) or "" for item in _listed(one(grouped, ITEM))]
    if not propensities:
        raise ValueError(NO_PROPENSITY)
    if not all(items):
        raise ValueError(NO_SHOWN_ITEM)
    if not len(set(items)) == len(items) == len(propensities):
        raise ValueError("a list needs different items, and one propensity for each")
    offer = None if (arms := one(grouped, OFFER)) is None else read_offer(arms)
    if offer and (strays := [item for item in items if item not in offer]):
        raise ValueError(f'the item {cells.shown(strays[0])} was shown, and is not in "arms"')
    if len(items) > 1:
        shown, position = {item: offer[item] if offer else {} for item in items}, None
    else:
        shown = {items[0]: (offer[items[0]] if offer else {}) | grouped[ITEM_FEATURES]}
        position = _position(one(grouped, POSITION))
    return LoggedDecision(shown, propensities, grouped[CONTEXT], offer, position)


def read_offer(arms: Any) -> dict[str, Fields]:
    """Each arm's features by its id, from a mapping, or a list of ids or of objects."""
    offer: dict[Any, Fields] = {}
    if type(arms) is dict:
        offer = {cells.text(id): features or {} for id, features in arms.items()}
    for arm in arms if type(arms) is list else ():
        if type(arm) is dict:
            offer[cells.text(arm.get("id"))] = {n: v for n, v in arm.items() if n != "id"}
        else:
            offer[cells.text(arm)] = {}
    if not offer or None in offer:
        raise ValueError(f"{NO_ARMS}, not {cells.shown(arms)}")
    if len(offer) < len(arms):
        raise ValueError("an arm is on offer twice")
    return offer


def _listed(cell: Any) -> list[Any]:
    return cell if type(cell) is list else [cell]


def _position(cell: Any) -> int | None:
    if cell is None:
        return None
    if not ((place := cells.number(cell) or 0.0) >= 1 and place.is_integer()):
        raise ValueError(f"a position counts from 1, and cannot be {cells.shown(cell)}")
    return int(place)
