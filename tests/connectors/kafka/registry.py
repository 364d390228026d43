"""A stand-in for a schema registry."""

import http.server
import io
import json
import threading

import fastavro


class StandInRegistry(http.server.HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.asked, self.login = {}, [], None
        """By path, a status and a body."""
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def add(self, place, schema, *references, **entry):
        """Register a schema under an id, or as version 1 of a subject."""
        path = (
            f"/schemas/ids/{place}" if isinstance(place, int) else f"/subjects/{place}/versions/1"
        )
        entry["schema"] = schema if isinstance(schema, str) else json.dumps(schema)
        entry["references"] = [
            {"name": f"{s}.avsc", "subject": s, "version": 1} for s in references
        ]
        self.answers[path] = 200, json.dumps(entry)

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        absent = {"error_code": 40403 if self.path.startswith("/schemas") else 40401}
        status, body = self.server.answers.get(self.path, (404, json.dumps(absent)))
        self.send_response(status if self.headers["Authorization"] == self.server.login else 401)
        self.end_headers()
        self.wfile.write(body.encode())


def framed(id, datum, schema=None):
    """In Avro if there is a schema, and otherwise in JSON."""
    if schema is None:
        return b"\0" + id.to_bytes(4) + json.dumps(datum).encode()
    fastavro.schemaless_writer(data := io.BytesIO(), schema, datum)
    return b"\0" + id.to_bytes(4) + data.getvalue()


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }
