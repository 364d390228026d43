"""Addresses, settings and errors: what every Kafka client here shares."""

import contextlib
import functools
import re
import time
from collections.abc import Iterator
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.partitioner import murmur2

from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job, Secret
from streamregret_connectors.kafka.consumer import Consumer

ADDRESS = re.compile(r"kafka://(?P<servers>[^/]+)/(?P<topics>[\w.-]+(,[\w.-]+)*)/?", re.ASCII)
CLIENTS = KafkaConsumer, KafkaProducer, KafkaAdminClient
SECRETS = "sasl_plain_password", "ssl_password"

DEFAULTS = {
    "client_id": "streamregret",
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 2_000,
    "metadata_max_age_ms": 30_000,
    "metrics_enabled": False,
    "max_poll_records": 4_000,  # More fall out of the processor's cache, which costs a tenth.
    "max_partition_fetch_bytes": 4 << 20,
    "fetch_min_bytes": 1 << 20,  # Work on a tenth of a second's records at once, not on each few.
    # A fetch that waits on idle partitions holds up the next one for the busy ones.
    "fetch_max_wait_ms": 100,
    "linger_ms": 20,
    "batch_size": 1 << 18,
    "max_block_ms": 20_000,
    "delivery_timeout_ms": 2**31 - 1,
}
GUARANTEES = {"enable_auto_commit": False, "auto_offset_reset": "none", "acks": -1}
RESERVED = {*GUARANTEES, "bootstrap_servers", "group_id", "transactional_id", "isolation_level"}

PERMANENT = {
    errors.TopicAuthorizationFailedError: "the login needs the {right} right on the topic",
    errors.GroupAuthorizationFailedError: "the login needs the Read right on the group {group}",
    errors.TransactionalIdAuthorizationFailedError: (
        "the login needs the Write right on the transactional ids streamregret-{topic}-*"
    ),
    errors.ClusterAuthorizationFailedError: (
        "the login needs a right on the cluster: IdempotentWrite, or Create to make a topic"
    ),
    errors.InvalidTransactionTimeoutError: (
        "checkpoint_every plus twice commit_timeout must be within the brokers' "
        "transaction.max.timeout.ms (15 minutes by default)"
    ),
    errors.InvalidSessionTimeoutError: "the brokers do not allow this kafka.session_timeout_ms",
    errors.InconsistentGroupProtocolError: "another application uses the group {group}",
    errors.MessageSizeTooLargeError: "the topic needs a max.message.bytes of 1 MiB or more",
    errors.RecordListTooLargeError: "the topic needs a segment.bytes of 1 MiB or more",
    errors.InvalidRecordError: "a compacted topic, for one, takes no rows without a stream",
    **dict.fromkeys(
        [
            errors.AuthorizationError,
            errors.CorruptRecordError,
            errors.InvalidConfigurationError,
            errors.InvalidGroupIdError,
            errors.InvalidReplicationFactorError,
            errors.InvalidTimestampError,
            errors.InvalidTopicError,
            errors.KafkaConfigurationError,
            errors.LogTruncationError,
            errors.PolicyViolationError,
            errors.SaslAuthenticationFailedError,
            errors.UnsupportedCodecError,
            errors.UnsupportedForMessageFormatError,
            errors.UnsupportedSaslMechanismError,
            errors.UnsupportedVersionError,
        ],
        "trying again would not help",
    ),
}
"""The errors that a person must mend, with what to tell them."""


class Hidden(str):
    """A secret, which stays out of the configuration that kafka-python logs."""

    def __repr__(self) -> str:
        return "<secret>"


