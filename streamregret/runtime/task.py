"""A task: some partitions at work in this process, with their outputs and their checkpoint."""

import contextlib
import functools
import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from streamregret.runtime.batches import DEFAULT, Batch, Column, Events, Partition, Reject, Rows
from streamregret.runtime.checkpoints import Changes, Checkpoints
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import OUTPUTS, Job, duration
from streamregret.runtime.ordering.batcher import MicroBatcher
from streamregret.runtime.output.paths import local_path
from streamregret.runtime.processor import EventProcessor
from streamregret.runtime.protocols import Assignment, Sink, Slot, Source, open_sink
from streamregret.runtime.task_state import TaskState

log = logging.getLogger("streamregret")

BACKLOG = 20_000
"""A partition is paused while this many of its events wait for the others to catch up."""
LONGEST_INTERVAL = 60.0
"""Slow checkpoints are spaced out to take a tenth of the time, but by no more than this."""


class Task:
    def __init__(
        self,
        job: Job,
        number: int,
        partitions: Sequence[Partition],
        source: Source,
        checkpoints: Checkpoints | None,
    ) -> None:
        self.job = job
        self.source = source
        self.checkpoints = checkpoints
        self.slot: Slot | None = None
        self.sinks: dict[str, Sink] = {}
        self.changes: Changes | None = None
        self.processor: EventProcessor | None = None
        self.batcher = MicroBatcher()
        self.rejects: list[tuple[int, Reject]] = []
        self.saved_at = time.monotonic()
        """When everything read was last in a checkpoint."""
        self.commit_seconds: float | None = None
        self.dirty = False
        self.frozen = False
        """Whether the last checkpoint stands for the rest of the run."""
        self.assignment: Assignment | None = None
        """The one under which the source was last told where this task is."""
        self.weights_written: dict[str, int] = {}
        self._names: dict[Partition, Callable[..., str]] = {}
        with contextlib.ExitStack() as self._resources:
            self.state = self._claim(number, partitions)
            self._open_outputs()
            self._resources = self._resources.pop_all()

    def _claim(self, number: int, partitions: Sequence[Partition]) -> TaskState:
        total = self.source.assignment().total
        if self.checkpoints:
            self.slot = self.checkpoints.store.claim(number, total if self.job.group else 1)
            self._resources.callback(self.slot.close)
            self.changes = Changes(self.checkpoints)
            if (found := self.slot.read()) is not None:
                state = self.changes.resume(found)
                self._fit(state, partitions, self.checkpoints).configure(self.job)
                return state
        return TaskState(self.job, partitions, total)

    def _fit(
        self, state: TaskState, partitions: Sequence[Partition], stored: Checkpoints
    ) -> TaskState:
        """Check that a stored state was read from the source that we have."""
        if not self.source.replayable:
            state.offsets.clear()
        if self.source.is_file or not self.source.replayable:  # Files are known by their content.
            state.partitions[: len(partitions)] = partitions
        if gone := set(state.partitions) - set(partitions):
            raise stored.mismatch("it read {}, partition {}".format(*min(gone)))
        if state.bookmark is not None:
            self.source.resume(state.bookmark, state.positions())
        return state

    def _open_outputs(self) -> None:
        for role in OUTPUTS:
            if url := getattr(self.job, role):
                sink = (self.slot and self.slot.sink(url)) or open_sink(url, self.job)
                self._resources.enter_context(self._naming(role))
                self._resources.callback(sink.close)
                if self.job.group and not sink.shared:
                    raise JobError(f"the workers of a group cannot share {url}: write to a topic")
                self.sinks[role] = sink
        positions = {role: self._position(role, getattr(self.job, role)) for role in self.sinks}
        for role, sink in self.sinks.items():
            with self._naming(role):
                sink.start(positions[role])
        if self.state.read and None in positions.values():
            self.commit()  # So that the checkpoint knows a new output before it has any rows.

    def _position(self, role: str, url: str) -> int | None:
        """How far the checkpoint counts an output, by whatever path. None for one that is new."""
        path, written = local_path(url), self.state.written
        exists = path.is_file() and url != "-"
        for known in [known for known in written if known[0] == role and known[1] != url]:
            before = local_path(known[1] or url)  # Format 1 did not note every address.
            if exists and before.is_file() and path.samefile(before):
                written[role, url] = written.pop(known)
        if (role, url) not in written and self.state.read and exists and path.stat().st_size:
            raise JobError(
                f"{url} is a new output, and holds rows that the checkpoint does not count: "
                "name another file, or remove it"
            )
        return written.get((role, url))

    def attach(self, partitions: Sequence[Partition], assignment: Assignment) -> None:
        """Have the source go on from where the state is."""
        state = self.state
        if self.job.group:
            state.check_total(assignment.total)
        for partition in partitions:
            if partition not in state.partitions:
                log.warning("%s has a new partition, %d: reading it from the start", *partition)
                state.partitions.append(partition)
        for origin, partition in enumerate(state.partitions):
            self.source.seek(partition, state.offsets.get(origin))
            name = functools.partial(_stream_name, self.source, partition)
            self._names[partition] = functools.lru_cache(self.job.limits.keys)(name)
        self.assignment = assignment

    def step(self, batches: Sequence[Batch]) -> None:
        """Take in this task's batches, and play whatever is ready."""
        state = self.state
        if not self.dirty:
            self.saved_at = time.monotonic()
        for batch in batches:
            if batch.partition in state.partitions:
                if batch.unfinished and self.checkpoints and not self.frozen:
                    log.info("The input's last line has no end, so the checkpoint stops before it.")
                    self.commit()
                    self.frozen = True
                origin = state.partitions.index(batch.partition)
                parts, found = state.decode(origin, batch)
                for events in parts if self.job.group and state.total > 1 else ():
                    events.keys = self._stream_names(events, batch)
                state.merge.add(origin, parts)
                self.rejects += [(origin, reject) for reject in found]
                self.dirty = True
        idle = [self.source.caught_up(partition) for partition in state.partitions]
        quiet = all(batch.partition not in state.partitions for batch in batches)
        for ready in state.take(idle, self.source.finished, quiet):
            self.batcher.add(ready)
            self.dirty = True
        behind = self.source.replayable and batches and not all(idle)
        if self.batcher.enough or not behind:
            self._play()

    def _stream_names(self, events: Events, batch: Batch) -> Column:
        name = self._names[batch.partition]
        if events.keys is None:
            return np.array([name(None, None)], object).repeat(len(events))
        rows = batch.offsets.searchsorted(events.offsets).tolist()
        names = map(name, events.keys.tolist(), map(batch.keys.__getitem__, rows))
        return np.fromiter(names, object, len(events))

    def _play(self) -> None:
        for events in self.batcher.take():
            processor = self._processor()
            for rows in processor.process(events):
                self._write("output", rows)
            self.rejects += processor.rejects
            processor.rejects = []
        rejects, self.rejects = self.rejects, []
        self._reject(rejects)

    def drain(self) -> None:
        """End the rounds that still wait. This is for the last report, not for the checkpoint."""
        if len(self.state.join):
            processor = self._processor()
            processor.drain()
            self.state.note(self._locate(processor.rejects))

    def _processor(self) -> EventProcessor:
        job = self.state.decoder.settle(self.job)
        if self.processor is None or self.processor.job != job:
            self.processor = EventProcessor(job, self.state.streams, self.state.join)
        return self.processor

    def _locate(self, rejects: list[tuple[int, Reject]]) -> list[Reject]:
        partitions = self.state.partitions
        return [
            reject._replace(where=self.source.describe(partitions[origin], reject.offset))
            for origin, reject in sorted(rejects, key=lambda pair: (pair[0], pair[1].offset))
        ]

    def _reject(self, found: list[tuple[int, Reject]]) -> None:
        if rejects := self._locate(found):
            self.state.note(rejects)
            names = "where", "reason", "detail", "record"
            self._write("dead_letter", {n: [getattr(r, n) for r in rejects] for n in names})

    def _write(self, role: str, rows: Rows) -> None:
        if role in self.sinks:
            with self._naming(role):
                self.sinks[role].write(rows)
                if not self.source.is_file:  # Somebody may be following it.
                    self.sinks[role].publish()

    @contextlib.contextmanager
    def _naming(self, role: str) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise  # Whoever was reading has had enough, which the command takes quietly.
        except OSError as error:
            url = getattr(self.job, role)
            raise JobError(f"cannot write to {url}: {error.strerror or error}") from error

    def _write_weights(self) -> None:
        streams = self.state.streams
        played = filter(streams.changed.__contains__, streams.by_name)
        reports = {name: streams.by_name[name].report(detail=False) for name in played}
        moved = {n: r for n, r in reports.items() if r.rounds != self.weights_written.get(n)}
        self.weights_written |= {name: report.rounds for name, report in moved.items()}
        for name in streams.changed - reports.keys():
            self.weights_written.pop(name, None)
        if moved:
            rows = {
                f: [getattr(r, f) for r in moved.values()] for f in ("rounds", "time", "weights")
            }
            self._write("weights", {"stream": [*moved], **rows})

    def wanted(self) -> list[Partition]:
        partitions = enumerate(self.state.partitions)
        return [partition for at, partition in partitions if self.state.merge.backlog(at) < BACKLOG]

    def age(self) -> float:
        return time.monotonic() - self.saved_at if self.dirty else 0.0

    def is_due(self, tasks: int) -> bool:
        spaced = min(10 * tasks * (self.commit_seconds or 0.0), LONGEST_INTERVAL)
        interval = 0.0 if self.source.finished else max(duration(self.job.checkpoint_every), spaced)
        return self.dirty and self.age() >= interval

    def commit(self) -> None:
        """Make outputs durable, then store the checkpoint that counts them."""
        state, started = self.state, time.monotonic()
        self._play()
        if "weights" in self.sinks:
            self._write_weights()
        for role, sink in self.sinks.items():
            with self._naming(role):
                state.written[role, getattr(self.job, role)] = sink.flush()
        if self.changes and self.slot:
            self.publish()
            state.bookmark = self.source.bookmark(state.positions())
            self.slot.update(() if self.frozen else self.changes.of(state))
        state.streams.changed.clear()
        state.join.labelled.clear()
        self.source.acknowledge(state.positions())
        self.saved_at, self.dirty = time.monotonic(), False
        self.commit_seconds = self.saved_at - started

    def publish(self) -> None:
        for role, sink in self.sinks.items():
            with self._naming(role):
                sink.publish()

    def close(self) -> None:
        self._resources.close()


def _stream_name(
    source: Source, partition: Partition, key: str | None, record_key: bytes | None
) -> str:
    """Give a key's plain name only to its one home partition, so that no two tasks share one.

    Anything else is a share of a stream that spans partitions, and its name says so.
    """
    whole = key and key.encode() == record_key and not re.search(r"@\d+\Z", key)
    if key and whole and source.is_home(key.encode(), partition):
        return key
    return f"{key or DEFAULT}@{partition.number}"
