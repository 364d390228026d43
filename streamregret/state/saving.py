"""`save` and `load`, and the records of a run's checkpoint.

A record's body is a MessagePack pair of a tree and a pickle, one of which is nil. State that is
all components and plain values is a tree. In a pickle too, a component goes by its tag.
"""

import io
import os
import pickle
from pathlib import Path
from typing import Any

import msgspec

from streamregret.state.components import blank
from streamregret.state.envelope import CheckpointError, format_of, replace, seal, unseal
from streamregret.state.tree import NotData, Reader, Writer


def save(model: object, path: str | os.PathLike[str], *, key: bytes | None = None) -> None:
    """Write a learner, a policy or a tracker to a file that later releases can `load`.

    The file is replaced wholly or not at all. The state is stored as plain data, unless it holds
    river models or other objects of yours, which make it a pickle. Another thread may be using a
    learner meanwhile, and will wait.

    Parameters
    ----------
    model
        What to save. It may also be a pipeline, or a dict or a list of such things.
    path
        The file to write.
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
    replace(Path(path), [dumps(model, key)])


def load(path: str | os.PathLike[str], *, key: bytes | None = None, trusted: bool = True) -> Any:
    """Read what `save` wrote. Unless it is `trusted` or signed, it may hold no pickle.

    A plain pickle, made by this release or by 0.1.0, opens too if it is `trusted` and no `key` is
    given.
    """
    return loads(Path(path).read_bytes(), key, trusted, str(path))


def dumps(state: object, key: bytes | None = None, trusted: bool = True, name: str = "") -> bytes:
    """One record. Unless it is signed or its reader will trust it, it may not be a pickle."""
    try:
        body = [Writer().node(state), None]
    except NotData as error:
        if not (key or trusted):
            raise CheckpointError(
                f"a {error} has to be pickled, which a shared store allows only under a "
                "signature: set signing_key"
            ) from None
        body = [None, _pickled(state)]
    return seal(name, msgspec.msgpack.encode(body), key)


def loads(data: bytes, key: bytes | None = None, trusted: bool = True, what: str = "it") -> Any:
    bare_pickle = data.startswith(pickle.PROTO) and trusted and not key
    body = None if bare_pickle else unseal(data, key, what)
    try:
        tree, pickled = (None, data) if body is None else msgspec.msgpack.decode(body)
        if pickled is None or key or trusted:
            if _is_format_1(data):
                from streamregret.state import format_1

                return format_1.read(tree, pickled)
            return _Unpickler(io.BytesIO(pickled)).load() if pickled else Reader().value(tree)
    except Exception as error:  # Restoring runs each class's own code, which may raise anything.
        raise CheckpointError(f"{what} cannot be restored: {error}") from error
    raise CheckpointError(f"{what} holds pickled models, and no key was given to check them with")


def _is_format_1(data: bytes) -> bool:
    """A bare pickle has no header, but since format 2 it names `blank` for any component."""
    version = format_of(data)
    return version == 1 if version else blank.__module__.encode() not in data


def _pickled(state: object) -> bytes:
    """Code goes by its name where it has one, so that it outlives this version of Python."""
    try:
        return _dumped(state, pickle.Pickler)
    except (pickle.PicklingError, AttributeError):  # As for a lambda in a pipeline.
        import cloudpickle

        return _dumped(state, cloudpickle.Pickler)


def _dumped(state: object, kind: Any) -> bytes:
    class Pickler(kind):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            return "component" if value is blank else None

    Pickler(file := io.BytesIO(), protocol=5).dump(state)
    return file.getvalue()


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, _: str) -> Any:
        return blank
