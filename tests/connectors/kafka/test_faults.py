"""Two workers and four partitions under kills, a freeze and a broker's restart.

STREAMREGRET_TEST_KAFKA      host:port of a cluster to use in place of the two test brokers
STREAMREGRET_TEST_RESTART    a shell command that restarts one of that cluster's brokers
STREAMREGRET_TEST_FAULTS     how many times to go through the faults (1)
STREAMREGRET_TEST_SEED       the seed of the events, the order of faults and their moments (0)
"""

import contextlib
import os
import random
import signal
import subprocess
import time

import pytest

from benchmarks.broker import Broker, new_name
from benchmarks.servers import wait_for
from streamregret.runtime.checkpoints import read_status
from streamregret.runtime.errors import JobError
from tests.runtime.feeds import apart, job, rounds, run
from tests.runtime.workers import Worker

REPEATS = int(os.environ.get("STREAMREGRET_TEST_FAULTS", 1))
SEED = int(os.environ.get("STREAMREGRET_TEST_SEED", 0))
ROUNDS = 1200 * REPEATS
PATIENCE = 120


class Trial(contextlib.ExitStack):
    """Input and group are on one cluster, and checkpoints and outputs on another, or the same."""

    def __init__(self, inputs, outputs, folder):
        super().__init__()
        self.inputs, self.outputs, self.folder = inputs, outputs, folder
        self.rng = random.Random(SEED)
        self.events, self.sent = apart(rounds(ROUNDS, keys=12, seed=SEED), SEED), 0
        self.topic = inputs.topic(4)
        self.settings = self.new_job()
        self.workers = []

    def new_job(self):
        return {
            "source": self.inputs.url(self.topic),
            "group": new_name(),
            "checkpoint": self.outputs.url(new_name()),
            "output": self.outputs.url(self.outputs.topic(2)),
            "checkpoint_every": 1.5,
            "key": "shop",
            "id": "id",
            "join": {"window": 10, "grace": 2},
            "kafka": {self.inputs.address: self.inputs.settings},
        }

    def send(self, count):
        events = self.events[self.sent : self.sent + count]
        self.inputs.send(self.topic, events, key="shop")
        self.sent += len(events)

    def start_worker(self):
        self.workers.append(self.enter_context(Worker(self.folder, self.settings)))

    def catch_at_work(self):
        """A worker that has just played some rounds, and may or may not have committed them."""
        worker = self.rng.choice(self.workers)
        wait_for(lambda: all(map(Worker.rounds, self.workers)), PATIENCE)
        before = worker.rounds()
        self.send(300)
        wait_for(lambda: worker.rounds() != before, PATIENCE)
        time.sleep(self.rng.uniform(0, 1.6))
        return worker

    def wait_until_stored(self):
        def stored():
            time.sleep(0.5)
            with contextlib.suppress(JobError):
                return read_status(self.settings["checkpoint"], job()).read == self.sent

        wait_for(stored, PATIENCE)

    def kill(self):
        self.workers.remove(worker := self.catch_at_work())
        worker.kill()
        self.start_worker()

    def freeze(self):
        worker = self.catch_at_work()
        worker.send_signal(signal.SIGSTOP)
        self.send(300)
        self.wait_until_stored()  # So the other has taken everything over.
        worker.send_signal(signal.SIGCONT)

    def restart_broker(self):
        worker = self.catch_at_work()
        if not hasattr(self.inputs, "server"):
            subprocess.run(os.environ.get("STREAMREGRET_TEST_RESTART", ""), shell=True, check=True)
            return
        self.inputs.server.stop()
        wait_for(lambda: worker.get("/healthz")[0] == 503, PATIENCE)
        self.inputs.server.start()
        wait_for(lambda: worker.get("/healthz")[0] == 200, PATIENCE)

    def outcome(self, settings):
        by_stream = {}
        for row in self.outputs.read(settings["output"].rpartition("/")[2]):
            by_stream.setdefault(row["stream"], []).append(row)
        return read_status(settings["checkpoint"], job()).to_dict(), by_stream


def test_faults_change_no_report_and_lose_or_repeat_no_output(request, tmp_path):
    if address := os.environ.get("STREAMREGRET_TEST_KAFKA"):
        clusters = Broker(address), Broker(address)
    else:
        clusters = map(request.getfixturevalue, ("apache", "broker"))
    with Trial(*clusters, tmp_path) as trial:
        trial.send(300)
        run(**trial.new_job(), until_end=True)  # So that the workers have nothing to compile.
        trial.start_worker()
        trial.start_worker()
        faults = [trial.kill, trial.kill, trial.kill, trial.freeze, trial.restart_broker] * REPEATS
        trial.rng.shuffle(faults)
        for fault in faults:
            fault()
        trial.send(len(trial.events))
        trial.wait_until_stored()
        for worker in trial.workers:
            wait_for(lambda worker=worker: worker.get("/healthz")[0])
            worker.terminate()
        assert [worker.wait(PATIENCE) for worker in trial.workers] == [0, 0]

    run(**(undisturbed := trial.new_job()), until_end=True)
    reports, outputs = trial.outcome(trial.settings)
    assert (reports, outputs) == trial.outcome(undisturbed)
    assert sorted(reports["streams"]) == sorted(f"shop-{n}" for n in range(12))
    assert sum(map(len, outputs.values())) == ROUNDS


def test_tls_is_passed_through_and_certificates_are_checked(apache):
    topic = apache.topic()
    apache.send(topic, rounds(10))
    url, tls = f"kafka://{apache.secure_address}/{topic}", {"security_protocol": "SSL"}
    trusting = apache.settings | tls | {"ssl_cafile": str(apache.certificate)}
    assert run(url, until_end=True, kafka=trusting).read == 10
    with pytest.raises(JobError, match="certificates"):
        run(url, until_end=True, kafka=tls | {"bootstrap_timeout_ms": 1000})
