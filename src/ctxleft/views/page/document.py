"""Puts a page's markup, styles, scripts and data into one file that may load nothing else."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec

from ctxleft.version import __version__
from ctxleft.views.page.markup import text

_SHARED_STYLES = ("theme.css", "layout.css", "tables.css")


def document(
    body: str,
    *,
    title: str,
    facts: Iterable[str | None],
    styles: Sequence[str],
    scripts: Sequence[str] = (),
    data: object = None,
) -> str:
    """`body` is markup, while `title` and `facts` are text. The scripts share one scope."""
    style, script = _joined(*_SHARED_STYLES, *styles), _joined("frame.js", *scripts)
    return filled(
        "frame.html",
        policy=_policy(style, script),
        title=text(title),
        facts="".join(f"<li>{text(fact)}</li>" for fact in facts if fact),
        body=body,
        version=__version__,
        style=style,
        script=script,
        # With no "<" in it, no label can end the element or open a comment.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
    )


def filled(template: str, **markup: str) -> str:
    return Template(_joined(template)).substitute(markup)


def _joined(*names: str) -> str:
    folder = files("ctxleft.views.page")
    return "\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)


def _policy(style: str, script: str) -> str:
    return (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
