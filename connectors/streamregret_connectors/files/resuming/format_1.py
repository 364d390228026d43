"""Goes on from a checkpoint of format 1, which knew its one file by the first record."""

import hashlib

from streamregret.runtime.decode.cells import number, text
from streamregret_connectors.files.delimited.settling import Settling
from streamregret_connectors.files.file import File
from streamregret_connectors.files.resuming.bookmarks import (
    Bookmark,
    Note,
    digests,
    refusal,
    shorter,
)
from streamregret_connectors.files.resuming.digest import Digest


def bookmark_of(file: File, first_record: str, offset: int) -> Bookmark:
    parts = Settling([file.name], {}).settled(file.parts())
    if offset <= 1 or not (part := next((part for part in parts if len(part.lines)), None)):
        if first_record and offset > 1:
            raise shorter(file)
        return Bookmark()
    cells = [(name, column.item(0)) for name, column in (part.columns or {}).items()]
    first = [(name, text(cell) if number(cell) is None else number(cell)) for name, cell in cells]
    digest = hashlib.sha256(repr(first or part.records[0]).encode()).hexdigest()
    if first_record not in ("", digest):
        raise refusal(file, "starts differently")
    line = min(int(part.lines[0]) + 1, offset)
    if len(found := list(digests(file, [line, offset], Digest()))) < 2:
        raise shorter(file)
    return Bookmark(offset, (Note(file.address, offset, found[1], (line, found[0])),))
