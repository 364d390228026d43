"""Imports point one way, and the layout stays easy to read."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "streamregret"
CONNECTORS = PACKAGE.parent / "connectors" / "streamregret_connectors"
LAYERS = ["docstrings", "state", "compiled", "regret", "experts", "convex", "offpolicy", "bandit"]
LAYERS += ["estimators", "runtime", "export", "jobs", "serving", "cli", "__init__", "__main__"]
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


def modules():
    """The path of each module, by its dotted name."""
    return {
        ".".join(path.relative_to(top.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for top in (PACKAGE, CONNECTORS)
        for path in top.rglob("*.py")
    }


def test_no_modules_import_each_other_in_a_circle():
    paths = modules()
    needs = {
        module: {name if name in paths else name.rpartition(".")[0] for name in imported(path)}
        for module, path in paths.items()
    }
    assert set(graphlib.TopologicalSorter(needs).static_order()) >= paths.keys()


def test_no_class_name_is_used_twice():
    names = Counter(
        node.name
        for path in modules().values()
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_no_folder_is_a_heap():
    folders = Counter(path.parent for path in modules().values() if path.stem != "__init__")
    assert {folder: count for folder, count in folders.items() if count > 15} == {}
