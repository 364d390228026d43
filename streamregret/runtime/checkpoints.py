"""A task's state as records in a store, with the checks that make resuming safe.

| record | holds |
| --- | --- |
| `stream NAME` | a key's learner |
| `waiting N` | a run of the predictions that wait in the join |
| `held labels` | the labels that those have, until their waits end |
| `early labels` | the labels that wait for their predictions |
| `finished N` | a run of the ids whose rounds have ended |
| `items` | the catalogue |
| `task` | all else, and a digest of the other records' checksums and signatures |
| `ending NAME` | a record as it was at the end of the files, if more input would change that |
"""

import hashlib
import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from streamregret.runtime.batches import DEFAULT
from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job
from streamregret.runtime.models.naming import Finder
from streamregret.runtime.ordering.join import Entry, Join, Waiting, as_columns, from_columns
from streamregret.runtime.problems import summarise
from streamregret.runtime.protocols import Change, Checkpoint, Store, open_store, records_of
from streamregret.runtime.settings import conflict
from streamregret.runtime.status import Status
from streamregret.runtime.task_state import TaskState
from streamregret.state import CheckpointError
from streamregret.state.envelope import HEADER
from streamregret.state.saving import dumps, loads

TASK, STREAM, EARLY, FINISHED = "task", "stream ", "early labels", "finished "
WAITING, HELD, ITEMS = "waiting ", "held labels", "items"
FINISHED_IDS, WAITING_ENTRIES = 2048, 1024
"""In each record, so that a checkpoint rewrites only the oldest and the newest."""
ENDING = "ending "
JOIN = ("clock", "counts", "forgotten", "capacity")
_CHANGEABLE = operator.attrgetter("id", "serial", "time", "weight")


class Checkpoints:
    """A job's store, and the means to read it."""

    def __init__(self, url: str, job: Job, key: bytes | None = None, trusted: bool = True) -> None:
        self.url, self.job = url, job
        self.key = job.signing_key.reveal().encode() if job.signing_key else key
        self.store: Store = open_store(url, job)
        self.trusted = trusted and not self.store.shared

    def dumps(self, name: str, value: object) -> bytes:
        return dumps(value, self.key, self.trusted, name)

    def loads(self, data: bytes) -> Any:
        return loads(data, self.key, self.trusted, f"the checkpoint in {self.url}")

    def value(self, name: str, data: bytes) -> Any:
        """What the record of this name holds."""
        return self.loads(data)

    def open(self, checkpoint: Checkpoint, ended: bool = False) -> Mapping[str, Any]:
        """Its records' values by name, each loaded when it is asked for, and as they `ended`."""
        records = records_of(checkpoint)
        places = {name: name for name in records if not _is_ending(name)}
        if ended and ENDING + TASK in records:
            places |= {n.removeprefix(ENDING): n for n in filter(_is_ending, records)}
            for name in self.loads(records[ENDING + TASK])["gone"]:
                del places[name]
        if TASK in records or len(records) > 1:
            return _Loaded(self, records, places)
        return self._from_one_record(self.loads(next(iter(records.values()), b"")))

    def check(self, values: Mapping[str, Any]) -> TaskState:
        """The state without its streams, if this job can go on from it."""
        state: TaskState = values[TASK]["state"]
        if difference := conflict(state.settings, state.decoder.schema, self.job):
            raise self.mismatch(difference)
        return state

    def assemble(self, values: Mapping[str, Any]) -> TaskState:
        """The whole state. Users' code is imported only where their pickles would be trusted."""
        task = values[TASK]
        for path in map(Path, task["state"].code if self.key or self.trusted else ()):
            if path.stem not in sys.modules and path.is_file():
                Finder().find(f"{path}:__name__")
        return _assemble(task, values)

    def _from_one_record(self, value: Any) -> Mapping[str, Any]:
        """Format 1 kept a whole run in one record, as `save` keeps a learner."""
        if isinstance(value, dict) and isinstance(value.get(TASK), dict):
            return value
        if not hasattr(value, "report"):
            raise JobError(f"the checkpoint in {self.url} holds neither a run nor a learner")
        state = TaskState(Job(source=""), [], 0)  # So that a saved learner can be reported on.
        state.settings = {"kind of checkpoint": "a saved learner"}
        state.streams.by_name[DEFAULT] = value
        state.streams.changed.add(DEFAULT)
        return {name: make() for name, _, make in _records(state)} | {TASK: _task(state, b"")}

    def mismatch(self, difference: str) -> JobError:
        return JobError(
            f"the checkpoint in {self.url} is from a different job: {difference}. "
            "Undo the change, or give a new checkpoint"
        )


