"""Simulated microwave synthesizers, which speak SCPI."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class SynthesizerModel:
    identity: str
    frequency_hz: tuple[float, float]
    power_dbm: tuple[float, float]
    has_pulse_commands: bool = False


MODELS = {
    "Agilent8257D": SynthesizerModel(
        "Agilent Technologies, E8257D, SIMULATED, C.06.10", (250e3, 20e9), (-20, 25), True
    ),
    "AnritsuMG3692C": SynthesizerModel("ANRITSU,MG3692C,SIMULATED,3.62", (2e9, 20e9), (-20, 25)),
    "APSIN12G": SynthesizerModel("AnaPico AG,APSIN12G,SIMULATED,0.4.106", (9e3, 12e9), (-30, 27)),
}

# Headers in short form, once their optional nodes are gone.
_COMMON: dict[str, bool | float | str] = {"FREQ": 10e9, "POW": -20.0, "OUTP": False}
_AGILENT: dict[str, bool | float | str] = {
    "FREQ:MODE": "CW",
    "POW:MODE": "FIX",
    "OUTP:MOD": True,
    "AM": False,
    "PULM": False,
    "PULM:SOUR": "INT",
    "PULM:SOUR:INT": "FRUN",
    "PULM:INT:FREQ": 400.0,
    "LFO": False,
    "LFO:SOUR": "INT",
    "LFO:AMPL": 0.0,
}
_OPTIONAL_NODES = re.compile(r"^SOUR:|:STAT$|(?<=FREQ):(CW|FIX)$|(?<=POW)(:LEV|:IMM|:AMPL)+$")
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d+)?)\s*(|HZ|KHZ|MHZ|GHZ|DBM|VP)")
_PREFIXES = {"KHZ": 1e3, "MHZ": 1e6, "GHZ": 1e9}
_SWITCH = {"ON": True, "1": True, "OFF": False, "0": False}


def _short(word: str) -> str:
    """SCPI's short form: four letters, or three if the fourth is a vowel."""
    if len(word) <= 4:
        return word
    return word[:3] if word[3] in "AEIOU" else word[:4]


class SimulatedSynthesizer:
    """Like the real ones, it obeys any power in its range, and reports errors only if asked.

    Args:
        before_change: Called with the time before the output can change.
    """

    def __init__(
        self, model: str, before_change: Callable[[float], None] = lambda now_s: None
    ) -> None:
        self.model = MODELS[model]
        self._before_change = before_change
        self._defaults = _COMMON | (_AGILENT if self.model.has_pulse_commands else {})
        self.state = dict(self._defaults)
        self._errors: deque[str] = deque(maxlen=30)
        self._unread = b""
        self._tripped = False

    @property
    def is_on(self) -> bool:
        return bool(self.state["OUTP"])

    @property
    def frequency_hz(self) -> float:
        return float(self.state["FREQ"])

    @property
    def power_dbm(self) -> float:
        return float(self.state["POW"])

    @property
    def chopping_hz(self) -> float | None:
        """The rate of the square wave on the RF and on the sync output, if there is one."""
        needed = {"OUTP:MOD": True, "PULM": True, "PULM:SOUR": "INT", "PULM:SOUR:INT": "SQU"}
        chopping = needed.items() <= self.state.items()
        return float(self.state["PULM:INT:FREQ"]) if chopping else None

    def trip(self, now_s: float) -> None:
        """Switch RF off for good, as the reverse-power protection does."""
        self._before_change(now_s)
        self._tripped = True
        self.state["OUTP"] = False

    def receive(self, data: bytes, now_s: float) -> bytes:
        *lines, self._unread = (self._unread + data).split(b"\n")
        replies = b""
        for line in lines:
            commands = filter(None, map(str.strip, line.decode("latin-1").upper().split(";")))
            answers = [self._execute(command, now_s) for command in commands]
            if any(answers):
                replies += ";".join(filter(None, answers)).encode() + b"\n"
        return replies

    def poll(self, now_s: float) -> bytes:
        return b""

    def _execute(self, command: str, now_s: float) -> str | None:
        header, _, argument = command.partition(" ")
        nodes = header.removesuffix("?").strip(":").split(":")
        key = _OPTIONAL_NODES.sub("", ":".join(map(_short, nodes)))
        if header == "*IDN?":
            return self.model.identity
        if header in ("*OPC?", "*ESR?"):
            return "1" if header == "*OPC?" else "+32" if self._errors else "+0"
        if key == "SYST:ERR":
            return self._errors.popleft() if self._errors else '+0,"No error"'
        if header == "*CLS":
            self._errors.clear()
        elif header == "*RST":
            self._before_change(now_s)
            self.state = dict(self._defaults)
        elif key not in self.state:
            self._errors.append('-113,"Undefined header"')
        elif header.endswith("?"):
            value = self.state[key]
            if isinstance(value, float):
                return f"{value:+.13E}"
            return value if isinstance(value, str) else str(int(value))
        else:
            self._before_change(now_s)
            self._set(key, argument.strip())
        return None

    def _set(self, key: str, argument: str) -> None:
        present = self.state[key]
        if isinstance(present, str) and argument.isalpha():
            self.state[key] = _short(argument)
        elif isinstance(present, bool) and argument in _SWITCH:
            self.state[key] = _SWITCH[argument] and not (key == "OUTP" and self._tripped)
        elif isinstance(present, float) and (quantity := _QUANTITY.fullmatch(argument)):
            value = float(quantity[1]) * _PREFIXES.get(quantity[2], 1)
            limits = {"FREQ": self.model.frequency_hz, "POW": self.model.power_dbm}
            lowest, highest = limits.get(key, (0, 10e6))
            if not lowest <= value <= highest:
                self._errors.append('-222,"Data out of range"')
            self.state[key] = float(round(min(max(value, lowest), highest), 2))
        else:
            self._errors.append('-224,"Illegal parameter value"')
