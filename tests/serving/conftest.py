import contextlib

import pytest

import streamregret as sr
from benchmarks.services import Client
from streamregret.export.http import bind
from streamregret.serving.api import application


@pytest.fixture
def stack():
    with contextlib.ExitStack() as opened:
        yield opened


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def replica(stack, state):
    """Makes a replica, by default of a contextual policy that checkpoints at once."""

    def make(model=None, **settings):
        usual = {"checkpoint": state, "checkpoint_every": 0}
        usual |= {} if model else {"learner": "contextual-bandit"}
        return stack.enter_context(sr.Replica(model, **usual | settings))

    return make


@pytest.fixture
def client(stack):
    """Serves a replica over HTTP in this process."""

    def make(replica, token=None):
        server = stack.enter_context(bind("127.0.0.1:0"))
        server.start(application(replica._service, True, token))
        made = Client(server.port)
        stack.callback(made.connection.close)
        return made

    return make
