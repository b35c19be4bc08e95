"""Builds the markup that needs no script. Text from a session enters it only through `text`."""

from collections.abc import Iterable, Sequence
from html import escape

from ctxleft.views.text import plain

ANONYMOUS = "anonymous: names are replaced by numbers"
_MOST_ROWS = 100
_MOST_WARNINGS = 3
_FIRST_ROWS = 5


def text(words: str) -> str:
    return escape(plain(words))


def label(name: str, aside: str | None = None, colour: str = "") -> str:
    small = f" <small>{text(aside)}</small>" if aside else ""
    words = f'<span class="label">{text(name)}{small}</span>'
    return f'<span class="name">{swatch(colour) if colour else ""}{words}</span>'


def swatch(colour: str) -> str:
    return f'<i class="swatch {colour}"></i>'


def meter(shares: Iterable[tuple[str, float]]) -> str:
    """Draws each colour's share of a bar, from the left. The page's policy allows no `style`."""
    boxes, start = "", 0.0
    for colour, share in shares:
        if share > 0:
            boxes += f'<rect class="{colour}" x="{start:.2%}" width="{share:.2%}" height="100%"/>'
            start += share
    return f'<svg class="meter" aria-hidden="true">{boxes}</svg>'


def figure(name: str, value: str, basis: str, note: str) -> str:
    return (
        f'<div><dt>{name}</dt><dd><b>{value}</b> <span class="basis {basis}">{basis}</span></dd>'
        f'<dd class="note">{note}</dd></div>'
    )


def notes(sentences: Iterable[str]) -> str:
    paragraphs = "".join(f"<p>{text(each)}</p>" for each in sentences if each)
    return f'<div class="note">{paragraphs}</div>'


def warnings(messages: Sequence[str]) -> str:
    """Many are folded, since a period can have one for each session."""
    if len(messages) <= _MOST_WARNINGS:
        return "".join(f'<p class="warning">{text(message)}</p>' for message in messages)
    lines = "".join(f"<p>{text(message)}</p>" for message in messages)
    return (
        f'<details class="warning"><summary>{len(messages):,} warnings</summary>{lines}</details>'
    )


def card(id: str, title: str, *contents: str) -> str:
    heading = f'<div class="heading"><h2>{title}</h2></div>'
    return f'<section id="{id}" class="card">{heading}{"".join(contents)}</section>'


def side_by_side(*tables: str) -> str:
    return f'<div class="pairs">{"".join(tables)}</div>' if any(tables) else ""


def row(name: str, *cells: str, look: str = "") -> str:
    figures = "".join(f"<td>{cell}</td>" for cell in cells)
    return f'<tr class="{look}"><th scope="row">{name}</th>{figures}</tr>'


def folded(rows: Sequence[str], shown: int = _FIRST_ROWS, most: int = _MOST_ROWS) -> str:
    """Shows the first rows, with a button for the rest. It says so where some are left out."""
    if len(rows) <= shown + 1:
        return f"<tbody>{''.join(rows)}</tbody>" if rows else ""
    rest = list(rows[shown:most])
    button = _across(f'<button class="more" type="button">{len(rest):,} more</button>')
    if len(rows) > most:
        rest.append(_across(f"The page leaves out {len(rows) - most:,} more."))
    return (
        f'<tbody>{"".join(rows[:shown])}</tbody><tbody class="fold">{button}</tbody>'
        f'<tbody tabindex="-1" hidden>{"".join(rest)}</tbody>'
    )


def table(headings: Sequence[str], bodies: str, look: str = "") -> str:
    """A table without rows is no table. Its first heading names it."""
    cells = "".join(f'<th scope="col">{heading}</th>' for heading in headings)
    opening = f'<table class="listing {look}" aria-label="{headings[0]}">'
    return bodies and f"{opening}<thead><tr>{cells}</tr></thead>{bodies}</table>"


def _across(markup: str) -> str:
    return f'<tr><td class="across note" colspan="9">{markup}</td></tr>'
