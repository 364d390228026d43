"""Files or a pipe as a source of records."""

from bisect import bisect_right
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import msgspec

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.job import Address, Job, urls
from streamregret.runtime.protocols import Assignment, Source
from streamregret_connectors.files.ahead import Ahead
from streamregret_connectors.files.delimited.settling import Settling
from streamregret_connectors.files.file import File
from streamregret_connectors.files.listing import list_files
from streamregret_connectors.files.parts import Part
from streamregret_connectors.files.resuming import bookmarks, format_1
from streamregret_connectors.files.resuming.bookmarks import Bookmark, Note, Numbering
from streamregret_connectors.files.resuming.digest import Digest

_NAMED = 5
"""How many of its files a source is named after. A shell may have expanded a glob to thousands."""


def open_file(url: Address, job: Job) -> Source:
    files = list_files(url, job)
    kind = PipeSource if any(file.live for file in files) else FileSource
    names, more = urls(url)[:_NAMED], len(urls(url)) - _NAMED
    return kind(", ".join(names) + f" and {more:,} more" * (more > 0), files, job)


def open_stdin(url: str, job: Job) -> Source:
    return PipeSource("standard input", [File(None, job)], job)


class _Step(NamedTuple):
    """Where a batch left the reading."""

    offset: int
    place: int
    """Of its file, in the plan."""
    note: Note


class _Input(Source):
    """Files that are read one after another, as one partition."""

    def __init__(self, name: str, files: list[File], job: Job) -> None:
        self._partition, self._files = Partition(name), files
        self._noting = bool(job.checkpoint) and self.replayable
        self._resumed = Bookmark()
        self._plan = [(file, Note(file.address, unread=True)) for file in files]
        """The files that have records to read, and where those begin."""
        self._done: list[Note] = []
        self._stretches: list[Numbering] = []
        self._steps: list[_Step] = []

    def assignment(self) -> Assignment:
        return Assignment((self._partition,))

    def describe(self, partition: Partition, offset: int) -> str:
        at = bisect_right(self._stretches, offset, key=lambda stretch: stretch.start)
        if not at:
            return f"{self._files[0].name}, {self._files[0].unit} {offset}"
        stretch = self._stretches[at - 1]
        return f"{stretch.name}, {stretch.unit} {offset - stretch.shift}"

    def _batches(self) -> Generator[Batch]:
        notes = [note for _, note in self._plan]
        earlier = dict(note.decimal for note in (*self._done, *notes) if note.decimal)
        settling = Settling([file.name for file, _ in self._plan], earlier)
        digests: dict[int, Digest] = {}
        offset, place, shift = self._resumed.offset, None, 0
        for part in settling.settled(self._parts(digests)):
            if part.file != place:
                digests.pop(-1 if place is None else place, None)
                place, (file, note) = part.file, self._plan[part.file]
                shift = offset - note.end
                self._begin(Numbering(offset, shift, file.name, file.unit))
            offset = part.end + shift
            if self._noting:
                note = _after(note, part, digests[part.file])
                self._steps.append(_Step(offset, part.file, note))
            yield Batch(
                self._partition,
                part.lines + shift,
                part.records,
                part.columns,
                rejects=[each._replace(offset=each.offset + shift) for each in part.rejects],
                end=offset,
                unfinished=part.unfinished,
            )

    def _parts(self, digests: dict[int, Digest]) -> Iterator[Part]:
        for place, (file, note) in enumerate(self._plan):
            if self._noting:
                digests[place] = Digest(note.end)
            open_ended = self.replayable and file is self._files[-1]
            for part in file.parts(note.end, note.decimal and note.decimal[1], digests.get(place)):
                yield replace(part, file=place, unfinished=part.unfinished and open_ended)
            file.fraction = 1.0

    def _begin(self, new: Numbering) -> None:
        last = self._stretches[-1] if self._stretches else None
        if not last or (last.shift, last.name) != (new.shift, new.name):
            self._stretches.append(new)


