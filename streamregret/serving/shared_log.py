"""A log on a broker, which many replicas append to."""

import logging
import threading
import time
from concurrent.futures import Future

from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job
from streamregret.runtime.protocols import Sink, open_sink
from streamregret.serving.log import AppendLog, LogUnavailable, Receipt

log = logging.getLogger("streamregret")

RETRY_SECONDS = 1.0
LAST_CHANCE = 10.0
"""Seconds for the backlog to get through on closing."""


class Parcel:
    """The records that came while those before them were on their way."""

    def __init__(self) -> None:
        self.keys: list[bytes | None] = []
        self.records: list[bytes] = []
        self.since = time.monotonic()
        self.receipt: Future[None] = Future()


class SharedLog(AppendLog):
    """A thread sends each record until the broker has it. The trainer drops any repeat."""

    def __init__(self, url: str, job: Job) -> None:
        self.url, self.job = url, job
        self._sink: Sink | None = self._connect()
        self._next: Parcel | None = None
        self._sending: Parcel | None = None
        self._changed = threading.Condition()
        self._closing = self._abandoned = False
        self._thread = threading.Thread(target=self._forward, daemon=True)
        self._thread.start()

    def append(self, key: str | None, record: bytes) -> Receipt:
        with self._changed:
            if self.backlog_bytes + len(record) > self.job.serving.backlog_bytes:
                raise LogUnavailable(f"{self.url} is away, and the backlog is full")
            parcel = self._next = self._next or Parcel()
            parcel.keys.append(None if key is None else key.encode())
            parcel.records.append(record)
            self.backlog_bytes += len(record)
            self._changed.notify()
        return parcel.receipt

    @property
    def delay(self) -> float:
        return time.monotonic() - parcel.since if (parcel := self._sending) else 0.0

    def _connect(self) -> Sink:
        sink = open_sink(self.url, self.job)
        try:
            sink.write_records([], [])
        except BaseException:
            sink.close()
            raise
        return sink

    def _forward(self) -> None:
        while parcel := self._take():
            while not self._deliver(parcel):
                if self._abandoned:
                    return
                time.sleep(RETRY_SECONDS)
            with self._changed:
                self.backlog_bytes -= sum(map(len, parcel.records))
            parcel.receipt.set_result(None)

    def _take(self) -> Parcel | None:
        with self._changed:
            self._sending = None
            self._changed.wait_for(lambda: self._next or self._closing)
            self._sending, self._next = self._next, None
            return self._sending

    def _deliver(self, parcel: Parcel) -> bool:
        try:
            sink = self._sink = self._sink or self._connect()
            sink.write_records(parcel.keys, parcel.records)
            sink.flush()
        except (Unavailable, JobError) as error:
            if self.problem != str(error):
                log.warning("%s; trying again", error)
            self.problem = str(error)
            self._disconnect()
            return False
        self.problem = None
        return True

    def _disconnect(self) -> None:
        sink, self._sink = self._sink, None
        if sink:
            sink.close()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(LAST_CHANCE)
        self._abandoned = True
        if self.backlog_bytes:
            log.warning("%d bytes of records never reached %s.", self.backlog_bytes, self.url)
        self._disconnect()
