"""A task: some partitions at work in this process, with their outputs and their checkpoint."""

import contextlib
import logging
import time
from collections.abc import Sequence

from streamregret.runtime.batches import Batch, Partition, Reject
from streamregret.runtime.checkpoints import Changes, Checkpoints
from streamregret.runtime.errors import JobError
from streamregret.runtime.intake import Intake
from streamregret.runtime.job import Job, checkpoint_interval
from streamregret.runtime.ordering.batcher import MicroBatcher
from streamregret.runtime.ordering.sorting import OutOfOrder
from streamregret.runtime.output.outputs import Outputs
from streamregret.runtime.problems import check_input
from streamregret.runtime.processor import EventProcessor
from streamregret.runtime.protocols import Assignment, Slot, Source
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
        sorts: bool,
    ) -> None:
        self.job = job
        self.source = source
        self.checkpoints = checkpoints
        self.slot: Slot | None = None
        self.changes: Changes | None = None
        self.processor: EventProcessor | None = None
        self.batcher = MicroBatcher()
        self.saved_at = time.monotonic()
        """When everything read was last in a checkpoint."""
        self.commit_seconds: float | None = None
        self.dirty = False
        self.ending = False
        """Whether what is played now would come out differently if the input had more to come."""
        self.assignment: Assignment | None = None
        """The one under which the source was last told where this task is."""
        with contextlib.ExitStack() as self._resources:
            self.state = state = self._claim(number, partitions)
            self.resumed, self.checked = bool(state.read), state.opening is None
            self.intake = Intake(job, state, source, sorts)
            self.outputs = Outputs(job, state, live=not source.is_file)
            if self.outputs.open(self.slot, self._resources) and self.resumed:
                self._store()  # So that the checkpoint knows a new output before it has any rows.
            self._resources = self._resources.pop_all()

    def _claim(self, number: int, partitions: Sequence[Partition]) -> TaskState:
        total = self.source.assignment().total
        if self.checkpoints:
            self.slot = self.checkpoints.store.claim(number, total if self.job.group else 1)
            self._resources.callback(self.slot.close)
            self.changes = Changes(self.checkpoints)
            if (found := self.slot.read()) is not None:
                state = self.changes.resume(found, self.source.has_rest)
                self._fit(state, partitions, self.checkpoints).configure(self.job)
                return state
        return TaskState(self.job, partitions, total)

    def _fit(
        self, state: TaskState, partitions: Sequence[Partition], stored: Checkpoints
    ) -> TaskState:
        """Check that a stored state was read from the source that we have."""
        if not self.source.replayable:
            state.restart_offsets()
        if self.source.is_file or not self.source.replayable:  # Files are known by their content.
            state.partitions[: len(partitions)] = partitions
        if gone := set(state.partitions) - set(partitions):
            raise stored.mismatch("it read {}, partition {}".format(*min(gone)))
        if self.source.replayable or state.bookmark is not None:
            self.source.resume(state.bookmark, state.positions())
        return state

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
        self.intake.names.clear()
        self.assignment = assignment

    def step(self, batches: Sequence[Batch]) -> None:
        """Take in this task's batches, and play whatever is ready."""
        state, source = self.state, self.source
        if not self.dirty:
            self.saved_at = time.monotonic()
        mine = [batch for batch in batches if batch.partition in state.partitions]
        for batch in mine:
            if batch.unfinished and not self.intake.sorts:
                self._begin_ending()
            self.intake.add(batch)
            self.dirty = True
        idle = [source.caught_up(partition) for partition in state.partitions]
        if self.checkpoints and source.is_file and any(idle) and not self.ending:
            self._meet_end(idle)
        hurry = not (source.replayable and batches and not all(idle))
        self._take(idle, hurry or source.finished, paused=not mine, last=source.finished)
        if self.batcher.enough or hurry or source.finished:
            self._play()
        self._check(paused=not mine and (all(idle) or not source.replayable))

    def _check(self, paused: bool = False, ending: bool = False) -> None:
        settled, self.checked = (
            not self.checked and self.state.opening is None,
            self.state.opening is None,
        )
        check_input(self.state, self.source, settled, paused, ending)

    def _meet_end(self, idle: Sequence[bool]) -> None:
        """A file has ended, and may yet grow. The ending begins with the first event to need it."""
        state = self.state
        self._take([False] * len(idle), all(idle), paused=False, last=False)
        waits = len(idle) > 1 and any(
            end and state.merge.backlog(o) < 2 for o, end in enumerate(idle)
        )
        if (waits and (all(idle) or state.opening is None)) or (all(idle) and state.pivot.held):
            self._begin_ending()

    def _begin_ending(self) -> None:
        """Checkpoint here. What follows is stored apart, for a later run to play again."""
        if self.checkpoints and not self.ending:
            self._take([False] * len(self.state.partitions), True, paused=True, last=False)
            self._play()
            self._check(ending=True)
            self._store()
            self.ending = True

    def _take(self, idle: Sequence[bool], hurry: bool, paused: bool, last: bool) -> None:
        if self.intake.survey(idle, hurry, paused, last):
            self.processor, self.batcher, self.dirty = None, MicroBatcher(), True
            self.outputs.weights_written.clear()
        try:
            for ready in self.intake.take(idle, hurry, last):
                self.batcher.add(ready)
                self.dirty = True
                if self.batcher.enough:
                    self._play()
        except OutOfOrder as error:
            self._undo(error)
            raise

    def _undo(self, error: OutOfOrder) -> None:
        """Leave nothing of this attempt in the way of one that sorts."""
        if not self.outputs.revocable:
            raise JobError(
                f"{error}, and rows have been sent already: sort the input, write to a file, "
                "or say with --grace how far out of order it may be"
            )
        if self.changes and self.slot and self.commit_seconds and not self.resumed:
            blank = TaskState(self.job, self.state.partitions, self.state.total)
            self.slot.update(self.changes.of(blank))

    def _play(self) -> None:
        rejects, self.intake.rejects = self.intake.rejects, []
        for events in self.batcher.take():
            processor = self._processor()
            for served, answers in processor.process(events):
                self.outputs.predictions(served, answers, processor.factory.sample.outputs)
            rejects += processor.rejects
            processor.rejects = []
        self.outputs.rejects(self._note(rejects))

    def drain(self) -> None:
        """End the rounds that still wait. This is for the last report, not for the checkpoint."""
        if len(self.state.join):
            processor = self._processor()
            processor.drain()
            self._note(processor.rejects)

    def _processor(self) -> EventProcessor:
        job = self.state.decoder.job
        if self.processor is None or self.processor.job != job:
            self.processor = EventProcessor(job, self.state)
        return self.processor

    def _note(self, rejects: list[tuple[int, Reject]]) -> list[tuple[int, Reject]]:
        """Count the rejects, and give them in order, each with its position in words."""
        describe, partitions = self.source.describe, self.state.partitions
        located = [
            (origin, reject._replace(where=describe(partitions[origin], reject.offset)))
            for origin, reject in sorted(rejects, key=lambda pair: (pair[0], pair[1].offset))
        ]
        self.state.note([reject for _, reject in located])
        return located

    def wanted(self) -> list[Partition]:
        partitions = enumerate(self.state.partitions)
        return [partition for at, partition in partitions if self.intake.backlog(at) < BACKLOG]

    def age(self) -> float:
        return time.monotonic() - self.saved_at if self.dirty else 0.0

    def is_due(self, tasks: int) -> bool:
        spaced = min(10 * tasks * (self.commit_seconds or 0.0), LONGEST_INTERVAL)
        at_once = self.source.finished or self.source.awaited
        interval = max(checkpoint_interval(self.job, self.state.of_service), spaced)
        return self.dirty and (at_once or self.age() >= interval)

    def commit(self) -> None:
        """Play all that has been read, and store it. While files are sorted, there is nothing."""
        if self.intake.sorts and not self.source.finished:
            return
        if self.intake.undecoded or self.state.opening is not None:
            idle = [self.source.finished] * len(self.state.partitions)
            self._take(idle, hurry=True, paused=True, last=False)
        self._play()
        self._store()

    def _store(self) -> None:
        """Make outputs durable, then store the checkpoint that counts them."""
        state, started = self.state, time.monotonic()
        self.outputs.flush()
        if self.changes and self.slot:
            self.outputs.publish()
            state.bookmark = self.source.bookmark(state.positions())
            if not self.ending:
                self.slot.update(self.changes.of(state))
            else:
                self.slot.update(self.changes.of_ending(state) if self.source.finished else ())
        if not self.ending:
            state.streams.changed.clear()
        self.source.acknowledge(state.positions())
        self.saved_at, self.dirty = time.monotonic(), False
        self.commit_seconds = self.saved_at - started

    def close(self) -> None:
        self._resources.close()