class _Loaded(Mapping[str, Any]):
    def __init__(
        self, checkpoints: Checkpoints, records: Mapping[str, bytes], places: dict[str, str]
    ) -> None:
        self.checkpoints, self.records, self.places = checkpoints, records, places
        self.headers: dict[str, bytes] = {}
        """Of the records that have been loaded."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.places:
            raise self.torn()
        self.headers[name] = (data := self.records[self.places[name]])[: HEADER.size]
        return self.checkpoints.value(name, data)

    def torn(self) -> JobError:
        url = self.checkpoints.url
        return JobError(f"the checkpoint in {url} is torn or corrupt: a record is missing or stale")

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


class Changes:
    """Knows what a task's checkpoint holds, and so what the next one has to write."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints = checkpoints
        self.headers: dict[str, bytes] = {}
        self._stamps: dict[str, object] = {}
        self._stamped: Join | None = None
        """The stamps as last written, and whose. Playing the opening again makes a new join."""

    def resume(self, checkpoint: Checkpoint, has_rest: Callable[[Any], bool]) -> TaskState:
        """The state that this very job stored: from before the ending, if that can be replayed."""
        records, values = records_of(checkpoint), self.checkpoints.open(checkpoint)
        bookmark, endings = self.checkpoints.check(values).bookmark, [*filter(_is_ending, records)]
        ended = bool(endings) and bookmark is not None and not has_rest(bookmark)
        state = self.checkpoints.assemble(
            values := self.checkpoints.open(checkpoint, ended) if ended else values
        )
        if isinstance(values, _Loaded) and not ended:
            self.headers = values.headers | dict.fromkeys(endings, b"")
            self._stamps = {name: stamp for name, stamp, _ in _records(state)}
            self._stamped = state.join
        else:
            self.headers = dict.fromkeys(records, b"")
            state.streams.changed.update(state.streams.by_name)
        return state

    def of(self, state: TaskState, prefix: str = "") -> Iterator[Change]:
        headers, stamps, streams = self.headers, {}, state.streams.by_name
        before = self._stamps if self._stamped is state.join else {}
        for name, stamp, make in _records(state):
            stamps[name] = stamp
            if stamp is None or stamp != before.get(name):
                data = self.checkpoints.dumps(prefix + name, make())
                headers[name] = data[: HEADER.size]
                yield prefix + name, data
        self._stamps, self._stamped, gone = stamps, state.join, []
        for name in headers.keys() - stamps - {TASK}:
            if not (name.startswith(STREAM) and name.removeprefix(STREAM) in streams):
                del headers[name]
                gone.append(name)
        task = _task(state, _digest(headers)) | {"gone": gone if prefix else []}
        yield from ((name, None) for name in gone if not prefix)
        yield prefix + TASK, self.checkpoints.dumps(prefix + TASK, task)

    def of_ending(self, state: TaskState) -> Iterator[Change]:
        """Records to lay over the checkpoint, which they leave as it is."""
        twin = Changes(self.checkpoints)
        twin.headers = dict(self.headers)
        return twin.of(state, ENDING)


def is_of_join(name: str) -> bool:
    return name.removeprefix(ENDING).startswith((WAITING, HELD, EARLY, FINISHED))


def _is_ending(name: str) -> bool:
    return name.startswith(ENDING)


