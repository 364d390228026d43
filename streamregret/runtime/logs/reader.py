"""Gives the decisions of any log in one form, with all that is known of their items."""

import functools
import logging
from collections.abc import Mapping
from typing import Any

import msgspec

from streamregret.bandit.catalogue import Catalogue
from streamregret.offpolicy.impression import checked_propensity
from streamregret.runtime.decode import cells
from streamregret.runtime.job import Job
from streamregret.runtime.logs.decisions import Fields, LoggedDecision
from streamregret.runtime.logs.fields import (
    ITEM,
    POSITION,
    PROPENSITY,
    Grouped,
    LogFields,
    logged_decision,
    read_offer,
)
from streamregret.runtime.logs.item_file import read_items
from streamregret.runtime.logs.records import DecisionRecord

log = logging.getLogger("streamregret")

TELLING = 100
"""If so many decisions show no item of the job's file, its ids are probably written otherwise."""
_NO_ITEMS = Catalogue()
_context = msgspec.json.Decoder(Fields | None).decode


class LogReader:
    """With `features` false, a decision may lack its position, context and items' features."""

    def __init__(self, job: Job, features: bool = True) -> None:
        self.job, self.features, self.fields = job, features, LogFields(job)
        self._offer: tuple[Any, dict[str, Fields] | None] = None, None
        """The service's latest offer, after what it came of."""
        self._strangers: int | None = 0
        """The decisions so far, or None once one has shown an item of the job's file."""

    @functools.cached_property
    def items(self) -> Mapping[str, Fields]:
        """Those of the job's file."""
        return read_items(self.job)

    def is_logged(self, x: Fields) -> bool:
        """Whether an event that a policy is given is a row of a log, and not a request."""
        found = {self.fields.role(name)[0] for name in x} & {ITEM, PROPENSITY}
        return len(found) == 2 or bool(found and (self.job.item or self.job.propensity))

    def of_row(self, grouped: Grouped) -> LoggedDecision:
        if not self.features:
            grouped[POSITION].clear()
        return self._described(logged_decision(grouped))

    def of_record(
        self, record: LoggedDecision | DecisionRecord, catalogue: Catalogue | None = None
    ) -> LoggedDecision:
        """From dsjson, or from the service's own log."""
        if isinstance(record, LoggedDecision):
            return self._described(record)
        try:
            offer = self._offered(bytes(record.offer), catalogue or _NO_ITEMS)
            context = _context(record.context) if self.features else None
        except RecursionError:
            raise ValueError("its offer or its context is nested too deeply") from None
        ids = [cells.text(arm) or "" for arm in record.arms]
        shown = {id: (offer or {}).get(id, {}) for id in ids}
        if not 0 < len(shown) == len(ids) == len(record.propensities):
            raise ValueError("a decision needs different arms, and one propensity for each")
        propensities = [*map(checked_propensity, record.propensities)]
        return LoggedDecision(shown, propensities, context or {}, offer).described(self.items)

    def _described(self, decision: LoggedDecision) -> LoggedDecision:
        if self.items and self._strangers is not None:
            known = not self.items.keys().isdisjoint(decision.shown)
            self._strangers = None if known else self._strangers + 1
            if self._strangers == TELLING:
                log.warning(
                    "None of the first %d decisions shows an item of %s. It has ids such as %s, "
                    "and the log has %s.",
                    TELLING,
                    self.job.items,
                    *(cells.shown(next(iter(ids))) for ids in (self.items, decision.shown)),
                )
        return decision.described(self.items)

    def _offered(self, encoded: bytes, catalogue: Catalogue) -> dict[str, Fields] | None:
        if (source := (encoded, catalogue, catalogue.revision)) != self._offer[0]:
            arms = msgspec.json.decode(encoded)
            arms = [*catalogue] if arms is None else arms
            offer = read_offer(arms) if arms else None
            if offer and self.features and len(catalogue):
                offer = {id: own or catalogue.features(id) for id, own in offer.items()}
            self._offer = source, offer
        return self._offer[1]
