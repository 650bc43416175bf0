"""A map on millimetre axes with equal aspect, y downward as in a picture, and its colour bar."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtWidgets import QGraphicsRectItem

from ..signals.rasters import Map
from . import style
from .plots import Plot

# An image with more cells than this along a side is thinned to the screen before it is coloured.
THIN_ABOVE = 600


def cells_rect(x_mm: Map, y_mm: Map, step: float) -> QRectF:
    """The area of a grid whose cells are centred on their positions."""
    return QRectF(x_mm[0] - step / 2, y_mm[0] - step / 2, x_mm.size * step, y_mm.size * step)


class _View(pg.ViewBox):
    dragged = Signal(QRectF, bool)
    selects = False

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:  # noqa: N802
        if not self.selects or axis is not None or event.button() != Qt.MouseButton.LeftButton:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        corners = (self.mapToView(place) for place in (event.buttonDownPos(), event.pos()))
        self.dragged.emit(QRectF(*corners).normalized(), event.isFinish())


class MapPlot(Plot):
    """The wheel zooms. A drag pans, or marks a region where ``view.selects`` is set."""

    hovered = Signal(QPointF)

    def __init__(self, title: str, colours: str) -> None:
        view = _View(lockAspect=True, invertY=True, enableMenu=False)
        super().__init__(title, "x (mm)", "y (mm)", viewBox=view)
        self.view = view
        self.area = QRectF(-18, -18, 36, 36)
        self._ground = self._add_rect(None, style.UNMEASURED, -1)
        self.region = self._add_rect(pg.mkPen("#35e0ff", width=2), None, 20)
        self.region.hide()
        self.doubtful = self.dots("#35e0ff", symbol="x", size=8)
        self.doubtful.setZValue(10)
        self.images: list[pg.ImageItem] = []
        self._colours = pg.colormap.get(colours)
        self.bar = pg.ColorBarItem(
            (0, 1), 10, self._colours, interactive=False, orientation="h", colorMapMenu=False
        )
        self.bar.axis.enableAutoSIPrefix(False)
        self.bar.axis.setStyle(maxTickLevel=0, hideOverlappingLabels=False)
        self.plotItem.layout.addItem(self.bar, 5, 1)
        self.plotItem.layout.setRowFixedHeight(4, 4)
        self.getAxis("left").setWidth(6 * self.fontMetrics().horizontalAdvance("0"))
        self.scene().sigMouseMoved.connect(self._hover)
        self._scale = (0.0, 1.0, "")
        self._ground.setRect(self.area)
        self.show_all()

    def _add_rect(self, pen: Any, brush: str | None, height: int) -> QGraphicsRectItem:
        item = QGraphicsRectItem()
        item.setPen(pg.mkPen(pen))
        item.setBrush(pg.mkBrush(brush))
        item.setZValue(height)
        self.view.addItem(item, ignoreBounds=True)
        return item

    def _hover(self, place: QPointF) -> None:
        if self.view.sceneBoundingRect().contains(place):
            self.hovered.emit(self.view.mapSceneToView(place))

    def set_area(self, area: QRectF) -> None:
        if area != self.area:
            self.area = area
            self._ground.setRect(area)
            self.show_all()

    def show_all(self) -> None:
        self.view.setRange(self.area, padding=0)

    def set_scale(self, low: float, high: float, meaning: str) -> None:
        if self._scale != (low, high, meaning):
            self._scale = (low, high, meaning)
            self.bar.setLevels((low, high))
            self.bar.axis.setTicks(
                [[(tick, f"{tick:g}") for tick in (low, (low + high) / 2, high)]]
            )
            self.bar.axis.setLabel(meaning, color=style.MUTED)

    def set_maps(self, maps: Sequence[tuple[QRectF, Map]]) -> None:
        """Draw each ``[y, x]`` over its area, the later ones on top. NaN is left blank."""
        while len(self.images) < len(maps):
            self.images.append(pg.ImageItem(colorMap=self._colours, axisOrder="row-major"))
            self.view.addItem(self.images[-1], ignoreBounds=True)
        for image in self.images[len(maps) :]:
            image.clear()
        for image, (area, values) in zip(self.images, maps, strict=False):
            thin = max(values.shape) > THIN_ABOVE
            image.setImage(values.astype(np.float32), levels=self._scale[:2], autoDownsample=thin)
            image.setRect(area)
