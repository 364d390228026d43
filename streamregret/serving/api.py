"""The service over HTTP, and its OpenAPI description."""

import asyncio
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from streamregret.export.http import Application, HttpError, Request, Response, Route
from streamregret.export.server import Dashboard
from streamregret.serving.log import LogUnavailable
from streamregret.serving.messages import Failure
from streamregret.serving.metrics import ReplicaCollector
from streamregret.serving.operations import MIB, OPERATIONS, Operation, confirm, patience
from streamregret.serving.recent import IdTaken
from streamregret.serving.service import Service, TooLarge, encode

JSON = ((b"content-type", b"application/json"),)
STATUSES: dict[type, HTTPStatus] = {
    IdTaken: HTTPStatus.CONFLICT,
    TooLarge: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
}
FAILURES = {
    "4XX": "The request is at fault, for the reason in `error`.",
    "503": "The log has not confirmed it. Send it again: a repeat counts once.",
}


def application(service: Service, loopback: bool, token: str | None) -> Application:
    collector = ReplicaCollector(service)
    offered = {f"/{n}": each for n, each in OPERATIONS.items() if each.of_policy == service.decides}
    description = Response(HTTPStatus.OK, encode(describe(offered, token is not None)), JSON)

    async def publish(_: Request) -> Response:
        return description

    routes = {path: _route(service, operation) for path, operation in offered.items()}
    routes |= Dashboard(collector.regret.reader, collector).routes
    return Application(routes | {"/openapi.json": Route("GET", publish)}, loopback, token, _failure)


def _failure(status: int, cause: str) -> Response:
    return Response(status, encode(Failure(cause)), JSON)


def _route(service: Service, operation: Operation) -> Route:
    async def handle(request: Request) -> Response:
        try:
            if operation.most_bytes > MIB:  # It may take long.
                answer, receipt = await asyncio.to_thread(operation.perform, service, request.body)
            else:
                answer, receipt = operation.perform(service, request.body)
            if receipt:
                if seconds := patience(service, operation):
                    await asyncio.wait([asyncio.wrap_future(receipt)], timeout=seconds)
                confirm(service, operation, receipt)
        except ValueError as error:
            status = STATUSES.get(type(error), HTTPStatus.BAD_REQUEST)
            raise HttpError(status, str(error).replace("`$.", "`")[:1000]) from error
        except LogUnavailable as error:
            status = HTTPStatus.SERVICE_UNAVAILABLE
            raise HttpError(status, str(error), (b"retry-after", b"1")) from error
        return (
            Response(operation.status, encode(answer), JSON)
            if answer
            else Response(operation.status)
        )

    return Route(operation.method, handle, operation.most_bytes)


def describe(operations: dict[str, Operation], has_token: bool) -> dict[str, Any]:
    """In OpenAPI 3.1."""
    kinds = [
        Failure,
        *(k for each in operations.values() for k in (each.request, each.answer) if k),
    ]
    schemas, parts = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    content = {
        kind: {"content": {"application/json": {"schema": schema}}}
        for kind, schema in zip(kinds, schemas, strict=True)
    }

    def described(path: str, each: Operation) -> dict[str, Any]:
        done = {"description": each.status.phrase, **content.get(each.answer, {})}
        failed = {code: {"description": why, **content[Failure]} for code, why in FAILURES.items()}
        return {
            "operationId": path.strip("/"),
            "summary": each.summary,
            "description": f"The body may have {each.most_bytes:,} bytes.",
            "requestBody": {"required": True, **content[each.request]},
            "responses": {str(each.status.value): done, **failed},
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "streamregret", "version": version("streamregret")},
        "paths": {p: {each.method.lower(): described(p, each)} for p, each in operations.items()},
        "components": {
            "schemas": parts,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if has_token else [],
    }
