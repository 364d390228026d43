"""Cuts a stream of text into blocks of whole lines, in bounded memory."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MOST_LINES = 50_000


class Block(NamedTuple):
    first: int
    """The number of the first line, counting from 1."""
    lines: list[bytes]
    """UTF-8, without their ends."""

    def filled(self) -> tuple[NDArray[np.int64], list[bytes]]:
        """The numbers of the lines that are not blank, and those lines."""
        if all(map(bytes.strip, self.lines)):
            return self.first + np.arange(len(self.lines)), self.lines
        kept = list(map(bool, map(bytes.strip, self.lines)))
        return self.first + np.flatnonzero(kept), list(compress(self.lines, kept))


def recoded(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """As UTF-8, with every line end a line feed.

    >>> b"".join(recoded([b"a\\r", b"\\nb\\r"], "utf-8"))
    b'a\\nb\\n'
    """
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for text in codecs.iterdecode(chunks, encoding, "replace"):
        # Files that were joined have byte-order marks further in.
        yield newlines.decode(text).replace("\ufeff", "").encode()
    yield newlines.decode("", final=True).encode()


def blocks(chunks: Iterable[bytes], longest: int) -> Iterator[Block]:
    """The lines that each chunk completes. One that is too long is cut short, but still too long.

    >>> dict(blocks([b"a\\nb", b"c\\nddddd", b"ddd\\ne\\n"], longest=3))
    {1: [b'a'], 2: [b'bc', b'dddd'], 4: [b'e']}
    """
    first, rest, skipping = 1, b"", False
    for chunk in chunks:
        if skipping:
            _, end, chunk = chunk.partition(b"\n")
            skipping = not end
        *lines, rest = (rest + chunk).split(b"\n")
        if len(rest) > longest:
            lines.append(rest[: longest + 1])
            rest, skipping = b"", True
        for at in range(0, len(lines), _MOST_LINES):
            yield Block(first + at, lines[at : at + _MOST_LINES])
        first += len(lines)
