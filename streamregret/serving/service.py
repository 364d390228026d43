"""A replica's state and threads: its snapshot, its log, its clock and perhaps its own trainer."""

import contextlib
import itertools
import math
import os
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from streamregret.runtime.adapters.base import LearnerAdapter
from streamregret.runtime.adapters.registry import build_adapter, find_learner
from streamregret.runtime.batches import DEFAULT
from streamregret.runtime.decode import cells
from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job, for_service
from streamregret.runtime.logs.item_file import read_items
from streamregret.runtime.logs.records import ItemsRecord, LogRecord, TickRecord
from streamregret.runtime.models.resolving import resolve
from streamregret.runtime.output.paths import local_path
from streamregret.runtime.protocols import scheme
from streamregret.runtime.status import Status
from streamregret.serving.local_log import LocalLog
from streamregret.serving.log import AppendLog, LogUnavailable, Receipt
from streamregret.serving.messages import LONGEST_ID, Items
from streamregret.serving.recent import RecentAnswers
from streamregret.serving.shared_log import SharedLog
from streamregret.serving.snapshots import Snapshot, SnapshotFollower
from streamregret.serving.trainer import Trainer

TICK_SECONDS = 0.25
LARGEST_RECORD = 900_000
"""Under the 1 MiB that brokers take by default."""
ITEMS_BYTES = LARGEST_RECORD // 4
"""Of one record of items, so that applying it holds up no decision for long."""


class TooLarge(ValueError):
    pass


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays, and mappings that are no dicts."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "items"):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise ValueError(f"a {type(value).__name__} cannot be logged: give text, numbers or lists")


encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


class Service(contextlib.ExitStack):
    """Whoever reads `snapshot` or appends holds `lock`. A reload takes it only to swap."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._given, self.job = job, (job := for_service(_checked(resolve(job))))
        self.decides = find_learner(job.learner).decides
        self.lock, self.recent = threading.RLock(), RecentAnswers()
        self.requests, self.unlogged = Counter[str](), 0
        self._ids = map(f"{secrets.token_hex(8)}-{{:x}}".format, itertools.count())
        self._process: int | None = os.getpid()
        self._initial: LearnerAdapter | None = None
        self._registered: list[ItemsRecord] = []
        """Those that no snapshot has held yet."""
        self._logged_at = self._asked_at = self._behind_since = -math.inf
        self._trainer: Trainer | None = None
        self.snapshot = Snapshot.blank(job)
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        job, url = self.job, str(self.job.checkpoint)
        try:
            self.log: AppendLog = (
                SharedLog(job.log, job) if job.log else LocalLog(local_path(url) / "log")
            )
        except Unavailable as error:
            raise JobError(str(error)) from error
        self.callback(self.log.close)
        if isinstance(self.log, LocalLog):
            self._trainer = Trainer(self._given, self.log)
            self.callback(self._trainer.close)
        self._follower = SnapshotFollower(url, job, self.snapshot, self._install)
        self.callback(self._follower.close)
        if job.items and not self.snapshot.catalogue.revision:  # Later changes must not be undone.
            self.register({**read_items(job)})
        closing = threading.Event()
        (clock := threading.Thread(target=self._tick, args=[closing], daemon=True)).start()
        self.callback(clock.join)
        self.callback(closing.set)
        self.callback(self._refuse_more)

    def _refuse_more(self) -> None:
        with self.lock:
            self._process = None

    def _install(self, snapshot: Snapshot) -> None:
        before = self.snapshot
        for name, adapter in snapshot.streams.items():
            if adapter is not before.streams.get(name):
                self._make_ready(adapter)
        job, initial = snapshot.decoder.job, self._initial
        if DEFAULT not in snapshot.streams and (not initial or job != before.decoder.job):
            self._make_ready(initial := build_adapter(job))
        with self.lock:
            self._registered = [each for each in self._registered if each.time > snapshot.time]
            for record in self._registered if snapshot.catalogue is not before.catalogue else ():
                snapshot.catalogue.register(record.items)
            self.snapshot, self._initial = snapshot, initial

    def _make_ready(self, adapter: LearnerAdapter) -> None:
        """Replicas must not draw alike. A first call is slow, so it is made here."""
        if self.decides:
            adapter.learner.reseed()
            adapter.learner.probabilities(["a", "b"])
            adapter.k = self.job.options.get("k", 1)  # type: ignore[attr-defined]

    def adapter(self, key: str | None) -> Any:
        """A key's learner, or for one that the trainer has yet to see, a new one."""
        return self.snapshot.streams.get(key or DEFAULT, self._initial)

    def new_id(self) -> str:
        return next(self._ids)

    def now(self) -> float:
        """The time for a record. It never goes back."""
        if self._process != os.getpid():
            cause = "was made before a fork: make one in each process"
            raise RuntimeError(f"the replica {cause if self._process else 'is closed'}")
        return max(time.time(), self._logged_at)

    def append(self, key: str | None, record: LogRecord) -> Receipt:
        if len(data := encode(record)) > LARGEST_RECORD:
            raise TooLarge(
                f"its record in the log would be over {LARGEST_RECORD:,} bytes; "
                "register the items, and offer their ids"
            )
        receipt = self.log.append(key, data)
        if self._logged_at <= self.snapshot.time:
            self._behind_since = record.time
        self._logged_at = record.time
        self._asked_at = self._asked_at if type(record) is TickRecord else record.time
        return receipt

    def log_answer(self, key: str, record: LogRecord) -> Receipt:
        """Append, if there is room. A caller needs its answer more than the trainer does."""
        try:
            return self.append(key, record)
        except LogUnavailable:
            self.unlogged += 1
            return None

    def register(self, items: Items) -> Receipt:
        """The items can be offered here at once, and on other replicas with the next snapshot."""
        parts = [*_parts(items)]
        with self.lock:
            self.snapshot.catalogue.register(items)
            for part in parts:
                receipt = self.append("items", record := ItemsRecord(self.now(), part))
                self._registered.append(record)
            self.requests["items"] += 1
        return receipt

    def _tick(self, closing: threading.Event) -> None:
        while not closing.wait(TICK_SECONDS):
            with self.lock, contextlib.suppress(LogUnavailable, RuntimeError):
                now, snapshot = self.now(), self.snapshot
                quiet = now - self._logged_at >= TICK_SECONDS and not self.log.backlog_bytes
                unseen = self.job.join.window is not None and self._asked_at > snapshot.time
                if quiet and (snapshot.needs_clock or unseen):
                    self.append(None, TickRecord(now))

    @property
    def staleness(self) -> float:
        """For how many seconds the snapshot has lacked something that was logged here."""
        if self._logged_at <= self.snapshot.time:
            return 0.0
        return max(time.time() - max(self.snapshot.time, self._behind_since), 0.0)

    @property
    def trains(self) -> bool:
        return self._trainer is not None

    def status(self) -> Status:
        """The trainer's, if it is here. A replica that can still decide is healthy."""
        if self._trainer:
            return self._trainer.status()
        return Status(self.snapshot.streams, read=self.snapshot.version)


