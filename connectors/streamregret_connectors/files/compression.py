"""Opens a stream of bytes, whatever it is compressed with."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from streamregret.runtime.errors import JobError

ZIP = b"PK\x03\x04"
DAMAGED = zlib.error, lzma.LZMAError, zipfile.BadZipFile
"""What the codecs raise for bad data, beside the built-in errors."""


def _arrow(codec: str, stream: io.BufferedReader) -> Any:
    import pyarrow

    return io.BufferedReader(pyarrow.CompressedInputStream(stream, codec))


def _only_member(stream: io.BufferedReader) -> Any:
    archive = zipfile.ZipFile(stream)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    if "[Content_Types].xml" in names or "mimetype" in names:  # A workbook is read as it is.
        stream.seek(0)
        return stream
    if len(names) != 1:
        raise JobError(f"it is a zip archive of {len(names)} files; unpack the one to read")
    return archive.open(names[0])


_READERS: dict[bytes, Callable[[io.BufferedReader], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(_arrow, "zstd"),
    b"\x04\x22\x4d\x18": partial(_arrow, "lz4"),
    ZIP: _only_member,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}


def decompressed(stream: io.BufferedReader) -> io.BufferedReader:
    """The stream's content. The signature names the codec, since a pipe has no file name."""
    head = stream.peek(8)
    for signature, reader in _READERS.items():
        if head.startswith(signature):
            content: io.BufferedReader = reader(stream)
            return content
    return stream
