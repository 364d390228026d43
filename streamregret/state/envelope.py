"""The envelope around each stored record: its format, checksum, signature and name.

A record is a header (the magic word, the format, a CRC-32 and an HMAC-SHA256 of the rest), the
lengths of its name and its body, and those two. So records can be laid end to end.
"""

import hmac
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

MAGIC = b"streamregret"
FORMAT = 2
HEADER = struct.Struct(f"<{len(MAGIC)}sHI32s")
LENGTHS = struct.Struct("<IQ")
FRAME = HEADER.size + LENGTHS.size


class CheckpointError(ValueError):
    """Stored state that cannot, or must not, be used."""


def seal(name: str, body: bytes, key: bytes | None = None) -> bytes:
    label = name.encode()
    rest = LENGTHS.pack(len(label), len(body)) + label + body
    signature = hmac.digest(key, rest, "sha256") if key else b""
    return HEADER.pack(MAGIC, FORMAT, zlib.crc32(rest), signature) + rest


def format_of(data: bytes) -> int | None:
    sealed = len(data) >= HEADER.size and data.startswith(MAGIC)
    return HEADER.unpack_from(data)[1] if sealed else None


def unseal(data: bytes, key: bytes | None, what: str) -> memoryview:
    """The body of a record, once it has passed every check."""
    if (version := format_of(data)) is None:
        raise CheckpointError(f"{what} is not a streamregret checkpoint")
    if not 1 <= version <= FORMAT:
        raise CheckpointError(f"{what} has format {version}, and this release reads up to {FORMAT}")
    *_, checksum, signature = HEADER.unpack_from(data)
    rest = memoryview(data)[HEADER.size :]
    if zlib.crc32(rest) != checksum or (version > 1 and len(rest) < LENGTHS.size):
        raise CheckpointError(f"{what} is torn or corrupt: its checksum does not match")
    if key and not hmac.compare_digest(signature, hmac.digest(key, rest, "sha256")):
        raise CheckpointError(f"{what} is not signed with the key that was given")
    return rest[LENGTHS.size + LENGTHS.unpack_from(rest)[0] :] if version > 1 else rest


def scan(file: IO[bytes], end: int) -> Iterator[tuple[str, int, int]]:
    """The name, start and size of each record before `end`. What is no record has the name ""."""
    start = 0
    while start < end:
        file.seek(start)
        head = file.read(FRAME)
        framed = format_of(head) == FORMAT and len(head) == FRAME
        label, body = LENGTHS.unpack_from(head, HEADER.size) if framed else (0, end)
        size = min(FRAME + label + body, end - start)
        yield file.read(min(label, size)).decode(errors="replace"), start, size
        start += size


def replace(path: Path, parts: Iterable[bytes]) -> None:
    """Give `path` new contents durably, or else leave it as it was."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # Elsewhere a folder cannot be opened.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
