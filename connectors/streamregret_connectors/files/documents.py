"""Workbooks and JSON arrays, which are read whole, as lines of CSV and of JSON."""

import datetime
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import msgspec

from streamregret.runtime.decode.cells import listed, shown
from streamregret.runtime.decode.roles import target_flag
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret_connectors.files.delimited.header import MAX_TITLE, find_header
from streamregret_connectors.files.delimited.quoting import quoted

MAX_BYTES = 256 << 20
_LINES = 10_000
_ARRAY = re.compile(rb"\s*\[\s*[]{]")
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def array_as_lines(chunks: Iterator[bytes]) -> tuple[bool, Iterator[bytes]]:
    """Whether the text is a JSON array; and its items a line each, or else the text as it is."""
    opening = b""
    for chunk in chunks:
        opening += chunk
        if opening.strip() not in (b"", b"[") or len(opening) > MAX_BYTES:
            break
    if not _ARRAY.match(opening):
        return False, chain([opening], chunks)
    whole = bytearray(opening)
    for chunk in chunks:
        whole += chunk
        _check_size(len(whole), "a JSON array", "make JSON Lines of it with jq -c '.[]'")
    items = msgspec.json.decode(whole, type=list[msgspec.Raw])
    return True, _chunks(msgspec.json.format(item, indent=-1) for item in items)


def sheet_as_lines(file: IO[bytes], name: str | None, job: Job) -> Iterator[bytes]:
    """The sheet of that name, or else the one that has the job's columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    _check_size(size, "a workbook, unpacked,", "save the sheet as CSV")
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if name is not None and name not in names:
            raise JobError(f"no sheet is called {shown(name)}; there are: {listed(names)}")
        read = partial(book.get_sheet_by_name, load_merged_cells=False)
        sheets = {each: read(each) for each in ([name] if name else names)}
    except CalamineError as error:
        raise JobError(f"it is not a sound workbook: {error}") from error
    fit = [n for n, sheet in sheets.items() if find_header([*_rows(sheet, MAX_TITLE + 1)], job)]
    if len(fit) > 1:
        raise JobError(
            f"the sheets {listed(fit)} could each be meant; add #{fit[0]} or another to its name"
        )
    if not fit and len(sheets) > 1:
        raise JobError(
            f"no column is called {shown(job.target)} ({target_flag(job)}) "
            f"in the sheets {listed(names)}"
        )
    return _chunks(map(str.encode, _rows(sheets[(fit or [*sheets])[0]])))


def _rows(sheet: Any, count: int | None = None) -> Iterator[str]:
    for row in sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True):
        yield ",".join(map(_cell, row[sheet.start[1] :]))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        text = str(int(value)) if value.is_integer() else repr(value)
        return f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text  # Whatever --decimal says.
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    text = str(getattr(value, "value", value))  # An error's value is its text, such as #DIV/0!.
    return text and quoted(" ".join(text.splitlines()))


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    remaining = iter(lines)
    while some := list(islice(remaining, _LINES)):
        yield b"\n".join([*some, b""])


def _check_size(size: int, what: str, remedy: str) -> None:
    if size > MAX_BYTES:
        raise JobError(f"{what} is read whole, and can be at most {MAX_BYTES >> 20} MiB; {remedy}")
