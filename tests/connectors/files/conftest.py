import pytest

from streamregret_connectors.files import file


@pytest.fixture(params=["whole", "a few bytes at a time"])
def path(request, tmp_path, monkeypatch):
    """A file that is read in one block, or in many as a larger one is."""
    if request.param == "a few bytes at a time":
        monkeypatch.setattr(file, "_CHUNK", 45)
    return tmp_path / "events.csv"


@pytest.fixture(params=[1, 7, 1 << 21], ids="chunks of {}".format)
def chunked(request, tmp_path, monkeypatch):
    """A file whose lines arrive one by one, as on a slow pipe, or several at once."""
    monkeypatch.setattr(file, "_CHUNK", request.param)
    return tmp_path / "events.csv"
