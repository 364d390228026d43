"""What a dashboard asks for: /metrics, /healthz and the live page."""

import asyncio
import gzip
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder, gzip_accepted
from prometheus_client.registry import Collector

from streamregret.docstrings import EXPORT, shared
from streamregret.export import page
from streamregret.export.http import (
    LOOPBACK,
    Application,
    Request,
    Response,
    Route,
    Server,
    bind,
    text_response,
)
from streamregret.export.metrics import RegretCollector
from streamregret.export.reader import ReportReader, example_tracker


class Dashboard:
    """Each answer is made in a thread of its own, since it may take long."""

    def __init__(self, reader: ReportReader, *collectors: Collector) -> None:
        self.reader, self.registry = reader, CollectorRegistry(auto_describe=True)
        for collector in collectors:
            self.registry.register(collector)
        ProcessCollector(registry=self.registry)
        example = ReportReader(dict.fromkeys("ab", example_tracker()))
        for stream in None, "a":  # Compiles the templates, and loads the total's kernels.
            page.live(example, stream)

    @property
    def routes(self) -> dict[str, Route]:
        answers = {"/": self._page, "/metrics": self._metrics, "/healthz": self._health}
        return {path: _in_thread(answer) for path, answer in answers.items()}

    def _page(self, request: Request) -> Response:
        query = _query(request)
        asked = {key: query[key][-1] for key in page.PARAMETERS if key in query}
        return text_response(HTTPStatus.OK, page.live(self.reader, **asked), b"html")

    def _metrics(self, request: Request) -> Response:
        encode, kind = choose_encoder(request.headers.get(b"accept", b"").decode("latin-1"))
        names, registry = _query(request).get("name[]"), self.registry
        body = encode(registry.restricted_registry(names) if names else registry)
        return Response(HTTPStatus.OK, body, ((b"content-type", kind.encode()),))

    def _health(self, _: Request) -> Response:
        problem = self.reader.status().problem
        status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
        return text_response(status, problem or "ok")


def _query(request: Request) -> dict[str, list[str]]:
    return parse_qs(request.query.decode(errors="replace"), keep_blank_values=True)


def _in_thread(answer: Callable[[Request], Response]) -> Route:
    def compressed(request: Request) -> Response:
        status, body, headers = response = answer(request)
        if not gzip_accepted(request.headers.get(b"accept-encoding", b"").decode("latin-1")):
            return response
        body = gzip.compress(body, compresslevel=1)  # A tenth of the time, for a quarter more.
        return Response(status, body, (*headers, (b"content-encoding", b"gzip")))

    return Route("GET", lambda request: asyncio.to_thread(compressed, request))


@shared(EXPORT)
def serve_metrics(model: Any, port: int = 9108, host: str = LOOPBACK, **limits: int) -> Server:
    """Serve Prometheus /metrics, /healthz and the live page from a background thread.

    Parameters
    ----------
    {model}
    port
        The port to listen on. 0 takes any that is free.
    host
        The address to listen on. By default only this machine can connect. There is no password,
        so use "0.0.0.0" only on a network that you trust.
    limits
        Any of the three below, to bound the size of a scrape.
    {max_streams, max_candidates, max_segments}

    Returns
    -------
    The running server, with its `url` and `port`. Stop it with `close()`, or use it in `with`.

    Examples
    --------
    >>> from urllib.request import urlopen
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> with sr.serve_metrics(tracker, port=0) as server:
    ...     tracker.update(0.75, {"a": 0.25, "b": 1.0})
    ...     scrape = urlopen(f"{server.url}/metrics").read().decode()
    >>> 'streamregret_rounds_total{stream="default"} 1.0' in scrape
    True
    """
    return _start(RegretCollector(model, **limits), Server(host or LOOPBACK, port))


def serve(status: Any, address: str, *fallbacks: str) -> Server:
    """`serve_metrics` for a run's `status` method, at the first free "host:port" or just port."""
    return _start(RegretCollector(status), bind(address, *fallbacks))


def _start(collector: RegretCollector, server: Server) -> Server:
    routes = Dashboard(collector.reader, collector).routes
    server.start(Application(routes, server.address.is_loopback))
    return server
