"""Following a run or a batch through its files, whoever writes them."""

from dataclasses import dataclass
from pathlib import Path

from ..analysis.batch_comparison import BatchComparison, Verdict, judge
from ..analysis.snapshots import (
    RasterSnapshot,
    TraceSnapshot,
    planned_model,
    raster_snapshot,
    trace_snapshot,
)
from ..analysis.trace_comparison import TraceComparison
from ..signals.rasters import Map
from ..signals.spectra import Floats, Window
from ..storage.batches import Batch
from ..storage.designs import Design
from ..storage.raster_runs import RASTER_KINDS, read_raster
from ..storage.runs import Run
from ..storage.trace_runs import read_trace_run
from .resuming import info


@dataclass(frozen=True, eq=False)
class BatchSnapshot:
    """``comparison`` is None without a design. ``rebuilt`` is the decoder's latest picture."""

    batch: Batch
    statuses: tuple[str, ...]
    comparison: BatchComparison | None
    feedback_classes: dict[int, int]
    rebuilt: Floats | None
    note: str

    @property
    def growing(self) -> bool:
        return "running" in self.statuses


Snapshot = RasterSnapshot | TraceSnapshot | BatchSnapshot


class Watch:
    """Each ``look`` reads the files afresh. The model is worked out once."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._first: Run | Batch | None = None
        self._model: Map | None = None
        self._verdicts: dict[tuple[int, int], Verdict] = {}

    def look(self, gate: Window | None = None) -> Snapshot:
        """The work as it stands. ``gate`` is a trace's time gate; by default the whole record."""
        found = self._first = self._first or info(self.path)
        if isinstance(found, Batch):
            return self._batch(found)
        # The models are kept by the design object, so it is always that of the first look.
        design = found.header.subject.design
        if found.header.kind in RASTER_KINDS:
            return self._raster(design)
        return trace_snapshot(read_trace_run(self.path), design, gate)

    def _raster(self, design: Design | None) -> RasterSnapshot:
        raster = read_raster(self.path)
        if self._model is None and design and raster.run.header.subject.calibration:
            self._model = planned_model(raster, design)
        return raster_snapshot(raster, self._model)

    def _batch(self, batch: Batch) -> BatchSnapshot:
        statuses = tuple(map(batch.status, range(len(batch.specimens))))
        if batch.design is None:
            return BatchSnapshot(batch, statuses, None, {}, None, "No design, so no classes.")
        verdicts, feedback_classes, rebuilt, note = {}, {}, None, ""
        for row in (row for row, status in enumerate(statuses) if status == "finished"):
            try:
                verdicts[row] = self._judge(batch, batch.design, row)
            except (ValueError, FileNotFoundError) as error:
                note = str(error)
                continue
            result = verdicts[row].comparison
            if isinstance(result, TraceComparison) and result.decoded:
                feedback_classes[row] = int(result.decoded.feedback_class)
                rebuilt = result.reconstruction
        comparison = BatchComparison(batch, batch.design, verdicts)
        return BatchSnapshot(batch, statuses, comparison, feedback_classes, rebuilt, note)

    def _judge(self, batch: Batch, design: Design, row: int) -> Verdict:
        path = batch.run_path(row)
        key = (row, path.stat().st_mtime_ns)  # A row that is redone gets a new file.
        if key not in self._verdicts:
            self._verdicts[key] = judge(path, design, batch.specimens[row])
        return self._verdicts[key]
