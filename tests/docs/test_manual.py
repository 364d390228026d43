import re
from pathlib import Path

import pytest

import streamregret as sr

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """The headings' anchors, as GitHub makes them."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        found.append(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
    return {f"{a}-{n}" if (n := found[:i].count(a)) else a for i, a in enumerate(found)}


def broken_links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    assert [*broken_links(page)] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `sr.run`, twice\n[a](#srrun-twice) [`b`](page.md#gone) [c](gone.md)\n")
    assert [*broken_links(page)] == ["page.md#gone", "gone.md"]


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [p.name for p in PAGES[1:] if f"({p.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"`(?:sr\.)?(\w+)", prose(ROOT / "docs" / "api.md"))
    assert set(sr.__all__) - set(listed) == set()
