"""The main window: the pages, the queue beneath them, and Stop above them."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QTabBar, QWidget

from ..acquisition.prompts import Prompt
from .banner import Banner, NoticeLine
from .bench_page import BenchPage
from .desk import Desk
from .diagnosis_page import DiagnosisPage
from .fields import Field
from .form import BENCH_NAMES, OrderForm
from .jobs import State
from .pages import BatchPage, CalibrationPage, Page, RasterPage, TracePage
from .past_page import PastPage
from .queue_panel import QueuePanel
from .style import SHEET
from .widgets import STRETCH, button, column, label, panel, row
from .worker import Worker

USUAL_SIZE = QSize(1500, 900)
_CHOICES = {"stop": "Abort", "redo": "Redo the last"}


class MainWindow(QMainWindow):
    """The lab window.

    Args:
        folder: Where new runs go; by default where they went last time.
        data: A folder of MNIST's idx files, for digits past the shipped ones.
    """

    def __init__(
        self, settings: QSettings, *, folder: Path | None = None, data: Path | None = None
    ) -> None:
        super().__init__()
        self.setWindowTitle("thzbench")
        self._settings = settings
        self._asked: Prompt | None = None
        self._leaving = False
        self.desk = desk = Desk(self)
        self.prompt, self.question = Banner("prompt"), Banner("prompt")
        self.error, self.notice = Banner("error"), NoticeLine()
        fixed = {"data": data} if data else {}
        self.bench, self.past = BenchPage(desk, self.question), PastPage(desk)
        self.raster, self.traces = RasterPage(desk, fixed), TracePage(desk, fixed)
        self.calibration, self.batch = CalibrationPage(desk), BatchPage(desk, fixed)
        self.diagnosis = DiagnosisPage(desk)
        self.queue = QueuePanel(desk)
        self._forms = [p.form for p in (self.raster, self.traces, self.calibration, self.batch)]
        self._remembering: list[BenchPage | PastPage | OrderForm] = [
            self.bench,
            self.past,
            *self._forms,
        ]
        self._lay_out()
        self.setStyleSheet(SHEET)
        QShortcut(QKeySequence(Qt.Key.Key_Escape), self).activated.connect(desk.stop)
        desk.changed.connect(self._update)
        desk.told.connect(self.notice.say)
        desk.failed.connect(self._show_error)
        self.bench.simulating.connect(lambda: self._show_work(desk.kind or ""))
        self.past.resuming.connect(self._show_work)
        self.past.diagnosing.connect(self.diagnosis.diagnose)
        self.past.diagnosing.connect(lambda _: self.show_page(self.diagnosis))
        for form in self._forms:
            form.folder.changed.connect(partial(self._share_folder, form.folder))
            form.start.clicked.connect(self.error.hide)
        self._restore(folder)
        self._update()

    def _lay_out(self) -> None:
        self.pages, self.tabs = QStackedWidget(), QTabBar(drawBase=False, usesScrollButtons=False)
        pages = {
            "Bench": self.bench,
            "Raster": self.raster,
            "Traces": self.traces,
            "Calibration": self.calibration,
            "Batch": self.batch,
            "Past runs": self.past,
            "Diagnosis": self.diagnosis,
        }
        for name, page in pages.items():
            self.tabs.addTab(name)
            self.pages.addWidget(page)
        self.tabs.currentChanged.connect(self.pages.setCurrentIndex)
        self.tabs.currentChanged.connect(self._update)
        self.status, self.badge = label(), label("SIMULATED", "badge")
        self.stop = button("Stop (Esc)", self.desk.stop, "stop", "Halt the stages and turn RF off")
        self.stop.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        badge = column(STRETCH, self.badge, STRETCH, gap=0)
        header = row(self.tabs, STRETCH, self.status, badge, self.stop, gap=14)
        header.setContentsMargins(4, 0, 8, 0)
        self._split = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=2)
        self._split.addWidget(self.pages)
        self._split.addWidget(self.queue)
        self._split.setStretchFactor(0, 1)
        self._split.setSizes([600, 125])
        top = (panel(header, "header"), self.question, self.prompt, self.error)
        self.setCentralWidget(
            panel(column(*top, self._split, self.notice, grow=self._split, gap=0))
        )

    def show_page(self, page: QWidget) -> None:
        self.tabs.setCurrentIndex(self.pages.indexOf(page))

    def _show_work(self, kind: str) -> None:
        pages = {"batch": self.batch, "trace": self.traces, "time_domain": self.traces}
        self.show_page(pages.get(kind, self.raster))

    def _share_folder(self, source: Field) -> None:
        text = source.text()
        for form in self._forms:
            if form.folder.text() != text:
                form.folder.set_text(text)

    def _restore(self, folder: Path | None) -> None:
        settings = self._settings
        usual = str(settings.value("folder", str(Path.home() / "thzbench-runs")))
        for field in (self.raster.form.folder, self.past.folder):
            field.set_text(str(folder.absolute()) if folder else usual)
        for part in self._remembering:
            part.restore(settings)
        if folder:
            self.past.folder.set_text(str(folder.absolute()))
        self.raster.view.scale.setCurrentText(str(settings.value("scale", "")))
        self.resize(self.screen().availableSize().boundedTo(USUAL_SIZE))
        if geometry := settings.value("geometry"):
            self.restoreGeometry(geometry)
            self._split.restoreState(settings.value("split"))

    def _remember(self) -> None:
        settings = self._settings
        settings.setValue("folder", self.raster.form.folder.text())
        settings.setValue("scale", self.raster.view.scale.currentText())
        settings.setValue("geometry", self.saveGeometry())
        settings.setValue("split", self._split.saveState())
        for part in self._remembering:
            part.remember(settings)
        settings.sync()

    def _update(self) -> None:
        desk = self.desk
        parts = [BENCH_NAMES[desk.kind].capitalize() if desk.kind else "No bench"]
        if desk.current:
            parts.append(desk.current.title)
        elif desk.live:
            parts.append("Live reading")
        self.status.setText(" · ".join(part[:40] for part in parts))
        self.badge.setVisible(desk.simulated)
        to_do = desk.jobs_in(State.RUNNING, State.PAUSED, State.WAITING, State.HELD)
        self.queue.setVisible(bool(to_do) or isinstance(self.pages.currentWidget(), Page))
        if desk.prompt is not self._asked:
            self._asked = desk.prompt
            if desk.prompt:
                self._ask(desk.prompt)
            else:
                self.prompt.hide()

    def _ask(self, prompt: Prompt) -> None:
        answer, choices = self.desk.answer, {}
        for choice in prompt.choices:
            name = _CHOICES.get(choice, choice.capitalize())
            choices[name] = partial(answer, choice)
        if self.desk.station and self.desk.station.simulation:
            choices["Answer all for me"] = partial(answer, prompt.choices[0], from_now_on=True)
        self.prompt.ask(prompt.text, choices, prompt.specimen.picture if prompt.specimen else None)
        expected = next(iter(self.prompt.buttons.values()))
        expected.setShortcut("Ctrl+Return")
        expected.setToolTip("Ctrl+Enter")

    def _show_error(self, text: str) -> None:
        self.error.say(text)
        # A device that did not confirm must be seen, so the window stays open.
        self._leaving = False

    def closeEvent(self, event: QCloseEvent) -> None:  # noqa: N802
        desk = self.desk
        if desk.station is None and not desk.busy:
            self._remember()
            return
        event.ignore()
        if self._leaving:
            return
        if desk.jobs_in(State.RUNNING, State.PAUSED, State.WAITING):
            self.question.ask(
                "A measurement is under way. Closing stops it and leaves the bench safe; "
                "a run or a batch can be resumed from Past runs.",
                {"Stop and close": self.leave, "Keep measuring": lambda: None},
            )
        else:
            self.leave()

    def leave(self) -> None:
        """Make the bench safe, and close once it has confirmed that."""
        self._leaving = True
        self.desk.stop()
        self.desk.close_bench(lambda _: self._close_again())

    def _close_again(self) -> None:
        # A bench that was connecting meanwhile has yet to be closed.
        if self._leaving:
            self._leaving = False
            self.close()

    def shut_down(self) -> None:
        """End the threads, once the event loop has."""
        try:
            self.desk.shut_down()
        finally:
            for worker in self.findChildren(Worker):
                worker.close()
