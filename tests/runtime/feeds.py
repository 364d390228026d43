"""Seeded events, and a source that cuts them into batches at random."""

import csv
import json
import random

import numpy as np

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.job import load_job
from streamregret.runtime.protocols import Assignment, Source
from streamregret.runtime.runner import Runner


def rounds(count, keys=1, seed=0):
    """Whole rounds, one a second, with a best candidate that changes."""
    rng = random.Random(seed)
    for t in range(count):
        y = rng.gauss(10, 2)
        errors = {name: rng.gauss(0, 1 + (t // 50 + i) % 3) for i, name in enumerate("abc")}
        forecasts = {name: round(y + error, 3) for name, error in errors.items()}
        roles = {"time": t, "id": f"r{t}", "shop": f"shop-{rng.randrange(keys)}"}
        yield roles | forecasts | {"y": round(y, 3)}


def apart(whole, seed=0):
    """Predictions and labels as separate events. Labels come early, late, twice or never."""
    rng, events = random.Random(seed), []
    for event in whole:
        events.append({name: value for name, value in event.items() if name != "y"})
        for _ in range(rng.choice([0, 1, 1, 1, 1, 2])):
            label = {name: event[name] for name in ("id", "shop", "y")}
            events.append(label | {"time": event["time"] + rng.uniform(-2, 14)})
    return sorted(events, key=lambda event: event["time"])


class Logs(Source):
    """One list of events for each partition. `after_poll` is called with the polls so far."""

    def __init__(self, *logs, seed=0, largest=200, after_poll=None):
        self.logs = [
            [json.dumps(e).encode() if isinstance(e, dict) else e for e in log] for log in logs
        ]
        self.at = [0] * len(logs)
        self.rng, self.largest = random.Random(seed), largest
        self.after_poll, self.polls = after_poll, 0

    def assignment(self):
        return Assignment(tuple(Partition("log", n) for n in range(len(self.logs))), len(self.logs))

    def seek(self, partition, offset):
        self.at[partition.number] = max(0, (offset or 0) - self.rng.randrange(3))

    def caught_up(self, partition):
        return self.at[partition.number] == len(self.logs[partition.number])

    def poll(self):
        n = self.rng.randrange(len(self.logs))
        records = self.logs[n][self.at[n] : self.at[n] + self.rng.randint(1, self.largest)]
        offsets = np.arange(self.at[n], self.at[n] + len(records))
        self.at[n] += len(records)
        self.finished = all(map(self.caught_up, self.assignment().partitions))
        self.polls += 1
        if self.after_poll:
            self.after_poll(self.polls)
        return [Batch(Partition("log", n), offsets, records)] if records else []


class Paced(Logs):
    """A live stream, which pauses after some of its batches."""

    def __init__(self, *logs, pauses=1.0, **settings):
        super().__init__(*logs, **settings)
        self.pauses, self.paused = pauses, True

    def poll(self):
        self.paused = not self.paused and self.rng.random() < self.pauses
        if not self.paused:
            return super().poll()
        if self.after_poll:
            self.after_poll(self.polls)
        return []


def job(**settings):
    return load_job(None, {"source": "log"} | settings)


def run(source, **settings):
    """Run over an address or a `Source`."""
    if isinstance(source, Source):
        return Runner(job(**settings), source).run()
    return Runner(job(source=source, **settings)).run()


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def write_lines(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return str(path)


def write_table(path, events):
    events = list(events)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for event in events for name in event))
        writer.writeheader()
        writer.writerows(events)
    return str(path)
