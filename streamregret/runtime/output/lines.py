"""Rows as JSON Lines, for every sink that writes JSON."""

from functools import lru_cache

import msgspec

from streamregret.runtime.batches import Rows
from streamregret.runtime.decode.cells import as_list

ENCODER = msgspec.json.Encoder(enc_hook=lambda value: value.tolist())


def json_lines(rows: Rows) -> bytes:
    """One object for each row.

    Examples
    --------
    >>> json_lines({"y": [1.5, None]}).split()
    [b'{"y":1.5}', b'{"y":null}']
    """
    return ENCODER.encode_lines(list(map(_record(*rows), *map(as_list, rows.values()))))


@lru_cache(maxsize=8)
def _record(*names: str) -> type[msgspec.Struct]:
    """Structs in place of dicts take a quarter off a long run with two candidates."""
    fields = {f"field{place}": name for place, name in enumerate(names)}
    return msgspec.defstruct("Row", list(fields), rename=fields, gc=False)
