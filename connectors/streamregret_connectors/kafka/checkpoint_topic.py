"""Makes a checkpoint topic, and sees that it will keep what it is given."""

import contextlib
import logging
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from streamregret.runtime.errors import JobError
from streamregret_connectors.kafka.clients import Cluster

log = logging.getLogger("streamregret")

IN_SYNC, UNCLEAN = "min.insync.replicas", "unclean.leader.election.enable"


class Admin(KafkaAdminClient):  # type: ignore[misc]
    @classmethod
    def _describe_configs_process_responses(cls, responses: Any, *options: Any) -> Any:
        """kafka-python drops the error, which tells a missing right from a topic just made."""
        for result in (result for response in responses for result in response.results):
            if result.error_code:
                raise errors.for_code(result.error_code)(result.resource_name)
        return super()._describe_configs_process_responses(responses, *options)


def prepare(cluster: Cluster, slots: int, create: bool) -> None:
    with cluster.connect(Admin) as admin:
        with cluster.translating("Create"):
            if create and cluster.topic not in admin.list_topics():
                _create(admin, cluster.topic, slots, replicas=3)
        with cluster.translating("DescribeConfigs"):
            (partitions,) = cluster.describe(admin)
            resource = ConfigResource("topic", cluster.topic)
            found = admin.describe_configs([resource], config_filter="all")["topic"][cluster.topic]
        configs = {name: config["value"] for name, config in found.items()}
        if configs.get("cleanup.policy") != "compact":
            raise JobError(f"{cluster.url} needs cleanup.policy=compact, or state would expire")
        if len(partitions) < slots:
            raise JobError(f"{cluster.url} needs {slots} partitions, as many as the input")
        if min(len(partition["replica_nodes"]) for partition in partitions) > 1:
            _make_safe(admin, cluster, configs)


def _create(admin: Admin, name: str, slots: int, replicas: int) -> None:
    configs = {"cleanup.policy": "compact", "segment.bytes": str(1 << 28)}
    configs |= {IN_SYNC: str(min(2, replicas)), UNCLEAN: "false"}
    topic = {"num_partitions": slots, "replication_factor": replicas, "configs": configs}
    try:
        with contextlib.suppress(errors.TopicAlreadyExistsError):
            admin.create_topics({name: topic})
        admin.wait_for_topics([name])  # Also when another worker has only just made it.
    except errors.InvalidReplicationFactorError:
        if replicas == 1:
            raise
        _create(admin, name, slots, replicas - 1)


def _make_safe(admin: Admin, cluster: Cluster, configs: dict[str, str]) -> None:
    """Under a leader that lacks the last checkpoint, outputs would be committed again."""
    safe = {IN_SYNC: "2"} if configs.get(IN_SYNC) == "1" else {}
    safe |= {UNCLEAN: "false"} if configs.get(UNCLEAN) == "true" else {}
    if not safe:
        return
    listed = ",".join(f"{name}={value}" for name, value in safe.items())
    with cluster.translating("AlterConfigs"):
        change = ConfigResource("topic", cluster.topic, safe)
        outcome = admin.alter_configs([change], raise_on_unknown=False)["topic"][cluster.topic]
    if outcome != "OK":
        raise JobError(
            f"{cluster.url} could lose a checkpoint when its leader changes, and the brokers "
            f"refused to mend that ({outcome}). Grant AlterConfigs on it, or run: kafka-configs.sh "
            f"--bootstrap-server {cluster.servers} --alter --entity-type topics "
            f"--entity-name {cluster.topic} --add-config {listed}"
        )
    log.warning("Set %s on %s, so that a change of leader loses no checkpoint", listed, cluster.url)
