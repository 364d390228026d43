"""What the brokers will never allow stops the run, with a line that says what to change."""

import pytest
from kafka import errors

from benchmarks.broker import new_name
from streamregret.runtime.errors import JobError
from tests.connectors.kafka.proxy import failing
from tests.connectors.kafka.runs import running
from tests.runtime.feeds import rounds

TOPIC, GROUP = errors.TopicAuthorizationFailedError, errors.GroupAuthorizationFailedError
TRANSACTION = errors.TransactionalIdAuthorizationFailedError
ADDED = "AddPartitionsToTxn", "results_by_topic_v3_and_below.results_by_partition"
PRODUCED = "Produce", "responses.partition_responses"


@pytest.fixture
def topics(broker):
    broker.send(source := broker.topic(), rounds(10))
    return {"source": source, "output": broker.topic(), "checkpoint": new_name()}


def refusal(cluster, topics, **settings):
    settings |= {role: cluster.url(topic) for role, topic in topics.items()}
    usual = {"checkpoint_every": 0, "commit_timeout": 3, "kafka": {"max_block_ms": 2000}}
    with pytest.raises(JobError) as refused, running(**usual | settings) as until:
        until(lambda status: False)
    return str(refused.value)


@pytest.mark.parametrize("grouped", [False, True])
def test_checkpoints_too_far_apart_for_a_transaction(broker, topics, grouped):
    message = refusal(broker, topics, checkpoint_every="15m", group=new_name() if grouped else None)
    assert "checkpoint_every" in message and "transaction.max.timeout.ms" in message


@pytest.mark.parametrize(
    ("api", "path", "role", "error", "words"),
    [
        ("DescribeConfigs", "results", "checkpoint", TOPIC, "the DescribeConfigs right"),
        ("CreateTopics", "topics", "checkpoint", TOPIC, "the Create right"),
        ("CreateTopics", "topics", "checkpoint", errors.PolicyViolationError, "PolicyViolation"),
        ("Metadata", "topics", "source", TOPIC, "the Describe right"),
        ("Metadata", "topics", "output", TOPIC, "the Write right"),
        ("Metadata", "topics", "output", errors.UnknownTopicOrPartitionError, "there is no topic"),
        ("Fetch", "responses.partitions", "source", TOPIC, "the Read right"),
        (*ADDED, "output", TOPIC, "the Write right"),
        (*ADDED, "checkpoint", TOPIC, "the Write right"),
        (*PRODUCED, "output", TOPIC, "the Write right"),
        (*PRODUCED, "checkpoint", errors.MessageSizeTooLargeError, "max.message.bytes"),
        ("InitProducerId", "", None, TRANSACTION, "transactional ids streamregret-"),
        ("FindCoordinator", "coordinators", None, GROUP, "the Read right on the group"),
        ("JoinGroup", "", None, GROUP, "the Read right on the group"),
        ("JoinGroup", "", None, errors.InvalidSessionTimeoutError, "session_timeout_ms"),
    ],
)
def test_a_worker_in_a_group_does_not_try_again(proxy, topics, api, path, role, error, words):
    proxy.edits[api] = failing(error, path, topics.get(role))
    message = refusal(proxy, topics, group=new_name())
    assert words in message and topics.get(role, "") in message


@pytest.mark.parametrize("role", ["source", "output"])
@pytest.mark.parametrize("stored", [False, True])
def test_a_topic_that_vanishes_is_named(broker, proxy, topics, role, stored):
    settings = {role: proxy.url(topic) for role, topic in topics.items()}
    settings |= {} if stored else {"checkpoint": None}
    brief = {"max_block_ms": 2000, "metadata_max_age_ms": 200}
    gone = errors.UnknownTopicOrPartitionError
    with (
        pytest.raises(JobError, match=f"there is no topic {topics[role]}"),
        running(**settings, checkpoint_every=0, commit_timeout=2, kafka=brief) as until,
    ):
        until(lambda status: status.read == 10)
        proxy.edits["Metadata"] = failing(gone, "topics", topics[role])
        proxy.edits["Produce"] = failing(gone, PRODUCED[1], topics[role])
        broker.send(topics["source"], rounds(10))
        until(lambda status: False)
