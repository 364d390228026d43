"""The service over HTTP."""

import json
import os
import socket
import subprocess

import jsonschema
import pytest

import streamregret as sr
from benchmarks.servers import wait_for
from benchmarks.services import COMMAND, service

ARMS = ["hat", "cap", "scarf"]


def test_each_request_has_its_answer(replica, client):
    http = client(replica(join={"window": 0.5, "default": 0}))
    assert http.send("PUT", "/items", {"hat": {"price": 30}, "7": {"price": 2}}) == (204, "")
    pretty = json.dumps({"id": 5, "arms": ["hat", {"id": 8, "price": 1}], "k": 2}, indent=2)
    status, answer = http.send("POST", "/decide", pretty)
    assert (status, answer["id"], set(answer["arms"])) == (200, 5, {"hat", 8})
    assert answer.keys() == {"id", "arms", "propensities", "version"}
    assert http.post("/reward", id="5", reward=[8]) == (202, "")
    assert {*http.post("/decide", k=5)[1]["arms"]} == {"hat", "7"}
    wait_for(lambda: http.metric("rounds_total") == 2)
    assert http.metric("loss", window="all") == -1
    assert http.metric("replica_requests_total", kind="decide") == 2
    assert http.send("GET", "/healthz") == (200, "ok\n")
    assert "<html" in http.send("GET", "/")[1]


def test_a_model_predicts(replica, client):
    http = client(replica(learner="blend"))
    answer = {"id": "r", "prediction": 2.0, "version": 0}
    assert http.post("/predict", id="r", features={"a": 1, "b": 3}) == (200, answer)
    assert http.post("/label", id="r", y=1) == (202, "")
    wait_for(lambda: http.metric("loss", window="all") == 1)
    status, refusal = http.post("/decide", arms=ARMS)
    assert status == 404 and "/predict, /label" in refusal["error"]


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


BAD = [
    ("/decide", b"", 400, "truncated"),
    ("/decide", b"arms=hat", 400, "malformed"),
    ("/decide", b'{"arms": ["\xff"]}', 400, "UTF-8"),
    ("/decide", [], 400, "Expected `object`"),
    ("/decide", {}, 400, "arms"),
    ("/decide", {"arms": []}, 400, "arms"),
    ("/decide", {"arms": "hat"}, 400, "`arms`"),
    ("/decide", {"arms": [1.5]}, 400, "`arms[0]`"),
    ("/decide", {"arms": [{"price": 1}]}, 400, "id"),
    ("/decide", {"arms": [{"id": [1]}]}, 400, "id"),
    ("/decide", {"arms": [{"id": None}]}, 400, "id"),
    ("/decide", {"arms": [7, "7"]}, 400, "twice"),
    ("/decide", {"arms": [*range(100_001)]}, 400, "100,000"),
    ("/decide", {"arms": ARMS, "k": 0}, 400, "`k`"),
    ("/decide", {"arms": ARMS, "id": " "}, 400, "an id is"),
    ("/decide", {"arms": ARMS, "id": "a\0b"}, 400, "an id is"),
    ("/decide", {"arms": ARMS, "city": "Oslo"}, 400, "unknown field `city`"),
    ("/decide", {"arms": ARMS, "context": [1]}, 400, "`context`"),
    ("/decide", {"arms": ARMS, "context": {"n": 10**400}}, 400, "'n'"),
    ("/decide", f'{{"arms": [1], "context": {nested(100)}}}', 400, "deep"),
    ("/decide", f'{{"arms": [1], "context": {nested(50_000)}}}', 400, "dep"),
    ("/decide", {"arms": ARMS, "id": "list", "k": 3}, 409, "another request"),
    ("/decide", {"arms": ARMS, "context": {"text": "x" * 950_000}}, 413, "900,000 bytes"),
    ("/decide", {"arms": ARMS, "context": {"text": "x" * 2**20}}, 413, "1,048,576 bytes"),
    ("/reward", {"id": "a"}, 400, "missing required field `reward`"),
    ("/reward", {"id": "a", "reward": "1"}, 400, "`reward`"),
    ("/reward", {"id": "a", "reward": 1e60}, 400, "finite number"),
    ("/reward", {"id": "list", "reward": 1}, 400, "a list's reward"),
    ("/items", {"hat": 3}, 400, "Expected `object | null`"),
    ("/items", {"hat": {"price": 1}, "cap": {"text": "x" * 300_000}}, 413, "'cap'"),
    ("/items", f'{{"hat": {nested(100)}}}', 400, "deep"),
]


