"""Imports point one way."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "streamregret"
LAYERS = ["state", "compiled", "regret", "experts", "convex", "offpolicy", "bandit"]
LAYERS += ["estimators", "runtime", "export", "cli", "__init__", "__main__"]
# A notebook asks the report itself for its figures.
EXCEPTIONS = {("regret/report/__init__.py", "export")}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute, so that they can be checked"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_beneath(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for path in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        file = path.relative_to(PACKAGE).as_posix()
        for top, inner, *_ in (f"{name}.".split(".") for name in imported(path)):
            assert top != "streamregret_connectors", file
            assert top != "streamregret" or inner in allowed or (file, inner) in EXCEPTIONS, file


def test_every_module_is_in_a_layer():
    assert {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    } <= set(LAYERS)
