"""Waits on a slow iterator in a thread."""

import queue
import threading
from collections.abc import Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Ahead(Generic[Item]):
    """Draws up to `depth` items before they are asked for. None of them may be None.

    >>> ahead, taken = Ahead(iter("abc"), depth=2), []
    >>> while not ahead.finished:
    ...     taken += ahead.take(timeout=None)
    >>> taken
    ['a', 'b', 'c']
    """

    def __init__(self, items: Iterator[Item], depth: int) -> None:
        self.finished = False
        self._arrived: queue.Queue[Item | None] = queue.Queue(depth)
        self._ended = False
        self._error: Exception | None = None
        threading.Thread(target=self._draw, args=[items], daemon=True).start()

    def take(self, timeout: float | None) -> list[Item]:
        """All that has arrived, once something has. An error follows the items before it."""
        if self._ended:
            if self._error:
                raise self._error
            self.finished = True
            return []
        try:
            arrived = [self._arrived.get(timeout=timeout)]
        except queue.Empty:
            return []
        arrived += [self._arrived.get() for _ in range(self._arrived.qsize())]
        self._ended = arrived[-1] is None
        return [item for item in arrived if item is not None]

    def _draw(self, items: Iterator[Item]) -> None:
        try:
            for item in items:
                self._arrived.put(item)
        except Exception as error:
            self._error = error
        self._arrived.put(None)