def test_a_bad_request_is_told_its_cause_and_changes_nothing(replica, client, state):
    http = client(served := replica())
    assert http.post("/decide", arms=ARMS, k=2, id="list")[0] == 200
    for path, body, status, cause in BAD:
        found, answer = http.send("PUT" if path == "/items" else "POST", path, body)
        assert found == status and cause in answer["error"], (str(body)[:99], answer)
    assert http.send("GET", "/decide") == (405, {"error": "/decide takes POST"})
    assert http.post("/decide")[0] == 400
    wait_for(lambda: not served.staleness)
    assert sr.load(state).events == {"read": 1, "rejected": 0}


def test_a_body_past_the_limit_is_refused_unread_or_as_it_comes(replica, client):
    http = client(replica())
    with socket.create_connection(("127.0.0.1", http.connection.port)) as line:
        line.sendall(b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n")
        assert line.recv(100).startswith(b"HTTP/1.1 413")
    assert http.send("POST", "/decide", (b" " * 2**16 for _ in range(17)))[0] == 413


def test_with_a_token_only_reading_is_free(replica, client):
    http = client(replica(), token="sesame")
    for method, path in ("POST", "/decide"), ("POST", "/reward"), ("PUT", "/items"):
        for headers in {}, {"Authorization": "Bearer other"}, {"Authorization": "Basic sesame"}:
            assert http.send(method, path, {}, **headers)[0] == 401
    assert http.send("POST", "/decide", {"arms": ARMS}, Authorization="Bearer sesame")[0] == 200
    assert {http.send("GET", path)[0] for path in ("/", "/metrics", "/healthz")} == {200}


def test_without_one_no_web_page_can_change_anything(replica, client):
    http = client(replica())
    assert http.send("POST", "/decide", {"arms": ARMS}, Origin="https://shop.example")[0] == 403
    assert http.send("POST", "/decide", {"arms": ARMS}, Host="shop.example")[0] == 403


@pytest.mark.parametrize(
    ("learner", "path", "body", "paths"),
    [
        ("bandit", "/decide", {"arms": ARMS, "k": 2}, {"/decide", "/reward", "/items"}),
        ("blend", "/predict", {"features": {"a": 1.0}}, {"/predict", "/label"}),
    ],
)
def test_the_description_fits_requests_and_answers(replica, client, learner, path, body, paths):
    http = client(replica(learner=learner))
    description = http.send("GET", "/openapi.json")[1]
    assert description["openapi"] == "3.1.0" and description["paths"].keys() == paths

    def fits(value, part):
        schema = description | part["content"]["application/json"]["schema"]
        return jsonschema.Draft202012Validator(schema).is_valid(value)

    operation = description["paths"][path]["post"]
    assert fits(body, operation["requestBody"]) and not fits({"x": 1}, operation["requestBody"])
    assert fits(http.post(path, **body)[1], operation["responses"]["200"])
    assert fits(http.post(path, x=1)[1], operation["responses"]["4XX"])


def test_what_was_acknowledged_survives_kills(state):
    flags = "--learner", "bandit", "--checkpoint", state, "--checkpoint-every", 0.05
    with service(*flags) as http:
        http.send("PUT", "/items", dict.fromkeys(ARMS, {}))  # noqa: RUF024
        unrewarded = []
        for _ in range(3):
            for id in unrewarded * 2:
                assert http.post("/reward", id=id, reward=int(id[-1], 16) % 2)[0] == 202
            unrewarded = [http.post("/decide")[1]["id"] for _ in range(200)]
            http.kill()
            http.start()
        http.stop()
        assert http.process.returncode == 0
    result = sr.load(state)
    assert result.events["outcomes"] == {"joined": 400, "duplicate": 400}
    assert result.reports["default"].windows["all"].loss == -200


def test_beyond_loopback_it_does_not_start_without_a_token(state):
    command = [*COMMAND, "serve", "--checkpoint", state, "--listen", "0.0.0.0:0"]
    quiet = {name: value for name, value in os.environ.items() if name != "STREAMREGRET_TOKEN"}
    done = subprocess.run(command, capture_output=True, text=True, env=quiet, timeout=60)
    assert done.returncode == 1 and "needs a token" in done.stderr and not state.exists()


def test_the_token_comes_from_a_file_or_the_environment(state, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("from-file\r\n")
    monkeypatch.setenv("STREAMREGRET_TOKEN", "from-env")
    for token, flags in ("from-env", ()), ("from-file", ("--token-file", tmp_path / "token")):
        with service("--learner", "bandit", "--checkpoint", state, *flags) as http:
            assert http.post("/decide", arms=ARMS)[0] == 401
            assert (
                http.send("POST", "/decide", {"arms": ARMS}, Authorization=f"Bearer {token}")[0]
                == 200
            )
