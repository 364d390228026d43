"""One order for the events of several partitions, however they happen to be fetched."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from streamregret.runtime.batches import Column, Events
from streamregret.runtime.ordering.lookahead import Lookahead
from streamregret.state import Stateful


class Merge(Stateful, tag="merge"):
    """Takes the earliest of the partitions' next events, the lower partition first in a tie.

    An event ranks no later than its successor, so one far-future time does not hold back the
    rest of its partition. Events with no time rank by offset.
    """

    _stored = "queues lookaheads"

    def __init__(self) -> None:
        self.queues: dict[int, deque[Events]] = {}
        self.lookaheads: dict[int, Lookahead] = {}

    def add(self, origin: int, events: Events, span: float | None = None) -> int:
        """With a `span` for its watermark, look ahead. Returns how many events were retimed."""
        if span is not None and origin not in self.lookaheads:
            self.lookaheads[origin] = Lookahead(span)
        ready, retimed = ([events], 0) if span is None else self.lookaheads[origin].add(events)
        self.queues.setdefault(origin, deque()).extend(ready)
        return retimed

    def backlog(self, origin: int) -> int:
        return sum(map(len, self.queues.get(origin, ())))

    def take(self, idle: Sequence[bool]) -> Iterator[Events]:
        """The events that none still unread could precede. Idle partitions are not waited for."""
        queues = [self.queues.setdefault(origin, deque()) for origin in range(len(idle))]
        for origin, lookahead in self.lookaheads.items():
            queues[origin] += lookahead.release() if idle[origin] else ()
        while len(queues) == 1 and queues[0]:
            yield queues[0].popleft()
        while events := _take_from_heads(queues, idle):
            yield events


def _take_from_heads(queues: Sequence[deque[Events]], idle: Sequence[bool]) -> Events | None:
    """Merge as much as can be of the first part in each queue."""
    ranks, horizon = {}, (math.inf, len(queues))
    for origin, queue in enumerate(queues):
        if len(queue) > 1 and len(queue[0]) == 1:
            queue.appendleft(Events.concatenate([queue.popleft(), queue.popleft()]))
        rank = _ranks(queue[0]) if queue else np.empty(0)
        if len(queue) > 1 or not idle[origin]:
            rank = rank[:-1]  # The last has no rank until its successor is known.
            if not rank.size:
                return None
            horizon = min(horizon, (rank[-1], origin))
        ranks[origin] = rank
    parts, taken = [], []
    for origin, rank in ranks.items():
        if count := int(rank.searchsorted(horizon[0], "right" if origin <= horizon[1] else "left")):
            head = queues[origin].popleft()
            if count < len(head):
                queues[origin].appendleft(head[count:].compact())
            parts.append(head[:count])
            taken.append(rank[:count])
    if len(parts) < 2:
        return parts[0] if parts else None
    return Events.concatenate(parts)[np.concatenate(taken).argsort(kind="stable")]


def _ranks(events: Events) -> Column:
    times = events.offsets.astype(float)
    if events.clock is not None:
        times = np.where(np.isnan(events.clock), times, events.clock)
    times[:-1] = np.minimum(times[:-1], times[1:])
    return np.maximum.accumulate(times)
