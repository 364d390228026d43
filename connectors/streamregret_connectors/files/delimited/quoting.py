"""Finds the cells of CSV, which may be quoted."""

import importlib.util
import re
from collections.abc import Iterable

# The limit on a cell's length belongs to the module behind `csv`. Raising it in a separate instance
# of that module leaves the rest of the program's limit as it is.
_spec = importlib.util.find_spec("_csv")
assert _spec and _spec.loader
_csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(1 << 30)


def split(lines: Iterable[str], delimiter: str, strict: bool = False) -> tuple[list[str], int]:
    """The cells of the first record, and how many lines it takes.

    >>> split(['a; "b;\\n', 'c"\\n', "d\\n"], ";")
    (['a', 'b;\\nc'], 2)
    """
    reader = _csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        return next(reader), reader.line_num
    except _csv.Error:
        raise ValueError("a quote is not closed") from None


def shapes(data: bytes, delimiter: bytes) -> list[bytes]:
    """The delimiters between each line's cells, and any quotes that leave the cells in doubt.

    >>> shapes(b'1,2,3\\n1,"Oslo, Norway",3\\n1,"2,3', b",")
    [b',,', b',,', b',",']
    """
    content = bytes(set(range(256)) - set(delimiter + b'"\n'))
    # Dropping empty pairs takes a third off a run on a file that quotes every cell.
    marks = data.translate(None, content).replace(b'""', b"")
    if b'"' in marks or (b'"' in data and b' "' in data):
        starts, ends = rb'"(?<![^%b\n]")' % delimiter, rb'"(?![^%b\n])' % delimiter
        quoted_cell = starts + rb'[^"\n]*+(?:""[^"\n]*+)*+' + ends
        marks = re.sub(quoted_cell, b"", data).translate(None, content)
    return marks.split(b"\n")


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
