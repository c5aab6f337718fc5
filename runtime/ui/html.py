"""The pieces of a report: one HTML page, with nothing beside it. Text is always escaped."""

import base64
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any, Protocol

DPI = 120
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em;
       color: #1d2329; background: #fff; overflow-wrap: break-word }
h2 { margin-top: 2em; border-bottom: 2px solid #d5dae0 } h3 { margin: 1.6em 0 0.4em }
table { border-collapse: collapse; margin: 0.6em 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 0.15em 1.5em 0.15em 0; border-bottom: 1px solid #ddd;
         vertical-align: top }
img { max-width: 100% } small { color: #58616b } summary { cursor: pointer; color: #1f5fa8 }
details { margin: 0.6em 0 } mark { display: block; padding: 0.5em 0.8em; background: #fdf0dc }
.wide { overflow-x: auto }
@media (max-width: 40em) { table { font-size: 14px } th, td { padding-right: 0.7em } }
"""


class Drawing(Protocol):
    """Such as a figure of Matplotlib's, which the base install lacks."""

    def savefig(self, file: io.BytesIO, /, *, format: str, dpi: int, metadata: Any) -> None: ...


class Shown(ABC):
    """A result that shows itself in a notebook."""

    @abstractmethod
    def summary(self) -> str:
        """As its command prints it."""

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(self.summary())}</pre>'


def framed(path: Path) -> str:
    """A page that Poise wrote, within a notebook. Its styles and scripts stay its own."""
    try:
        html = path.read_text("utf-8", "replace")
    except OSError:  # it has been moved since
        return ""
    style = "width: 100%; height: 640px; border: 1px solid #d5dae0; background: #fff"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(html)}"></iframe>'


def page(title: str, parts: Iterable[str]) -> str:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', title)}<style>{STYLE}</style>{tag('h1', title)}"
    )
    # A file's name need not be valid Unicode.
    return "\n".join([head, *parts, "</html>\n"]).encode(errors="replace").decode()


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(tag("th", heading) for heading in headings)]
    lines += ["".join(tag("td", cell) for cell in row) for row in rows]
    cells = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="wide"><table>{cells}</table></div>'


def folded(summary: str, html: str) -> str:
    return f"<details>{tag('summary', summary)}{html}</details>"


def picture(data: bytes, kind: str, description: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


def chart(figure: Drawing, description: str) -> str:
    return f"<p>{picture(png_of(figure), 'png', description)}</p>"


def png_of(figure: Drawing) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=DPI, metadata={"Software": None})
    return image.getvalue()
