"""Fills a run in place, by seek and write, so that it is valid HDF5 at every instant.

HDF5 itself never opens a run for writing after ``create_run``.
"""

import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .formats import open_file
from .run_layout import EVENT, EVENT_SLOTS
from .run_lock import acquire_run_lock

if sys.platform != "win32":
    import fcntl

Index = int | tuple[int, ...]
BLOCKED_DEADLINE_S = 3600.0
BLOCKED_RETRY_S = 0.25


@dataclass(frozen=True)
class _Extent:
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class RunWriter:
    """The one writer of a run. Dataset names are relative to ``/entry``.

    Args:
        on_blocked: Called again and again, with the reason, while a viewer's lock blocks a write.
            It may raise to give up.
    """

    def __init__(self, path: Path, on_blocked: Callable[[str], None] = lambda _: None) -> None:
        self.path = path
        self._on_blocked = on_blocked
        self._extents: dict[str, _Extent] = {}
        with ExitStack() as stack:
            stack.callback(acquire_run_lock(path).release)
            with open_file(path, "run") as file:
                entry = file["entry"]
                entry.visititems(self._note_extent)
                self.done: NDArray[np.uint8] = entry["data/done"][()]
                self.done_count = int(np.count_nonzero(self.done))
                self._logged = int(entry["log/count"][()]) + int(entry["log/overflow"][()])
            self._file = path.open("r+b", buffering=0)
            self._release = stack.pop_all()
        if sys.platform != "win32":
            # Lets HDF5 readers in and keeps HDF5 writers out. Not every file system has it.
            with suppress(OSError):
                fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def _note_extent(self, name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and (offset := item.id.get_offset()) is not None:
            self._extents[name] = _Extent(offset, item.shape, item.dtype)

    def shape(self, name: str) -> tuple[int, ...]:
        return self._extents[name].shape

    def record(self, index: Index, values: Mapping[str, ArrayLike]) -> None:
        """Store ``values`` at ``index`` and mark it done. Once this returns, it is on the disk."""
        done = self.done[index]
        if done.all():
            raise RuntimeError(f"{index} is done, and what is done is never rewritten")
        self.commit(index, values, ("data/done", index, np.ones_like(done)))
        self.done_count += int(done.size - np.count_nonzero(done))
        self.done[index] = 1

    def commit(
        self, index: Index, values: Mapping[str, ArrayLike], marker: tuple[str, Index, ArrayLike]
    ) -> None:
        """Store ``values``, and only when they are safe the (name, index, value) that vouches."""

        def store() -> None:
            for name, value in values.items():
                self._write(name, index, value)
            os.fsync(self._file.fileno())
            self._write(*marker)
            os.fsync(self._file.fileno())

        self._persist(store)

    def set_bench_seconds(self, bench_seconds: float) -> None:
        self._persist(lambda: self._write("bench_seconds", (), bench_seconds))

    def log(self, kind: str, text: str, *, time_s: float, point: int = -1) -> None:
        """Add an event. A full log keeps its first events and the newest, and counts the rest."""
        event = np.array((time_s, point, kind.encode(), text.encode()), dtype=EVENT)
        logged = self._logged + 1
        marker = (
            ("log/count", (), logged)
            if logged <= EVENT_SLOTS
            else ("log/overflow", (), logged - EVENT_SLOTS)
        )
        self.commit(min(logged, EVENT_SLOTS) - 1, {"log/events": event}, marker)
        self._logged = logged

    def _write(self, name: str, index: Index, value: ArrayLike) -> None:
        """Write from ``dataset[index]`` on. A value may be shorter than its slot, never longer."""
        extent = self._extents[name]
        leading = index if isinstance(index, tuple) else (index,)
        rest = extent.shape[len(leading) :]
        array = np.asarray(value, dtype=extent.dtype)
        if array.size > np.prod(rest):
            raise RuntimeError(f"{array.size} values do not fit {name}[{index}] of shape {rest}")
        first = np.ravel_multi_index(leading + (0,) * len(rest), extent.shape) if leading else 0
        self._file.seek(extent.offset + int(first) * extent.dtype.itemsize)
        remaining = memoryview(array.tobytes())
        while remaining:
            remaining = remaining[self._file.write(remaining) :]

    def _persist(self, store: Callable[[], None]) -> None:
        """Run ``store`` until it succeeds whole: after a failed fsync, nothing before it counts."""
        deadline_s = time.monotonic() + BLOCKED_DEADLINE_S
        reopened = False
        while True:
            try:
                return store()
            except PermissionError as error:
                if time.monotonic() > deadline_s:
                    raise self._failure(error) from error
                if sys.platform != "win32":
                    # On an SMB mount locks are mandatory, and ours may be the one in the way.
                    fcntl.flock(self._file, fcntl.LOCK_UN)
                self._on_blocked(
                    f"Another program has locked {self.path.name}. Close it there; "
                    "the run waits and then goes on."
                )
                time.sleep(BLOCKED_RETRY_S)
            except OSError as error:
                if reopened:
                    raise self._failure(error) from error
                reopened = True
                try:
                    stale, self._file = self._file, self.path.open("r+b", buffering=0)
                except OSError:
                    raise self._failure(error) from error
                with suppress(OSError):
                    stale.close()

    def _failure(self, error: OSError) -> OSError:
        return OSError(
            f"{self.path} cannot be written: {error.strerror}. Finished points are safe."
        )

    def close(self) -> None:
        with self._release:
            self._file.close()
