"""HTML that needs no other file, no script and no network. All text is escaped."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from fourierswarm.render.plots import COLOURS
from fourierswarm.render.text import printable

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("fourierswarm.render"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else printable(value),
)


def fragment(template: Path, **values: object) -> str:
    """Fill a Jinja template, which may use the macros of ``parts.html``. A notebook shows it."""
    source = template.read_text(encoding="utf-8")
    return _ENVIRONMENT.from_string(source).render(values, colours=COLOURS)


def page(title: str, body: str) -> str:
    """A whole page around a `body` that `fragment` made."""
    return _ENVIRONMENT.get_template("page.html").render(title=title, body=Markup(body))
