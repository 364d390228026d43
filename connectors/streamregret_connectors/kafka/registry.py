"""Reads the schema registry's framing: a zero, a schema's id in four bytes, then the datum."""

import base64
import contextlib
import decimal
import http.client
import io
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from typing import Any

import msgspec

from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job

FRAME = 5
REMEMBERED = 1000
NO_SCHEMA, NO_SUBJECT, NO_VERSION = 40403, 40401, 40402

_encode = msgspec.json.Encoder(decimal_format="number").encode


class UnreadableSchema(ValueError):
    """The records of a schema may well be sound, but cannot be read here."""


class Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class SchemaEntry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[Reference] | None = None


def is_framed(data: bytes) -> bool:
    return len(data) >= FRAME and data[0] == 0


def schema_id(data: bytes) -> int:
    return int.from_bytes(data[1:FRAME])


class Registry:
    def __init__(self, job: Job) -> None:
        if not (url := job.schema_registry or "").startswith(("http://", "https://")):
            raise JobError("Avro needs schema_registry, an http:// or https:// address")
        if "@" in url:
            raise JobError("schema_registry takes no credentials: use schema_registry_login")
        self.url = url.rstrip("/")
        self.login = job.schema_registry_login and job.schema_registry_login.reveal()
        self.unknown: set[int] = set()
        """Ids that the registry lacked. Clear it to ask for them again."""
        self._readers: dict[int, Callable[[io.BytesIO], bytes] | str] = {}
        """For each schema, what turns a datum into JSON, or else why nothing does."""

    def to_json(self, data: bytes, exact: bool = False) -> bytes:
        """Raises `ValueError` for data that cannot be read, or if `exact`, that has bytes over."""
        if not is_framed(data):
            raise ValueError("it does not start with a schema's id")
        read, datum = self._reader(schema_id(data)), io.BytesIO(data[FRAME:])
        try:
            text = read(datum)
        except Exception as error:  # fastavro has no one error for bad bytes.
            raise ValueError(f"it does not fit schema {schema_id(data)}: {error!r}") from error
        if exact and datum.read():
            raise ValueError("it is longer than its schema allows")
        return text

    def _reader(self, id: int) -> Callable[[io.BytesIO], bytes]:
        if id not in self._readers:
            if id in self.unknown or not (entry := self._get(f"schemas/ids/{id}", NO_SCHEMA)):
                self.unknown.add(id)
                raise ValueError(f"the registry has no schema {id}")
            if len(self._readers) >= REMEMBERED:
                self._readers.clear()
            self._readers[id] = self._prepare(entry)
        if isinstance(reader := self._readers[id], str):
            raise UnreadableSchema(f"schema {id} {reader}")
        return reader

    def _prepare(self, entry: SchemaEntry) -> Callable[[io.BytesIO], bytes] | str:
        if entry.schema_type == "JSON":
            return io.BytesIO.read
        if entry.schema_type not in (None, "AVRO"):
            return f"is {entry.schema_type.title()}, and only Avro and JSON can be read"
        try:
            import fastavro
        except ImportError:
            raise JobError("Avro needs an extra: pip install 'streamregret[avro]'") from None
        texts = self._referenced(entry, {}).values()
        named: dict[str, Any] = {}
        try:
            # A record of one field has that field's bytes, and unlike a union it keeps the names.
            field = {"name": "datum", "type": msgspec.json.decode(entry.schema)}
            whole = {"type": "record", "name": "_Framed", "fields": [field]}
            for part in *map(msgspec.json.decode, texts), whole:
                # Registries accept defaults of the wrong type, and reading uses none.
                schema = fastavro.parse_schema(part, named, _ignore_default_error=True)
        except Exception as error:  # Nor has it one error for bad schemas.
            return f"does not parse: {error!r}"
        scales = "io.debezium.data.VariableScaleDecimal" in named

        def read(datum: io.BytesIO) -> bytes:
            record: Any = fastavro.schemaless_reader(datum, schema, None)
            return _encode(_scaled(record["datum"]) if scales else record["datum"])

        return read

    def _referenced(self, entry: SchemaEntry, found: dict[Reference, str]) -> dict[Reference, str]:
        """The schemas that one refers to at any depth, each after those that it needs."""
        for reference in entry.references or ():
            if reference not in found:
                subject = urllib.parse.quote(reference.subject, safe="")
                path = f"subjects/{subject}/versions/{reference.version}"
                # Old records may still need a version that has been soft-deleted.
                inner = self._get(path, NO_SUBJECT, NO_VERSION) or self._get(f"{path}?deleted=true")
                assert inner
                found[reference] = ""  # So that a circle ends.
                self._referenced(inner, found)
                del found[reference]
                found[reference] = inner.schema
        return found

    def _get(self, path: str, *absent: int) -> SchemaEntry | None:
        """None only for the registry's `absent` codes: a proxy before it may answer 404 too."""
        request = urllib.request.Request(f"{self.url}/{path}")
        if self.login:
            token = base64.b64encode(self.login.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        try:
            with urllib.request.urlopen(request, timeout=10) as response:
                return msgspec.json.decode(response.read(), type=SchemaEntry)
        except (OSError, http.client.HTTPException, ValueError) as error:
            message = f"the schema registry at {request.full_url}: {error}"
            if isinstance(error, urllib.error.HTTPError):
                if error.code in (401, 403):
                    raise JobError(f"{message}: check schema_registry_login") from error
                with error, contextlib.suppress(Exception):  # Its body may be anything.
                    if msgspec.json.decode(error.read())["error_code"] in absent:
                        return None
            raise Unavailable(message) from error


def _scaled(datum: Any) -> Any:
    """With numbers in place of Debezium's decimals of no fixed scale."""
    match datum:
        case {"scale": int(scale), "value": bytes(digits)}:
            return decimal.Decimal(f"{int.from_bytes(digits, signed=True)}e{-scale}")
        case dict():
            return {name: _scaled(value) for name, value in datum.items()}
    return datum
