"""What a replica of a model does with each request. It reads features as its trainer does."""

import numpy as np

from streamregret.runtime.batches import Batch, Partition, present
from streamregret.runtime.decode.faults import Faults
from streamregret.runtime.logs.records import LabelRecord, PredictionRecord
from streamregret.runtime.logs.service import as_event
from streamregret.serving.log import Receipt
from streamregret.serving.messages import LabelRequest, PredictRequest, ServedPrediction
from streamregret.serving.service import Service, id_text

_REQUESTS = Partition("requests")


def predict(
    service: Service, request: PredictRequest, body: bytes
) -> tuple[ServedPrediction, Receipt]:
    given, features = request.id, request.features
    asked = 0 if given is None else hash(body)
    with service.lock:
        id = service.new_id() if given is None else id_text(given)
        if answer := service.recent.repeated(id, asked):
            return answer, None
        decoder, version = service.snapshot.decoder, service.snapshot.version
        record = PredictionRecord(service.now(), id, version, None, features)
        batch = Batch(_REQUESTS, np.zeros(1, np.int64), [as_event(record, service.job)])
        decoded, rejects = decoder.decode(batch)
        if rejects:
            raise ValueError(rejects[0].detail)
        (event,) = decoded
        adapter = service.adapter(event.values(event.keys)[0])
        for refusal in adapter.prepare(event).values():
            raise refusal
        record.prediction, *bounds = adapter.answer(next(event.rows()), None, record.time, 1.0)
        receipt = service.log_answer(id, record)
        answer = ServedPrediction(
            id if given is None else given, record.prediction, version, *bounds
        )
        service.recent.add(id, asked, answer)
        service.requests["predict"] += 1
    return answer, receipt


def label(service: Service, request: LabelRequest, _: bytes) -> tuple[None, Receipt]:
    id, faults = id_text(request.id), Faults()
    with service.lock:
        labels = service.snapshot.decoder.features.labels.read([request.y], faults)
        if faults.rejected or not present(labels)[0]:
            raise ValueError(faults.rejected[0][1] if faults.rejected else "the label is empty")
        receipt = service.append(id, LabelRecord(service.now(), id, request.y))
        service.requests["label"] += 1
    return None, receipt
