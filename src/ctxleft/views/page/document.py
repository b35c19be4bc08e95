"""Puts the markup, styles, scripts and data into one file that may load nothing else."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

import msgspec

from ctxleft.analysis.report.moments import Report
from ctxleft.version import __version__
from ctxleft.views.page import summary
from ctxleft.views.page.data import page_data

_STYLES = ("theme.css", "layout.css", "chart.css", "tables.css")
# They share one scope, and each uses only those before it.
_SCRIPTS = (
    "elements.js",
    "session.js",
    "frame.js",
    "legend.js",
    "chart.js",
    "cursor.js",
    "request.js",
    "consumers.js",
    "main.js",
)


def report_page(report: Report, title: str = "") -> str:
    """`title` stands in for the session's date."""
    style, script = _joined(*_STYLES), _joined(*_SCRIPTS)
    latest = report.latest
    return Template(_joined("page.html")).substitute(
        policy=_policy(style, script),
        title=escape(summary.title(latest)),
        facts=summary.facts(report, title),
        verdict=summary.verdict(latest),
        overview=summary.overview(latest.reading),
        warnings=summary.warnings(latest),
        version=__version__,
        style=style,
        script=script,
        # With no "<" in it, no label can end the element or open a comment.
        data=msgspec.json.encode(page_data(report)).decode().replace("<", "\\u003c"),
    )


def _joined(*names: str) -> str:
    folder = files("ctxleft.views.page")
    return "\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)


def _policy(style: str, script: str) -> str:
    return (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
