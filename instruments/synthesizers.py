"""Microwave synthesizers that drive the source's and the mixer's multiplier chains."""

import warnings
from contextlib import suppress
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator
from pymeasure.instruments import Instrument as StockInstrument
from pymeasure.instruments import agilent, anapico, anritsu

from .errors import InstrumentError, TransientError
from .links import Links
from .roles import Setting, Synthesizer
from .text_link import TextLink, VisaOptions

MODULATION_HZ = 1000
_POWER_RESOLUTION_DB = 0.011
_FREQUENCY_RESOLUTION_HZ = 0.011
_SWITCH_OFF_ATTEMPTS = 3


class SynthesizerOptions(VisaOptions):
    """``external`` means that another generator chops the multiplier chain, at its TTL input."""

    power_dbm: float
    max_power_dbm: float
    modulation: Literal["internal", "external", "none"] = "none"

    @model_validator(mode="after")
    def _check_cap(self) -> Self:
        if self.power_dbm > self.max_power_dbm:
            raise ValueError(
                f"power_dbm = {self.power_dbm:g} is over the cap, max_power_dbm = "
                f"{self.max_power_dbm:g}. Lower the power"
            )
        return self


class UnmodulatedOptions(SynthesizerOptions):
    @model_validator(mode="after")
    def _check_modulation(self) -> Self:
        if self.modulation == "internal":
            raise ValueError(
                "this driver has no internal modulation. Chop the multiplier chain at its TTL "
                'input and set modulation = "external"'
            )
        return self


class APSINOptions(UnmodulatedOptions):
    power_dbm: float = Field(ge=-30, le=27)


class ScpiSynthesizer(Synthesizer):
    """What the models share. A subclass names its pymeasure class and its commands."""

    options_type: ClassVar[type[SynthesizerOptions]] = UnmodulatedOptions
    options: SynthesizerOptions
    stock_class: ClassVar[type[StockInstrument]]
    model: ClassVar[str]
    frequency_range_hz: ClassVar[tuple[float, float]]
    frequency_command: ClassVar[str]
    output_command: ClassVar[str]

    def __init__(self, name: str, options: SynthesizerOptions, links: Links) -> None:
        super().__init__(name, options, links)
        self._frequency_hz: float | None = None
        self._link = TextLink(
            name,
            options,
            links,
            model=self.model,
            greeting="*CLS",
            advice="Check the power, the cable and the address.",
        )
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            self._device = self.stock_class(self._link)  # It warns that it may not speak SCPI.
        try:
            self.set_output(False)
            with self._link.exchange():
                self._link.write("*CLS")
                self._device.power = options.power_dbm
                self._configure_modulation()
                self._check_errors("its power and modulation")
                self._check_power()
        except BaseException:
            self._link.close()
            raise

    def identity(self) -> str:
        return self._link.identity

    def settings(self) -> dict[str, Setting]:
        with self._link.exchange():
            return {
                "frequency_hz": float(self._device.frequency),
                "power_dbm": float(self._device.power),
                "modulation": self.options.modulation,
            }

    def set_frequency(self, frequency_hz: float) -> None:
        lowest_hz, highest_hz = self.frequency_range_hz
        if not lowest_hz <= frequency_hz <= highest_hz:
            raise ValueError(
                f"{self.name}: {frequency_hz / 1e9:.6g} GHz is outside the {type(self).__name__}'s "
                f"{lowest_hz / 1e9:g} to {highest_hz / 1e9:g} GHz. Check the frequency and the "
                "multiplier."
            )
        with self._link.exchange():
            # pymeasure's setter keeps seven digits: 10 kHz here, and 360 kHz once multiplied.
            self._link.write(f"{self.frequency_command} {frequency_hz:.3f} Hz")
            self._check_errors(f"{frequency_hz:.3f} Hz")
            self._frequency_hz = frequency_hz
            self._check_frequency()

    def set_output(self, on: bool) -> None:
        with self._link.exchange():
            if on:  # Someone may have turned a knob since these were set.
                self._check_power()
                self._check_frequency()
            self._link.write(f"{self.output_command} {'ON' if on else 'OFF'}")
            if self.output_is_on() != on:
                raise InstrumentError(
                    self.name, f"RF did not switch {'on' if on else 'off'}. Check its front panel."
                )

    def output_is_on(self) -> bool:
        with self._link.exchange():
            return bool(self._link.ask_integer(f"{self.output_command}?", 1))

    def make_safe(self) -> None:
        # A device that has stopped answering may still be listening.
        self._link.write_blind(f"{self.output_command} OFF")
        for _ in range(_SWITCH_OFF_ATTEMPTS - 1):
            with suppress(TransientError):
                return self.set_output(False)
        return self.set_output(False)

    def recover(self) -> None:
        self._link.recover()

    def close(self) -> None:
        # pymeasure's shutdown leaves an APSIN's RF on.
        self._link.write_blind(f"{self.output_command} OFF")
        self._link.close()

    def _configure_modulation(self) -> None:
        """pymeasure knows no modulation commands for most models, so theirs is left alone."""

    def _check_power(self) -> None:
        found_dbm = float(self._device.power)
        if abs(found_dbm - self.options.power_dbm) > _POWER_RESOLUTION_DB:
            raise InstrumentError(
                self.name,
                f"its power reads {found_dbm:g} dBm, not the bench file's "
                f"{self.options.power_dbm:g} dBm, so RF stays off. Check its front panel.",
            )

    def _check_frequency(self) -> None:
        found_hz, wanted_hz = float(self._device.frequency), self._frequency_hz
        if wanted_hz is not None and abs(found_hz - wanted_hz) > _FREQUENCY_RESOLUTION_HZ:
            raise InstrumentError(
                self.name,
                f"was set to {wanted_hz:.3f} Hz but reads {found_hz:.3f} Hz. Check its panel.",
            )

    def _check_errors(self, subject: str) -> None:
        reply = self._link.ask_text("SYST:ERR?")
        if int(reply.partition(",")[0]) != 0:
            self._link.write("*CLS")
            raise InstrumentError(self.name, f"refused {subject}: {reply}.")


