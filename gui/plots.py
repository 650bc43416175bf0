"""Line plots with the window's look."""

from html import escape
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt

from ..storage.runs import Run
from . import style

DASHED, DOTTED = Qt.PenStyle.DashLine, Qt.PenStyle.DotLine


def describe(run: Run) -> str:
    """What was measured, and whether for real."""
    subject = run.header.subject
    parts = [] if subject.specimen.name == "none" else [subject.specimen.name]
    parts += [subject.design.name] if subject.design else []
    what = " through ".join(parts) or "open beam"
    counted = f"{run.status}, {int(run.done.sum()):,} of {run.done.size:,}"
    return " · ".join([what, counted, *["simulated"] * run.simulated])


class Plot(pg.PlotWidget):
    """A titled plot. A double click shows everything again after a zoom."""

    def __init__(self, title: str, bottom: str, left: str, **options: Any) -> None:
        super().__init__(enableMenu=False, **options)
        self.set_title(title)
        for side, text in (("bottom", bottom), ("left", left)):
            axis = self.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(style.FAINT)
            axis.setStyle(tickLength=4, maxTickLevel=1)
            axis.setLabel(text, color=style.MUTED)
        self.hideButtons()
        self.plotItem.layout.setContentsMargins(0, 0, 10, 0)
        self.setMinimumSize(120, 110)

    def set_title(self, title: str) -> None:
        self.setTitle(escape(title), color=style.INK, bold=True, size="9pt")
        self.plotItem.titleLabel.setMinimumWidth(0)

    def add_legend(self) -> None:
        self.addLegend(offset=(-4, 1), labelTextColor=style.MUTED, verticalSpacing=-6)

    def curve(self, colour: str, name: str | None = None, **pen: Any) -> pg.PlotDataItem:
        """A line that is drawn thinned, peaks kept, where it has more points than pixels."""
        item = self.plot(pen=pg.mkPen(colour, **pen), name=name and escape(name), connect="finite")
        item.setDownsampling(auto=True, method="peak")
        return item

    def dots(self, colour: str, name: str | None = None, **look: Any) -> pg.ScatterPlotItem:
        look = {"size": 7, "pen": None, "brush": colour} | look
        self.addItem(item := pg.ScatterPlotItem(name=name, **look))
        return item

    def rules(self, colour: str, **pen: Any) -> "Rules":
        self.addItem(item := Rules(pg.mkPen(colour, **pen)), ignoreBounds=True)
        return item

    def show_all(self) -> None:
        self.enableAutoRange()

    def mouseDoubleClickEvent(self, event: Any) -> None:  # noqa: N802
        self.show_all()


class Rules(pg.VTickGroup):
    """Upright lines across the whole height of a plot."""

    def __init__(self, pen: Any) -> None:
        super().__init__([], [0, 1], pen)
        self.setZValue(-1)

    def set(self, places: Any) -> None:
        self.setXVals(list(places))
        self.update()


class Overlays:
    """Other runs' curves on a plot, each in its own colour and named in the legend."""

    def __init__(self, plot: Plot) -> None:
        self._plot = plot
        self._names: list[str] = []
        self.curves: list[pg.PlotDataItem] = []

    def set(self, curves: list[tuple[str, Any, Any]]) -> None:
        """Each curve is (name, x, y)."""
        if self._names != (names := [name for name, _, _ in curves]):
            for curve in self.curves:
                self._plot.removeItem(curve)
            colours = style.OVERLAYS
            self.curves = [self._plot.curve(*pair) for pair in zip(colours, names, strict=False)]
            self._names = names
        for curve, (_, x, y) in zip(self.curves, curves, strict=False):
            curve.setData(x, y)
