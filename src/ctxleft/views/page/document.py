"""A page is one file of markup, styles, scripts and data, which may load nothing else."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ctxleft.version import __version__
from ctxleft.views import finding_words, words
from ctxleft.views.text import plain

ANONYMOUS = "anonymous: names are replaced by numbers"
_SHARED_STYLES = ("theme.css", "layout.css", "tables.css")


def document(
    template: str,
    *,
    styles: Sequence[str],
    scripts: Sequence[str] = (),
    data: object = None,
    **values: object,
) -> str:
    """Fills a template, which escapes every value but `Markup`. The scripts share one scope."""
    return (
        _templates()
        .get_template(template)
        .render(
            values,
            style=_embedded(*_SHARED_STYLES, *styles),
            script=_embedded("frame.js", *scripts),
            digest=lambda source: b64encode(sha256(source.encode()).digest()).decode(),
            # With no "<" in the data, no label can end the element or open a comment.
            data=Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c")),
        )
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(words=words, finding_words=finding_words, version=__version__)
    templates.filters["number"] = "{:,}".format
    return templates


def _printable(value: object) -> object:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _embedded(*names: str) -> Markup:
    folder = files(__package__)
    return Markup("\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names))
