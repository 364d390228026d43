"""The stored form of state, for `save`, `load` and the checkpoints of a run.

A file is a header (the magic word, the version, a CRC-32 and an HMAC-SHA256 of the body) and a
MessagePack body: the tree of the project's own state, and one pickle of any other objects.
"""

import gc
import hmac
import os
import pickle
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from streamregret.runtime.errors import JobError
from streamregret.state.tree import Reader, Writer

MAGIC = b"streamregret"
VERSION = 1
HEADER = struct.Struct(f"<{len(MAGIC)}sHI32s")


class CheckpointError(JobError):
    """Stored state that cannot, or must not, be used."""


def save(model: object, path: str | os.PathLike[str], *, key: bytes | None = None) -> None:
    """Write a learner or a tracker to a file, replacing it wholly or not at all.

    The project's own state is stored as data. River models and other objects are pickled. Another
    thread may be using a learner, and will wait.

    Parameters
    ----------
    key
        A secret to sign the file with, for `load` to check.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save({"rounds": 3}, f"{folder}/state", key=b"secret")
    ...     load(f"{folder}/state", key=b"secret")
    {'rounds': 3}
    """
    with ExitStack() as locks:
        data = dumps(model, key, locks=locks)
    replace(Path(path), data)


def load(path: str | os.PathLike[str], *, key: bytes | None = None, trusted: bool = True) -> Any:
    """Read what `save` wrote.

    Parameters
    ----------
    key
        If given, the file must be signed with it.
    trusted
        Whether an unsigned file may hold pickles, which can run any code. Pass False for a file
        that others could have written.
    """
    return loads(Path(path).read_bytes(), key, trusted, str(path))


@contextmanager
def _uncollected() -> Iterator[None]:
    """A tree is many lists and no garbage, and looking for some doubles the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@_uncollected()
def dumps(
    state: object, key: bytes | None = None, trusted: bool = True, locks: ExitStack | None = None
) -> bytes:
    writer = Writer(locks)
    tree = writer.node(state)
    if writer.foreign and not (key or trusted):
        raise CheckpointError(
            f"a {type(writer.foreign[0]).__name__} has to be pickled, which a shared store allows "
            "only under a signature: set signing_key"
        )
    pickled = pickle.dumps(writer.foreign) if writer.foreign else None
    body = msgspec.msgpack.encode([tree, pickled])
    signature = hmac.digest(key, body, "sha256") if key else b""
    return HEADER.pack(MAGIC, VERSION, zlib.crc32(body), signature) + body


@_uncollected()
def loads(data: bytes, key: bytes | None = None, trusted: bool = True, name: str = "it") -> Any:
    body = _verified_body(data, key, name)
    try:
        tree, pickled = msgspec.msgpack.decode(body)
        if pickled is None or key or trusted:
            return Reader([] if pickled is None else pickle.loads(pickled)).value(tree)
    except Exception as error:  # Restoring runs each class's own code, which may raise anything.
        raise CheckpointError(f"{name} cannot be restored: {error}") from error
    raise CheckpointError(f"{name} holds pickled models, and no key was given to check them with")


def _verified_body(data: bytes, key: bytes | None, name: str) -> memoryview:
    if len(data) < HEADER.size or not data.startswith(MAGIC):
        raise CheckpointError(f"{name} is not a streamregret checkpoint")
    _, version, checksum, signature = HEADER.unpack_from(data)
    body = memoryview(data)[HEADER.size :]
    if version != VERSION:
        raise CheckpointError(f"{name} has format {version}, and this release reads {VERSION}")
    if zlib.crc32(body) != checksum:
        raise CheckpointError(f"{name} is torn or corrupt: its checksum does not match")
    if key and not hmac.compare_digest(signature, hmac.digest(key, body, "sha256")):
        raise CheckpointError(f"{name} is not signed with the key that was given")
    return body


def replace(path: Path, data: bytes) -> None:
    """Give `path` new contents durably, or else leave it as it was."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(data)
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