def _records(state: TaskState) -> Iterator[tuple[str, object, Callable[[], Any]]]:
    """Each record's name, a stamp that differs if its value does, and what makes that value.

    Of the streams there are only those that have changed, and they have no stamp.
    """
    join, streams, catalogue = state.join, state.streams, state.catalogue
    early = [*join.early.entries.values()]
    yield EARLY, _stamp(early), partial(as_columns, early)
    ids, keys = [*join.finished], [*join.finished.values()]
    for start in range(-(join.forgotten % FINISHED_IDS), len(ids), FINISHED_IDS):
        part = slice(max(start, 0), start + FINISHED_IDS)
        name = f"{FINISHED}{(join.forgotten + start) // FINISHED_IDS}"
        yield name, (ids[part][0], len(ids[part])), partial(_finished, join, ids[part], keys[part])
    waiting = join.predictions.entries.values()
    for number, run in itertools.groupby(waiting, lambda entry: entry.serial // WAITING_ENTRIES):
        entries = [*run]
        yield f"{WAITING}{number}", _stamp(entries), partial(_without_labels, entries)
    held = {entry.id: entry.label for entry in waiting if entry.label is not None}
    yield HELD, held, held.copy
    if len(catalogue):
        yield ITEMS, catalogue.revision, lambda: catalogue
    for name in filter(streams.changed.__contains__, streams.by_name):
        stream = {"adapter": streams.by_name[name], "period": streams.last_period.get(name)}
        yield STREAM + name, None, stream.copy


def _stamp(entries: list[Entry]) -> int:
    return hash((*map(_CHANGEABLE, entries),))


def _without_labels(entries: list[Entry]) -> dict[str, Any]:
    return {name: column for name, column in as_columns(entries).items() if name != "label"}


def _finished(join: Join, ids: list[str], keys: list[str]) -> tuple[list[str], ...]:
    return ids, keys, sorted(join.unlabelled.intersection(ids))


def _task(state: TaskState, digest: bytes) -> dict[str, Any]:
    join = {name: getattr(state.join, name) for name in JOIN}
    join |= {"needs clock": state.join.window is not None and len(state.join) > 0}
    return {"state": state, "join": join, "period": state.streams.period, "digest": digest}


def _assemble(task: dict[str, Any], values: Mapping[str, Any]) -> TaskState:
    """The reverse of `_records` and `_task`."""
    state: TaskState = task["state"]
    waiting: list[Entry] = []
    held: dict[str, Any] = {}
    join, streams, finished = state.join, state.streams, {}
    for record in values:
        if record.startswith(STREAM):
            name, stream = record.removeprefix(STREAM), values[record]
            streams.by_name[name] = stream["adapter"]
            if stream["period"] is not None:
                streams.last_period[name] = stream["period"]
        elif record.startswith(WAITING):
            waiting += from_columns(values[record])
        elif record == HELD:
            held = values[record]
        elif record == ITEMS:
            state.catalogue = values[record]
        elif record.startswith(FINISHED):
            ids, keys, unlabelled = values[record]
            finished[int(record.removeprefix(FINISHED))] = zip(ids, keys, strict=True)
            join.unlabelled.update(unlabelled)
        elif record == EARLY:
            join.early = Waiting(from_columns(values[record]))
    join.predictions, streams.period = Waiting(waiting), task["period"]
    for id in held.keys() & join.predictions.entries.keys():
        join.predictions.entries[id].label = held[id]
    join.finished = dict(itertools.chain(*map(finished.__getitem__, sorted(finished))))
    vars(join).update({name: task["join"][name] for name in JOIN})
    if isinstance(values, _Loaded) and task["digest"] != _digest(values.headers):
        raise values.torn()
    return state


def _digest(headers: Mapping[str, bytes]) -> bytes:
    listed = (name.encode() + header for name, header in sorted(headers.items()) if name != TASK)
    return hashlib.sha256(b"".join(listed)).digest()


class CheckpointReader(Checkpoints):
    """Reads a store as often as it is asked, and claims nothing.

    A stream, or the catalogue, is loaded again only if its record has changed.
    """

    def __init__(self, url: str, job: Job, key: bytes | None = None, trusted: bool = True) -> None:
        super().__init__(url, job, key, trusted)
        self._loaded: dict[str, tuple[bytes, Any]] = {}
        """By name, each record's header and value."""

    def value(self, name: str, data: bytes) -> Any:
        if not name.startswith((STREAM, ITEMS)):  # Assembling changes the others.
            return self.loads(data)
        if name not in self._loaded or not data.startswith(self._loaded[name][0]):
            self._loaded[name] = data[: HEADER.size], self.loads(data)
        return self._loaded[name][1]

    def status(self) -> Status:
        try:
            states = [self.assemble(self.open(found, True)) for found in self.store.read_all()]
        except (Unavailable, OSError, CheckpointError) as error:
            raise JobError(str(error)) from error
        if not states:
            raise JobError(f"there is no checkpoint in {self.url}")
        status = summarise(states)
        self.keep_only([ITEMS, *(STREAM + name for name in status.streams)])
        return status

    def keep_only(self, names: Iterable[str]) -> None:
        for gone in self._loaded.keys() - names:
            del self._loaded[gone]


def read_status(url: str, job: Job, key: bytes | None = None, trusted: bool = True) -> Status:
    """What the checkpoints at `url` hold. `job` gives only the means of access."""
    return CheckpointReader(url, job, key, trusted).status()
