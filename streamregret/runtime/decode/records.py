"""Turns JSON records into a table of columns."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamregret.runtime.batches import GIVEN, LOGGED, Batch, Reject
from streamregret.runtime.decode.cells import Cells
from streamregret.runtime.decode.faults import reject
from streamregret.runtime.decode.layouts import Layout, leaf_fields
from streamregret.runtime.decode.roles import fold

MAX_DEPTH = 32
MAX_FIELDS = 100_000
MAX_NAME = 1_000
_EXAMPLES = 5
"""How many of a batch's records may add fields to its layout."""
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
    given: Cells | None = None
    """Each record's features as Python objects, if the source has them."""


class Refused(Exception):
    """A record's reason for rejection, and the detail."""


def read_table(batch: Batch, max_bytes: int, dense: Collection[str]) -> tuple[Table, list[Reject]]:
    """The batch's records, with nested fields named by dotted path, and those that are unfit.

    Of sparse records, only the fields whose folded names are `dense` become columns.
    """
    if batch.columns is not None:
        table, rejects = Table(np.arange(len(batch.offsets)), batch.columns), list[Reject]()
    else:
        table, rejects = _read_records(batch, max_bytes, dense, Layout.of(()), _EXAMPLES)
    return with_metadata(table, batch), rejects


def read_whole(batch: Batch, max_bytes: int) -> tuple[Table, list[Reject]]:
    """As `read_table`, but with all of each JSON record left `loose`, nested as it came."""
    payloads: Sequence[Any] = batch.records
    with suppress(ValueError, TypeError):  # Most batches have no record that is unfit.
        if max(map(len, payloads)) <= max_bytes and _are_shallow(payloads):
            whole = Table(np.arange(len(payloads)), {}, [*map(_decode, payloads)])
            return with_metadata(whole, batch), []
    table, rejects = _read_records(batch, max_bytes, (), None, 0)
    whole = Table(table.rows, {}, [_parse(payloads[row]) for row in table.rows.tolist()])
    return with_metadata(whole, batch), rejects


def _are_shallow(payloads: Sequence[bytes]) -> bool:
    joined = b"".join(payloads)
    objects = np.count_nonzero(np.frombuffer(joined, np.uint8) == ord("{"))
    if objects == len(payloads) and b"[" not in joined:
        return True
    return all(each.count(b"{") + each.count(b"[") <= MAX_DEPTH for each in payloads)


def with_metadata(table: Table, batch: Batch) -> Table:
    fewer = batch.metadata and len(table.rows) < len(batch.offsets)
    columns = {**table.columns, **(batch.take(table.rows.tolist()) if fewer else batch).metadata}
    columns.pop(LOGGED, None)
    return replace(table, columns=columns, given=columns.pop(GIVEN, None))


def _read_records(
    batch: Batch, max_bytes: int, dense: Collection[str], layout: Layout | None, examples: int
) -> tuple[Table, list[Reject]]:
    """A good record that the layout lacks starts the batch again, with a wider layout or none."""
    records: list[Any] = []
    rejects: dict[int, Reject] = {}
    payloads: Sequence[Any] = batch.records
    with suppress(ValueError, TypeError):  # Most batches have no record that is new or unfit.
        if layout and max(map(len, payloads)) <= max_bytes:
            columns = layout.columns([*map(layout.decode, payloads)])
            return Table(np.arange(len(payloads)), columns), []
    for row, payload in enumerate(batch.records):
        if layout and payload and len(payload) <= max_bytes:
            try:
                records.append(layout.decode(payload))
                continue
            except ValueError:
                pass
        try:
            records.append(_read(payload, max_bytes))
        except Refused as refusal:
            rejects[row] = reject(batch, row, *refusal.args)
            continue
        if layout and payload:
            wider = _widened(layout, _parse(payload), batch.records) if examples else None
            return _read_records(batch, max_bytes, dense, wider, examples - 1)
    rows = np.delete(np.arange(len(batch.records)), list(rejects))
    table = Table(rows, layout.columns(records)) if layout else _table(rows, records, dense)
    return table, list(rejects.values())


def _widened(layout: Layout, record: Record, payloads: Sequence[bytes | None]) -> Layout | None:
    """With the record's fields too, unless none is new, two clash or most slots would be empty."""
    new = {path: absent for path, absent in leaf_fields(record) if path not in layout.fields}
    fields = layout.fields | new
    slots = len(fields) * len(payloads)
    sparse = len(fields) > _NARROW and slots > 2 * sum(map(len, filter(None, payloads)))
    try:
        return None if sparse or not new else Layout.of((*fields.items(),))
    except ValueError:
        return None


def _table(rows: NDArray[np.intp], records: list[Record], dense: Collection[str]) -> Table:
    names = dict.fromkeys(chain.from_iterable(records))
    if len(names) <= _NARROW or len(names) * len(records) <= 16 * sum(map(len, records)):
        return Table(rows, {name: list(map(dict.get, records, repeat(name))) for name in names})
    kept = [name for name in names if fold(name) in dense]
    return Table(rows, {name: [x.pop(name, None) for x in records] for name in kept}, records)


def check_size(payload: bytes | None, max_bytes: int) -> bytes:
    if payload is None:
        raise Refused("tombstone", "the record has no value")
    if len(payload) > max_bytes:
        raise Refused("too_large", f"longer than {max_bytes:,} bytes (limits.record_bytes)")
    return payload


def _read(payload: bytes | None, max_bytes: int) -> Record:
    payload = check_size(payload, max_bytes)
    flat: Record = {}
    try:
        _flatten(_parse(payload), "", flat, 1)
    except RecursionError:
        raise Refused("too_deep", f"nested more than {MAX_DEPTH} deep") from None
    except UnicodeError:
        raise Refused("malformed", "not UTF-8 text") from None
    except ValueError as error:
        raise Refused("malformed", f"not a JSON object: {error}") from None
    if len(flat) > MAX_FIELDS:
        raise Refused("too_large", f"more than {MAX_FIELDS:,} fields")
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
            raise Refused("too_large", f"a field's name is over {MAX_NAME:,} characters long")
        if type(value) is dict:
            _flatten(value, f"{path}.", flat, depth + 1)
        else:
            flat[path] = value
            if type(value) is list:
                check_depth(value, depth + 1)


def check_depth(values: list[Any], depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    for value in values:
        if isinstance(value, dict | list):
            check_depth(list(value.values()) if isinstance(value, dict) else value, depth + 1)
