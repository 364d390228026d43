"""Turns JSON records into a table of columns."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from operator import length_hint
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamregret.runtime.batches import Batch, Reject
from streamregret.runtime.decode.cells import Cells
from streamregret.runtime.decode.faults import reject
from streamregret.runtime.decode.layouts import Layout, Path, paths
from streamregret.runtime.decode.roles import fold

MAX_DEPTH = 32
MAX_FIELDS = 100_000
MAX_NAME = 1_000
_EXAMPLES = 6
_NARROW = 256
"""A table of this many columns is small enough however empty it is."""

Record = dict[str, Any]

_CONSTANTS = {"Infinity": "inf", "-Infinity": "-inf", "NaN": None}
_decode = msgspec.json.Decoder(Record).decode


@dataclass(frozen=True)
class Table:
    rows: NDArray[np.intp]
    """Which of the batch's records these are."""
    columns: Mapping[str, Cells]
    loose: Sequence[Record] = ()
    """The rest of each record, if the fields are too sparse for columns."""


class _Refused(Exception):
    """A record's reason for rejection, and the detail."""


def read_table(batch: Batch, max_bytes: int, dense: Collection[str]) -> tuple[Table, list[Reject]]:
    """The batch's records, with nested fields named by dotted path, and those that are unfit.

    Of sparse records, only the fields whose folded names are `dense` become columns.
    """
    if batch.columns is not None:
        return Table(np.arange(len(batch.offsets)), batch.columns), []
    payloads: Sequence[Any] = batch.records
    refused: dict[int, Reject] = {}

    def read(row: int) -> Record | None:
        try:
            return _read(payloads[row], max_bytes)
        except _Refused as refusal:
            refused[row] = reject(batch, row, *refusal.args)
            return None

    if not (table := _read_alike(payloads, max_bytes, read)):
        records = {row: flat for row in range(len(payloads)) if (flat := read(row)) is not None}
        table = _table(np.array([*records], int), [*records.values()], dense)
    return table, list(refused.values())


def _read_alike(
    payloads: Sequence[Any], max_bytes: int, read: Callable[[int], Record | None]
) -> Table | None:
    """The quick way, for records that a few examples describe. `read` judges any that misfit."""
    sizes = np.fromiter(map(length_hint, payloads), int, len(payloads))
    bad = {row for row in np.flatnonzero(sizes > max_bytes).tolist() if read(row) is None}
    fields: dict[Path, None] = {}
    for _ in range(_EXAMPLES):
        try:
            layout = Layout.of(tuple(fields))
        except ValueError:
            return None
        rows = np.delete(np.arange(len(payloads)), list(bad))
        unread = iter([payloads[row] for row in rows.tolist()] if bad else payloads)
        records: list[Any] = []
        while length_hint(unread):
            try:
                records.extend(map(layout.decode, unread))
            except (TypeError, ValueError):
                if read(row := int(rows[-1 - length_hint(unread)])) is not None:
                    break
                bad.add(row)
        else:
            rows = np.delete(np.arange(len(payloads)), list(bad))
            return Table(rows, layout.columns(records)) if records else None
        known = len(fields)
        fields |= dict.fromkeys(paths(_parse(payloads[row])))
        if not known < len(fields) <= max(_NARROW, 2 * sizes.mean()):
            return None
    return None


def _table(rows: NDArray[np.intp], records: list[Record], dense: Collection[str]) -> Table:
    names = dict.fromkeys(chain.from_iterable(records))
    if len(names) <= _NARROW or len(names) * len(records) <= 16 * sum(map(len, records)):
        return Table(rows, {name: list(map(dict.get, records, repeat(name))) for name in names})
    kept = [name for name in names if fold(name) in dense]
    return Table(rows, {name: [x.pop(name, None) for x in records] for name in kept}, records)


def _read(payload: bytes | None, max_bytes: int) -> Record:
    if payload is None:
        raise _Refused("tombstone", "the record has no value")
    if len(payload) > max_bytes:
        raise _Refused("too_large", f"longer than {max_bytes:,} bytes (limits.record_bytes)")
    flat: Record = {}
    try:
        _flatten(_parse(payload), "", flat, 1)
    except RecursionError:
        raise _Refused("too_deep", f"nested more than {MAX_DEPTH} deep") from None
    except UnicodeError:
        raise _Refused("malformed", "not UTF-8 text") from None
    except ValueError as error:
        raise _Refused("malformed", f"not a JSON object: {error}") from None
    if len(flat) > MAX_FIELDS:
        raise _Refused("too_large", f"more than {MAX_FIELDS:,} fields")
    return flat


def _parse(payload: bytes) -> Record:
    try:
        return _decode(payload)
    except ValueError:
        # Python's own `json` writes NaN and Infinity, which strict JSON lacks.
        record = json.loads(payload, parse_constant=_CONSTANTS.get)
        return _decode(msgspec.json.encode(record))


def _flatten(record: Record, prefix: str, flat: Record, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    for name, value in record.items():
        path = prefix + name
        if len(path) > MAX_NAME:
            raise _Refused("too_large", f"a field's name is over {MAX_NAME:,} characters long")
        if type(value) is dict:
            _flatten(value, f"{path}.", flat, depth + 1)
        else:
            flat[path] = value
            if type(value) is list:
                _check_depth(value, depth + 1)


def _check_depth(values: list[Any], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    for value in values:
        if isinstance(value, dict | list):
            _check_depth(list(value.values()) if isinstance(value, dict) else value, depth + 1)
