import pytest
from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from benchmarks.broker import new_name
from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import open_store
from tests.connectors.kafka.proxy import failing
from tests.runtime.feeds import job

NAMES = "min.insync.replicas", "unclean.leader.election.enable"
UNSAFE = {"cleanup.policy": "compact", NAMES[1]: "true"}
FORBIDDEN = failing(errors.TopicAuthorizationFailedError, "responses")


def three_replicas(response):
    for partition in (partition for topic in response.topics for partition in topic.partitions):
        partition.replica_nodes = [1, 2, 3]


def configs_after_claim(cluster, topic):
    open_store(cluster.url(topic), job()).claim(0, 1).close()
    with cluster.client(KafkaAdminClient) as admin:
        found = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
    return [found["topic"][topic][name]["value"] for name in NAMES]


@pytest.mark.parametrize(("brokers", "in_sync"), [(1, "1"), (2, "2"), (3, "2")])
def test_a_topic_is_made_safe_from_the_start(proxy, brokers, in_sync):
    proxy.brokers = brokers
    proxy.edits["IncrementalAlterConfigs"] = FORBIDDEN
    assert configs_after_claim(proxy, new_name()) == [in_sync, "false"]
    assert proxy.replicas == brokers


@pytest.mark.parametrize(
    ("given", "in_sync"), [({NAMES[1]: "false"}, "2"), ({}, "2"), ({NAMES[0]: "3"}, "3")]
)
def test_a_replicated_topic_is_mended(broker, proxy, caplog, given, in_sync):
    proxy.edits["Metadata"] = three_replicas
    assert configs_after_claim(proxy, broker.topic(**UNSAFE | given)) == [in_sync, "false"]
    assert "so that a change of leader loses no checkpoint" in caplog.text


def test_one_that_may_not_be_mended_is_refused_with_the_command(broker, proxy):
    proxy.edits |= {"Metadata": three_replicas, "IncrementalAlterConfigs": FORBIDDEN}
    topic = broker.topic(**UNSAFE)
    with pytest.raises(JobError) as refusal:
        configs_after_claim(proxy, topic)
    assert str(refusal.value).endswith(
        f"kafka-configs.sh --bootstrap-server {proxy.address} --alter --entity-type topics "
        f"--entity-name {topic} --add-config {NAMES[0]}=2,{NAMES[1]}=false"
    )


def test_one_replica_has_no_election_to_fear(broker):
    assert configs_after_claim(broker, broker.topic(**UNSAFE)) == ["1", "true"]


def test_a_topic_that_vanishes_under_a_worker_is_not_made_again(broker):
    store = open_store(broker.url(topic := new_name()), job())
    store.claim(0, 1).close()
    with broker.client(KafkaAdminClient) as admin:
        admin.delete_topics([topic])
    with pytest.raises(JobError, match=f"there is no topic {topic}"):
        store.claim(0, 1)
