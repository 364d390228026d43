"""Gives the decisions of any log in one form, with all that is known of their items."""

import functools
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

_NO_ITEMS = Catalogue()
_context = msgspec.json.Decoder(Fields | None).decode


class LogReader:
    """With `features` false, a decision may lack its position, context and items' features."""

    def __init__(self, job: Job, features: bool = True) -> None:
        self.job, self.features, self.fields = job, features, LogFields(job)
        self._offer: tuple[Any, dict[str, Fields] | None] = None, None
        """The service's latest offer, after what it came of."""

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
        return logged_decision(grouped).described(self.items)

    def of_record(
        self, record: LoggedDecision | DecisionRecord, catalogue: Catalogue | None = None
    ) -> LoggedDecision:
        """From dsjson, or from the service's own log."""
        if isinstance(record, LoggedDecision):
            return record.described(self.items)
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

    def _offered(self, encoded: bytes, catalogue: Catalogue) -> dict[str, Fields] | None:
        if (source := (encoded, catalogue, catalogue.revision)) != self._offer[0]:
            arms = msgspec.json.decode(encoded)
            arms = [*catalogue] if arms is None else arms
            offer = read_offer(arms) if arms else None
            if offer and self.features and len(catalogue):
                offer = {id: own or catalogue.features(id) for id, own in offer.items()}
            self._offer = source, offer
        return self._offer[1]
