"""The HTTP service's speed beside Vowpal Wabbit's behind the same server, and its latency.

A request has 10 user features, and asks for 5 of 50 items that have 5 features each, drawn anew
from 500. A client keeps 16 connections busy. CPU time is the whole
process's: for ours, that has the log, the trainer and its checkpoints. "Learning" has a wait of
one second and a click on one list in ten. A replica's trainer and broker are other processes.

Latency is on one connection, at 500 requests a second. When busy, the service checkpoints and
reloads twice a second, and another process scrapes it four times a second.
"""

import contextlib
import functools
import itertools
import json
import multiprocessing
import random
import socket
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.broker import Noida, new_name
from benchmarks.harness import Options, Table
from benchmarks.services import Client, Program, service, trainer

POLICY = "--learner", "contextual-bandit", "--default-label", 0
luck = random.Random(0)


def features(prefix, count):
    return {f"{prefix}{i}": round(luck.gauss(0, 1), 4) for i in range(count)}


ITEMS = {f"item-{n}": features("i", 5) for n in range(500)}


def post(path, body):
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
    return head.encode() + data


def requests(registered=False):
    offers = (luck.sample([*ITEMS], 50) for _ in range(1000))
    offers = offers if registered else ([{"id": i, **ITEMS[i]} for i in ids] for ids in offers)
    return [post("/decide", {"arms": o, "context": features("u", 10), "k": 5}) for o in offers]


def load(program, asked, seconds, clicks=False, pause=0.0, connections=1):
    """Each decision's latency. Every connection is sent a request, and then all are read."""
    latencies, end, asked = [], time.perf_counter() + seconds, itertools.cycle(asked)
    with contextlib.ExitStack() as stack:
        lines = [stack.enter_context(Line(program.port)) for _ in range(connections)]
        while (start := time.perf_counter()) < end:
            for line in lines:
                line.sendall(next(asked))
            for line in lines:
                answer = line.answer()
                latencies.append(time.perf_counter() - start)
                if clicks and luck.random() < 0.1:
                    answer = json.loads(answer)
                    line.sendall(
                        post("/reward", {"id": answer["id"], "reward": answer["arms"][:1]})
                    )
                    line.answer()
            if pause:
                time.sleep(max(start + pause - time.perf_counter(), 0))
    return latencies


class Line(socket.socket):
    def __init__(self, port):
        super().__init__()
        self.connect(("127.0.0.1", port))
        self.file = self.makefile("rb")

    def answer(self):
        status = self.file.readline()
        assert b" 20" in status, status
        headers = dict(header.split(b":", 1) for header in iter(self.file.readline, b"\r\n"))
        return self.file.read(int(headers[b"content-length"]))


def rate(program, seconds, registered=False, clicks=False, settling=6):
    """Decisions for each second of CPU time, once a trainer has caught up."""
    asked = requests(registered)
    if registered:
        program.send("PUT", "/items", ITEMS)
    load(program, asked, 3, clicks, connections=16)
    time.sleep(settling)
    before = program.cpu_seconds()
    count = len(load(program, asked, seconds, clicks, connections=16))
    time.sleep(settling)
    return count / (program.cpu_seconds() - before)


@contextlib.contextmanager
def whole(*flags):
    with (
        tempfile.TemporaryDirectory() as state,
        service(*POLICY, "--checkpoint", state, *flags) as s,
    ):
        yield s


@contextlib.contextmanager
def replica(*flags):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Noida(folder)) as broker:
        log = broker.url(broker.topic())
        flags = *POLICY, "--checkpoint", broker.url(new_name()), *flags
        with trainer(log, *flags), service("--log", log, *flags) as started:
            yield started


@functools.cache
def wabbit(seconds, registered, learns, slots):
    flags = *["--learn"] * learns, *["--slots"] * slots
    with Program(sys.executable, "-m", "benchmarks.wabbit_service", *flags) as peer:
        return rate(peer, seconds, registered, settling=0)


def speeds(seconds):
    for name, start, wait, registered, learns in [
        ("one process, items in the request", whole, "10m", False, False),
        ("one process, registered items", whole, "10m", True, False),
        ("one process, deciding and learning", whole, "1s", False, True),
        ("a replica, items in the request", replica, "10m", False, False),
    ]:
        with start("--wait", wait) as program:
            ours = rate(program, seconds, registered, learns)
        peers = [wabbit(seconds, registered, learns, slots) for slots in (True, False)]
        yield name, ours, *peers, *(ours / peer for peer in peers)


NO_PATIENCE = "--set", "serving.patience=0"


def scrape(port):
    client = Client(port)
    while True:
        client.send("GET", "/metrics")
        time.sleep(0.25)


def latencies(seconds):
    for name, start, flags in [
        ("one process", whole, ()),
        ("a replica", replica, ()),
        ("a replica, patience 0", replica, NO_PATIENCE),
    ]:
        row = []
        for busy in False, True:
            with start("--wait", "1s", "--checkpoint-every", 0.5 if busy else 600, *flags) as ours:
                scraper = multiprocessing.Process(target=scrape, args=[ours.port], daemon=True)
                if busy:
                    scraper.start()
                load(ours, asked := requests(), 5, True, 0.002)
                row += [*1000 * np.percentile(load(ours, asked, seconds, True, 0.002), [50, 99])]
                if busy:
                    scraper.kill()
        yield name, *row, row[3] / row[1]


def run(options: Options) -> Iterator[Table]:
    seconds = 30 if options.full else 10
    columns = ["service", "ours", "Wabbit, slots", "Wabbit, sampled", "over slots", "over sampled"]
    yield Table("Decisions a CPU-second, over HTTP", columns, speeds(seconds))
    columns = ["service", "quiet: median", "99th", "busy: median", "99th", "ratio of the 99th"]
    yield Table("Milliseconds for a decision, over HTTP", columns, latencies(seconds))