def id_text(id: Any) -> str:
    """An id as the trainer joins by it, so that 7 and "7" are one."""
    text = cells.text(id) if isinstance(id, str | int) else None
    if not text or len(text) > LONGEST_ID or not text.isprintable():
        raise ValueError(f"an id is a whole number or 1 to {LONGEST_ID} printable characters")
    return text


def _parts(items: Items) -> Iterator[Items]:
    if (size := len(encode(items))) <= ITEMS_BYTES:
        yield items
    elif len(items) == 1:
        raise TooLarge(f"the item {next(iter(items))!r} has {size:,} bytes, over {ITEMS_BYTES:,}")
    else:
        pairs = [*items.items()]
        yield from _parts(dict(pairs[: len(pairs) // 2]))
        yield from _parts(dict(pairs[len(pairs) // 2 :]))


def _checked(job: Job) -> Job:
    learner = find_learner(job.learner)
    if not (learner.decides or learner.predicts):
        raise JobError(f"the {job.learner} learner only measures, and has nothing to serve")
    if not job.checkpoint:
        raise JobError("a service needs --checkpoint, to keep what it learns")
    if not job.log and scheme(job.checkpoint) != "file":
        raise JobError("without --log, the log is kept with the checkpoint: give a directory")
    if job.log and scheme(job.log) in ("file", "stdio"):
        raise JobError("--log is a topic, such as kafka://host:9092/decisions, or is left out")
    unfit = {"--delay": job.delay, "--issued": job.issued, "--pivot": job.pivot}
    for flag, value in (unfit | {"--group": job.group, "--labels": job.join.labels}).items():
        if value is not None:
            raise JobError(f"{flag} is not for a service")
    return job
