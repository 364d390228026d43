"""Reads dsjson, the log of Vowpal Wabbit, the Decision Service and Azure Personalizer.

Each line is one decision with its cost. `c` holds the context, and in `_multi` the features of the
actions. `a` lists the actions by their numbers from 1, the shown one first, and `p` their
probabilities.
"""

import functools
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, field

from streamregret.offpolicy.impression import checked_propensity
from streamregret.runtime.batches import Batch, Reject
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.faults import Faults, reject
from streamregret.runtime.decode.records import Refused, Table, check_size, with_metadata
from streamregret.runtime.decode.roles import among, fold
from streamregret.runtime.decode.schema import FEATURE, Schema
from streamregret.runtime.job import Job
from streamregret.runtime.logs.decisions import Fields, LoggedDecision

COST, ID, TIME = "_label_cost", "EventId", "Timestamp"
SLOTS = (
    "dsjson with slots (_outcomes, from --ccb_explore_adf or --slates) is not read: the "
    "probabilities of a slot depend on the other slots"
)
CONTINUOUS = "dsjson with continuous actions (_label_ca) is not read"
LONGEST_NAME = 48


class Interaction(msgspec.Struct, gc=False):
    """The fields of a line that matter here."""

    cost: float | None = field(default=None, name=COST)
    probability: float | None = field(default=None, name="_label_probability")
    action: int | None = field(default=None, name="_label_Action")
    index: int | None = field(default=None, name="_labelIndex")
    id: str | int | None = field(default=None, name=ID)
    time: str | float | None = field(default=None, name=TIME)
    skipped: bool = field(default=False, name="_skipLearn")
    slots: Raw = field(default=Raw(), name="_outcomes")
    continuous: Raw = field(default=Raw(), name="_label_ca")
    a: list[int] | int = []
    p: list[float] | float = []
    c: dict[str, Raw] = {}


class Action(NamedTuple):
    names: tuple[str | None, ...]
    """Ways to know it again in another line, the surest first."""
    features: Fields


_interaction = msgspec.json.Decoder(Interaction, strict=False).decode
_parts = msgspec.json.Decoder(list[Raw]).decode
_object = msgspec.json.Decoder(Fields).decode


def recognised(batches: Iterable[Batch]) -> bool:
    """Whether any of these records has the fields that only dsjson has."""
    for record in (record for batch in batches for record in batch.records):
        if record and (b'"_label_cost"' in record or b'"_label_ca"' in record):
            try:
                fields = _object(record)
            except (ValueError, RecursionError):
                continue
            if fields.keys() & {COST, "_outcomes", "_label_ca"} and fields.keys() & {"c", "a"}:
                return True
    return False


def schema_of(batches: Iterable[Batch]) -> Schema:
    has_id = any(b'"EventId"' in record for batch in batches for record in batch.records if record)
    kinds = {COST: "label", "_labelIndex": "item", "_label_probability": "propensity", "c": FEATURE}
    return Schema(kinds | ({ID: "id"} if has_id else {}), is_dsjson=True)


def with_roles(job: Job, schema: Schema) -> Job:
    """The job as if it had named the fields of dsjson."""
    id = ID if ID in schema.kinds and job.id in (None, "id") else job.id
    return msgspec.structs.replace(job, target=COST, cost=COST, id=id)


def read_dsjson(batch: Batch, job: Job, named: Collection[str]) -> tuple[Table, list[Reject]]:
    """Each good line's `LoggedDecision`, with columns for its roles, and the other lines.

    `named` are the columns that have roles. Those in the context go by their paths, as `c.User.id`.
    """
    rows, lines, decisions, rejects = [], [], [], []
    for row, record in enumerate(batch.records):
        try:
            line = _interaction(check_size(record, job.limits.record_bytes))
            decisions.append(_decision(line))
        except Refused as refusal:
            rejects.append(reject(batch, row, *refusal.args))
        except (ValueError, RecursionError) as error:
            rejects.append(reject(batch, row, "malformed", f"not a decision in dsjson: {error}"))
        else:
            rows.append(row)
            lines.append(line)
    given: dict[str, list[Any]] = {
        COST: [line.cost for line in lines],
        ID: [line.id for line in lines],
        TIME: [line.time for line in lines],
    }
    contexts = [decision.context for decision in decisions]
    for name in {name for context in contexts for name in context}:
        if fold(path := f"c.{name}") in named:
            given[path] = [context.get(name) for context in contexts]
        for context in contexts if among(path, job.ignore) else ():
            context.pop(name, None)
    columns = {name: column for name, column in given.items() if column.count(None) < len(column)}
    table = with_metadata(Table(np.array(rows, np.intp), columns), batch)
    return Table(table.rows, table.columns, given=cells.objects(decisions)), rejects


