"""Tells JSON Lines from a table by the first lines, and reads either."""

import re
from collections.abc import Iterator
from itertools import chain

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.decode.roles import fold, no_column
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret_connectors.files.header import NOT_TEXT, find_header, likely_header
from streamregret_connectors.files.lines import Block

MAX_TITLE = 100
"""How many lines can come before the header."""

_OBJECT = re.compile(r'\s*\{\s*("|\})')
_DOCUMENT = re.compile(r"\s*(\[\s*(\{.*)?|\{)\s*")


def read_text(blocks: Iterator[Block], partition: Partition, job: Job) -> Iterator[Batch]:
    wanted = {fold(job.target), *([fold(job.id)] if job.id and job.join.labels else [])}
    opening: list[bytes] = []
    text: list[str] = []
    for block in blocks:
        opening += block.lines
        text = [line.decode(errors="replace") for line in opening[: MAX_TITLE + 1]]
        if _DOCUMENT.fullmatch(next(filter(str.strip, text), "")):
            raise JobError("it is a JSON document, not one object a line; try jq -c '.[]' on it")
        objects = next((at for at, line in enumerate(text) if _OBJECT.match(line)), None)
        if header := find_header(text[:objects], wanted):
            if "\N{REPLACEMENT CHARACTER}" in text[header.line - 1]:
                raise JobError(f"its header is {NOT_TEXT}")
            from streamregret_connectors.files.delimited import Delimited  # Imports Arrow.

            body = Block(header.line + 1, opening[header.line :])
            table = Delimited(partition, header, job)
            yield from table.batches(chain([body], blocks))
            return
        if objects is not None:
            for lines in chain([Block(1, opening)], blocks):
                yield Batch(partition, *lines.filled())
            return
        if len(opening) > MAX_TITLE or likely_header(text, 2) or len(opening[-1]) > 1 << 20:
            break
    if header := likely_header(text, 2) or likely_header(text, 1):
        raise JobError(no_column("--target", job.target, [cell.strip() for cell in header.cells]))
    if any(map(str.strip, text)):
        raise JobError(
            f"as {job.encoding.removesuffix('-sig')} text (--encoding), it is neither JSON Lines "
            f"nor a table with a column called {job.target!r} (--target)"
        )
