import pytest

from tests.connectors.kafka.proxy import Proxy
from tests.connectors.kafka.registry import StandInRegistry


@pytest.fixture
def proxy(broker):
    with Proxy(broker) as started:
        yield started


@pytest.fixture
def registry():
    with StandInRegistry() as started:
        yield started
