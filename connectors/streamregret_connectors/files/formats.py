"""Tells JSON Lines from a table by the first lines, and reads either."""

import re
from collections.abc import Iterator
from itertools import chain

from streamregret.runtime.decode.roles import no_column, target_flag
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret_connectors.files.delimited.header import (
    MAX_TITLE,
    find_header,
    likely_header,
)
from streamregret_connectors.files.lines import Block
from streamregret_connectors.files.parts import Part

_OBJECT = re.compile(r'\s*\{\s*("|\})')


def read_text(blocks: Iterator[Block], job: Job, start: int, mark: str | None) -> Iterator[Part]:
    opening: list[bytes] = []
    text: list[str] = []
    for block in blocks:
        opening += block.lines
        text = [line.decode(errors="replace") for line in opening[: MAX_TITLE + 1]]
        if next(filter(None, map(str.strip, text)), "") == "{":
            raise JobError("it is a JSON document, not an array of objects or one object a line")
        objects = next((at for at, line in enumerate(text) if _OBJECT.match(line)), None)
        if header := find_header(text[:objects], job):
            from streamregret_connectors.files.delimited.rows import Rows  # Imports Arrow.

            body = Block(header.line + 1, opening[header.line :])
            yield from Rows(header, job, start, mark).parts(chain([body], blocks))
            return
        if objects is not None:
            for lines in chain([Block(1, opening)], blocks):
                yield Part(*lines.filled())
            return
        if len(opening) > MAX_TITLE or likely_header(text, 2) or len(opening[-1]) > 1 << 20:
            break
    if header := likely_header(text, 2) or likely_header(text, 1):
        raise JobError(
            no_column(target_flag(job), job.target, [cell.strip() for cell in header.cells])
        )
    if any(map(str.strip, text)):
        raise JobError(
            f"as {job.encoding.removesuffix('-sig')} text (--encoding), it is neither JSON Lines "
            f"nor a table with a column called {job.target!r} ({target_flag(job)})"
        )
