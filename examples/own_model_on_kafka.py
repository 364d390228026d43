"""Run your own river pipeline on a topic, beside a challenger, and get it back trained.

    python examples/own_model_on_kafka.py [HOST:PORT]

It sends river's bundled phishing data to a new topic on that broker. Given none, it starts the
small broker that the tests use, which `pip install '.[dev]'` brings on Linux.
"""

import contextlib
import importlib.util
import json
import sys
import tempfile
import uuid
from pathlib import Path

from kafka import KafkaAdminClient, KafkaProducer
from river import datasets, linear_model, preprocessing, tree

import streamregret as sr


def own_broker(stack):
    if not importlib.util.find_spec("noida_db"):
        sys.exit("Name a broker as HOST:PORT, or `pip install '.[dev]'` for one of its own.")
    sys.path.append(str(Path(__file__).parents[1]))
    from benchmarks.broker import Noida

    folder = stack.enter_context(tempfile.TemporaryDirectory())
    return stack.enter_context(contextlib.closing(Noida(folder))).address


def send_pages(broker):
    topic = f"pages-{uuid.uuid4().hex[:8]}"
    with contextlib.closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        admin.create_topics(
            {topic: {"num_partitions": 1, "replication_factor": 1}}, wait_for_metadata=True
        )
    with contextlib.closing(KafkaProducer(bootstrap_servers=broker)) as producer:
        for page, phishing in datasets.Phishing():
            producer.send(topic, json.dumps(page | {"phishing": phishing}).encode())
        producer.flush()
    return f"kafka://{broker}/{topic}"


with contextlib.ExitStack() as stack:
    topic = send_pages(sys.argv[1] if len(sys.argv) > 1 else own_broker(stack))
    state = stack.enter_context(tempfile.TemporaryDirectory())
    result = sr.run(
        topic,
        preprocessing.StandardScaler() | linear_model.LogisticRegression(),
        challengers={"tree": tree.HoeffdingTreeClassifier()},
        target="phishing",
        metrics=["Accuracy"],
        checkpoint=state,
        listen="127.0.0.1:0",
        until_end=True,  # Without this it follows the topic until Ctrl-C.
    )
    print(result.reports["default"])

    page, _ = next(iter(datasets.Phishing()))
    trained = sr.load(state).models["default"]
    print("From the checkpoint, the first page is phishing:", trained.predict_one(page))
