"""Digests of a file's content up to any line."""

import hashlib
import zlib
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamregret.runtime.batches import Column
from streamregret.runtime.decode.cells import text

Piece = bytes | dict[str, Column]
"""Some of a file's content: text, which may end in mid-line, or rows."""


class Digest:
    """Takes a file's pieces in order. It can be asked about lines from `floor` on.

    >>> whole, cut = Digest(), Digest()
    >>> whole.add(b"a\\nb\\nc\\n"), cut.add(b"a\\nb"), cut.add(b"\\nd\\n")
    (None, None, None)
    >>> [whole.before(line) == cut.before(line) for line in (2, 3, 4)]
    [True, True, False]
    """

    def __init__(self, floor: int = 0) -> None:
        self.floor = floor
        self.end = 1
        """The first line that has yet to be completed."""
        self.last_filled = 0
        """The last line so far with more than delimiters on it."""
        self._hash = hashlib.sha256()
        self._kept: deque[tuple[int, Any, bytes, NDArray[np.intp]]] = deque()

    def add(self, piece: Piece) -> None:
        data = piece if isinstance(piece, bytes) else _as_lines(piece)
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 10) + 1
        if filled := len(data.rstrip(b" \t\n,;|")):
            self.last_filled = self.end + int(ends.searchsorted(filled, "right"))
        if len(ends) and self.end + len(ends) >= self.floor:
            self._kept.append((self.end, self._hash.copy(), data, ends))
        self._hash.update(data)
        self.end += len(ends)

    def before(self, line: int) -> str:
        """Of all that is above a line. The lines asked about must not go backwards."""
        while self._kept[0][0] + len(self._kept[0][3]) < line:
            self._kept.popleft()
        first, so_far, data, ends = self._kept[0]
        (digest := so_far.copy()).update(memoryview(data)[: ends[line - first - 1]])
        return str(digest.hexdigest()[:32])


def _as_lines(columns: Mapping[str, Column]) -> bytes:
    """A hash of each row, to which its empty cells and the order of its columns add nothing."""
    rows = np.zeros(len(next(iter(columns.values()))), np.uint64)
    for name, cells in columns.items():
        if cells.dtype == object:
            cells = np.array([_checksum(cell) for cell in cells.tolist()], float)
        bits = cells.view(np.uint64) ^ np.uint64(zlib.crc32(name.encode()))
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # Those of SplitMix64.
            bits ^= bits >> np.uint64(31)
            bits *= np.uint64(multiplier)
        np.add(rows, bits, out=rows, where=cells == cells)
    return rows.astype("<u8").tobytes().hex("\n", 8).encode() + b"\n"


def _checksum(cell: Any) -> int | None:
    written = cell if isinstance(cell, str) else repr(cell) if type(cell) is list else text(cell)
    return None if written is None else zlib.crc32(written.encode())
