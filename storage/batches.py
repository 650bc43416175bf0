"""A batch's folder: one run for each row of its list, and all it needs to go on another day."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .calibrations import Calibration, read_calibration, write_calibration
from .designs import Design, class_names, read_design, write_design
from .formats import create_file, open_file
from .objects import Specimen, load_specimen, read_specimen, write_specimen
from .runs import read_run
from .tables import read_table

MAX_ROWS = 2000
PLAN_FILE = "batch.h5"


@dataclass(frozen=True, eq=False)
class Batch:
    """The plan of a batch. What is done follows from the runs in its folder.

    Attributes:
        bench_kind: ``raster`` or ``time_domain``.
        options: Keyword arguments for each ``scan`` or ``trace``.
    """

    folder: Path
    design: Design | None
    specimens: tuple[Specimen, ...]
    bench_kind: str
    bench_path: str
    simulation: tuple[str, ...] | None
    options: dict[str, Any]
    calibration: Calibration | None = None

    def run_path(self, row: int) -> Path:
        name = re.sub(r"[^\w.]+", "-", self.specimens[row].name.split(".")[0]).strip("-")[:40]
        return self.folder / f"{row + 1:03d}-{name}.h5"

    def status(self, row: int) -> str:
        """A run's status, ``skipped``, or ``waiting``."""
        return self._state(row)[0]

    def _state(self, row: int) -> tuple[str, float]:
        """A row's status, and its bench seconds."""
        path = self.run_path(row)
        run = read_run(path) if path.exists() else None
        status = run.status if run else "waiting"
        if status != "finished" and self._skip_mark(row).exists():
            status = "skipped"
        return status, run.bench_seconds if run else 0.0

    def skip(self, row: int) -> None:
        self._skip_mark(row).write_text("Delete this file to have `resume` offer the row again.\n")

    def _skip_mark(self, row: int) -> Path:
        return self.run_path(row).with_suffix(".skipped")

    def set_aside(self, row: int) -> None:
        """Make way for a row to be measured again. Its earlier run is kept."""
        self._skip_mark(row).unlink(missing_ok=True)
        path = self.run_path(row)
        if path.exists():
            (self.folder / "redone").mkdir(exist_ok=True)
            path.rename(unused_name(self.folder / "redone", path.stem))

    def summary(self) -> dict[str, Any]:
        statuses, seconds = zip(*map(self._state, range(len(self.specimens))), strict=True)
        if set(statuses) <= {"finished", "skipped"}:
            status = "finished"
        else:
            status = "running" if "running" in statuses else "unfinished"
        return {
            "path": str(self.folder),
            "kind": "batch",
            "status": status,
            "points_done": statuses.count("finished"),
            "points_planned": len(statuses),
            "skipped": statuses.count("skipped"),
            "bench_seconds": sum(seconds),
            "simulated": self.simulation is not None,
            "design": self.design.name if self.design else None,
        }


def unused_name(folder: Path, stem: str) -> Path:
    number = 1
    while (path := folder / f"{stem}-{number}.h5").exists():
        number += 1
    return path


def read_list(
    path: Path, data: Path | None = None, design: Design | None = None
) -> tuple[Specimen, ...]:
    """Load every object of a table with an ``object`` column, and perhaps a ``label`` one."""
    names = class_names(design) if design and design.readout.kind == "classifier" else ()
    rows = read_table(path, "object", ["label"])
    if len(rows) > MAX_ROWS:
        raise ValueError(f"{path} has {len(rows)} rows, over the limit of {MAX_ROWS}. Split it.")
    specimens = []
    for row in rows:
        try:
            if not row.cells["object"]:
                raise ValueError("the object is blank. Give one, or delete the row.")
            specimen = load_specimen(row.cells["object"], folder=path.parent, data=data)
            label = _label(row.cells.get("label", ""), names)
        except (ValueError, OSError) as error:
            raise ValueError(f"{path.name}, line {row.line}: {error}") from error
        known = specimen.label if label is None else label
        specimens.append(Specimen(specimen.name, specimen.picture, known))
    return tuple(specimens)


def _label(text: str, names: Sequence[str]) -> int | None:
    # A spreadsheet turns a column of whole numbers with one blank into 7.0 or 7,0.
    if found := re.fullmatch(r"\+?(\d{1,4})([.,]0+)?", text):
        text = found[1]
    alike = [name for name in names if name.casefold() == text.casefold()]
    if text in names or len(alike) == 1:
        return names.index(text if text in names else alike[0])
    if found:
        return int(text)
    if re.fullmatch(r"[A-Za-z]", text):
        return ord(text.upper()) - ord("A")
    if text.lower() in ("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null"):
        return None
    raise ValueError(
        f"the label {text!r} is no class. Give its name, its number from 0, or nothing."
    )


def create_batch(batch: Batch) -> None:
    if batch.folder.is_file() or any(batch.folder.glob("*.h5")):
        raise FileExistsError(f"{batch.folder} holds other work already. Pick another folder.")
    with create_file(batch.folder / PLAN_FILE, "batch") as file:
        plan = {
            name: getattr(batch, name)
            for name in ("bench_kind", "bench_path", "simulation", "options")
        }
        file["plan"] = json.dumps(plan)
        if batch.design:
            write_design(batch.design, file.create_group("design"))
        if batch.calibration:
            write_calibration(batch.calibration, file.create_group("calibration"))
        for row, specimen in enumerate(batch.specimens):
            write_specimen(specimen, file.create_group(f"objects/{row}"))


def read_batch(folder: Path) -> Batch:
    if not (folder / PLAN_FILE).is_file():
        raise FileNotFoundError(f"{folder} is not a batch: it has no {PLAN_FILE}. Name one run.")
    with open_file(folder / PLAN_FILE, "batch") as file:
        plan, objects = json.loads(file["plan"][()]), file["objects"]
        return Batch(
            folder,
            read_design(file["design"]) if "design" in file else None,
            tuple(read_specimen(objects[str(row)]) for row in range(len(objects))),
            plan["bench_kind"],
            plan["bench_path"],
            None if plan["simulation"] is None else tuple(plan["simulation"]),
            plan["options"],
            read_calibration(file["calibration"]) if "calibration" in file else None,
        )


def same_work(first: Batch, second: Batch) -> bool:
    def outline(batch: Batch) -> tuple[Any, ...]:
        rows = [(specimen.name, specimen.label) for specimen in batch.specimens]
        pictures = [
            np.asarray(0 if s.picture is None else s.picture).tobytes() for s in batch.specimens
        ]
        heights = batch.design.heights_mm.tobytes() if batch.design else None
        return rows, pictures, heights, batch.bench_kind, batch.options

    return outline(first) == outline(second)
