"""A bench: its devices connected under their roles, and left safe on every exit."""

import atexit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from ..instruments.errors import InstrumentError
from ..instruments.links import Links
from ..instruments.roles import Axis, Instrument, Options


class BenchSettings(Options):
    """A bench file's keys and tables other than the devices'."""

    kind: str
    visa_library: str = ""


@dataclass(frozen=True)
class DeviceEntry:
    driver: type[Instrument]
    options: Options


@dataclass(frozen=True)
class BenchFile:
    """A bench file that has passed its checks. ``path`` is None for a simulated bench's own."""

    text: str
    path: Path | None
    bench_type: type["Bench"]
    settings: BenchSettings
    devices: Mapping[str, DeviceEntry]

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()


class Bench:
    """Connects every device of a bench file. Use it in a ``with`` block."""

    kind: ClassVar[str]
    settings_type: ClassVar[type[BenchSettings]]
    # By table name, in the order of connecting and of making safe: stages come first.
    roles: ClassVar[Mapping[str, type[Instrument]]]

    @classmethod
    def check(cls, file: BenchFile) -> None:
        """Refuse tables that are each sound but do not go together."""

    def __init__(self, file: BenchFile, links: Links) -> None:
        self.file = file
        self.clock = links.clock
        self.devices: dict[str, Any] = {}
        atexit.register(self.close)
        try:
            self._connect(links)
        except BaseException:
            with suppress(OSError):
                self.close()
            raise

    def _connect(self, links: Links) -> None:
        # One silent port must not leave another device moving or emitting, so all are tried.
        failures = []
        for name, entry in self.file.devices.items():
            try:
                self.devices[name] = entry.driver(name, entry.options, links)
            except (OSError, ValueError) as error:
                failures.append((name, error))
        _raise_together(failures)

    @property
    def axes(self) -> list[Axis]:
        return [device for device in self.devices.values() if isinstance(device, Axis)]

    def switch_on(self) -> None:
        """Start whatever emits."""

    def halt(self) -> None:
        """Tell the stages to stop and RF to go off, from any thread. ``make_safe`` confirms it."""
        for device in list(self.devices.values()):
            with suppress(Exception):
                device.stop() if isinstance(device, Axis) else device.make_safe()

    def recover(self, name: str) -> None:
        """Revive a device after a ``TransientError``. Stages may share a link, so all do it."""
        device = self.devices.get(name)
        for each in self.axes if isinstance(device, Axis) else filter(None, [device]):
            each.recover()

    def make_safe(self) -> None:
        """Stop the stages and turn RF off, and name any device that does not confirm it."""
        self.halt()
        # Every device gets its first try before time goes into reviving one that failed.
        unconfirmed = []
        for device in self.devices.values():
            try:
                device.make_safe()
            except Exception:
                unconfirmed.append(device)
        failures = []
        for device in unconfirmed:
            try:
                device.recover()
                device.make_safe()
            except Exception as error:
                state = "it has stopped" if isinstance(device, Axis) else "it is off"
                cause = str(error).removeprefix(f"{device.name}: ")
                problem = f"did not confirm that {state}; check it by hand ({cause})"
                failures.append((device.name, OSError(problem)))
        _raise_together(failures)

    def describe(self) -> dict[str, dict[str, Any]]:
        """Each device's identity and settings, as it reports them now."""
        return {
            name: {"identity": device.identity(), **device.settings()}
            for name, device in self.devices.items()
        }

    def close(self) -> None:
        atexit.unregister(self.close)
        try:
            self.make_safe()
        finally:
            for device in self.devices.values():
                with suppress(OSError):
                    device.close()
            self.devices = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        _end(self.close, error)


@contextmanager
def ending_safely(make_safe: Callable[[], None]) -> Iterator[None]:
    """Call ``make_safe`` however the block ends."""
    try:
        yield
    except BaseException as error:
        _end(make_safe, error)
        raise
    make_safe()


def _end(make_safe: Callable[[], None], error: BaseException | None) -> None:
    """Say what did not confirm beside the first failure, which is the one that explains it."""
    try:
        make_safe()
    except OSError as unsafe:
        if error is None:
            raise
        if "did not confirm" not in " ".join([str(error), *getattr(error, "__notes__", [])]):
            error.add_note(str(unsafe))


def _raise_together(failures: Sequence[tuple[str, Exception]]) -> None:
    if failures:
        first_name, first_error = failures[0]
        lines = [f"{name}: {str(error).removeprefix(f'{name}: ')}" for name, error in failures]
        problem = " | ".join(lines).removeprefix(f"{first_name}: ")
        raise InstrumentError(first_name, problem) from first_error
