"""What a replica of a policy does with each request."""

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
    Reward,
    RewardRecord,
)
from streamregret.runtime.logs.service import field
from streamregret.serving.log import Receipt
from streamregret.serving.messages import DecideRequest, Items, RewardRequest, ServedDecision
from streamregret.serving.service import Service, encode, id_text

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
    check_depth([items])
    return None, service.register(items)
