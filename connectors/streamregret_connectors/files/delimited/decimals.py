"""Numbers written with a decimal comma or with separated thousands."""

import re

_GROUPS = {".": ", '\u00a0\u202f", ",": ". '\u00a0\u202f"}
"""What may separate thousands, for each decimal mark."""
_CURRENCIES = "$\u00a2-\u00a5\u20a0-\u20c0"
_BEFORE, _AFTER = rf"[-+\u2212(\s{_CURRENCIES}]*+", rf"[-)%\s{_CURRENCIES}]*+"
_NUMBER = {
    mark: re.compile(
        rf"({_BEFORE})(\d*[{mark}]\d+(?:[eE][-+]?\d+)?"
        rf"|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+(?:[{mark}]\d*)?)({_AFTER})"
    )
    for mark, groups in _GROUPS.items()
}
_RESPELL = {mark: str.maketrans(mark, ".", groups) for mark, groups in _GROUPS.items()}
_ONES = bytes.maketrans(b"023456789", b"111111111")
_COMMAS = bytes.maketrans(b"023456789 '\xa0\xaf", b"111111111,,,,")

BELOW_A_THOUSAND = re.compile(rf"{_BEFORE}\d{{1,3}}{_AFTER}")


def possible_marks(cell: str, delimiter: str) -> str:
    """The decimal marks under which a cell is a number, if the mark matters to it.

    >>> [possible_marks(cell, ";") for cell in ("$0.50", "12,5 %", "1.002", "7", "31.01.2024")]
    ['.', ',', '.,', '', '']
    """
    marks = "".join(mark for mark, number in _NUMBER.items() if number.fullmatch(cell))
    if len(marks) < 2 or "," in cell:
        return marks
    if "." not in cell:
        return ""
    # Whoever writes 1.234 for a thousand does not separate cells with commas.
    return "." if delimiter == "," else marks


def shapes(cells: list[str]) -> list[str]:
    """The different cells, with every digit as 1, so that a column of dates is tried only once."""
    return [*map(bytes.decode, set("\0".join(cells).encode().translate(_ONES).split(b"\0")))]


def any_marked(cells: list[str]) -> bool:
    """Whether any cell may be a number with a decimal mark or separated thousands."""
    joined = "".join(cells)
    different = shapes(cells) if "." in joined or "," in joined or any_grouped(cells) else []
    return any(any(map(number.fullmatch, different)) for number in _NUMBER.values())


def any_grouped(cells: list[str]) -> bool:
    """False if no cell has thousands that are separated as they are beside a decimal point."""
    return b",111" in "".join(cells).encode().translate(_COMMAS)


def respell(cell: str, mark: str) -> str:
    """The cell with its number as Python would write it.

    >>> respell("(1.234,50)", ","), respell("$1,234", "."), respell("Oslo, Norway", ",")
    ('(1234.50)', '$1234', 'Oslo, Norway')
    """
    found = _NUMBER[mark].fullmatch(cell)
    return found[1] + found[2].translate(_RESPELL[mark]) + found[3] if found else cell
