"""A broker that answers as no test broker can be made to, by editing a real one's responses."""

import contextlib
import socket
import socketserver
import struct
import threading

from kafka.protocol.admin import CreateTopicsRequest
from kafka.protocol.api_header import RequestHeader, ResponseClassRegistry

from benchmarks.broker import Broker


class Proxy(Broker, socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, broker):
        socketserver.ThreadingTCPServer.__init__(self, ("127.0.0.1", 0), _Connection)
        self.port, self.behind = self.server_address[1], int(broker.address.rpartition(":")[2])
        Broker.__init__(self, f"127.0.0.1:{self.port}")
        self.edits = {}
        """By the name of an API, a function that changes its responses in place."""
        self.brokers, self.replicas = 1, None
        """How many brokers there seem to be, and how many replicas a topic was last given."""
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def forwarded(self, data):
        key, version = struct.unpack_from(">hh", data, 4)
        if key != CreateTopicsRequest.API_KEY:
            return data
        request = CreateTopicsRequest.decode(data, version, header=True, framed=True)
        for topic in request.topics:
            if topic.replication_factor <= self.brokers:
                self.replicas, topic.replication_factor = topic.replication_factor, 1
        return request.encode(header=True, framed=True)

    def edited(self, request, data):
        key, version = struct.unpack_from(">hh", request, 4)
        header = RequestHeader(request_api_key=key, request_api_version=version)
        kind = ResponseClassRegistry.get_response_class(header)
        name = kind.name.removesuffix("Response")
        if name not in ("Metadata", "FindCoordinator", *self.edits):
            return data
        response = kind.decode(data, header=True, framed=True)
        nodes = [
            response,
            *getattr(response, "brokers", ()),
            *getattr(response, "coordinators", ()),
        ]
        for node in nodes:
            if getattr(node, "port", None) == self.behind:
                node.port = self.port
        self.edits.get(name, id)(response)
        return response.encode(header=True, framed=True)

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.behind)) as broker,
            broker.makefile("rb") as answers,
        ):
            while request := _frame(self.rfile):
                broker.sendall(self.server.forwarded(request))
                self.wfile.write(self.server.edited(request, _frame(answers)))


def _frame(file):
    size = file.read(4)
    return size + file.read(int.from_bytes(size))


def failing(error, path="", only=None):
    """An edit that puts an error in each part of a response at a dotted path.

    With `only`, the path's first step is to topics, and the others are left alone.
    """

    def edit(response):
        parts = [response]
        for depth, step in enumerate(filter(None, path.split("."))):
            parts = [inner for part in parts for inner in getattr(part, step)]
            if only and not depth:
                parts = [part for part in parts if only in part.to_dict().values()]
        for part in parts:
            field = "error_code" if hasattr(part, "error_code") else "partition_error_code"
            setattr(part, field, error.errno)

    return edit
