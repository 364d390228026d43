"""A simulated shop, as a client of the service: it asks what to show, and reports late clicks."""

import heapq
import random
import time
from collections.abc import Callable
from typing import Any

KINDS = ("sandals", "umbrella", "socks", "hat")
ITEMS = {f"{colour} {kind}": {"kind": kind} for kind in KINDS for colour in ("red", "blue", "grey")}
CUSTOMERS = ("tourist", "commuter", "student")
FAVOURITE_RATE, OTHER_RATE = 0.30, 0.05
BLIND_RATE = OTHER_RATE + (FAVOURITE_RATE - OTHER_RATE) / len(KINDS)
"""What showing items at random would earn."""
REPEATED = 0.1

Send = Callable[[str, str, dict[str, Any]], Any]
"""Takes a request's method, path and body, and gives the answer."""


class Shoppers:
    """Each type of customer has a favourite kind of item, which the service is not told.

    Parameters
    ----------
    send
        Makes a request of the service.
    mean_delay
        The seconds between an item being shown and its click.
    """

    def __init__(self, send: Send, mean_delay: float) -> None:
        self._send, self._mean_delay = send, mean_delay
        self._rng = random.Random(1)
        self._favourites = dict(zip(CUSTOMERS, KINDS, strict=False))
        self._clicks: list[tuple[float, str]] = []
        """Those still to come, each with its time and its decision's id."""

    def register_items(self) -> None:
        self._send("PUT", "/items", ITEMS)

    def change_tastes(self) -> None:
        self._favourites = {
            customer: KINDS[KINDS.index(kind) - 1] for customer, kind in self._favourites.items()
        }

    def visit(self) -> bool:
        """Show one customer an item, and say whether they will click it."""
        rng = self._rng
        customer = rng.choice(CUSTOMERS)
        request = {"arms": [*ITEMS], "context": {"customer": customer}}
        decision = self._send("POST", "/decide", request)
        liked = ITEMS[decision["arms"][0]]["kind"] == self._favourites[customer]
        if rng.random() >= (FAVOURITE_RATE if liked else OTHER_RATE):
            return False
        for _ in range(1 + (rng.random() < REPEATED)):
            due = time.monotonic() + rng.expovariate(1 / self._mean_delay)
            heapq.heappush(self._clicks, (due, decision["id"]))
        return True

    def wait_until(self, moment: float) -> None:
        """Report the clicks that come until then, by the clock of `time.monotonic`."""
        while self._clicks and self._clicks[0][0] <= max(moment, time.monotonic()):
            due, id = heapq.heappop(self._clicks)
            _sleep_until(due)
            self._send("POST", "/reward", {"id": id, "reward": 1})
        _sleep_until(moment)


def _sleep_until(moment: float) -> None:
    if (seconds := moment - time.monotonic()) > 0:
        time.sleep(seconds)
