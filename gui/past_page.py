"""Past runs: browse a folder, open, overlay, resume and export. It needs no instruments."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, Qt, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QSplitter, QStackedWidget, QWidget

from ..analysis.snapshots import RasterSnapshot, TraceSnapshot
from ..storage.formats import refuse_existing
from ..workflows import browsing
from ..workflows.orders import BenchChoice, Forecast, Order
from ..workflows.watching import Snapshot, Watch
from . import style
from .batch_view import BatchView
from .bench_page import paced
from .desk import Desk
from .fields import PathField
from .follower import Follower
from .raster_view import RasterView
from .trace_view import TraceView
from .widgets import STRETCH, CommandLine, Table, button, choose_path, column, label, panel, row
from .worker import Worker, sentence

TYPING_PAUSE_MS = 300
_HINT = "Pick a run to open it. Ctrl-click others to overlay them."


class PastPage(QSplitter):
    """``resuming`` gives the kind of work, from ``summary()``, that has just been queued again."""

    resuming = Signal(str)

    def __init__(self, desk: Desk) -> None:
        super().__init__(Qt.Orientation.Horizontal, childrenCollapsible=False, handleWidth=1)
        self._desk = desk
        self.entries: list[browsing.Entry] = []
        self._listing: object = None
        self._others: list[Snapshot] = []
        self._lister, self._opener = Worker(self, "listing"), Worker(self, "opening")
        self._exporter = Worker(self, "exporting")
        self._follower = Follower(self)
        self._follower.seen.connect(self._show)
        self._follower.failed.connect(self._show_text)
        self.addWidget(self._build_list())
        self.addWidget(self._build_viewer())
        self.setStretchFactor(1, 1)
        self.setSizes([420, 900])
        self._typing = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        self._typing.timeout.connect(self.refresh)
        self.folder.changed.connect(self._typing.start)
        desk.ended.connect(lambda _: self.refresh())
        self._select()

    def _build_list(self) -> QWidget:
        self.folder = PathField("Folder", mode="folder")
        self.table = Table("Name", "State", "Object", "Design", "Changed")
        self.table.set_widths(16, 12, 10, 16)
        self.table.setSelectionMode(Table.SelectionMode.ExtendedSelection)
        self.table.itemSelectionChanged.connect(self._select)
        self.table.itemDoubleClicked.connect(self._enter_batch)
        self.note = label("", "muted", wrap=True)
        self.resume = button("Resume", self._resume, "primary")
        self.accept_change = QCheckBox("even if the bench has changed")
        self.picture = button("Picture…", partial(self._export, ".png", self._save_picture))
        self.csv = button("CSV…", partial(self._export, ".csv", self._save_table))
        self.report = button("Report…", partial(self._export, ".html", self._save_report))
        up = button("Up", self._go_up, "small", "The folder above")
        self._resuming = panel(row(self.resume, self.accept_change, STRETCH))
        self._actions = row(self.picture, self.csv, self.report, STRETCH, gap=6)
        top = row(self.folder, up, button("Refresh", self.refresh, "small"), gap=4)
        parts = (top, self.table, self.note, self._resuming, self._actions)
        return panel(column(*parts, margin=12), "side")

    def _build_viewer(self) -> QWidget:
        self.message = label(_HINT, "muted", wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.raster, self.trace, self.batch = RasterView(), TraceView(), BatchView()
        self.trace.gate_moved.connect(self._follower.set_gate)
        self.views = QStackedWidget()
        for view in (self.message, self.raster, self.trace, self.batch):
            self.views.addWidget(view)
        self.command = CommandLine()
        below = row(self.command)
        below.setContentsMargins(10, 0, 10, 8)
        return panel(column(self.views, below, grow=self.views, gap=0))

    def restore(self, settings: QSettings) -> None:
        if state := settings.value("past/split"):
            self.restoreState(state)
        self.folder.set_text(str(settings.value("past/folder", self.folder.text())))

    def remember(self, settings: QSettings) -> None:
        settings.setValue("past/split", self.saveState())
        settings.setValue("past/folder", self.folder.text())

    def showEvent(self, event: object) -> None:  # noqa: N802
        self.refresh()

    def refresh(self) -> None:
        """List the folder again. Rows come in one by one, and the selection is kept."""
        self._typing.stop()
        if not self.isVisible():
            return
        folder, picked = Path(self.folder.value() or ""), [entry.path for entry in self.picked()]
        listing = self._listing = object()
        self.table.clear()
        self.entries = []

        def add(entry: browsing.Entry) -> None:
            if listing is self._listing:
                self._add(entry, picked=entry.path in picked)

        def work() -> None:
            for entry in browsing.list_runs(folder):
                self._lister.checkpoint()
                if listing is not self._listing:
                    return
                self._lister.post(add, entry)

        self._lister.run(
            work,
            lambda _: self.entries or self.note.setText("There are no runs in this folder."),
            lambda error: self.note.setText(sentence(error)),
            droppable=True,
        )

    def _add(self, entry: browsing.Entry, *, picked: bool) -> None:
        summary, index = entry.summary, len(self.entries)
        self.entries.append(entry)
        what = f"{summary['points_planned']} objects" if entry.is_batch else summary.get("object")
        cells = (summary["status"], what, summary.get("design"), f"{entry.changed:%Y-%m-%d %H:%M}")
        self.table.set_row(index, entry.path.name, *cells)
        self.table.item(index).setSelected(picked)
        if index == 0 and not picked:
            self.note.setText("")

    def picked(self) -> list[browsing.Entry]:
        return [self.entries[index] for index in self.table.selected_rows()]

    def _go_up(self) -> None:
        self.folder.set_text(str(Path(self.folder.value() or "").absolute().parent))

    def _enter_batch(self) -> None:
        for entry in self.picked()[:1]:
            if entry.is_batch:
                self.folder.set_text(str(entry.path))

    def _select(self) -> None:
        picked = self.picked()
        first = picked[0] if picked else None
        for action in (self.picture, self.csv, self.report):
            action.setEnabled(first is not None)
        self._resuming.setVisible(first is not None and first.resumable)
        self.accept_change.setChecked(False)
        self._others = []
        if first is None:
            self._follower.follow(None)
            self._show_text(_HINT)
            self.command.set("")
            self.note.setText("")
            return
        summary = first.summary
        remarks = [summary.get("cause"), *summary.get("warnings", [])[:3]]
        if first.is_batch:
            remarks.append("A double click lists the batch's runs.")
        self.note.setText(" ".join(filter(None, remarks)))
        self._follower.follow(first.path)
        others = picked[1 : 1 + len(style.OVERLAYS)]

        def work() -> tuple[str, list[Snapshot]]:
            return browsing.repeat_command(first.path), [Watch(e.path).look() for e in others]

        def take(found: tuple[str, list[Snapshot]]) -> None:
            if picked == self.picked():
                self.command.set(found[0])
                self._others = found[1]
                if others:
                    self._follower.look()

        self._opener.run(work, take, lambda e: self.note.setText(sentence(e)), droppable=True)

    def _show_text(self, text: str) -> None:
        self.message.setText(text)
        self.views.setCurrentWidget(self.message)

    def _show(self, snapshot: Snapshot) -> None:
        others = self._others
        if isinstance(snapshot, RasterSnapshot):
            self.raster.set(snapshot, [one for one in others if isinstance(one, RasterSnapshot)])
            self.views.setCurrentWidget(self.raster)
        elif isinstance(snapshot, TraceSnapshot):
            self.trace.set(snapshot, [one for one in others if isinstance(one, TraceSnapshot)])
            self.views.setCurrentWidget(self.trace)
        else:
            self.batch.set(snapshot)
            self.views.setCurrentWidget(self.batch)

    def _resume(self) -> None:
        desk, entry = self._desk, self.picked()[0]
        options = {"accept_change": True} if self.accept_change.isChecked() else {}

        def submit() -> None:
            desk.submit(Order("resume", entry.path.absolute(), options), Forecast())
            self.resuming.emit(entry.summary["kind"])

        def reach(choice: BenchChoice) -> None:
            if desk.station and choice.is_behind(desk.station):
                submit()
            elif desk.busy:
                desk.failed.emit(
                    f"{entry.path.name} is of another bench. Let this one finish first."
                )
            else:
                desk.open_bench(paced(choice), submit)

        self._opener.run(partial(BenchChoice.of, entry.path), reach, desk.report)

    def _export(self, suffix: str, save: Callable[[Path, Path], Callable[[], None]]) -> None:
        source, desk = self.picked()[0].path, self._desk

        def write(output: Path) -> None:
            work = save(source, output)

            def checked() -> None:
                refuse_existing(output)
                work()

            self._exporter.run(checked, lambda _: desk.told.emit(f"Wrote {output}"), desk.report)

        start = source.with_name(source.stem + suffix)
        choose_path(self, "Export", start, write, kinds=f"*{suffix}", mode="save")

    def _save_picture(self, source: Path, output: Path) -> Callable[[], None]:
        image = self.views.grab().toImage()

        def work() -> None:
            if not image.save(str(output)):
                raise OSError(
                    f"{output} cannot be written. Pick another folder, and end it in .png."
                )

        return work

    def _save_table(self, source: Path, output: Path) -> Callable[[], None]:
        return partial(browsing.export_table, source, output)

    def _save_report(self, source: Path, output: Path) -> Callable[[], None]:
        return partial(
            browsing.export_report, source, output, lambda *_: self._exporter.checkpoint()
        )
