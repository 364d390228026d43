"""The decisions that wait for their rewards, within a limit."""

from collections import OrderedDict
from collections.abc import Hashable

from streamregret.bandit.decisions import Draw
from streamregret.bandit.keys import digest
from streamregret.state import Stateful


class WaitingDraws(Stateful, tag="waiting draws"):
    """Draws by id. Past a limit they are thinned at random, the more the longer they have waited.

    Dropping the oldest would let none last a wait that is longer than the limit, and dropping the
    newest would let those that never get a reward fill it for good. So there is a row of queues,
    and the oldest draw of the longest one either expires or moves on to the next, on the toss of a
    coin. Each queue covers twice the time of the one before, and some draws outlast any wait.
    """

    _stored = "queues count tosses"

    def __init__(self) -> None:
        self.queues: list[OrderedDict[Hashable, Draw]] = [OrderedDict()]
        self.count = self.tosses = 0

    def get(self, id: Hashable) -> Draw | None:
        for queue in self.queues:
            if id in queue:
                return queue[id]
        return None

    def add(self, id: Hashable, draw: Draw, limit: int) -> int:
        """Returns how many expired to make room."""
        self.queues[0][id] = draw
        self.count += 1
        if (excess := self.count - limit) <= 0:
            return 0
        while self.count > limit:
            self._thin()
        return excess

    def remove(self, id: Hashable) -> None:
        for queue in self.queues:
            if queue.pop(id, None):
                self.count -= 1
                return

    def _thin(self) -> None:
        queues = self.queues
        _, longest = max((len(queue), level) for level, queue in enumerate(queues))
        id, draw = queues[longest].popitem(last=False)
        self.tosses += 1
        if digest(self.tosses) % 2:  # Taking turns could fall in step with the traffic.
            self.count -= 1
        elif longest + 1 < len(queues):
            queues[longest + 1][id] = draw
        else:
            queues.append(OrderedDict({id: draw}))
        while len(queues) > 1 and not queues[-1]:
            queues.pop()
