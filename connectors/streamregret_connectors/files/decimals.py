"""Numbers written with a decimal comma or with separated thousands."""

import re
from collections.abc import Iterable
from itertools import islice

from streamregret.runtime.errors import JobError

_SAMPLE = 1_000
_GROUPS = {".": ", '\u00a0\u202f", ",": ". '\u00a0\u202f"}
"""What may separate thousands, for each decimal mark."""
_NUMBER = {
    mark: re.compile(
        rf"\s*[-+]?(\d*[{mark}]\d+([eE][-+]?\d+)?"
        rf"|[1-9]\d{{0,2}}([{groups}]\d{{3}})+([{mark}]\d*)?)\s*"
    )
    for mark, groups in _GROUPS.items()
}
_RESPELL = {mark: str.maketrans(mark, ".", groups) for mark, groups in _GROUPS.items()}


def find_mark(cells: Iterable[str], delimiter: str = ";") -> str | None:
    """The decimal mark that most cells call for, or None if none needs one.

    >>> find_mark(["1,234", "12,5", "Oslo"]), find_mark(["1,234", "0.5"]), find_mark(["7"])
    (',', '.', None)
    """
    lead, doubtful = 0, None
    for cell in islice((cell for cell in cells if "." in cell or "," in cell), _SAMPLE):
        point, comma = (bool(_NUMBER[mark].fullmatch(cell)) for mark in ".,")
        lead += point - comma
        if point and comma and "," in cell:
            doubtful = cell.strip()
        elif point and comma and delimiter == ",":
            lead += 1  # Whoever writes 1.234 for a thousand does not separate cells with commas.
    if lead:
        return "." if lead > 0 else ","
    if doubtful:
        raise JobError(
            f"the comma in {doubtful} could mark decimals or thousands; "
            "pass --decimal , or --decimal ."
        )
    return None


def respell(cell: str, mark: str) -> str:
    """The cell as Python would write it, if it is a number.

    >>> respell("1.234,5", ","), respell("1,234", "."), respell("Oslo, Norway", ",")
    ('1234.5', '1234', 'Oslo, Norway')
    """
    return cell.translate(_RESPELL[mark]) if _NUMBER[mark].fullmatch(cell) else cell
