"""The loop that runs a job."""

import contextlib
import dataclasses
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Iterator

from streamregret.runtime.adapters.registry import build_adapter, find_learner
from streamregret.runtime.checkpoints import Checkpoints
from streamregret.runtime.decode.times import NAMED_FORMATS
from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import MODEL, OUTPUTS, Job, checkpoint_interval, duration, spans, urls
from streamregret.runtime.models.resolving import resolve
from streamregret.runtime.ordering.sorting import OutOfOrder
from streamregret.runtime.problems import check_usable, summarise
from streamregret.runtime.protocols import Assignment, Source, open_source
from streamregret.runtime.sources import SourcePair
from streamregret.runtime.status import Status
from streamregret.runtime.task import Task
from streamregret.state import CheckpointError

log = logging.getLogger("streamregret")

RETRY_SECONDS = 1.0


class Runner:
    """Runs a job until its input ends or it is stopped.

    Parameters
    ----------
    source
        A source to read in place of the one that the job names.
    """

    def __init__(self, job: Job, source: Source | None = None) -> None:
        self.job = job = resolve(job)
        _check(job)
        self._source = source
        self._checkpoints: Checkpoints | None = None
        self._tasks: dict[int, Task] = {}
        self._problems: dict[int, str] = {}
        """By task. With a store, one that has a problem is closed, and only shown."""
        self._stopping = self._sorts = False
        self._waiting_since: float | None = None
        self._status = Status()
        self._published_at = time.monotonic()

    def stop(self) -> None:
        """Have `run` checkpoint and return. Safe in a signal handler."""
        self._stopping = True

    def status(self) -> Status:
        """A snapshot, from any thread."""
        status, since, now = self._status, self._waiting_since, time.monotonic()
        if since is not None and now - since > duration(self.job.commit_timeout):
            status = dataclasses.replace(
                status, problem=f"a commit has hung for {now - since:.0f} s"
            )
        if status.checkpoint_age:
            age = status.checkpoint_age + now - self._published_at
            status = dataclasses.replace(status, checkpoint_age=age)
        return status

    def run(self) -> Status:
        try:
            try:
                self._run()
            except OutOfOrder as error:
                log.info("Sorting the input, since %s.", error)
                self._tasks, self._sorts = {}, True
                self._run()
        except (Unavailable, CheckpointError) as error:
            raise JobError(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise JobError(f"{where}{error.strerror or error}") from error
        return self._status

    def _run(self) -> None:
        with contextlib.ExitStack() as stack:
            source = self._open(stack)
            stack.callback(self._close_tasks)
            while not (self._step(source) or self._stopping):
                pass
            self._finish(source)

    def _close_tasks(self) -> None:
        for task in self._tasks.values():
            task.close()

    def _open(self, stack: contextlib.ExitStack) -> Source:
        job = self.job
        source = self._source or open_source(job.source, job)
        stack.callback(source.close)
        if job.join.labels:
            labels = open_source(job.join.labels, job)
            stack.callback(labels.close)
            source = SourcePair(source, labels)
        if job.group and not source.shared:
            raise JobError("a group needs one Kafka source; list all of its topics in the address")
        if job.checkpoint:
            self._checkpoints = checkpoints = Checkpoints(job.checkpoint, job)
            if job.group and not checkpoints.store.shared:
                raise JobError(
                    f"a group cannot checkpoint to {job.checkpoint}, since state has to move with "
                    "its partition to another worker: give a kafka:// checkpoint, or no group"
                )
            if job.learner == MODEL or job.metrics:  # Better to fail now than at a checkpoint.
                checkpoints.dumps("", build_adapter(job))
            if checkpoints.store.shared:  # Check first: a claim would fence the rightful job.
                for found in itertools.islice(checkpoints.store.read_all(), 1):
                    state = checkpoints.check(checkpoints.open(found))
                    if job.group:
                        state.check_total(source.assignment().total)
        return source

    def _step(self, source: Source) -> bool:
        """Read and play one batch of each partition. Return whether all is read and committed."""
        assignment = source.assignment()
        self._follow(source, assignment)
        working = {n: task for n, task in self._tasks.items() if n not in self._problems}
        wanted = {partition for task in working.values() for partition in task.wanted()}
        source.pause(set(assignment.partitions) - wanted)
        batches = source.poll() if working or not self._problems else []
        if source.assignment() != assignment:
            self._publish(source)
            return False  # What was just read will be read again, from where each task is.
        for number, task in working.items():
            with self._attempt(number):
                task.step(batches)
                if task.is_due(len(working)):
                    self._publish(source)
                    self._commit(task)
        self._publish(source)
        if self._problems and not batches:
            time.sleep(RETRY_SECONDS)
        return source.finished and not self._problems

    def _follow(self, source: Source, assignment: Assignment) -> None:
        """Have a working task for each number of partition that is ours, and for no other."""
        assigned = defaultdict(list)
        for partition in assignment.partitions:
            assigned[partition.number if self.job.group else 0].append(partition)
        for number in (self._tasks.keys() | self._problems.keys()) - assigned.keys():
            self._problems.pop(number, None)
            if task := self._tasks.pop(number, None):
                task.close()
        for number, partitions in assigned.items():
            with self._attempt(number):
                task = self._tasks.get(number)
                if task is None or (number in self._problems and self._checkpoints):
                    task = Task(
                        self.job, number, partitions, source, self._checkpoints, self._sorts
                    )
                    self._tasks[number] = task
                elif number in self._problems:  # With nothing to go back to, see it through.
                    self._commit(task)
                if task.assignment != assignment:
                    task.attach(partitions, assignment)
                self._problems.pop(number, None)

    @contextlib.contextmanager
    def _attempt(self, number: int) -> Iterator[None]:
        """Work on a task. If a server fails it, it goes back to its checkpoint."""
        try:
            yield
        except Unavailable as error:
            if not (self._tasks or self.job.group):
                raise  # What has never worked is most likely a wrong address.
            if self._problems.get(number) != str(error):
                log.warning("%s; trying again", error)
            self._problems[number] = str(error)
            if self._checkpoints and number in self._tasks:
                self._tasks[number].close()

    def _commit(self, task: Task) -> None:
        self._waiting_since = time.monotonic()
        try:
            task.commit()
        finally:
            self._waiting_since = None

    def _finish(self, source: Source) -> None:
        for number, task in self._tasks.items():
            if task.dirty and number not in self._problems:
                with self._attempt(number):
                    self._commit(task)
        if source.finished and not self._problems:
            for task in self._tasks.values():
                task.drain()
        self._publish(source)
        if self._problems:
            log.warning("Stopped with no last checkpoint. The next run will redo what came after.")
        elif source.finished and not self.job.group:
            check_usable(self._tasks[0].state)
        if source.finished or not source.is_file:  # Half of a file's rows replace nothing.
            for number in self._tasks.keys() - self._problems.keys():
                self._tasks[number].outputs.publish()

    def _publish(self, source: Source) -> None:
        tasks = list(self._tasks.values())
        stored = tasks if self._checkpoints else []
        self._published_at = time.monotonic()
        self._status = dataclasses.replace(
            summarise([task.state for task in tasks]),
            tasks={n: summarise([x.state]) for n, x in self._tasks.items() if self.job.group},
            progress=source.progress(),
            lag=dict(source.lag()),
            checkpoint_age=max((task.age() for task in stored), default=None),
            checkpoint_seconds=max(filter(None, (x.commit_seconds for x in stored)), default=None),
            problem=source.problem or next(iter(self._problems.values()), None),
        )


def _check(job: Job) -> None:
    learner, join, delayed = find_learner(job.learner), job.join, job.delay is not None
    for span in checkpoint_interval(job), job.commit_timeout, join.grace, *spans(job):
        duration(span)
    if join.window is None and join.default is not None:
        raise JobError("a default label needs a join window to wait for")
    if delayed + bool(job.issued) + (join.window is not None) > 1:
        raise JobError("--delay, --issued and --wait each say when a label is learnt: give one")
    if (delayed or job.issued or job.pivot) and not learner.predicts:
        raise JobError(f"--delay, --issued and --pivot are for forecasts, not for {job.learner}")
    if (job.sample_weight or job.metrics or job.auto_promote) and not learner.predicts:
        raise JobError(f"--sample-weight, --metric and --auto-promote are not for {job.learner}")
    if job.interval is not None:
        build_adapter(job)  # One that can give no intervals says so before any input is read.
    if job.pivot and job.learner == MODEL:
        raise JobError("--pivot makes forecasts to blend, and not features for a --model")
    if job.time_format and "%" not in job.time_format and job.time_format not in NAMED_FORMATS:
        known = ", ".join(NAMED_FORMATS)
        raise JobError(f"--time-format is a pattern such as %d/%m/%Y, or one of: {known}")
    given = [url for role in (*OUTPUTS, "checkpoint") if (url := getattr(job, role))]
    given += {*urls(job.source)} - {"-"}
    if repeated := [url for url in given if given.count(url) > 1]:
        raise JobError(f"{repeated[0]} is given for two purposes")