class Agilent8257D(ScpiSynthesizer):
    options_type = SynthesizerOptions
    stock_class = agilent.Agilent8257D
    model = "8257"
    frequency_range_hz = (250e3, 67e9)  # The unit's options set the real limit, and it reports it.
    frequency_command = ":FREQ"
    output_command = ":OUTPUT"

    def _configure_modulation(self) -> None:
        # A power sweep or AM left on from other work could exceed the cap.
        self._link.write(":FREQ:MODE CW;:POW:MODE FIX")
        self._device.disable_amplitude_modulation()
        pulsed = self.options.modulation == "internal"
        if pulsed:
            self._device.config_pulse_modulation(MODULATION_HZ, "square")
        else:
            self._device.disable_pulse_modulation()
        # pymeasure's enable_modulation would also switch on the LF output.
        self._link.write(f":OUTPUT:MOD {'ON' if pulsed else 'OFF'}")
        running = self._device.has_modulation and self._device.has_pulse_modulation
        if running != pulsed or (pulsed and self._device.pulse_frequency != MODULATION_HZ):
            raise InstrumentError(self.name, "its pulse modulation does not read back as set.")


class AnritsuMG3692C(ScpiSynthesizer):
    stock_class = anritsu.AnritsuMG3692C
    model = "MG369"
    frequency_range_hz = (0.1, 20e9)
    frequency_command = ":FREQUENCY"
    output_command = ":OUTPUT"


class APSIN12G(ScpiSynthesizer):
    options_type = APSINOptions
    stock_class = anapico.APSIN12G
    model = "APSIN"
    frequency_range_hz = (9e3, 12e9)
    frequency_command = "SOUR:FREQ:CW"
    output_command = "OUTP:STAT"
