"""One run for each row of a list, with the operator swapping the objects."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..acquisition.bench import ending_safely
from ..acquisition.bench_file import load_bench_file
from ..acquisition.prompts import Prompt
from ..acquisition.runner import Runner
from ..signals.rasters import pcc
from ..storage.batches import (
    PLAN_FILE,
    Batch,
    create_batch,
    read_batch,
    read_list,
    same_work,
    unused_name,
)
from ..storage.calibrations import load_calibration
from ..storage.camera_readout import CameraReadout
from ..storage.designs import Design
from ..storage.objects import NOTHING
from ..storage.raster_runs import read_raster
from ..storage.run_layout import Subject
from ..storage.run_lock import acquire_run_lock
from .names import resolve_design
from .resuming import reconnect, resume_run
from .scanning import plan_scan, scan
from .station import BenchSource, Station, is_simulated, station_for

STALE_REFERENCE_MIN = 30.0
# Two runs of one object agree better than this; two handwritten digits do not.
ALIKE_MAPS_PCC = 0.97
ALIKE_SPECTRA_FRACTION = 0.03


def batch(
    table: str | Path,
    bench: BenchSource,
    output: str | Path,
    *,
    design: str | Path | Design | None = None,
    calibration: str | Path | None = None,
    rf_off_for_swaps: bool = False,
    stale_reference_min: float = STALE_REFERENCE_MIN,
    data: str | Path | None = None,
    sim: Sequence[str] = (),
    runner: Runner | None = None,
    **options: Any,
) -> Batch:
    """Measure every object of a table into a folder. Called again, it goes on where it stopped.

    Args:
        table: A CSV or xlsx file with an ``object`` column, and optionally ``label``.
        rf_off_for_swaps: Turn RF off while hands are in the beam, at the price of some drift.
        stale_reference_min: The age at which a new reference trace is asked for.
        options: For each ``scan`` or ``trace``, such as ``step_mm`` or ``fly``.
    """
    chosen = resolve_design(design)
    specimens = read_list(Path(table), Path(data) if data else None, chosen)
    kind = _bench_kind(bench, chosen)
    options = {k: v for k, v in options.items() if v is not None and v is not False}
    if not stale_reference_min > 0:
        raise ValueError("A reference's age must be a positive number of minutes.")
    options |= {"rf_off_for_swaps": rf_off_for_swaps, "stale_reference_min": stale_reference_min}
    given = load_calibration(calibration) if calibration else None
    plan = Batch(Path(output), chosen, specimens, kind, "", None, options, given)
    if (plan.folder / PLAN_FILE).exists():
        if not same_work(plan, read_batch(plan.folder)):
            raise FileExistsError(
                f"{output} holds a batch with another list, design or settings. "
                "Go on with that by `thzbench resume`, or pick another folder."
            )
        return resume_batch(plan.folder, bench=bench, runner=runner)
    with station_for(bench, kind, sim) as station:
        plan = replace(
            plan, bench_path=str(station.bench.file.path or ""), simulation=station.sim_options
        )
        tray = _Tray(plan, station, runner or Runner())
        tray.check_plan()
        create_batch(plan)
        tray.measure_all()
    return plan


def resume_batch(
    folder: Path,
    *,
    bench: BenchSource | None = None,
    accept_change: bool = False,
    runner: Runner | None = None,
) -> Batch:
    plan = read_batch(folder)
    if plan.summary()["status"] != "finished":
        # Tried before connecting, which would stop the other process's stages and RF.
        acquire_run_lock(folder / PLAN_FILE).release()
        with reconnect(bench, plan.bench_kind, plan.bench_path, plan.simulation) as station:
            _Tray(plan, station, runner or Runner(), accept_change).measure_all()
    return plan


def _bench_kind(bench: BenchSource, design: Design | None) -> str:
    if design:
        return "raster" if isinstance(design.readout, CameraReadout) else "time_domain"
    if isinstance(bench, Station):
        return bench.bench.kind
    return "raster" if is_simulated(bench) else load_bench_file(bench).bench_type.kind


class _Tray:
    def __init__(
        self, plan: Batch, station: Station, runner: Runner, accept_change: bool = False
    ) -> None:
        self.plan, self.station, self.runner = plan, station, runner
        self.accept_change = accept_change
        self.options = dict(plan.options)
        self.keep_on = not self.options.pop("rf_off_for_swaps")
        self.stale_s = 60 * self.options.pop("stale_reference_min")
        self.reference: Path | None = None
        self.reference_s = 0.0

    def check_plan(self) -> None:
        if self.plan.bench_kind == "raster":
            subject = Subject(self.plan.design)
            plan_scan(self.station, self.plan.folder, subject, **self.options).check_plan()
        elif {"fly", "step_mm"} & self.options.keys() or self.plan.calibration:
            raise ValueError("--fly, --step-mm and --calibration are for the raster bench only.")

    def measure_all(self) -> None:
        bench = self.station.bench
        lock = acquire_run_lock(self.plan.folder / PLAN_FILE)
        try:
            with self.runner.guard(bench), ending_safely(bench.make_safe):
                self._walk_rows()
        finally:
            lock.release()

    def _walk_rows(self) -> None:
        plan, rows = self.plan, len(self.plan.specimens)
        waiting = [row for row in range(rows) if plan.status(row) not in ("finished", "skipped")]
        last: int | None = None
        while waiting or last is not None:
            choice = self._ask_swap(waiting[0] if waiting else None, last)
            if choice == "redo":
                assert last is not None
                plan.set_aside(last)
                waiting.insert(0, last)
                last = None
            elif not waiting:
                return
            elif choice == "skip":
                plan.skip(waiting.pop(0))
            else:
                row = waiting[0]
                self._measure(row)
                if self._looks_unswapped(row) and self._ask_alike(row) == "redo":
                    plan.set_aside(row)
                    last = None
                    continue
                last = waiting.pop(0)
                self.runner.emit("run", plan.run_path(row))
            self.runner.emit("batch", (rows - len(waiting), rows))

    def _ask_swap(self, row: int | None, last: int | None) -> str:
        redo = () if last is None else ("redo",)
        if row is None:
            return self._ask(Prompt("That was the last object.", ("finish", *redo)))
        if self.plan.bench_kind == "time_domain" and not self.plan.run_path(row).exists():
            self._keep_reference_fresh()
        specimen = self.plan.specimens[row]
        text = f"Object {row + 1} of {len(self.plan.specimens)}: put {specimen.name} in the holder."
        return self._ask(Prompt(text, ("continue", "skip", *redo, "stop"), specimen=specimen))

    def _ask_alike(self, row: int) -> str:
        before, now = (self.plan.specimens[at].name for at in (row - 1, row))
        self.runner.tell(f"{now} looks the same as {before}.")
        text = f"{now} looks the same as {before}. Was the object swapped?"
        return self._ask(Prompt(text, ("keep", "redo", "stop")))

    def _ask(self, prompt: Prompt) -> str:
        return self.station.ask(self.runner, prompt)

    def _keep_reference_fresh(self) -> None:
        from .tracing import trace

        clock = self.station.bench.clock
        age_s = clock.now_s() - self.reference_s
        choices: tuple[str, ...] = ("continue", "stop")
        if self.reference is not None:
            if age_s < self.stale_s:
                return
            self.runner.tell(f"The reference is stale: it is {age_s / 60:.0f} minutes old.")
            choices = ("continue", "later", "stop")
        text = "For a reference, take the design and both apertures out of the beam."
        if self._ask(Prompt(text, choices, open_beam=True)) == "later":
            self.reference_s += self.stale_s / 3
            return
        path = unused_name(self.plan.folder, "reference")
        trace(self.station, path, object=NOTHING, runner=self.runner, **self.options)
        self.reference, self.reference_s = path, clock.now_s()
        self._ask(Prompt("Put the design and both apertures back."))

    def _measure(self, row: int) -> None:
        path = self.plan.run_path(row)
        common: dict[str, Any] = {"runner": self.runner, "keep_on": self.keep_on}
        if path.exists():
            resume_run(path, bench=self.station, accept_change=self.accept_change, **common)
            return
        common |= {"design": self.plan.design, "object": self.plan.specimens[row], **self.options}
        if self.plan.bench_kind == "raster":
            scan(self.station, path, calibration=self.plan.calibration, **common)
        else:
            from .tracing import trace

            trace(self.station, path, reference=self.reference, **common)

    def _looks_unswapped(self, row: int) -> bool:
        plan = self.plan
        if row == 0 or plan.status(row - 1) != "finished":
            return False
        if plan.specimens[row].name == plan.specimens[row - 1].name:
            return False
        paths = [plan.run_path(at) for at in (row - 1, row)]
        if plan.bench_kind == "raster":
            return pcc(*map(_map_to_match, paths)) > ALIKE_MAPS_PCC
        if plan.design is None:
            return False
        from ..analysis.trace_scores import class_powers

        before, now = map(class_powers, paths)
        return bool(np.linalg.norm(now - before) < ALIKE_SPECTRA_FRACTION * np.linalg.norm(before))


def _map_to_match(path: Path) -> NDArray[np.float64]:
    from ..analysis.raster_maps import measured_map

    raster = read_raster(path)
    return measured_map(raster).power if raster.run.header.subject.calibration else raster.reading_v
