"""Names as numbers that kernels can look up, the same in every process."""

import functools
import hashlib
import numbers
import sys
from collections.abc import Hashable, Iterable

import numpy as np

from streamregret.compiled import IntVector, kernel


def spelling(name: Hashable) -> str:
    """A name as text. 7, 7.0 and "7" have the same."""
    whole = type(name) is not str and isinstance(name, numbers.Real | np.bool_) and name % 1 == 0
    return str(int(name) if whole else name)  # type: ignore[call-overload]


def digest(name: Hashable) -> int:
    """A 63-bit hash of a name's spelling."""
    text = spelling(name).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1


key = functools.lru_cache(2**14)(digest)


@functools.lru_cache(2**16)
def _packed(name: Hashable) -> bytes:
    return digest(name).to_bytes(8, sys.byteorder)


def keys(names: Iterable[Hashable]) -> IntVector:
    return np.frombuffer(bytearray().join(map(_packed, names)), np.int64)


@kernel(allocates=True)
def first_repeat(keys: IntVector) -> int:
    """The index of the first key that has come before, or -1."""
    size = 4
    while size < 4 * keys.size:
        size *= 2
    seen = np.zeros(size, np.int32)
    for i, key in enumerate(keys):
        bucket = key & (size - 1)
        while seen[bucket]:
            if keys[seen[bucket] - 1] == key:
                return i
            bucket = (bucket + 1) & (size - 1)
        seen[bucket] = i + 1
    return -1