class Cluster:
    """The brokers and topics of one kafka:// address, and the job's settings for them."""

    def __init__(self, url: str, job: Job) -> None:
        if "@" in url:
            raise JobError("a Kafka address takes no credentials: give them under [kafka]")
        if not (match := ADDRESS.fullmatch(url)):
            raise JobError(f"{url} is not of the form kafka://host:port/topic")
        self.url = url
        self.group = job.group
        self.servers = match["servers"]
        self.topics = sorted(set(match["topics"].split(",")))
        common = {name: value for name, value in job.kafka.items() if ":" not in name}
        given = common | job.kafka.get(self.servers, {})
        self.settings = {name: _checked(name, value) for name, value in given.items()}

    @property
    def topic(self) -> str:
        if len(self.topics) > 1:
            raise JobError(f"{self.url} names several topics, which only a source can")
        return self.topics[0]

    def connect(self, client: Any, **chosen: Any) -> Any:
        settings = DEFAULTS | chosen | self.settings | GUARANTEES
        settings["bootstrap_servers"] = self.servers.split(",")
        known = {name: value for name, value in settings.items() if name in client.DEFAULT_CONFIG}
        try:
            with self.translating():
                return client(**known)
        except Unavailable as error:
            hint = "check the address, the certificates and the credentials"
            raise Unavailable(f"cannot reach Kafka at {self.servers}: {hint}") from error
        except (ValueError, TypeError, OSError) as error:
            raise JobError(f"cannot connect to {self.servers}: {error}") from error

    def consumer(self, **chosen: Any) -> Consumer:
        chosen = {"isolation_level": "read_committed", "allow_auto_create_topics": False} | chosen
        consumer: Consumer = self.connect(Consumer, **chosen)
        if consumer.config["api_version"] < (0, 11):
            consumer.close()  # So old a broker has no transactions, and refuses to be asked.
            consumer = self.connect(Consumer, **chosen | {"isolation_level": "read_uncommitted"})
        return consumer

    def describe(self, admin: Any) -> list[list[dict[str, Any]]]:
        """The partitions of each topic, which must exist."""
        unknown = errors.UnknownTopicOrPartitionError.errno
        if any(topic["error_code"] for topic in admin.describe_topics(self.topics)):
            time.sleep(1)  # This broker may have yet to hear of a topic that was just made.
        for topic in (topics := admin.describe_topics(self.topics)):
            if topic["error_code"] == unknown:
                raise JobError(f"there is no topic {topic['name']} at {self.servers}")
            if topic["error_code"]:
                with self.translating():
                    raise errors.for_code(topic["error_code"])(topic["name"])
        return [topic["partitions"] for topic in topics]

    @contextlib.contextmanager
    def translating(self, right: str = "Describe") -> Iterator[None]:
        """Turn the client's errors into those that the runner acts on."""
        try:
            yield
        except errors.KafkaError as error:
            for kind, hint in PERMANENT.items():
                # In a transaction, the client passes on only the text of the broker's error.
                if isinstance(error, kind) or kind.__name__ in f"{error} {error.args}":
                    hint = hint.format(right=right, group=self.group, topic=self.topics[0])
                    raise JobError(f"{self.url}: {error}: {hint}") from error
            raise Unavailable(f"{self.url}: {error}") from error

    @contextlib.contextmanager
    def using(self, right: str) -> Iterator[None]:
        """Read or write the topics. For one that is absent, the client only ever times out."""
        with self.translating(right):
            try:
                yield
            except errors.KafkaTimeoutError:
                brief = {"bootstrap_timeout_ms": 1000, "request_timeout_ms": 2000}
                with (
                    contextlib.suppress(Unavailable, errors.KafkaError),
                    self.connect(KafkaAdminClient, **brief) as admin,
                ):
                    self.describe(admin)
                raise


@functools.lru_cache(1 << 14)
def home(key: bytes, partitions: int) -> int:
    """The partition in which Kafka's default partitioner puts a key."""
    return (int(murmur2(key)) & 0x7FFFFFFF) % partitions


def _checked(name: str, value: Any) -> Any:
    if name in RESERVED:
        raise JobError(f"kafka.{name} cannot be set: the delivery guarantees depend on it")
    if not any(name in client.DEFAULT_CONFIG for client in CLIENTS):
        raise JobError(f"kafka.{name} is not a setting of kafka-python")
    if isinstance(value, dict) or name in SECRETS:
        try:
            return Hidden(msgspec.convert(value, Secret).reveal())
        except msgspec.ValidationError:
            forms = '{env = "NAME"} or {file = "PATH"}'
            raise JobError(f"kafka.{name} must say where the secret is, as {forms}") from None
    return tuple(value) if isinstance(value, list) else value
