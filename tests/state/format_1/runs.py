"""Runs of the command that leave a checkpoint directory, and the seeded events that they read."""

import contextlib
import csv
import io
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from streamregret.cli import main

START = 1_700_000_000
ITEMS = ["hat", "cap", "scarf", "glove"]
SHOPS = ["oslo", "bergen", "tromso"]
BAD_RECORDS = ["not json", '{"time": 1700000030, "id": "bad", "shop": "oslo", "y": "oops"}']


def command(*arguments):
    """Run the command in this process, and return the JSON that it prints."""
    out, errors = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        status = main([*arguments, "--json"])
    assert status == 0, errors.buffer.getvalue().decode()
    return json.loads(out.buffer.getvalue())


def forecasts(rng, t):
    """Three forecasts and their label. The best one changes every 25 rounds."""
    y = round(rng.gauss(10, 2), 1)
    spreads = {name: 1 + (t // 25 + i) % 3 for i, name in enumerate("abc")}
    return {name: round(rng.gauss(y, spread), 1) for name, spread in spreads.items()}, y


def gappy(rng, t):
    """Beside the candidates, which come and go, there is a row number and some text."""
    x, y = forecasts(rng, t)
    x |= {"nr": t, "note": "fine", "late": round(y + t % 3, 1) if t > 40 else None}
    return x | ({"b": "broken"} if t % 17 == 16 else {}), y


def chances(rng, t):
    x, y = forecasts(rng, t)
    return {name: round(min(max(p / 20, 0.02), 0.98), 2) for name, p in x.items()}, int(y > 10)


def odds(rng, t):
    """Two candidates with a probability for each class, and one that votes."""
    y = rng.choice("HDA")
    guesses = [y if rng.random() < skill else rng.choice("HDA") for skill in (0.7, 0.3, 0.5)]
    x = {
        name: {c: 0.6 if c == guess else 0.2 for c in "HDA"}
        for name, guess in zip("ab", guesses, strict=False)
    }
    return x | {"pundit": guesses[-1]}, y


def numbers(rng, t):
    x = {name: round(rng.gauss(0, 1), 2) for name in "uv"}
    return x, round(x["u"] + x["v"] / 2 + rng.gauss(0, 0.1), 2)


def texts(rng, t):
    x, y = numbers(rng, t)
    town = rng.choice(["Bath", "Hull", "York"])
    return x | {"town": town, "words": [f"word {rng.randrange(9)}"]}, y + (town == "Bath")


def text_classes(rng, t):
    x, y = texts(rng, t)
    return x, "low" if y < -0.3 else "high" if y > 0.8 else "middle"


def impressions(rng, t):
    item = rng.choice(ITEMS)
    x = {"item": item, "propensity": 0.25, "choice": {"hats": "hat"}, "probability": {"even": 0.25}}
    return x, int(rng.random() < (0.7 if item == "hat" else 0.2))


def ranked_impressions(rng, t):
    x, y = impressions(rng, t)
    x |= {"position": 1 + t % 2, "choice": {"hats": ["hat", "cap"]}}
    return x | {"expected": dict.fromkeys(ITEMS, 0.25)}, y


def requests(rng, t):
    return {"arms": ITEMS[: 3 + t % 2]}, int(rng.random() < 0.4)


def slates(rng, t):
    arms = [{"id": item, "price": 3 * len(item)} for item in ITEMS]
    return {"arms": arms, "k": 2, "weather": ["sun", "snow"][t % 2]}, [rng.choice(ITEMS)]


def whole(rows, count=120, shops=SHOPS):
    """One event for each round, a second apart."""
    rng, events = random.Random(0), []
    for t in range(count):
        x, y = rows(rng, t)
        events.append({"time": START + t, "id": f"r{t}", "shop": rng.choice(shops), **x, "y": y})
    return events


def apart(rounds):
    """Predictions and labels as separate events. Labels come early, late, twice or never."""
    rng, events = random.Random(1), []
    for event in rounds:
        events.append({name: value for name, value in event.items() if name != "y"})
        for _ in range(rng.choice([0, 1, 1, 1, 1, 2])):
            label = {name: event[name] for name in ("id", "shop", "y")}
            events.append(label | {"time": round(event["time"] + rng.uniform(-2, 14), 1)})
    return sorted(events, key=lambda event: event["time"])


def halves(events):
    """The events before the checkpoint, and those after it."""
    return events[: len(events) * 3 // 5], events[len(events) * 3 // 5 :]


def joined(rows, **settings):
    """Halves of `apart`. The first ends in a label whose prediction starts the second."""
    *rounds, last = whole(rows, **settings)
    before, after = halves(apart(rounds))
    early = last | {"id": "early", "time": before[-1]["time"]}
    before.append({name: early[name] for name in ("time", "id", "shop", "y")})
    return before, [{name: value for name, value in early.items() if name != "y"}, *after]


def with_rejects(parts):
    return [[*part[:20], *BAD_RECORDS, *part[20:]] for part in parts]


def idling():
    """One shop falls silent long before the checkpoint, and another just before it."""
    events = whole(forecasts)
    for first, shop in (5, "gone"), (58, "going"), (115, "gone"):
        for event in events[first : first + 4]:
            event["shop"] = shop
    return halves(apart(events))


def leaping():
    """The last event before the checkpoint is far ahead, so it waits for the next one."""
    before, after = halves(whole(forecasts))
    before[-1]["time"] += 10**7
    return before, after


def encode(event):
    return event if isinstance(event, str) else json.dumps(event)


def rows_of(path):
    """The rows of an output file, with numbers and JSON cells decoded."""
    lines = path.read_text().splitlines()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in lines]
    return [{name: _cell(text) for name, text in row.items()} for row in csv.DictReader(lines)]


def _cell(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


@dataclass
class Run:
    """A run in the working directory. Its paths are relative, since a checkpoint holds them."""

    flags: str
    events: Callable
    """Gives the events before the checkpoint, and those after it."""
    source: str = "events.jsonl"
    config: str = ""
    torn: bool = False
    """Whether the input ends in half a line, which stops the checkpoint before the input's end."""

    def write(self, grown):
        """Write the input as it is at the checkpoint, or as it is later."""
        before, after = self.events()
        events = [*before, *after] if grown else before
        files = {self.source: events}
        if "--labels" in self.flags:
            files = {self.source: [event for event in events if "y" not in event]}
            files["labels.jsonl"] = [event for event in events if "y" in event]
        for name, part in files.items():
            lines = [encode(event) for event in part]
            if name.endswith(".csv"):
                cells = [part[0].keys(), *(event.values() for event in part)]
                lines = [",".join("" if c is None else str(c) for c in row) for row in cells]
            tail = encode(after[0])[:15] if self.torn and not grown else ""
            Path(name).write_text("".join(f"{line}\n" for line in lines) + tail)
        Path("job.toml").write_text(self.config)
        Path("key").write_text("a key for the examples")

    def run(self):
        # No checkpoint falls due on the way, so a slow machine writes the same `weights`.
        flags = f"--config job.toml --checkpoint state --checkpoint-every 5m {self.flags}"
        return command("run", self.source, *flags.split())

    def report(self):
        return command("report", "state", "--config", "job.toml")

    def outputs(self):
        names = [flag for flag in self.flags.split() if flag.startswith("out-")]
        return {name: rows_of(Path(name)) for name in names}


SIGNED = 'signing_key = {file = "key"}\n'
ONE = "--id id --ignore shop --window 20 --output out-rows.jsonl"
KEYED = "--id id --key shop --window 20 --output out-rows.jsonl"
WAIT = "--wait 10s --grace 2s"
CLICKS = f"{WAIT} --default-label 0"
REJECTS = "--dead-letter out-rejects.jsonl"
EVERY_SETTING = """
switches = 2
use = ["c"]

[alert]
margin = 0.1
budget = "1d"
block = 8

[options]
comparisons = {path_budget = 3, swap = true}

[limits]
keys = 2
pending = 6
"""

RUNS = {
    "blend-csv": Run(
        "--ignore shop --output out-rows.csv --weights out-weights.jsonl",
        lambda: halves(whole(gappy, 200)),
        source="events.csv",
    ),
    "blend-keyed": Run(f"{KEYED} --window 30s", lambda: halves(whole(forecasts))),
    "blend-joined": Run(f"{ONE} {REJECTS}", lambda: with_rejects(joined(gappy))),
    "blend-keyed-joined": Run(KEYED, lambda: joined(forecasts)),
    "blend-wait": Run(f"{ONE} {WAIT} --window 30s --window 200000", lambda: joined(forecasts)),
    "blend-keyed-wait": Run(f"{KEYED} {WAIT} {REJECTS}", lambda: with_rejects(joined(forecasts))),
    "blend-long-backlog": Run(f"{ONE} --wait 2m", lambda: joined(forecasts, count=500)),
    "blend-idle-keys": Run(f"{KEYED} {WAIT} --set limits.key_idle=20", idling),
    "blend-labels-file": Run(f"{ONE} {WAIT} --labels labels.jsonl", lambda: joined(forecasts)),
    "blend-limits": Run(f"{KEYED} {REJECTS}", lambda: joined(forecasts), config=EVERY_SETTING),
    "blend-signed": Run(ONE, lambda: joined(forecasts), config=SIGNED),
    "blend-opening-events": Run(ONE, lambda: ((events := whole(gappy))[:4], events[4:]), torn=True),
    "blend-leap": Run(f"{ONE} --window 30s", leaping, torn=True),
    "hedge": Run(f"{ONE} --learner hedge", lambda: halves(whole(forecasts))),
    "hedge-keyed-wait": Run(
        f"{KEYED} {WAIT} --learner hedge --loss pinball:0.9", lambda: joined(forecasts)
    ),
    "served": Run(f"{ONE} --served a --loss absolute", lambda: joined(forecasts)),
    "served-keyed-wait": Run(f"{KEYED} {CLICKS} --served a --loss log", lambda: joined(chances)),
    "classes-named": Run(f"{KEYED} {WAIT} --classes H,D,A --loss brier", lambda: joined(odds)),
    "classes-found": Run(f"{ONE} --loss log", lambda: halves(whole(odds))),
    "adaptive": Run(f"{ONE} --learner adaptive", lambda: joined(texts)),
    "adaptive-classes-keyed-wait": Run(
        f"{KEYED} {WAIT} --learner adaptive --loss log",
        lambda: joined(text_classes, shops=SHOPS[:2]),
    ),
    "gradient-descent": Run(
        f"{ONE} --learner gradient-descent",
        lambda: joined(texts),
        config='options = {domain = "ball", radius = 2, average = true}',
    ),
    "gradient-descent-keyed-wait": Run(
        f"{KEYED} {WAIT} --learner gradient-descent",
        lambda: joined(numbers),
        config='options = {domain = "ball", radius = 2, rate = 0.1}',
    ),
    "strongly-adaptive": Run(f"{ONE} --learner strongly-adaptive", lambda: joined(numbers)),
    "strongly-adaptive-keyed-wait": Run(
        f"{KEYED} {WAIT} --learner strongly-adaptive --loss log",
        lambda: joined(chances, shops=SHOPS[:2]),
    ),
    "logs": Run("--learner logs --id id --window 30s", lambda: halves(whole(impressions))),
    "logs-keyed-wait": Run(
        f"--learner logs --id id --key shop --window 20 {CLICKS} {REJECTS}",
        lambda: with_rejects(joined(impressions)),
    ),
    "logs-ranked-wait": Run(
        f"--learner logs --id id --window 20 {CLICKS} --set options.doubly_robust=true",
        lambda: joined(ranked_impressions),
    ),
    "bandit": Run(f"{ONE} --learner bandit", lambda: joined(requests)),
    "bandit-keyed-wait": Run(f"{KEYED} {CLICKS} --learner bandit", lambda: joined(requests)),
    "contextual-slates-wait": Run(
        f"{ONE} {CLICKS} --learner contextual-bandit", lambda: joined(slates)
    ),
    "contextual-keyed": Run(f"{KEYED} --learner contextual-bandit", lambda: joined(requests)),
    "exp3s-wait": Run(
        f"{ONE} {CLICKS} --learner exp3s --set options.seed=3", lambda: joined(requests)
    ),
    "exp3s-keyed": Run(f"{KEYED} --learner exp3s", lambda: joined(requests)),
}
