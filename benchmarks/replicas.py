"""Eight replicas and a trainer on a broker, beside one shared policy, in a drifting shop.

The shop runs in real time, at 400 decisions a second. It has 20 items and three kinds of customer.
Each kind clicks one item 30% of the time and the others 5 to 10%, and changes its favourite four
times. A click comes half a second later on average, at any replica, and one in ten comes twice.
Every decision waits two seconds. Clicks earned are expected ones.

The shared policy meets the same customers in this process, and hears each reward as its wait ends.
With kills, a replica is killed for good a third of the way in, and the trainer is killed and
started again two thirds of the way in.

The log is on the broker, and the snapshots are in a directory. In a topic they defeat noida-db:
after an aborted transaction it hides committed records, and it puts no limit on a fetch.
"""

import contextlib
import heapq
import http.client
import random
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator

import streamregret as sr
from benchmarks.broker import Noida
from benchmarks.harness import Options, Table
from benchmarks.servers import wait_for
from benchmarks.services import service, trainer

ITEMS, KINDS, REGIMES = [f"item-{n}" for n in range(20)], ("new", "casual", "loyal"), 5
PER_SECOND, WAIT, MEAN_DELAY = 400, 2.0, 0.5


def customers(count, seed):
    """Each one's kind, click rates, luck and delay."""
    luck = random.Random(seed)
    for _ in range(REGIMES):
        rates = {kind: {item: luck.uniform(0.05, 0.1) for item in ITEMS} for kind in KINDS}
        for kind in KINDS:
            rates[kind][luck.choice(ITEMS)] = 0.3
        for kind in luck.choices(KINDS, k=count // REGIMES):
            yield kind, rates[kind], luck.random(), min(luck.expovariate(1 / MEAN_DELAY), WAIT / 2)


def shared(count, world, seed):
    policy, waiting, earned = sr.AdaptiveContextualBandit(seed=seed), deque(), 0.0
    for kind, rates, luck, _ in customers(count, world):
        decision = policy.decide(ITEMS, {"kind": kind})
        earned += rates[decision.arm]
        waiting.append((decision.id, luck < rates[decision.arm]))
        if len(waiting) > WAIT * PER_SECOND:
            policy.reward(*waiting.popleft())
    return earned


def ask(replicas, path, **fields):
    """As a load balancer would: of any replica, and of another if that one is down."""
    while True:
        with contextlib.suppress(OSError, http.client.HTTPException):
            status, answer = random.choice(replicas).post(path, **fields)
            if status < 300:
                return answer


def play(replicas, count, world, events):
    """The clicks earned, and how many were acknowledged."""
    start, due, earned, clicked = time.monotonic(), [], 0.0, set()

    def send_clicks(until):
        while due and due[0][0] <= until:
            ask(replicas, "/reward", id=(id := heapq.heappop(due)[1]), reward=1)
            clicked.add(id)

    for n, (kind, rates, luck, delay) in enumerate(customers(count, world)):
        time.sleep(max(start + n / PER_SECOND - time.monotonic(), 0))
        if n in events:
            threading.Thread(target=events[n]).start()
        decision = ask(replicas, "/decide", arms=ITEMS, context={"kind": kind})
        earned += (rate := rates[decision["arms"][0]])
        for _ in range((luck < rate) + (luck < rate / 10)):
            heapq.heappush(due, (time.monotonic() + delay, decision["id"]))
        send_clicks(time.monotonic())
    send_clicks(float("inf"))
    return earned, len(clicked)


def replicated(count, world, kills):
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        broker = stack.enter_context(contextlib.closing(Noida(folder)))
        log = broker.url(broker.topic(4))
        flags = ["--learner", "contextual-bandit", "--checkpoint", f"{folder}/snapshots"]
        flags += ["--wait", WAIT, "--default-label", 0]
        learner = stack.enter_context(trainer(log, *flags))
        replicas = [stack.enter_context(service("--log", log, *flags)) for _ in range(8)]
        events = {
            count // 3: replicas[0].kill,
            2 * count // 3: lambda: (learner.kill(), learner.start()),
        }
        earned, acknowledged = play(replicas, count, world, events if kills else {})
        wait_for(lambda: learner.metric("rounds_total") >= count)
        wait_for(lambda: not learner.metric("join_pending"))
        return earned, acknowledged, int(learner.metric("counted", what="rewarded"))


def rows(count):
    for world, kills in enumerate([False, True, False, False]):
        earned, *rewards = replicated(count, world, kills)
        alone = sum(shared(count, world, seed) for seed in range(3)) / 3
        yield world + 1, "yes" if kills else "no", earned, alone, earned / alone, *rewards


def run(options: Options) -> Iterator[Table]:
    count = PER_SECOND * (400 if options.full else 150)
    columns = ["shop", "kills", "replicas", "one policy", "ratio"]
    columns += ["rewards acknowledged", "rewards learnt"]
    yield Table(f"Clicks in {count:,} decisions", columns, rows(count))
