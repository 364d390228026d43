"""What a checkpoint notes of the files that were read, and how a later run recognises them."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from streamregret.runtime.errors import JobError
from streamregret_connectors.files.file import File
from streamregret_connectors.files.resuming.digest import Digest

_OPENING_BYTES = 1 << 16


class Note(Struct, frozen=True, omit_defaults=True):
    """How far one file was read."""

    address: str
    end: int = 1
    """The line or row to go on from."""
    digest: str = ""
    """Of all that is before `end`. Empty if nothing was read."""
    head: tuple[int, str] = (0, "")
    """The same two, just after the first record. If nothing was read, of the first bytes."""
    decimal: tuple[str, str] | None = None
    """The delimiter and the decimal mark at `end`."""
    unread: bool = False
    """Whether the file had more."""
    outgrown: bool = False
    """Whether another file starts with all of this one, and was read on from its end."""


class Numbering(Struct, frozen=True, array_like=True):
    """From the offset `start` on, offsets are a file's own numbers plus `shift`."""

    start: int
    shift: int
    name: str
    unit: str


class Bookmark(Struct, frozen=True, forbid_unknown_fields=True):
    offset: int = 1
    notes: tuple[Note, ...] = ()
    stretches: tuple[Numbering, ...] = ()


class _Comparison(NamedTuple):
    whole: list[Note]
    """The notes of which the file has all that was read."""
    begun: list[Note]
    """Those of which it has the first record."""
    last_filled: int
    """Its last line, or else one that is past the end of every note in `begun`."""


def unopened(file: File, size: int = _OPENING_BYTES) -> Note:
    """The note of a file that the run has yet to come to."""
    opening = b""
    with suppress(OSError), open(file.path or "", "rb") as raw:
        opening = raw.read(size)
    return Note(file.address, head=(len(opening), hashlib.sha256(opening).hexdigest()[:32]))


def digests(file: File, lines: list[int], digest: Digest) -> Iterator[str]:
    """Of what is above each line in a heap, which may grow meanwhile, while the file lasts."""
    with file.content() as pieces:
        line = 0
        while lines:
            line = digest.floor = heapq.heappop(lines)
            while digest.end < line:
                if (piece := next(pieces, None)) is None:
                    return
                digest.add(piece)
            yield digest.before(line)
        digest.floor = 1 << 62
        while digest.last_filled < line and (piece := next(pieces, None)) is not None:
            digest.add(piece)


def _compare(files: Sequence[File], notes: Sequence[Note]) -> Iterator[_Comparison]:
    by_head, waiting = defaultdict(list), {}
    for note in notes:
        if note.digest:
            by_head[note.head[1]].append(note)
        else:
            waiting[note.address] = note
    heads = sorted({note.head[0] for note in notes if note.digest})
    for file in files:
        lines, digest, seen, begun = list(heads), Digest(), set(), []
        for found in digests(file, lines, digest):
            for note in () if found in seen else by_head.get(found, ()):
                begun.append(note)
                heapq.heappush(lines, note.end)
            seen.add(found)
        whole = [note for note in begun if note.digest in seen]
        if (own := waiting.get(file.address)) and unopened(file, own.head[0]).head == own.head:
            whole.append(own)
        yield _Comparison(whole, begun, digest.last_filled)


def has_rest(files: Sequence[File], notes: Sequence[Note]) -> bool:
    addresses = {file.address for file in files}
    missing = {n for n in notes if n.unread and (n.digest or n.address not in addresses)}
    for file in sorted(files, key=lambda file: all(n.address != file.address for n in missing)):
        with suppress(JobError):
            if started := [note for note in missing if note.digest]:
                found = next(_compare([file], started))
                missing -= {note for note in found.whole if found.last_filled >= note.end}
        missing -= {n for n in missing if not n.digest and unopened(file, n.head[0]).head == n.head}
    return not missing


def recognise(
    files: Sequence[File], notes: Sequence[Note]
) -> tuple[list[tuple[File, Note]], list[Note]]:
    """Where to go on in each file, with those already begun first; and the notes that are left."""
    compared = list(zip(files, _compare(files, notes), strict=True))
    present = {note for _, found in compared for note in found.whole}
    by_address = {note.address: note for note in notes if note.digest}
    chosen: list[tuple[File, Note | None, bool]] = []
    continued: dict[Note, File] = {}
    for file, found in compared:
        note = _best(found.whole, file)
        if note is None:
            _check_is_new(file, found, by_address.get(file.address), present)
        more = note is None or found.last_filled >= note.end
        if note and note.digest and more:
            if note.outgrown:
                raise refusal(file, f"starts as {note.address} does, but then differs")
            if other := continued.get(note):
                raise JobError(
                    f"{other.name} and {file.name} both go on from what was read: give only one"
                )
            continued[note] = file
        chosen.append((file, note, more))
    plan = []
    for file, note, more in sorted(chosen, key=lambda each: not (each[1] and each[1].digest)):
        if note and note.digest:
            outgrown = note.outgrown or (note in continued and not more)
            note = replace(note, address=file.address, unread=more, outgrown=outgrown)
            plan.append((file, note))
        else:
            plan.append((file, Note(file.address, unread=True)))
    used, taken = {note for _, note, _ in chosen}, {file.address for file in files}
    left = [note for note in notes if note.digest and note not in used]
    return plan, [
        replace(note, unread=False, address=f"{note.address} (replaced)")
        if note.address in taken
        else replace(note, unread=False)
        for note in left
    ]


def _best(notes: list[Note], file: File) -> Note | None:
    """The longest, unless the file itself was still being read: two files may start alike."""

    def rank(note: Note) -> tuple[bool, int, bool]:
        own = note.address == file.address
        return own and note.unread, note.end, own

    return max(notes, key=rank, default=None)


def _check_is_new(file: File, found: _Comparison, own: Note | None, present: set[Note]) -> None:
    if own in present:  # It was rotated, and what was read is among the other files.
        return
    if not (note := own or next(iter(found.begun), None)):
        return
    if found.last_filled + 1 < note.end and (note in found.begun or not found.last_filled):
        raise shorter(file)
    if not own:
        raise refusal(file, f"starts as {note.address} does, but then differs")
    raise refusal(file, "has been edited or replaced")


def refusal(file: File, why: str) -> JobError:
    return JobError(
        f"the checkpoint cannot go on: {file.name} is not the input that it was made from, as it "
        f"{why}. Put back what was read, give only new rows under a new name, or give a new "
        "checkpoint"
    )


def shorter(file: File) -> JobError:
    return JobError(
        f"{file.name} is shorter than when it was last read: give all of it, or a new checkpoint"
    )
