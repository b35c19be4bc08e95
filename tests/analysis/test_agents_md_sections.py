"""Cutting an AGENTS.md at its headings."""

import pytest

from ctxleft.probe.agents_md import sections_of


@pytest.mark.parametrize(
    ("markdown", "headings"),
    [
        ("Only words.\n", [None]),
        ("# Title\n## A\n### Inner\n### Other\n## B\n", ["Title", "A", "B"]),
        ("Opening\n\n# A\n```sh\n# a comment\n```\n> # quoted\n# B", [None, "A", "B"]),
        ("A\r\n---\r\none\u2028two\r\n\r\nB\r\n---\r\n", ["A", "B"]),
    ],
)
def test_sections_follow_the_headings_and_hold_the_whole_text(markdown, headings):
    sections = list(sections_of(markdown))
    assert [heading for heading, _ in sections] == headings
    assert "".join(text for _, text in sections) == markdown
    assert all(text.lstrip("# ").startswith(heading or "") for heading, text in sections)
    assert list(sections_of("\ufeff" + markdown)) == sections
