"""A replica's Prometheus metrics."""

from collections.abc import Iterable, Iterator

from prometheus_client import Metric
from prometheus_client.registry import Collector

from streamregret.export.families import FAMILIES, family, filled
from streamregret.export.metrics import RegretCollector
from streamregret.export.series import Point
from streamregret.serving.service import Service


class ReplicaCollector(Collector):
    """The regret is exported only beside the trainer, so that no sum has it many times."""

    def __init__(self, service: Service) -> None:
        self.service, self.regret = service, RegretCollector(service.status)

    def describe(self) -> Iterable[Metric]:
        return map(family, FAMILIES)

    def collect(self) -> Iterable[Metric]:
        return [*filled(self._points()), *(self.regret.collect() if self.service.trains else ())]

    def _points(self) -> Iterator[Point]:
        service = self.service
        for kind, count in service.requests.copy().items():
            yield "replica_requests_total", {"kind": kind}, count
        yield "replica_unlogged_total", {}, service.unlogged
        yield "replica_snapshot_version", {}, service.snapshot.version
        yield "replica_staleness_seconds", {}, service.staleness
        yield "replica_backlog_bytes", {}, service.log.backlog_bytes
        yield "replica_backlog_seconds", {}, service.log.delay