class FileSource(_Input):
    """It reads one batch ahead, so that a bookmark can say which files have more."""

    is_file = True

    def __init__(self, name: str, files: list[File], job: Job) -> None:
        super().__init__(name, files, job)
        self._reading = self._batches()
        self._next: Batch | None = None
        self._start, self._begun = 0, False
        self._unopened = cache(bookmarks.unopened)

    def poll(self) -> Sequence[Batch]:
        batch = self._next if self._begun else next(self._reading, None)
        self._next, self._begun = next(self._reading, None), True
        self.finished = batch is None
        return [batch] if batch and batch.end > self._start else []

    def seek(self, partition: Partition, offset: int | None) -> None:
        self._reading.close()
        self._reading, self._start = self._batches(), offset or 0
        self._stretches, self._steps = list(self._resumed.stretches), []
        self._begun = self.finished = False
        for file, _ in self._plan:
            file.fraction = 0.0

    def bookmark(self, offsets: Mapping[Partition, int]) -> Any:
        if not self._noting:
            return None
        counted = bisect_right(self._steps, offsets.get(self._partition, 0), key=lambda s: s.offset)
        steps, ahead = self._steps[:counted], self._steps[counted : counted + 1]
        reached = ahead[0].place if ahead else len(self._plan) if self._begun else 0
        latest, notes = {step.place: step.note for step in steps}, list(self._done)
        for place, (file, note) in enumerate(self._plan):
            note, unread = latest.get(place, note), place >= reached
            if note.digest or (unread and file.size):
                note = note if note.digest else self._unopened(file)
                notes.append(msgspec.structs.replace(note, unread=unread))
        offset = steps[-1].offset if steps else self._resumed.offset
        stretches = tuple(stretch for stretch in self._stretches if stretch.start < offset)
        return msgspec.json.decode(msgspec.json.encode(Bookmark(offset, (*notes,), stretches)))

    def resume(self, bookmark: Any, offsets: Mapping[Partition, int]) -> None:
        offset = offsets.get(self._partition, 0)
        if isinstance(bookmark, dict) and "first record" in bookmark:
            resumed = format_1.bookmark_of(self._files[0], bookmark["first record"], offset)
        else:
            try:  # A pipe leaves no bookmark, and its offsets are taken.
                resumed = msgspec.convert(bookmark or {"offset": max(offset, 1)}, Bookmark)
            except msgspec.ValidationError:
                raise bookmarks.refusal(self._files[0], "is a file, and that was not") from None
        plan, left = bookmarks.recognise(self._files, resumed.notes)
        self._resumed, self._files = resumed, [file for file, _ in plan]
        self._plan = [(file, note) for file, note in plan if note.unread]
        self._done = left + [note for _, note in plan if not note.unread]
        self.seek(self._partition, offset)

    def has_rest(self, bookmark: Any) -> bool:
        try:
            return bookmarks.has_rest(self._files, msgspec.convert(bookmark, Bookmark).notes)
        except msgspec.ValidationError:  # No other kind names a file that has more.
            return True

    def progress(self) -> float | None:
        sizes = [(file.size, file.fraction) for file, _ in self._plan if file.size]
        return sum(n * part for n, part in sizes) / sum(n for n, _ in sizes) if sizes else 1.0

    def close(self) -> None:
        self._reading.close()


class PipeSource(_Input):
    """A thread waits on the pipe, so that the run can stop or checkpoint while nothing comes."""

    replayable = False

    def __init__(self, name: str, files: list[File], job: Job) -> None:
        super().__init__(name, files, job)
        self._ahead = Ahead(self._batches(), depth=1)

    def poll(self) -> Sequence[Batch]:
        batches = self._ahead.take(timeout=0.2)
        self.finished = self._ahead.finished
        return batches

    def progress(self) -> float | None:
        """Standard input has an end if a file was redirected to it."""
        return self._files[0].fraction or None


def _after(note: Note, part: Part, digest: Digest) -> Note:
    head = note.head
    if not note.digest:
        line = min([*part.lines[:1].tolist(), *(each.offset for each in part.rejects[:1])]) + 1
        head = line, digest.before(line)
    table = part.table
    decimal = (table.delimiter, table.mark) if table and table.mark else None
    return Note(note.address, part.end, digest.before(part.end), head, decimal)
