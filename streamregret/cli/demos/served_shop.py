"""`streamregret demo recommendations --serve`: the real service, and a simulated shop using it."""

import itertools
import json
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.client import HTTPConnection
from typing import Any

from streamregret.cli import INTERRUPTED
from streamregret.cli.commands import Flags, job_from
from streamregret.cli.demos.shoppers import BLIND_RATE, FAVOURITE_RATE, ITEMS, Shoppers
from streamregret.cli.summary import show
from streamregret.cli.terminal import say, say_where
from streamregret.export.http import bind
from streamregret.jobs.session import interrupting
from streamregret.runtime.errors import JobError
from streamregret.runtime.output.paths import output_path
from streamregret.serving.api import application
from streamregret.serving.service import Service

SECONDS = 20.0
PERIODS, VISITS = 12, 1000
"""The click rate is printed for each period, of this many visits."""
MEAN_DELAY, WAIT = 0.05, 0.25
MOST_STALENESS = 0.5
"""Past this the shop slows down, so that a slow machine tells the same story."""
MOST_LAG = VISITS
"""The visits from a decision until what it taught is in use. Recovering from the change of tastes
takes about three times as many, and must fit in the second half of the story."""
SHORTEST_GAP = (WAIT + MOST_STALENESS) / MOST_LAG
"""Between visits."""
ENDS = ("joined", "defaulted")
"""A decision's wait ends with a click or without one."""
SETTINGS = {
    "source": "-",
    "learner": "contextual-bandit",
    "join.window": WAIT,
    "join.default": 0,
    "checkpoint_every": 0.1,
}

INTRODUCTION = (
    "The real service, as `streamregret serve` runs it, with a SIMULATED shop as its client.\n"
    f"The shop registers {len(ITEMS)} items, and asks over HTTP which to show each customer.\n"
    "Clicks come late, and one in ten comes twice. Halfway, every customer's taste changes.\n"
    f"Random items would get {BLIND_RATE:.0%} of customers to click, and the best ones "
    f"{FAVOURITE_RATE:.0%}."
)
EXAMPLE = json.dumps({"context": {"customer": "tourist"}})


def serve_shop(flags: Flags, addresses: Sequence[str], stay: bool) -> int:
    seconds = flags.pop("seconds", SECONDS)
    with interrupting(), ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamregret-demo-"))
        job = job_from({**SETTINGS, "checkpoint": folder, **flags})
        if job.html:
            output_path(job.html, job)  # Better to fail now than after the story.
        server = stack.enter_context(bind(job.listen) if job.listen else bind(*addresses))
        if not server.address.is_loopback:
            raise JobError(f"the demo has no token, so it listens on loopback, not {job.listen}")
        say(f"{INTRODUCTION}\n")
        service = stack.enter_context(Service(job))
        stack.enter_context(closing(server)).start(application(service, True, None))
        connection = stack.enter_context(closing(HTTPConnection(str(server.address), server.port)))
        shoppers = Shoppers(partial(_send, connection), MEAN_DELAY)
        shoppers.register_items()
        say(f"Try it:    curl {server.url}/decide -d '{EXAMPLE}'")
        say_where(server.url)
        try:
            _play(shoppers, service, seconds)
        except KeyboardInterrupt:
            return INTERRUPTED
        finally:
            say("")
            show(service.status(), job)
        with suppress(KeyboardInterrupt):
            if stay:
                say("\nStill serving. Press Ctrl-C to stop.")
            while stay:
                time.sleep(3600)
    return 0


def _play(shoppers: Shoppers, service: Service, seconds: float) -> None:
    gap, due = seconds / (PERIODS * VISITS), time.monotonic()
    timetable = itertools.count(due, gap)
    say("customers  click rate")
    for period in range(PERIODS):
        if period == PERIODS // 2:
            shoppers.change_tastes()
            say("           Tastes change.")
        clicks = 0
        for _ in range(VISITS):
            clicks += shoppers.visit()
            shoppers.wait_until(due := max(next(timetable), due + SHORTEST_GAP))
            while service.staleness > MOST_STALENESS:
                due = _pause(shoppers, service)
        rate = clicks / VISITS
        say(f"{(period + 1) * VISITS:9,}  {rate:5.1%}  {'#' * round(100 * rate)}")
    while sum(Counter(service.status().outcomes)[end] for end in ENDS) < PERIODS * VISITS:
        _pause(shoppers, service)


def _pause(shoppers: Shoppers, service: Service) -> float:
    """Give the trainer a moment, and say when that ended."""
    if problem := service.status().problem:
        raise JobError(problem)
    shoppers.wait_until(end := time.monotonic() + 0.05)
    return end


def _send(connection: HTTPConnection, method: str, path: str, body: dict[str, Any]) -> Any:
    connection.request(method, path, json.dumps(body).encode())
    answer = (response := connection.getresponse()).read()
    if response.status >= 400:
        raise JobError(f"the service refused {path}: {answer.decode()}")
    return json.loads(answer or "null")
