"""Ways to feed a topic and to run a job on it."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

from kafka import KafkaProducer

from benchmarks.servers import wait_for
from streamregret.runtime.runner import Runner
from tests.runtime.feeds import job, run


def send(broker, topic, records):
    """Each record is a dictionary of the producer's arguments, whose value goes as JSON."""
    with broker.client(KafkaProducer, linger_ms=20) as producer:
        for record in records:
            producer.send(topic, **record | {"value": json.dumps(record["value"]).encode()})


def read_to_end(url, **settings):
    return run(url, until_end=True, **settings)


@contextlib.contextmanager
def running(**settings):
    """Run on a thread, and give a function that waits for the status to meet a condition."""
    runner = Runner(job(**settings))
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(runner.run)

        def until(condition):
            wait_for(lambda: outcome.result() if outcome.done() else condition(runner.status()))
            return runner.status()

        try:
            yield until
        finally:
            runner.stop()
        outcome.result()
