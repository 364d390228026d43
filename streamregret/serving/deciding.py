"""What a replica of a policy does with each request."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from streamregret.bandit import controls
from streamregret.bandit.decisions import WHICH_ARMS
from streamregret.bandit.offers import Offer
from streamregret.offpolicy.impression import checked_reward
from streamregret.runtime.decode.records import check_depth
from streamregret.runtime.logs.records import (
    DecisionRecord,
    ItemId,
    ItemsRecord,
    Reward,
    RewardRecord,
)
from streamregret.runtime.logs.service import field
from streamregret.serving.log import Receipt
from streamregret.serving.messages import DecideRequest, Items, RewardRequest, ServedDecision
from streamregret.serving.service import LARGEST_RECORD, Service, TooLarge, encode, id_text

ITEMS_BYTES = LARGEST_RECORD // 4
"""Of one record of items, so that applying it holds up no decision for long."""
_SCALARS = {float, int, str, bool}
_read_ids = msgspec.json.Decoder(list[ItemId]).decode


def decide(service: Service, request: DecideRequest, body: bytes) -> tuple[ServedDecision, Receipt]:
    given, key = request.id, _key(service, request.context)
    if request.context and not _SCALARS.issuperset(map(type, request.context.values())):
        check_depth([request.context])
    asked = 0 if given is None else hash(body)
    with service.lock:
        id = service.new_id() if given is None else id_text(given)
        if answer := service.recent.repeated(id, asked):
            return answer, None
        snapshot, adapter = service.snapshot, service.adapter(key)
        k = adapter.k if request.k is None else request.k
        on_offer = Offer(request.arms, snapshot.catalogue)
        draw, arms, propensities = controls.draw(adapter.learner, on_offer, request.context, k)
        shown = _read_ids(encode(arms))
        one_line = body.replace(b"\n", b" ").replace(b"\r", b" ")
        parts: Any = Raw(encode(draw.notes())), Raw(one_line)
        record = DecisionRecord(service.now(), id, snapshot.version, shown, propensities, *parts)
        receipt = service.log_answer(id, record)
        answer = ServedDecision(
            id if given is None else given, (*shown,), propensities, record.version
        )
        service.recent.add(id, asked, answer)
        service.requests["decide"] += 1
    return answer, receipt


def _key(service: Service, context: Any) -> str | None:
    if not (name := service.job.key):
        return None
    if (key := field(context, name) if isinstance(context, dict) else None) is None:
        raise ValueError(f"the context needs {name!r}, which is the service's --key")
    return key


def reward(service: Service, request: RewardRequest, _: bytes) -> tuple[None, Receipt]:
    id, earned = id_text(request.id), _reward(request.reward)
    with service.lock:
        decision = service.recent.get(id)
        if decision and len(decision.arms) > 1 and isinstance(earned, float) and earned:
            raise ValueError(f"{WHICH_ARMS}, not {request.reward!r}")
        receipt = service.append(id, RewardRecord(service.now(), id, earned))
        service.requests["reward"] += 1
    return None, receipt


def _reward(given: Any) -> Reward:
    if isinstance(given, dict):
        return {arm: checked_reward(value) for arm, value in given.items()}
    return given if isinstance(given, list) else checked_reward(given)


def register(service: Service, items: Items, _: bytes) -> tuple[None, Receipt]:
    """The items can be offered here at once, and on other replicas with the next snapshot."""
    check_depth([items])
    parts, receipt = [*_parts(items)], None
    with service.lock:
        service.snapshot.catalogue.register(items)
        for part in parts:
            receipt = service.log_items(ItemsRecord(service.now(), part))
        service.requests["items"] += 1
    return None, receipt


def _parts(items: Items) -> Iterator[Items]:
    if (size := len(encode(items))) <= ITEMS_BYTES:
        yield items
    elif len(items) == 1:
        raise TooLarge(f"the item {next(iter(items))!r} has {size:,} bytes, over {ITEMS_BYTES:,}")
    else:
        pairs = [*items.items()]
        yield from _parts(dict(pairs[: len(pairs) // 2]))
        yield from _parts(dict(pairs[len(pairs) // 2 :]))
