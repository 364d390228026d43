"""What a connector implements, and how one is found.

A connector registers a callable under its URL scheme in the entry-point group
`streamregret.sources`, `streamregret.sinks` or `streamregret.stores`. It is called with the URL
and the job. A plain path has the scheme `file`, and `-` has the scheme `stdio`.

Connectors raise `JobError` for what a person must mend and `Unavailable` for what may pass.
"""

import io
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, ClassVar

from streamregret.runtime.batches import Batch, Partition, Rows
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.state.envelope import scan

FOLLOW_SECONDS = 0.1


@dataclass(frozen=True)
class Assignment:
    """The partitions that this worker is to read."""

    partitions: tuple[Partition, ...]
    total: int = 1
    """How many partitions each topic has, among all workers."""
    generation: int = 0
    """Changes whenever the source has forgotten where it was, as after a rebalance."""


class Source(ABC):
    """Where records come from. One that reads a single log needs only the abstract methods."""

    shared: ClassVar[bool] = False
    """Whether the workers of a group can divide it among them."""
    replayable = True
    """Whether an offset means the same record in every run."""
    is_file = False
    """Whether it is one or more files: it has an end, and is to be played in time order."""

    finished = False
    """Set once `poll` has returned the last record."""
    awaited = False
    """Whether somebody is waiting for a checkpoint of what has been read."""
    problem: str | None = None
    """Why nothing can be read just now, if that is so."""

    @abstractmethod
    def assignment(self) -> Assignment: ...

    @abstractmethod
    def poll(self) -> Sequence[Batch]:
        """The next records, or none after about a second without any."""

    def seek(self, partition: Partition, offset: int | None) -> None:
        """Go to `offset`, or to the start. Landing earlier is safe: the runner drops repeats."""
        return

    def bookmark(self, offsets: Mapping[Partition, int]) -> Any:
        """Plain data for a checkpoint, by which `resume` can know what came before the offsets."""
        return None

    def resume(self, bookmark: Any, offsets: Mapping[Partition, int]) -> None:
        """Before `seek`, raise `JobError` if what an earlier run read has changed since."""
        return

    def has_rest(self, bookmark: Any) -> bool:
        """Whether the records that had yet to be read when the bookmark was made are here."""
        return True

    def caught_up(self, partition: Partition) -> bool:
        """Whether the partition is read to its end, so that the others need not wait for it."""
        return self.finished

    def pause(self, partitions: Collection[Partition]) -> None:
        """Read all but these, until the next call."""
        return

    def acknowledge(self, offsets: Mapping[Partition, int]) -> None:
        """Hear that everything before these offsets is in a checkpoint."""
        return

    def is_home(self, key: bytes, partition: Partition) -> bool:
        """Whether this is the one partition to which producers send records with this key."""
        return False

    def describe(self, partition: Partition, offset: int) -> str:
        return f"{partition.topic}, record {offset}"

    def progress(self) -> float | None:
        """The fraction read, if there is an end."""
        return None

    def lag(self) -> Mapping[Partition, int]:
        """How many offsets remain in each partition, where that is known."""
        return {}

    def close(self) -> None:
        return


class Sink(ABC):
    """Where predictions, weights or rejected records go."""

    shared: ClassVar[bool] = False
    """Whether several workers can write to it at once."""
    revocable = False
    """Whether what was written can be taken back."""

    def start(self, position: int | None) -> None:
        """Discard what came after `position`, which `flush` once returned; None starts afresh.

        Nothing that exists may be touched before this call.
        """
        return

    @abstractmethod
    def write(self, rows: Rows) -> None:
        """Add rows. The bytes written must not depend on how rows are split among calls."""

    def write_records(self, keys: Sequence[bytes | None], values: Sequence[bytes]) -> None:
        """Add records that are already encoded, each with the key to partition it by."""
        raise JobError("records can be produced only to a topic, such as kafka://host:9092/events")

    @abstractmethod
    def flush(self) -> int:
        """Make what was written durable, and return a position for `start`."""

    def publish(self) -> None:
        """Replace what was there before a fresh start. A run that fails first leaves it whole."""
        return

    def close(self) -> None:
        return


Checkpoint = bytes | Mapping[str, bytes]
"""Its records, end to end or by name."""
Change = tuple[str, bytes | None]
"""A record's name, and its new bytes or None to delete it."""


def records_of(checkpoint: Checkpoint) -> Mapping[str, bytes]:
    if not isinstance(checkpoint, bytes):
        return checkpoint
    places = scan(io.BytesIO(checkpoint), len(checkpoint))
    return {name: checkpoint[start : start + size] for name, start, size in places} or {"": b""}


class Slot(ABC):
    """The sole right to write one checkpoint of a store.

    The simplest keeps it as one value, and implements `commit`. One that can write only the
    records that changed overrides `update` instead.
    """

    @abstractmethod
    def read(self) -> Checkpoint | None: ...

    def commit(self, checkpoint: bytes) -> None:
        """Replace the checkpoint, wholly or not at all."""
        raise NotImplementedError

    def update(self, changes: Iterable[Change]) -> None:
        """Make all of these changes to the checkpoint, or none."""
        records = {**records_of(self.read() or {}), **dict(changes)}
        self.commit(b"".join(filter(None, records.values())))

    def sink(self, url: str) -> Sink | None:
        """A sink whose rows commit together with the checkpoint, if `url` allows that."""
        return None

    @abstractmethod
    def close(self) -> None: ...


class Store(ABC):
    """Where checkpoints are kept, one for each task of a job."""

    shared: ClassVar[bool] = False
    """Whether workers on other machines see it, and it fences all writers but the latest."""

    @abstractmethod
    def read_all(self) -> Iterator[Checkpoint]:
        """Every checkpoint, without disturbing their writers."""

    def follow(self, wanted: Callable[[str], bool]) -> Generator[list[Checkpoint] | None]:
        """`read_all` at once, and then a few times a second, or None if nothing has changed.

        The records whose names are not `wanted` may be left out.
        """
        while True:
            yield [*self.read_all()]
            time.sleep(FOLLOW_SECONDS)

    @abstractmethod
    def claim(self, number: int, slots: int) -> Slot:
        """Become the writer of one checkpoint, among the `slots` that the job has."""


def open_source(url: str | tuple[str, ...], job: Job) -> Source:
    """Only files can be given several at a time."""
    if not isinstance(url, str) and any(scheme(each) != "file" for each in url):
        raise JobError("only files can be read one after another; list topics in one address")
    source: Source = _connector("source", url if isinstance(url, str) else url[0])(url, job)
    return source


def open_sink(url: str, job: Job) -> Sink:
    sink: Sink = _connector("sink", url)(url, job)
    return sink


def open_store(url: str, job: Job) -> Store:
    store: Store = _connector("store", url)(url, job)
    return store


def scheme(url: str) -> str:
    name, separator, _ = url.partition("://")
    return name if separator else "stdio" if url == "-" else "file"


def _connector(role: str, url: str) -> Any:
    found, name = entry_points(group=f"streamregret.{role}s"), scheme(url)
    if name not in found.names:
        known = ", ".join(sorted(found.names))
        raise JobError(f"no {role} is installed for {name!r}; there are: {known}")
    return found[name].load()
