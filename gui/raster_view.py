"""Measured, modelled and residual maps of a raster, and a cut along one of its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtWidgets import QComboBox, QWidget

from ..analysis.raster_maps import Mark
from ..analysis.snapshots import RasterSnapshot
from ..signals.rasters import Map
from . import style
from .map_plot import MapPlot, cells_rect
from .plots import DASHED, Overlays, Plot, describe
from .widgets import Picture, Score, column, label, panel, row

FLOOR_DB, RESIDUAL_DB = -40.0, 10.0
RESIDUAL_REACHES = (0.05, 0.1, 0.2, 0.5, 1.0)
MOST_MARKS = 1000
# What a map's title, axes and colour bar take, beyond its square, in lines of text.
_TRIM_IN_LINES = 4.4


def _area(snapshot: RasterSnapshot) -> QRectF:
    raster = snapshot.raster
    return cells_rect(raster.x_mm, raster.y_mm, raster.run.header.plan["step_mm"])


class RasterView(QWidget):
    """``region_chosen`` gives a dragged area in millimetres, and the step of the map under it."""

    region_chosen = Signal(QRectF, float)

    def __init__(self, *, selects: bool = False) -> None:
        super().__init__()
        self.snapshot: RasterSnapshot | None = None
        self._others: Sequence[RasterSnapshot] = ()
        self._cut_y_mm: float | None = None
        self.title = label("No scan yet", "heading", wrap=True)
        self.subtitle = label("Its maps fill in here as it runs.", "muted", wrap=True)
        self.picture = Picture(44)
        self.pcc, self.point_pcc = Score("PCC with the model"), Score("point by point")
        self.scale = QComboBox()
        self.scale.addItems(["Linear", "dB"])
        self.scale.currentIndexChanged.connect(self._draw)
        self.measured, self.model = MapPlot("Measured", "inferno"), MapPlot("Model", "inferno")
        self.residual = MapPlot("Residual", "CET-D1A")
        self._maps = (self.measured, self.model, self.residual)
        for plot in self._maps:
            plot.view.selects = selects
            plot.view.dragged.connect(self._drag)
            plot.view.sigRangeChangedManually.connect(lambda _, p=plot: self._zoom_like(p))
            plot.hovered.connect(self._hover)
        self.cut = Plot("Along a row", "x (mm)", "")
        self.cut.add_legend()
        self._measured_cut = self.cut.curve(style.MEASURED, "measured", width=2)
        self._model_cut = self.cut.curve(style.MODEL, "model", style=DASHED)
        self.overlays = Overlays(self.cut)
        self._hint = "The wheel zooms, and a double click shows all."
        if selects:
            self._hint = f"Drag over a map to scan that region finer. {self._hint}"
        self.readout = label(self._hint, "muted", wrap=True)
        names = column(self.title, self.subtitle, gap=2)
        top = row(self.picture, names, self.pcc, self.point_pcc, self.scale, grow=names, gap=16)
        self._trio = panel(row(*self._maps, gap=4))
        self.setLayout(column(top, self._trio, self.cut, self.readout, grow=self.cut, margin=10))
        self._set_scales(RESIDUAL_REACHES[2], "power")

    def resizeEvent(self, event: Any) -> None:  # noqa: N802
        # Square maps come first. The cut gets what is left, and goes where that is too little.
        line = self.fontMetrics().height()
        wanted = round((self.width() - 28) / 3 + _TRIM_IN_LINES * line)
        room = self.height() - 7 * line
        has_cut = room - wanted > 4 * line or bool(self._others)
        self.cut.setVisible(has_cut)
        self._trio.setMaximumHeight(min(wanted, room - 9 * line * has_cut))
        self._trio.setMinimumHeight(0)
        self.layout().setStretch(1, 1000)  # type: ignore[union-attr]

    def leaveEvent(self, event: Any) -> None:  # noqa: N802
        self._cut_y_mm = None
        self.readout.setText(self._hint)

    def set(self, snapshot: RasterSnapshot, others: Sequence[RasterSnapshot] = ()) -> None:
        """Draw a run. Others are overlaid on the cut, and on the map if they cover less of it."""
        run = snapshot.raster.run
        if self.snapshot is None or self.snapshot.raster.run.path != run.path:
            self.picture.set(run.header.subject.specimen.picture)
            self.mark_region(None)
        overlaid = bool(others) != bool(self._others)
        self.snapshot, self._others = snapshot, others
        if overlaid:
            self.resizeEvent(None)
        self.title.setText(run.path.name)
        self.subtitle.setText(" · ".join(filter(None, [describe(run), snapshot.note])))
        self.pcc.set(snapshot.pcc, ".3f")
        self.point_pcc.set(snapshot.point_pcc, ".3f")
        self._draw()

    def mark_region(self, area: QRectF | None) -> None:
        for plot in self._maps:
            plot.region.setVisible(area is not None)
            plot.region.setRect(area or QRectF())

    @property
    def _in_db(self) -> bool:
        return self.scale.currentText() == "dB"

    def _shown(self, values: Map) -> Map:
        share = values / self._peak
        return 10 * np.log10(np.maximum(share, 10 ** (FLOOR_DB / 10))) if self._in_db else share

    def _set_scales(self, reach: float, quantity: str) -> None:
        in_db = self._in_db
        meaning = f"{quantity} / peak" + " (dB)" * in_db
        for plot in (self.measured, self.model):
            plot.set_scale(FLOOR_DB if in_db else 0, 0 if in_db else 1, meaning)
        reach = RESIDUAL_DB if in_db else reach
        difference = "measured / model (dB)" if in_db else "(measured − model) / peak"
        self.residual.set_scale(-reach, reach, difference)

    def _draw(self) -> None:
        if (snapshot := self.snapshot) is None:
            self._set_scales(RESIDUAL_REACHES[2], "power")
            return
        raster, area, self._peak = snapshot.raster, _area(snapshot), snapshot.peak
        measured = self._shown(snapshot.measured)
        model = None if snapshot.model is None else self._shown(snapshot.model)
        residual = None if model is None else measured - model
        worst = 0 if residual is None else np.fmax.reduce(np.abs(residual), axis=None, initial=0)
        reach = next((reach for reach in RESIDUAL_REACHES if reach >= worst), 1.0)
        self._set_scales(reach, "power" if raster.run.header.subject.calibration else "reading")
        insets = [
            (inset, self._shown(other.measured))
            for other in self._others
            if not (inset := _area(other)).contains(area)
        ]
        for plot, values in zip(self._maps, (measured, model, residual), strict=True):
            plot.set_area(area)
            own = [] if values is None else [(area, values)]
            plot.set_maps(own + insets if plot is self.measured else own)
        doubtful = np.argwhere(snapshot.marks & (Mark.OVERLOADED | Mark.SATURATED))[:MOST_MARKS]
        self.measured.doubtful.setData(raster.x_mm[doubtful[:, 1]], raster.y_mm[doubtful[:, 0]])
        self._draw_cut(snapshot)

    def _draw_cut(self, snapshot: RasterSnapshot) -> None:
        """Along the row under the cursor; else the latest while it runs, and then the brightest."""
        raster, y_mm = snapshot.raster, self._cut_y_mm
        if y_mm is None:
            leading = raster.time_s if snapshot.growing else snapshot.measured
            y_mm = raster.y_mm[np.nan_to_num(leading, nan=-1).max(axis=1).argmax()]
        index = int(np.abs(raster.y_mm - y_mm).argmin())
        self.cut.set_title(f"Along y = {raster.y_mm[index]:.4g} mm")
        self._measured_cut.setData(raster.x_mm, self._shown(snapshot.measured[index]))
        if snapshot.model is None:
            self._model_cut.clear()
        else:
            self._model_cut.setData(raster.x_mm, self._shown(snapshot.model[index]))
        curves = []
        for other in self._others:
            area, theirs = _area(other), other.raster
            values = self._shown(other.measured[np.abs(theirs.y_mm - y_mm).argmin()])
            crossed = area.top() <= y_mm <= area.bottom()
            curves.append((theirs.run.path.name, theirs.x_mm, np.where(crossed, values, np.nan)))
        self.overlays.set(curves)
        self.cut.setXRange(self.measured.area.left(), self.measured.area.right(), padding=0)
        if not curves:
            self.cut.setYRange(*((FLOOR_DB, 0) if self._in_db else (0, 1)))
        else:
            self.cut.enableAutoRange(axis="y")

    def _hover(self, place: QPointF) -> None:
        snapshot = self.snapshot
        if snapshot is None or not _area(snapshot).contains(place):
            return
        raster = snapshot.raster
        down, across = (
            int(np.abs(axis_mm - at_mm).argmin())
            for axis_mm, at_mm in ((raster.y_mm, place.y()), (raster.x_mm, place.x()))
        )
        parts = [f"x {raster.x_mm[across]:.3f} mm", f"y {raster.y_mm[down]:.3f} mm"]
        for name, values in (("measured", snapshot.measured), ("model", snapshot.model)):
            if values is not None and np.isfinite(values[down, across]):
                shown = self._shown(values[down, across])
                parts.append(f"{name} {shown:.1f} dB" if self._in_db else f"{name} {shown:.3f}")
        if raster.run.done[down, across]:
            parts.append(f"lock-in {1e3 * raster.reading_v[down, across]:.4g} mV")
        marks = Mark(int(snapshot.marks[down, across]))
        parts += [str(mark.name).lower().replace("_", " ") for mark in marks]
        self.readout.setText("   ·   ".join(parts))
        if self._cut_y_mm != raster.y_mm[down]:
            self._cut_y_mm = float(raster.y_mm[down])
            self._draw_cut(snapshot)

    def _zoom_like(self, leader: MapPlot) -> None:
        for plot in self._maps:
            if plot is not leader:
                plot.view.setRange(leader.view.viewRect(), padding=0)

    def _drag(self, area: QRectF, finished: bool) -> None:
        if self.snapshot is not None:
            self.mark_region(area)
            if finished:
                self.region_chosen.emit(area, self.snapshot.raster.run.header.plan["step_mm"])