def note_undecoded(decisions: Iterable[LoggedDecision], faults: Faults) -> None:
    for row, decision in enumerate(decisions):
        for item in decision.shown:
            faults.add_undecoded(row, "_multi", item)


def _decision(line: Interaction) -> LoggedDecision:
    if line.slots or line.continuous:
        raise Refused("unsupported", SLOTS if line.slots else CONTINUOUS)
    if line.skipped:
        raise Refused("skipped", "_skipLearn is true, as for a decision that was never shown")
    if line.cost is None:
        raise Refused("no_label", f"it has no {COST}, so it is no decision joined to its cost")
    ranked = line.a if isinstance(line.a, list) else [line.a]
    chances = line.p if isinstance(line.p, list) else [line.p]
    number = line.action or next(iter(ranked), 0) if line.index is None else line.index + 1
    probability = line.probability
    if probability is None:
        probability = dict(zip(ranked, chances, strict=False)).get(number)
    if "_multi" in line.c:
        offer = _offer([_action(bytes(part)) for part in _parts(line.c["_multi"])])
        item = [*offer][number - 1] if 0 < number <= len(offer) else None
    else:  # Without features for actions, their numbers are their ids.
        offer = {str(action): {} for action in sorted(ranked)}
        item = str(line.action or number)
    if item is None or number < 1 or (offer and item not in offer):
        raise ValueError(f"the shown action, number {number}, is not among its {len(offer)}")
    context = {name: msgspec.json.decode(raw) for name, raw in line.c.items() if name != "_multi"}
    return LoggedDecision(
        {item: offer.get(item, {})},
        [checked_propensity(probability)],
        dict(_features(context)),
        offer if len(offer) > 1 or "_multi" in line.c else None,
    )


def _offer(actions: list[Action]) -> dict[str, Fields]:
    """The actions under the surest names that tell them apart, or else under their numbers."""
    features = [action.features for action in actions]
    for names in zip(*(action.names for action in actions), strict=True):
        if None not in names and len(offer := dict(zip(names, features, strict=True))) == len(
            names
        ):
            return offer
    return {str(number): each for number, each in enumerate(features, 1)}


@functools.lru_cache(4096)
def _action(encoded: bytes) -> Action:
    """Known by its id, or by its features that are text, or by all of its features."""
    fields = _object(encoded)
    features = dict(_features(fields))
    ids = [name for name in features if fold(name.rpartition(".")[2]) == "id"]
    given = (fields.get("_tag"), fields.get("_id"), features.get("i.id"), *map(features.get, ids))
    id = next(filter(None, map(cells.text, given)), None)
    pairs = sorted(features.items())
    texts = _name([value for _, value in pairs if isinstance(value, str)])
    whole = _name([f"{name}={cells.text(value) or value}" for name, value in pairs])
    described = {n: v for n, v in features.items() if n not in ids or cells.text(v) != id}
    return Action((id, texts, whole), described)


def _name(parts: list[str]) -> str | None:
    if len(name := " ".join(parts)) > LONGEST_NAME:
        return f"{name[: LONGEST_NAME - 9]} {zlib.crc32(name.encode()):08x}"
    return name or None


def _features(fields: Fields, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """By dotted path. A namespace may be a list of objects, and `_` begins what is no feature."""
    for name, value in fields.items():
        if name == "_text" and isinstance(value, str):
            yield prefix + name, value.split()
        elif name.startswith("_"):
            continue
        elif type(value) is dict:
            yield from _features(value, f"{prefix}{name}.")
        elif type(value) is list and value and all(type(part) is dict for part in value):
            for part in value:
                yield from _features(part, f"{prefix}{name}.")
        else:
            yield prefix + name, value
