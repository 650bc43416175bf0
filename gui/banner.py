"""Questions and messages, shown in the window itself: a modal box would cover Stop."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from typing import Any

from numpy.typing import NDArray
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QFrame, QPushButton, QSizePolicy

from .widgets import Picture, button, label, row

FRESH_MS = 8000
KEPT_NOTICES = 20


class Banner(QFrame):
    """A line of text and its buttons. It hides once one of them is pressed."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.setObjectName(role)
        self.text, self.picture = label(wrap=True), Picture(40)
        self.buttons: dict[str, QPushButton] = {}
        self._chosen_s = -math.inf
        self._row = row(self.picture, self.text, grow=self.text, gap=10)
        self._row.setContentsMargins(14, 6, 14, 6)
        self.setLayout(self._row)
        self.hide()

    def say(self, text: str) -> None:
        self._show(text, {"Dismiss": lambda: None}, "small")

    def ask(
        self,
        text: str,
        choices: Mapping[str, Callable[[], object]],
        picture: NDArray[Any] | None = None,
    ) -> None:
        """The first choice is the expected one."""
        self.picture.set(picture)
        self._show(text, choices, "primary")

    def _show(self, text: str, choices: Mapping[str, Callable[[], object]], role: str) -> None:
        self.text.setText(text)
        for old in self.buttons.values():
            old.hide()
            old.deleteLater()
        self.buttons = {}
        for name, action in choices.items():
            chosen = partial(self._choose, action)
            self.buttons[name] = button(name, chosen, "" if self.buttons else role)
            self._row.addWidget(self.buttons[name])
        self.show()

    def _choose(self, action: Callable[[], object]) -> None:
        # The second half of a double click must not answer the next question unread.
        if time.monotonic() - self._chosen_s >= QApplication.doubleClickInterval() / 1000:
            self._chosen_s = time.monotonic()
            self.hide()
            action()


class NoticeLine(QFrame):
    """The latest notice, lit for a while. Its tool tip holds those before it."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("notice")
        self.text = label()
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setLayout(row(self.text))
        self.setContentsMargins(9, 3, 9, 3)
        self._earlier: deque[str] = deque(maxlen=KEPT_NOTICES)
        self._fading = QTimer(self, singleShot=True, interval=FRESH_MS)
        self._fading.timeout.connect(partial(self._light, False))

    def say(self, text: str) -> None:
        self.text.setText(f"{time.strftime('%H:%M')}   {text}")
        self._earlier.append(f"<div>{escape(self.text.text())}</div>")
        self.setToolTip("".join(self._earlier))
        self._light(True)
        self._fading.start()

    def _light(self, on: bool) -> None:
        self.setProperty("fresh", on)
        self.style().polish(self)
        self.update()
