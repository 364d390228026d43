"""Names as numbers that kernels can look up, the same in every process."""

import functools
import hashlib
import numbers
import sys
from collections.abc import Hashable, Iterable

import numpy as np

from streamregret.compiled import IntVector


@functools.lru_cache(2**16)
def packed(name: Hashable) -> bytes:
    """The bytes of a name's 63-bit key. 7, 7.0 and "7" have the same one."""
    if isinstance(name, numbers.Real | np.bool_) and name % 1 == 0:
        name = int(name)
    text = str(name).encode(errors="surrogatepass")
    key = int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1
    return key.to_bytes(8, sys.byteorder)


def keys(names: Iterable[Hashable]) -> IntVector:
    return np.frombuffer(b"".join(map(packed, names)), np.int64)
