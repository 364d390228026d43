"""All the streams at once: the worst state, how many are in each, and a page of their list."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from streamregret.export.reader import ReportReader
from streamregret.regret.report import Report, Standing
from streamregret.regret.report.ranking import STATES, URGENT, worst_first
from streamregret.regret.report.verdict import State
from streamregret.runtime.status import Status

FEWEST_ROWS, MOST_ROWS = 15, 200
"""A page of a list grows between these, to hold every row that is urgent."""


class Sheet(NamedTuple):
    """One page of a list."""

    rows: Sequence[tuple[Hashable, Standing]]
    found: int
    page: int = 1
    pages: int = 1


class Overview:
    def __init__(self, reader: ReportReader, status: Status) -> None:
        self._reader, self._status = reader, status
        self.ranking, self.total = reader.ranking(status), reader.total(status)
        self.counts = Counter(each.headline.state for each in self.ranking.values())
        self._urgent = sum(self.counts[state] for state in URGENT)
        self.state = self.state_with(None)

    def state_with(self, shown: Report | None) -> State:
        """The worst of the streams, the total, and a report that may be newer than the ranking."""
        states = [*self.counts, *(each.headline.state for each in (self.total, shown) if each)]
        return min(states, key=STATES.index, default="undecided")

    def has_stopped(self, stream: str) -> bool:
        """An urgent state stands when its stream stops, so "stale" is not the only sign."""
        ranked = self.ranking.get(stream)
        return bool((ranked and ranked.headline.reason) or self._reader.idle(self._status, stream))

    @property
    def stopped(self) -> int:
        urgent = itertools.islice(self.ranking, self._urgent)
        return self.counts["stale"] + sum(map(self.has_stopped, urgent))

    def find(self, search: str, page: str, keep: str | None) -> Sheet:
        """The streams whose names hold `search` in any case, and the one to `keep` regardless."""
        part, size = search.strip().casefold(), _page_size(self._urgent)
        found = [n for n in self.ranking if part in n.casefold()] if part else [*self.ranking]
        pages = max(math.ceil(len(found) / size), 1)
        number = min(max(int(page), 1), pages) if page.isdecimal() and len(page) < 10 else 1
        names = found[(number - 1) * size : number * size]
        if keep in self.ranking and keep not in names:
            names.append(keep)
        return Sheet([(name, self.ranking[name]) for name in names], len(found), number, pages)


def ranked_segments(report: Report) -> Sheet:
    """The worst of a report's segments."""
    standings = {str(name): part.standing() for name, part in report.segments.items()}
    urgent = sum(each.headline.state in URGENT for each in standings.values())
    return Sheet([*worst_first(standings).items()][: _page_size(urgent)], len(standings))


def _page_size(urgent: int) -> int:
    return min(max(urgent, FEWEST_ROWS), MOST_ROWS)
