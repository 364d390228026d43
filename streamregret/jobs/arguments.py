"""A job's settings, as a Python program gives them."""

import dataclasses
import datetime
import os
from collections.abc import Mapping
from typing import Any

from streamregret.estimators._base.members import named
from streamregret.regret.verdict.alert import Alert


def as_settings(**given: Any) -> dict[str, Any]:
    """As a job file would have them. None leaves a setting at its default."""
    return {name: _plain(name, value) for name, value in given.items() if value is not None}


def _plain(name: str, value: Any) -> Any:
    """A setting as a job file would have it."""
    match value:
        case _ if name == "challengers":
            return {str(label): model for label, model in named(value).items()}
        case _ if name in ("model", "loss", "options", "kafka"):
            return value
        case list() | tuple():
            return [_plain("", item) for item in value]
        case _ if name in ("metrics", "windows", "ignore", "use"):
            return [_plain("", value)]
        case os.PathLike():
            return os.fspath(value)
        case datetime.timedelta():
            return f"{value.total_seconds():f}s".replace(".000000", "")
        case Alert():
            return _plain(name, dataclasses.asdict(value))
        case Mapping():
            return {key: _plain(key, item) for key, item in value.items()}
    return value
