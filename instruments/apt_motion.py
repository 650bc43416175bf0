"""What every stage on a Thorlabs APT controller does: set up, home, move, stop, recover."""

import math
import re
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import ClassVar

from thorlabs_apt_device import protocol as apt

from .apt_link import FIRST_BAY, HOST, STANDALONE, AptLink, Message, device_text
from .apt_options import SCALES, AptOptions
from .errors import InstrumentError, MoveStoppedError, TransientError
from .links import Links
from .roles import Setting, SweepAxis, SweepLimits

Profile = dict[str, dict[str, int]]
"""Values by the name that the protocol's set, req and get messages share."""

_CHANNEL = 1  # The bay's address picks the axis.
_ABRUPT, _RAMPED = 1, 2
_HIGH_AT_TOP_SPEED = 0x10 | 0x80
_WATCH_S = 0.1
_POLL_S = 0.003
_START_S = 0.5  # Status may say "at rest" for this long after a command.


@dataclass(frozen=True)
class _Move:
    target_mm: float
    started_s: float
    duration_s: float


class AptAxis(SweepAxis):
    """One bay of an APT controller. A subclass gives its stage's profile."""

    options: AptOptions
    stage_length_mm: ClassVar[float]
    has_encoder: ClassVar[bool]

    def __init__(self, name: str, options: AptOptions, links: Links) -> None:
        super().__init__(name, options, links)
        self._scale = SCALES[options.controller]
        self._address = STANDALONE if options.standalone else FIRST_BAY + options.bay - 1
        self._status_name = "dcstatusupdate" if self.has_encoder else "statusupdate"
        self._held: dict[str, Message] = {}
        self._move: _Move | None = None
        self._stop_lock = threading.Lock()
        self._stopped = self._in_motion = self._in_doubt = self._was_homed = False
        self._shared = links.shared
        if options.port not in self._shared:
            self._shared[options.port] = AptLink(
                name, options.port, links, rtscts=options.rtscts, timeout_s=options.timeout_s
            )
        self._link: AptLink = self._shared[options.port]
        if other := self._link.users.get(self._address):
            raise ValueError(
                f"{name}: bay {options.bay} of {options.port} is already {other}; "
                "give each stage its own bay"
            )
        self._link.users[self._address] = name
        try:
            self._send_stop(_ABRUPT)
            self._info = self._link.hardware_info(self._address)
            self._check_controller()
            self._set_up()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _stage_profile(self) -> Profile:
        """Homing, limit switches and currents."""

    @abstractmethod
    def _plain_ramps(self) -> Profile:
        """No S-curves, which would put the trigger somewhere else."""

    def _check_controller(self) -> None:
        # The name never sets the scale, since a BSC201 may give its card's name, SCC201. But a
        # name that contradicts the bench file would make every move 16 times too long or short.
        model = device_text(self._info["model_number"])
        if match := re.match(r"(BSC|SCC|SSC|BBD)([12]0)\d", model):
            family = f"{'BBD' if match[1] == 'BBD' else 'BSC'}{match[2]}x"
            if SCALES[family] != self._scale:
                raise InstrumentError(
                    self.name,
                    f"the controller on {self.options.port} is a {model}, but the bench file "
                    f"says {self.options.controller}; correct its controller or its port",
                )

    def _set_up(self) -> None:
        self._held.clear()
        self._link.send(
            self._address,
            apt.hw_no_flash_programming(self._address, HOST)
            + apt.hw_stop_updatemsgs(self._address, HOST)
            + apt.mod_set_chanenablestate(self._address, HOST, _CHANNEL, 1),
        )
        self._push(self._stage_profile())
        self._push(self._move_profile(self.options.speed_mm_per_s, self.options.backlash_mm))
        self._was_homed = self._status()["homed"]

    def _move_profile(self, speed_mm_per_s: float, backlash_mm: float) -> Profile:
        acceleration = self.options.acceleration_mm_per_s2 * self._scale.acceleration
        return {
            "velparams": {
                "min_velocity": 0,
                "acceleration": round(acceleration),
                "max_velocity": round(speed_mm_per_s * self._scale.speed),
            },
            "genmoveparams": {"backlash_distance": round(backlash_mm * self._scale.position)},
        }

    def _ask(self, name: str, first: bytes = b"") -> Message:
        request = getattr(apt, f"mot_req_{name}")(self._address, HOST, _CHANNEL)
        return self._link.ask(self._address, first + request, f"mot_get_{name}")

    def _push(self, profile: Profile) -> None:
        """Set whatever differs from what the controller holds, and read it back."""
        for name, wanted in profile.items():
            held = self._held.pop(name, None) or self._ask(name)
            if not wanted.items() <= held.items():
                fields = {k: v for k, v in held.items() if k not in ("msg", "msgid")}
                fields |= {"dest": self._address, "source": HOST, "chan_ident": _CHANNEL} | wanted
                held = self._ask(name, first=getattr(apt, f"mot_set_{name}")(**fields))
            for field, value in wanted.items():
                if held[field] != value:
                    raise TransientError(
                        self.name,
                        f"the controller holds {field} = {held[field]} after being sent {value}; "
                        "check the controller and the speeds in the bench file",
                    )
            self._held[name] = held

    def _status(self) -> Message:
        status = self._ask(self._status_name)
        if fault := self._link.take_fault(self._address):
            raise InstrumentError(self.name, f"the controller reports {fault}; power-cycle it")
        # Jog bits are left out: some units set both on a stage at rest.
        status["busy"] = status["moving_forward"] or status["moving_reverse"] or status["homing"]
        status["position_mm"] = status["position"] / self._scale.position
        return status

    def identity(self) -> str:
        model = device_text(self._info["model_number"])
        return f"Thorlabs {type(self).__name__} on {model}, s/n {self._info['serial_number']}"

    def settings(self) -> dict[str, Setting]:
        self._held.clear()
        self._push(self._move_profile(self.options.speed_mm_per_s, self.options.backlash_mm))
        speeds, backlash = self._held["velparams"], self._held["genmoveparams"]
        return {
            "controller": self.options.controller,
            "speed_mm_per_s": speeds["max_velocity"] / self._scale.speed,
            "acceleration_mm_per_s2": speeds["acceleration"] / self._scale.acceleration,
            "backlash_mm": backlash["backlash_distance"] / self._scale.position,
        }

    @property
    def travel_mm(self) -> tuple[float, float]:
        return self.options.min_mm, self.options.max_mm

    @property
    def sweep_limits(self) -> SweepLimits:
        options = self.options
        return SweepLimits(
            options.speed_mm_per_s, options.acceleration_mm_per_s2, options.backlash_mm
        )

    def is_homed(self) -> bool:
        return self._status()["homed"] and not self._in_doubt

    def position_mm(self) -> float:
        return float(self._status()["position_mm"])

    def move_duration_s(self, start_mm: float, end_mm: float) -> float:
        options = self.options
        return self._duration_s(end_mm - start_mm, options.speed_mm_per_s, options.backlash_mm)

    def _duration_s(self, distance_mm: float, speed_mm_per_s: float, backlash_mm: float) -> float:
        acceleration = self.options.acceleration_mm_per_s2
        legs_mm = [distance_mm] if distance_mm >= 0 else [backlash_mm - distance_mm, backlash_mm]
        return sum(
            leg_mm / speed_mm_per_s + speed_mm_per_s / acceleration
            if leg_mm > speed_mm_per_s**2 / acceleration
            else 2 * math.sqrt(leg_mm / acceleration)
            for leg_mm in legs_mm
        )

    def home(self) -> None:
        self._stopped = False
        self._set_up()  # A power cycle, the usual reason to home, also wipes the profile.
        start_mm = self.position_mm()
        allowed_s = 10 + 1.2 * self.stage_length_mm / self.options.home_speed_mm_per_s
        self._in_doubt = True
        with self._stopping_on_error():
            self._launch(apt.mot_move_home(self._address, HOST, _CHANNEL))
            started_s, begun = self.clock.now_s(), False
            while True:
                status = self._watch()
                elapsed_s = self.clock.now_s() - started_s
                # The homed bit may be left from last time, so homing must be seen to begin.
                if begun and status["homed"] and not status["busy"]:
                    break
                begun = begun or status["homing"]
                if not begun and elapsed_s > 4 * _START_S:
                    raise InstrumentError(self.name, "homing did not begin; check the motor cable")
                if not self.has_encoder and status["position_mm"] > max(start_mm, 0) + 2:
                    raise InstrumentError(self.name, "homing runs the wrong way; check the stage")
                if elapsed_s > allowed_s:
                    raise InstrumentError(
                        self.name, f"not home after {allowed_s:.0f} s; check its limit switch"
                    )
                self.clock.sleep(_WATCH_S if begun else _POLL_S)
        self._in_motion = self._in_doubt = False
        self._was_homed = True

    def start_move(self, position_mm: float) -> None:
        self._start(position_mm, self.options.speed_mm_per_s, self.options.backlash_mm, {})

    def start_sweep(self, position_mm: float, speed_mm_per_s: float) -> None:
        if not 0 < speed_mm_per_s <= self.options.speed_mm_per_s:
            raise ValueError(
                f"{self.name}: cannot sweep at {speed_mm_per_s:g} mm/s; "
                f"its top speed is {self.options.speed_mm_per_s:g} mm/s"
            )
        trigger = {"trigger": {"mode": _HIGH_AT_TOP_SPEED}}
        self._start(position_mm, speed_mm_per_s, 0.0, trigger | self._plain_ramps())

    def _start(self, target_mm: float, speed: float, backlash_mm: float, extra: Profile) -> None:
        low_mm, high_mm = self.travel_mm
        if not low_mm <= target_mm <= high_mm:
            raise ValueError(
                f"{self.name}: {target_mm:g} mm is outside its travel, {low_mm:g} to {high_mm:g} mm"
            )
        self._stopped = False
        status = self._watch()
        if self._in_doubt or not status["homed"]:
            raise InstrumentError(
                self.name, "its position is not known; home it, or resume the run"
            )
        # The overshoot that takes up backlash has to stay within the travel as well.
        backlash_mm = min(backlash_mm, target_mm - low_mm)
        self._push(extra | self._move_profile(speed, backlash_mm))
        counts = round(target_mm * self._scale.position)
        with self._stopping_on_error():
            self._launch(apt.mot_move_absolute(self._address, HOST, _CHANNEL, counts))
        distance_mm = (counts - status["position"]) / self._scale.position
        duration_s = self._duration_s(distance_mm, speed, backlash_mm)
        self._move = _Move(target_mm, self.clock.now_s(), duration_s)

    def _launch(self, frame: bytes) -> None:
        # Under the lock, another thread's stop either prevents the move or follows it.
        with self._stop_lock:
            self._raise_if_stopped()
            self._in_motion = True
            self._link.send(self._address, frame)

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise MoveStoppedError(self.name, "the move was stopped")

    def _watch(self) -> Message:
        """Fresh status, unless it shows that the stage cannot go on."""
        status = self._status()
        self._raise_if_stopped()
        if self._was_homed and not (status["homed"] or self._in_doubt):
            self._in_doubt = True
            raise TransientError(self.name, "the controller was reset and has lost its position")
        if status["motion_error"]:
            self._in_doubt = True
            raise InstrumentError(self.name, "the stage fell behind its path; clear its way")
        return status

    def wait(self) -> float:
        move, self._move = self._move, None
        if move is None:
            return self.position_mm()
        due_s = move.started_s + move.duration_s
        last_busy_s = move.started_s
        with self._stopping_on_error():
            while True:
                status = self._watch()
                now_s, at_mm = self.clock.now_s(), float(status["position_mm"])
                if status["busy"]:
                    last_busy_s = now_s
                elif abs(at_mm - move.target_mm) <= self.options.tolerance_mm:
                    self._in_motion = False
                    return at_mm
                if now_s > last_busy_s + _START_S or now_s > due_s + move.duration_s / 2 + 2:
                    raise self._failure(status, move)
                late_s = now_s - due_s
                self.clock.sleep(min(-late_s if late_s < 0 else _POLL_S + late_s / 4, _WATCH_S))

    def _failure(self, status: Message, move: _Move) -> InstrumentError:
        self._in_doubt = True
        where = f"at {status['position_mm']:.3f} mm on its way to {move.target_mm:.3f} mm"
        if status["forward_limit_switch"] or status["reverse_limit_switch"]:
            problem = f"a limit switch stopped it {where}; clear its way"
        elif status["busy"]:
            problem = f"stalled {where}; clear its way"
        else:
            problem = f"came to rest {where}; check that its motor is connected and enabled"
        return InstrumentError(self.name, problem)

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            with suppress(InstrumentError):
                # Only the link is at fault: a ramp keeps the stepper's count true.
                if isinstance(error, TransientError):
                    self._send_stop(_RAMPED)
                else:
                    self.stop()
            raise

    def _send_stop(self, mode: int) -> None:
        self._link.send(self._address, apt.mot_move_stop(self._address, HOST, _CHANNEL, mode))

    def stop(self) -> None:
        with self._stop_lock:
            self._stopped = True
            # A stepper that is stopped dead may slip, and nothing would tell.
            self._in_doubt |= self._in_motion and not self.has_encoder
            self._in_motion = False
            self._send_stop(_ABRUPT)

    def _await_rest(self, allowed_s: float) -> None:
        deadline_s = self.clock.now_s() + allowed_s
        while self._status()["busy"]:
            if self.clock.now_s() > deadline_s:
                raise InstrumentError(self.name, "still moving after a stop; switch it off")
            self.clock.sleep(0.02)

    def make_safe(self) -> None:
        try:
            self.stop()
            self._await_rest(2.0)
        except TransientError:
            self._link.restore(self._address, patience_s=0)
            self.stop()
            self._await_rest(2.0)

    def recover(self) -> None:
        """Reconnect, bring the stage to rest and push its profile. It may then need homing."""
        self._link.restore(self._address, self.options.reconnect_s)
        self._send_stop(_RAMPED)
        self._await_rest(2 + self.options.speed_mm_per_s / self.options.acceleration_mm_per_s2)
        self._in_motion, self._move = False, None
        self._set_up()

    def close(self) -> None:
        if self._link.users.get(self._address) != self.name:
            return
        with suppress(InstrumentError):
            if self._in_motion:
                self.stop()
        del self._link.users[self._address]
        if not self._link.users:
            self._link.close()
            del self._shared[self.options.port]
