"""Unpack the stored examples, and compare results with the ones stored beside them."""

import json
import math
import tarfile
from pathlib import Path

EXPECTED = "expected.json"
NAMED_BY_DATA = {"streams", "windows", "candidates", "weights", "estimates"}
"""The keys of these tables are names and not fields, so an extra one is a difference."""
BY_THE_ALERT = {"evidence", "detectable", "regret", "lower_bound", "lift"}
RELEARNT = {"contextual", "contextual-slates", "contextual-slates-wait", "contextual-keyed"}
"""These examples go on to other decisions than they did, so they have tests of their own."""
SOLVED = {"convex", "linear", "piecewise"}
"""A solver finds these fields of a window, and its last digits depend on the processor."""


def archive(kind, format=1):
    return Path(__file__).parents[1] / f"format_{format}" / f"{kind}.tar.xz"


def unpack(kind, folder, format=1):
    """Write the examples of one kind under `folder`, each in a folder with its name."""
    with tarfile.open(archive(kind, format)) as tar:
        for member in tar:
            path = folder / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(tar.extractfile(member).read())
    return folder


def expected(folder):
    return json.loads((folder / EXPECTED).read_text())


def plain(value):
    """The value as JSON gives it back."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def assert_equal(found, stored):
    """Check the fields that `stored` has. A later release may add others.

    A logarithm's last digit depends on the processor.
    """
    assert_within(1e-12, found, stored)


def assert_within(tolerance, found, stored):
    """Numbers may differ by this share, or by a thousandth of it near zero."""
    _assert_none(_differences(plain(found), plain(stored), tolerance, ()))


def assert_close(found, stored):
    """Like `assert_equal`, but numbers may differ by a part in 1e9, or by 1e-12 near zero.

    The alert's figures are left out, since later rounds go to a quicker alert than format 1's.
    It may also have had enough data sooner.
    """
    differences = _differences(plain(found), plain(stored), 1e-9, ())
    _assert_none((path, what) for path, what in differences if not _is_of_the_alert(path, what))


def assert_counted(found, stored):
    """Check only the counts that do not depend on what was shown."""
    differences = _differences(plain(found), plain(stored), 1e-9, ())
    counts = {"rounds", "pending", "expired", "unknown", "unmatched"}
    _assert_none((path, what) for path, what in differences if path[-1] in counts)


def _assert_none(differences):
    lines = [f"{'.'.join(map(str, path))}: {what}" for path, what in differences]
    assert not lines, "\n".join([f"{len(lines)} differences", *lines[:20]])


def _is_of_the_alert(path, what):
    sooner = what == "is 'ok', not 'not_enough_data'"
    return path[-2:-1] == ("alert",) and (path[-1] in BY_THE_ALERT or sooner)


def _still_claimed(found, stored):
    """Format 1 gave figures for challengers that lack support, which are now withheld."""
    if _lacks_support(found):
        withheld = {"self_normalised", "doubly_robust", "refusal"}
        return {name: value for name, value in stored.items() if name not in withheld}
    if "alert" in stored and "windows" in found:
        estimates = (found["windows"]["all"].get("estimates") or {}).values()
        if any("support" in (each.get("refusal") or "") for each in estimates):
            kept = stored["alert"].keys() - {"detectable", "reason"}
            return stored | {"alert": {name: stored["alert"][name] for name in kept}}
    return stored


def _lacks_support(estimate):
    return str(estimate.get("refusal")).startswith("partial support")


def _differences(found, stored, tolerance, path):
    if path[-1:] == ("noise",):  # Noise levels are worked out at each reading.
        return
    if path[-3:-2] == ("windows",) and path[-1] in SOLVED:
        tolerance = 1e-5
    if isinstance(stored, dict) and isinstance(found, dict):
        if path and path[-1] in NAMED_BY_DATA and (extra := found.keys() - stored.keys()):
            yield path, f"also has {sorted(extra)}"
        for name, value in _still_claimed(found, stored).items():
            if name in found:
                yield from _differences(found[name], value, tolerance, (*path, name))
            else:
                yield (*path, name), "is missing"
    elif isinstance(stored, list) and isinstance(found, list):
        if len(found) != len(stored):
            yield path, f"has {len(found)} items, not {len(stored)}"
        for i, pair in enumerate(zip(found, stored, strict=False)):
            yield from _differences(*pair, tolerance, (*path, i))
    elif isinstance(stored, float) and isinstance(found, float):
        close = math.isclose(found, stored, rel_tol=tolerance, abs_tol=tolerance / 1000)
        if not (close or (math.isnan(found) and math.isnan(stored))):
            yield path, f"is {found!r}, not {stored!r}"
    elif found != stored:
        yield path, f"is {found!r}, not {stored!r}"
