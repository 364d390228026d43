"""`streamregret serve` as a process on loopback, and a client for it, for benchmarks and tests."""

import http.client
import json
import os
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.servers import Server, free_port

COMMAND = sys.executable, "-m", "streamregret"


class Client:
    """Keeps its connection open."""

    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def send(self, method, path, body=None, **headers):
        """The status, and the answer as JSON if it is that."""
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        try:
            self.connection.request(method, path, body, headers)
            answer = (response := self.connection.getresponse()).read()
        except (OSError, http.client.HTTPException):
            self.connection.close()
            raise
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, json.loads(answer) if is_json else answer.decode()

    def post(self, path, **fields):
        return self.send("POST", path, fields)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.send("GET", "/metrics")[1])
        samples = (s for each in families for s in each.samples if s.name == f"streamregret_{name}")
        return sum(s.value for s in samples if labels.items() <= s.labels.items())


class Program(Server, Client):
    """Any command that takes --listen."""

    def __init__(self, *command):
        Client.__init__(self, port := free_port())
        Server.__init__(self, [*command, "--listen", f"127.0.0.1:{port}"], port)

    def start(self):
        self.connection.close()
        super().start()

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()
        self.kill()


def service(*flags):
    return Program(*COMMAND, "serve", *flags)


def trainer(log, *flags):
    return Program(*COMMAND, "run", log, *flags)
