"""A report: one self-contained HTML page, or its figures alone. All text is escaped."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

from ...errors import UserError
from ...storage.outputs import check_output, refuse_existing, write_bytes, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTS = (".png", ".pdf", ".svg")
_MOST_WARNINGS = 5
# How every page of ours begins, which tells it from a file that must not be replaced.
_OPENING = (
    '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width"><title>'
)


def check_report_path(path: Path) -> None:
    """Refuse a report that could not be written. Only an older page is ever replaced."""
    if path.suffix.lower() in PLOTS:
        check_output(path)
        refuse_existing(_numbered(path, 2))
        return
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"Give {path.name} the ending .html or {' or '.join(PLOTS)}.")
    check_output(path, replace=True)
    if path.exists():
        with path.open(encoding="ascii", errors="replace") as file:
            opening = file.read(len(_OPENING))
        if opening not in (_OPENING, ""):
            raise FileExistsError(
                f"{path} is not an earlier report, and is never overwritten. Pick another name."
            )


def _numbered(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_suffix(f".{number}{path.suffix}")


def save_figures(figures: Sequence["Figure"], path: Path, warnings: Sequence[str] = ()) -> None:
    """Save figures as the pages of a PDF, or else as ``NAME.svg``, ``NAME.2.svg`` and so on.

    Each carries the warnings, since it may be passed on alone.
    """
    from matplotlib import rc_context
    from matplotlib.backends.backend_pdf import PdfPages

    lines = [fill(text, 110) for text in warnings[:_MOST_WARNINGS]]
    if len(warnings) > len(lines):
        lines.append(f"And {len(warnings) - len(lines)} more, which the web page gives.")
    for figure in figures if lines else ():
        style: dict[str, Any] = {"color": "firebrick", "size": "small", "parse_math": False}
        figure.text(0.01, 1, "\n".join(lines), va="bottom", **style)
    for figure in figures:
        _pin_legends(figure)
    ending = path.suffix[1:].lower()
    paths = [_numbered(path, number) for number in range(1, len(figures) + 1)]
    # Journals refuse matplotlib's usual Type 3 fonts.
    with rc_context({"pdf.fonttype": 42, "savefig.bbox": "tight", "savefig.dpi": 150}):
        if ending == "pdf":
            with writing(path) as file, PdfPages(file) as document:
                for figure in figures:
                    document.savefig(figure)
            return
        for each in paths:
            refuse_existing(each)
        for figure, each in zip(figures, paths, strict=True):
            with writing(each) as file:
                figure.savefig(file, format=ending)


def _pin_legends(figure: "Figure") -> None:
    """Saving widens the figure for its warnings and caption. A free legend would move onto them."""
    if figure.legends:
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)


def _embedded(figure: "Figure", description: str) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


class Page:
    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str | tuple[Figure, str]] = [f"<h1>{escape(title)}</h1>"]
        self._notices: list[str] = []

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(f"<h{level}>{escape(text)}</h{level}>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def notice(self, text: str) -> None:
        """A paragraph that the reader must not miss."""
        self._notices.append(text)
        self._parts.append(f'<p class="notice">{escape(text)}</p>')

    def scores(self, scores: Iterable[tuple[str, str]]) -> None:
        """Headline figures, each as its label and its formatted value."""
        cards = (f"<div><b>{escape(value)}</b>{escape(label)}</div>" for label, value in scores)
        self._parts.append(f'<div class="scores">{"".join(cards)}</div>')

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], *, folded_as: str = ""
    ) -> None:
        """A table; with ``folded_as``, hidden behind that label until it is clicked."""

        def line(tag: str, cells: Sequence[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

        table = f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"
        if folded_as:
            table = f"<details><summary>{escape(folded_as)}</summary>{table}</details>"
        self._parts.append(table)

    def figure(self, figure: "Figure", description: str) -> None:
        self._parts.append((figure, description))

    def write(self, path: Path) -> None:
        """Save the page, or its figures if ``path`` ends in .png, .pdf or .svg."""
        check_report_path(path)
        if path.suffix.lower() in PLOTS:
            self._write_figures(path)
            return
        style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
        head = f"{_OPENING}{escape(self._title)}</title><style>{style}</style>"
        parts = (part if isinstance(part, str) else _embedded(*part) for part in self._parts)
        text = "\n".join([head, *parts, "</html>\n"])
        write_bytes(path, text.encode(errors="replace"), replace=True)

    def _write_figures(self, path: Path) -> None:
        described = [part for part in self._parts if not isinstance(part, str)]
        for figure, description in described if len(described) > 1 else ():
            figure.text(0.01, 0, description, va="top", size="small", parse_math=False)
        notices = list(dict.fromkeys(self._notices))
        save_figures([figure for figure, _ in described], path, notices)
