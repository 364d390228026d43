"""Reads input as a run would, up to the events."""

import json

import numpy as np

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.decode.decoder import Decoder
from streamregret.runtime.decode.opening import Opening
from streamregret.runtime.decode.survey import survey
from streamregret.runtime.job import load_job
from streamregret.runtime.protocols import open_source


class Reading:
    """Each good event as a dict, with its roles under y, time, id and key; and the rejects."""

    def __init__(self, batches, job):
        opening, batches = Opening(), list(batches)
        for batch in batches:
            opening.add(0, batch)
        self.decoder = Decoder(job, survey(job, opening, complete=True))
        self.events, self.offsets, self.rejects = [], [], []
        for batch in batches:
            pieces, rejects = self.decoder.decode(batch)
            self.rejects += sorted([*batch.rejects, *rejects], key=lambda reject: reject.offset)
            for piece in pieces:
                self.offsets += piece.offsets.tolist()
                self.events += as_dicts(piece)
        self.job, self.schema = self.decoder.job, self.decoder.summary
        self.reasons = [(reject.offset, reject.reason) for reject in self.rejects]


def as_dicts(events):
    roles = {"y": events.labels, "time": events.times, "id": events.ids, "key": events.keys}
    columns = {role: events.values(column) for role, column in roles.items()}
    return [
        x | {role: cells[row] for role, cells in columns.items() if cells[row] is not None}
        for row, x in enumerate(events.rows())
    ]


def read_records(records, size=None, **settings):
    payloads = [json.dumps(r).encode() if isinstance(r, dict) else r for r in records]
    size = size or len(payloads) or 1
    batches = [
        Batch(Partition("t"), np.arange(len(payloads))[at : at + size], payloads[at : at + size])
        for at in range(0, len(payloads), size)
    ]
    return Reading(batches, load_job(None, {"source": "-", **settings}))


def batches_of(source):
    while not source.finished:
        yield from source.poll()
    source.close()


def read_file(path, content=None, **settings):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    job = load_job(None, {"source": str(path), **settings})
    return Reading(batches_of(open_source(job.source, job)), job)
