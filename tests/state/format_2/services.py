"""Services that leave a checkpoint directory, with a log that is ahead of the checkpoint."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import streamregret as sr
from benchmarks.servers import wait_for
from tests.state.format_1.rounds import ITEMS, numbers, when
from tests.state.format_1.saved import regressor
from tests.state.format_1.store import files_put_back

STATE = Path("state")
CHECKPOINTED, LOGGED, LATER = range(1, 31), range(31, 41), range(41, 44)
LATE, WAIT = 3, "14s"
"""Most labels come so many rounds late. Every fourth never comes, and its wait ends."""


def last_record():
    return json.loads(max(STATE.glob("log/*")).read_text().splitlines()[-1])


@dataclass
class Service:
    """A replica in the working directory, on a clock that the rounds set."""

    model: Callable | None
    settings: dict

    def play(self, rounds):
        """Serve these rounds, and stop once the checkpoint has them all."""
        join, now = {"window": WAIT, "default": 0}, float(when(rounds[0]))
        usual = {"checkpoint": STATE, "checkpoint_every": 0, "windows": [20], "join": join}
        with (
            mock.patch("time.time", lambda: now),
            sr.Replica(self.model, **usual | self.settings) as replica,
        ):
            sent = replica.version
            for t in rounds:
                now = float(when(t))
                sent += 0 if t in LATER else self.ask(replica, t)
                if (late := t - LATE) > 0 and late % 4 and late not in LATER:
                    self.answer(replica, late)
                    sent += 1
            wait_for(lambda: replica.version == sent)
            # With no request to tell the time, the log gets a tick. A time counts once another
            # follows it, so the last round's must be in the log before the clock moves on.
            wait_for(lambda: last_record()["time"] == now)
            now += 1
            wait_for(lambda: last_record() == {"streamregret": "tick", "time": now})

    def store(self):
        """As a kill leaves it: the log has rounds that the checkpoint lacks."""
        self.play(CHECKPOINTED)
        with files_put_back():
            self.play(LOGGED)
            log = {path: path.read_bytes() for path in STATE.glob("log/*")}
        for path, data in log.items():
            path.write_bytes(data)
        return self.use()

    def use(self):
        """What it reports, and then serves once the last labels and waits are in."""
        with files_put_back():
            results = {"opened": self.view()}
            self.play(LATER)
            return results | {"later": self.view()}

    def view(self):
        result = sr.load(STATE)
        reports = {name: report.to_dict() for name, report in result.reports.items()}
        return {"events": result.events, "streams": reports, "serves": self.serves(result)}


class Recommender(Service):
    def ask(self, replica, t):
        """Returns how many requests it made."""
        if first := t == 1:
            replica.register({item: {"price": 3 * len(item)} for item in ITEMS})
        replica.decide(context={"weather": ["sun", "snow"][t % 2]}, id=t)
        return 1 + first

    def answer(self, replica, t):
        replica.reward(t, float(t % 3 == 0))

    def serves(self, result):
        offer = {item: {"price": 3 * len(item)} for item in ITEMS}
        return result.models["default"].probabilities(offer, {"weather": "sun"})


class Predictor(Service):
    def ask(self, replica, t):
        replica.predict(numbers(t)[0], id=t)
        return 1

    def answer(self, replica, t):
        replica.label(t, numbers(t)[1])

    def serves(self, result):
        return result.models["default"].predict_one(numbers(0)[0])


SERVICES = {
    "recommender": Recommender(None, {"learner": "contextual-bandit"}),
    "predictor": Predictor(regressor, {}),
}
