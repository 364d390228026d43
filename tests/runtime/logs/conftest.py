from tests.runtime.logs.shops import run

__all__ = ["run"]
