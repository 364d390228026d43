"""A shard at work in this process, with its outputs and its place in the store."""

import contextlib
import functools
import logging
import re
import time
from collections.abc import Iterator, Sequence

import numpy as np

from streamregret.runtime.batches import Batch, Column, Events, Partition, Reject, Rows
from streamregret.runtime.checkpoints import Checkpoints
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, duration
from streamregret.runtime.ordering.batcher import MicroBatcher
from streamregret.runtime.processor import EventProcessor
from streamregret.runtime.protocols import Assignment, Sink, Slot, Source, open_sink
from streamregret.runtime.streams import DEFAULT
from streamregret.runtime.task_state import OUTPUTS, TaskState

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
        self.player: EventProcessor | None = None
        self.gathering = MicroBatcher(job.limits.keys)
        self.rejects: list[tuple[int, Reject]] = []
        self.saved_at = time.monotonic()
        """When everything read was last in a checkpoint."""
        self.commit_seconds: float | None = None
        self.dirty = False
        self.last_stored: bytes | None = None
        """The checkpoint that stands for the rest of the run, if there is one."""
        self.assignment: Assignment | None = None
        """The one under which the source was last told where this shard is."""
        self.weights_written: dict[str, int] = {}
        with contextlib.ExitStack() as self._resources:
            self.shard = self._claim(number, partitions)
            self._open_outputs()
            self._resources = self._resources.pop_all()

    def _claim(self, number: int, partitions: Sequence[Partition]) -> TaskState:
        total = self.source.assignment().total
        if self.checkpoints:
            self.slot = self.checkpoints.store.claim(number, total if self.job.group else 1)
            self._resources.callback(self.slot.close)
            if (data := self.slot.read()) is not None:
                return self._fit(self.checkpoints.resume(data), partitions, self.checkpoints)
        return TaskState(self.job, partitions, total)

    def _fit(
        self, shard: TaskState, partitions: Sequence[Partition], stored: Checkpoints
    ) -> TaskState:
        """Check that a stored shard was read from the source that we have."""
        if not self.source.replayable:
            shard.offsets.clear()
        elif shard.identity and shard.identity != self.source.identity():
            raise stored.mismatch(f"{self.job.source} is not the input that it was made from")
        if shard.identity or not self.source.replayable:  # The same input, by whatever path.
            shard.partitions[: len(partitions)] = partitions
        if gone := set(shard.partitions) - set(partitions):
            raise stored.mismatch("it read {}, partition {}".format(*min(gone)))
        return shard

    def _open_outputs(self) -> None:
        for role in OUTPUTS:
            if url := getattr(self.job, role):
                sink = (self.slot and self.slot.sink(url)) or open_sink(url, self.job)
                self._resources.enter_context(self._naming(role))
                self._resources.callback(sink.close)
                if self.job.group and not sink.shared:
                    raise JobError(f"the workers of a group cannot share {url}: write to a topic")
                self.sinks[role] = sink
        for role, sink in self.sinks.items():
            with self._naming(role):
                sink.start(self.shard.written.get(role))

    def attach(self, partitions: Sequence[Partition], assignment: Assignment) -> None:
        """Have the source go on from where the shard is."""
        shard = self.shard
        if self.job.group:
            shard.check_total(assignment.total)
        for partition in partitions:
            if partition not in shard.partitions:
                log.warning("%s has a new partition, %d: reading it from the start", *partition)
                shard.partitions.append(partition)
        for origin, partition in enumerate(shard.partitions):
            self.source.seek(partition, shard.offsets.get(origin))
        self.assignment = assignment

    def step(self, batches: Sequence[Batch]) -> None:
        """Take in this shard's batches, and play whatever is ready."""
        shard = self.shard
        if not self.dirty:
            self.saved_at = time.monotonic()
        for batch in batches:
            if batch.partition in shard.partitions:
                if batch.unfinished and self.checkpoints and self.last_stored is None:
                    log.info("The input's last line has no end, so the checkpoint stops before it.")
                    self.last_stored = self.commit()
                origin = shard.partitions.index(batch.partition)
                parts, found = shard.decode(origin, batch)
                for events in parts if self.job.group and shard.total > 1 else ():
                    events.keys = _stream_names(events, batch, self.source)
                shard.merge.add(origin, parts)
                self.rejects += [(origin, reject) for reject in found]
                self.dirty = True
        idle = [self.source.caught_up(partition) for partition in shard.partitions]
        quiet = all(batch.partition not in shard.partitions for batch in batches)
        for ready in shard.take(idle, self.source.finished, quiet):
            self.gathering.add(ready)
            self.dirty = True
        behind = self.source.replayable and batches and not all(idle)
        if self.gathering.enough or not behind or not self._worth_gathering():
            self._play()

    def _worth_gathering(self) -> bool:
        return self._player().maker.sample.takes_steps(self.gathering.parts[-1])

    def _play(self) -> None:
        for events in self.gathering.take():
            player = self._player()
            player.play(events)
            for rows in player.outputs:
                self._write("output", rows)
            self.rejects += player.rejects
            player.outputs, player.rejects = [], []
        rejects, self.rejects = self.rejects, []
        self._reject(rejects)

    def drain(self) -> None:
        """End the rounds that still wait. This is for the last report, not for the checkpoint."""
        if len(self.shard.join):
            player = self._player()
            player.drain()
            self.shard.note(self._locate(player.rejects))

    def _player(self) -> EventProcessor:
        job = self.shard.decoder.settle(self.job)
        if self.player is None or self.player.job != job:
            self.player = EventProcessor(job, self.shard.streams, self.shard.join)
        return self.player

    def _locate(self, rejects: list[tuple[int, Reject]]) -> list[Reject]:
        partitions = self.shard.partitions
        return [
            reject._replace(where=self.source.describe(partitions[origin], reject.offset))
            for origin, reject in sorted(rejects, key=lambda pair: (pair[0], pair[1].offset))
        ]

    def _reject(self, found: list[tuple[int, Reject]]) -> None:
        if rejects := self._locate(found):
            self.shard.note(rejects)
            names = "where", "reason", "detail", "record"
            self._write("dead_letter", {n: [getattr(r, n) for r in rejects] for n in names})

    def _write(self, role: str, rows: Rows) -> None:
        if role in self.sinks:
            with self._naming(role):
                self.sinks[role].write(rows)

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
        reports = {name: s.report(detail=False) for name, s in self.shard.streams.by_name.items()}
        moved = {n: r for n, r in reports.items() if r.rounds != self.weights_written.get(n)}
        self.weights_written = {name: report.rounds for name, report in reports.items()}
        if moved:
            rows = {
                f: [getattr(r, f) for r in moved.values()] for f in ("rounds", "time", "weights")
            }
            self._write("weights", {"stream": [*moved], **rows})

    def wanted(self) -> list[Partition]:
        partitions = enumerate(self.shard.partitions)
        return [partition for at, partition in partitions if self.shard.merge.backlog(at) < BACKLOG]

    def age(self) -> float:
        return time.monotonic() - self.saved_at if self.dirty else 0.0

    def is_due(self, tasks: int) -> bool:
        spaced = min(10 * tasks * (self.commit_seconds or 0.0), LONGEST_INTERVAL)
        interval = 0.0 if self.source.finished else max(duration(self.job.checkpoint_every), spaced)
        return self.dirty and self.age() >= interval

    def commit(self) -> bytes | None:
        """Make outputs durable, then store and return the checkpoint that counts them."""
        self._play()
        shard, started, stored = self.shard, time.monotonic(), None
        if "weights" in self.sinks:
            self._write_weights()
        for role, sink in self.sinks.items():
            with self._naming(role):
                shard.written[role] = sink.flush()
        if self.checkpoints and self.slot:
            shard.identity = shard.identity or self.source.identity()
            self.slot.commit(stored := self.last_stored or self.checkpoints.encode(shard))
        self.source.acknowledge({shard.partitions[at]: to for at, to in shard.offsets.items()})
        self.saved_at, self.dirty = time.monotonic(), False
        self.commit_seconds = self.saved_at - started
        return stored

    def close(self) -> None:
        self._resources.close()


def _stream_names(events: Events, batch: Batch, source: Source) -> Column:
    """Give a key's plain name only to its one home partition, so that no two shards share one.

    Anything else is a share of a stream that spans partitions, and its name says so.
    """

    @functools.cache
    def name(key: str | None, record_key: bytes | None) -> str:
        whole = key and key.encode() == record_key and not re.search(r"@\d+\Z", key)
        if key and whole and source.is_home(key.encode(), batch.partition):
            return key
        return f"{key or DEFAULT}@{batch.partition.number}"

    if events.keys is None:
        return np.array([name(None, None)], object).repeat(len(events))
    rows = batch.offsets.searchsorted(events.offsets).tolist()
    names = map(name, events.keys.tolist(), map(batch.keys.__getitem__, rows))
    return np.fromiter(names, object, len(events))
