"""The one HTTP stack: a table of routes as an ASGI application, served by uvicorn."""

import hmac
import ipaddress
import re
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple, Self

import uvicorn

LOOPBACK = "127.0.0.1"
LOCAL_HOST = re.compile(rb"(localhost|host\.docker\.internal|[\d.]+|\[[\da-f:.]+\])(:\d+)?", re.I)
FOREIGN_HOST = "This server listens on loopback: ask for it as localhost or by its IP address."
FROM_A_PAGE = "a web page may not call this unless the service has a token"
NO_TOKEN = "give the service's token, in the header 'Authorization: Bearer TOKEN'"
KEEP_ALIVE = 75
"""Seconds. Longer than load balancers keep an idle connection, so that they close it first."""

Headers = tuple[tuple[bytes, bytes], ...]
ALWAYS: Headers = (b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")


class Request(NamedTuple):
    headers: dict[bytes, bytes]
    query: bytes
    body: bytes


class Response(NamedTuple):
    status: int
    body: bytes = b""
    headers: Headers = ()


class Route(NamedTuple):
    method: str
    handle: Callable[[Request], Awaitable[Response]]
    most_bytes: int = 0
    """Of its body."""


class HttpError(Exception):
    def __init__(self, status: HTTPStatus, cause: str, *headers: tuple[bytes, bytes]) -> None:
        super().__init__(cause)
        self.status, self.headers = status, headers


def text_response(status: int, text: str, kind: bytes = b"plain") -> Response:
    body = f"{text}\n".encode(errors="backslashreplace")
    return Response(status, body, ((b"content-type", b"text/%s; charset=utf-8" % kind),))


class Application:
    """Anything but a GET decides or changes something, and needs the `token` if there is one."""

    def __init__(
        self,
        routes: Mapping[str, Route],
        loopback: bool,
        token: str | None = None,
        refusal: Callable[[int, str], Response] = text_response,
    ) -> None:
        self.routes, self.loopback, self.refusal = routes, loopback, refusal
        self.token = None if token is None else token.encode()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            route = self._admit(scope, headers := dict(scope["headers"]))
            body = await _read(receive, headers, route.most_bytes) if route.most_bytes else b""
            status, body, extra = await route.handle(Request(headers, scope["query_string"], body))
        except HttpError as error:
            status, body, extra = self.refusal(error.status, str(error))
            extra += error.headers
        if status != HTTPStatus.NO_CONTENT:
            extra += ((b"content-length", b"%d" % len(body)),)
        await send({"type": "http.response.start", "status": status, "headers": extra + ALWAYS})
        await send({"type": "http.response.body", "body": body})

    def _admit(self, scope: Any, headers: dict[bytes, bytes]) -> Route:
        # Otherwise any web site could read the page, by pointing its own name at 127.0.0.1.
        if self.loopback and not LOCAL_HOST.fullmatch(headers.get(b"host", b"localhost")):
            raise HttpError(HTTPStatus.FORBIDDEN, FOREIGN_HOST)
        if (route := self.routes.get(scope["path"])) is None:
            *others, last = self.routes
            raise HttpError(HTTPStatus.NOT_FOUND, f"There are {', '.join(others)} and {last}.")
        if route.method != ("GET" if scope["method"] == "HEAD" else scope["method"]):
            cause, allowed = f"{scope['path']} takes {route.method}", route.method.encode()
            raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, cause, (b"allow", allowed))
        if route.method != "GET":
            self._authorise(headers)
        return route

    def _authorise(self, headers: dict[bytes, bytes]) -> None:
        if self.token is None:
            if b"origin" in headers:  # A browser will post to loopback for any site.
                raise HttpError(HTTPStatus.FORBIDDEN, FROM_A_PAGE)
            return
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self.token):
            raise HttpError(HTTPStatus.UNAUTHORIZED, NO_TOKEN, (b"www-authenticate", b"Bearer"))


async def _read(receive: Any, headers: dict[bytes, bytes], limit: int) -> bytes:
    parts, size, more = [], 0, True
    while more and max(size, int(headers.get(b"content-length", 0))) <= limit:
        message = await receive()
        parts.append(part := message.get("body", b""))
        size, more = size + len(part), message.get("more_body", False)
    if more or size > limit:
        raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body is over {limit:,} bytes")
    return b"".join(parts)


class _Settings(uvicorn.Config):
    def configure_logging(self) -> None:
        """Leave it to the program, which may be running a uvicorn of its own."""


class Server:
    """Holds a port. Once started, it serves from a thread until closed, or the program ends."""

    def __init__(self, host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.socket = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            self.socket.bind((host, port))
        except (OSError, OverflowError) as error:
            self.socket.close()
            reason = getattr(error, "strerror", None) or "there is no such port"
            raise OSError(f"cannot listen on {host}:{port}: {reason}") from error
        bound, self.port = self.socket.getsockname()[:2]
        self.address = ipaddress.ip_address(bound)
        self._running: tuple[uvicorn.Server, threading.Thread] | None = None

    def start(self, application: Application) -> None:
        settings = _Settings(
            application,
            http="httptools",
            ws="none",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE,
            timeout_graceful_shutdown=5,
        )
        settings.load()
        self.socket.listen(settings.backlog)
        server = uvicorn.Server(settings)
        thread = threading.Thread(target=server.run, args=([self.socket],), daemon=True)
        self._running = server, thread
        thread.start()

    @property
    def url(self) -> str:
        """Of the live page. Add /metrics or /healthz for those."""
        host = "localhost" if self.address.is_unspecified else str(self.address)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def close(self) -> None:
        """Answer the requests in hand, and free the port."""
        if self._running:
            server, thread = self._running
            server.should_exit = True
            thread.join()
        self.socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<streamregret serving at {self.url}>"


def bind(address: str, *fallbacks: str) -> Server:
    """Take the first that is free, each "host:port" or just a port."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal():
        hint = f"write it as HOST:PORT, such as {LOOPBACK}:9108"
        raise OSError(f"cannot listen on {address!r}: {hint}")
    try:
        return Server(host.strip("[]") or LOOPBACK, int(port))
    except OSError:
        if not fallbacks:
            raise
        return bind(*fallbacks)
