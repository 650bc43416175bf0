"""The live reading for alignment: large enough to read from the optical table."""

import time
from collections import deque
from typing import Any

import numpy as np
from PySide6.QtWidgets import QWidget

from ..acquisition.readings import describe_flags
from . import style
from .desk import Desk
from .plots import DASHED, Plot
from .widgets import STRETCH, Score, button, column, label, row

HISTORY_S = 30
_UNITS = ((1.0, "V"), (1e-3, "mV"), (1e-6, "µV"), (1e-9, "nV"))


def _unit(reading_v: float) -> tuple[float, str]:
    return next((unit for unit in _UNITS if reading_v >= unit[0]), _UNITS[-1])


def _volts(reading_v: float) -> str:
    size_v, name = _unit(reading_v)
    return f"{reading_v / size_v:#.4g} {name}"


class ReadingPanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._history: deque[tuple[float, float]] = deque()
        self.peak_v = 0.0
        self.reading, self.flags = label("–", "reading"), label("", "problem", wrap=True)
        self.peak = Score("peak held")
        self.live = button("Live reading", lambda: desk.set_live(not desk.live))
        self.live.setCheckable(True)
        self.reset = button("Reset peak", self._reset_peak)
        self.chart = Plot("", "time (s)", "lock-in (mV)")
        self.chart.setXRange(-HISTORY_S, 0, padding=0)
        self.chart.setMouseEnabled(x=False, y=True)
        self.curve = self.chart.curve(style.MEASURED)
        self._peak_line = self.chart.curve(style.MODEL, style=DASHED)
        controls = column(STRETCH, self.live, self.reset, STRETCH, gap=5)
        top = row(self.reading, self.flags, self.peak, controls, grow=self.flags, gap=18)
        self.setLayout(column(top, self.chart, grow=self.chart, gap=0))
        desk.result.connect(self._take)
        desk.changed.connect(self._update)
        desk.connected.connect(self._forget)

    def _update(self) -> None:
        desk = self._desk
        self.live.setChecked(desk.live)
        self.live.setEnabled(desk.live or not desk.busy)
        self.live.setText("Live reading (RF on)" if desk.kind == "raster" else "Live reading")
        # Grey once it is no longer being read.
        self.reading.setEnabled(desk.live or desk.busy)

    def _forget(self) -> None:
        self._history.clear()
        self.curve.clear()
        self.reading.setText("–")
        self._reset_peak()

    def _reset_peak(self) -> None:
        self.peak_v = 0.0
        self.peak.set(None)
        self._peak_line.clear()

    def _take(self, record: dict[str, Any]) -> None:
        if "flags" not in record:
            return
        now_s, reading_v = time.monotonic(), record["R (V)"]
        self.reading.setText(_volts(reading_v))
        self.flags.setText(describe_flags(record["flags"]))
        if reading_v > self.peak_v and not record["flags"]:
            self.peak_v = reading_v
            self.peak.set(_volts(reading_v))
            self._peak_line.setData([-HISTORY_S, 0], [1e3 * reading_v] * 2)
        self._history.append((now_s, reading_v))
        while self._history[0][0] < now_s - HISTORY_S:
            self._history.popleft()
        times_s, readings_v = np.array(self._history).T
        self.curve.setData(times_s - now_s, 1e3 * readings_v)
