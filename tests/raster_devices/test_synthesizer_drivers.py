import threading
from functools import partial

import pytest
from pydantic import ValidationError
from thzbench.instruments.clock import VirtualClock
from thzbench.instruments.errors import InstrumentError, TransientError
from thzbench.instruments.synthesizers import APSIN12G, Agilent8257D, AnritsuMG3692C
from thzbench.sim_backends.links import SimulatedLinks
from thzbench.sim_backends.synthesizers import SimulatedSynthesizer
from thzbench.sim_backends.wire import Wire, WireAdapter

TABLE = {"address": "GPIB0::19::INSTR", "power_dbm": 10, "max_power_dbm": 13}


class Cabled:
    def __init__(self, driver):
        self.driver = driver
        self.device = SimulatedSynthesizer(driver.__name__)
        self.wire = Wire(self.device)
        self.links = SimulatedLinks(VirtualClock())
        self.links.visa[TABLE["address"]] = partial(WireAdapter, self.wire, self.links.clock)

    def connect(self, **options):
        return self.driver("source", self.driver.options_type(**TABLE | options), self.links)


@pytest.fixture(params=[Agilent8257D, AnritsuMG3692C, APSIN12G])
def cabled(request):
    return Cabled(request.param)


def test_rf_is_off_after_connecting_and_after_closing(cabled):
    cabled.device.receive(b":POW 20;:OUTP ON\n", 0)
    synthesizer = cabled.connect()
    assert (cabled.device.is_on, cabled.device.power_dbm) == (False, 10)
    synthesizer.set_output(True)
    assert cabled.device.is_on
    assert synthesizer.output_is_on()
    synthesizer.close()
    assert not cabled.device.is_on


def test_the_frequency_keeps_every_digit(cabled):
    synthesizer = cabled.connect()
    synthesizer.set_frequency(0.4e12 / 36)
    assert 36 * cabled.device.frequency_hz == pytest.approx(0.4e12, abs=1)
    assert synthesizer.settings()["frequency_hz"] == cabled.device.frequency_hz


def test_power_over_the_cap_is_refused_before_connecting(cabled):
    with pytest.raises(ValidationError, match="over the cap"):
        cabled.driver.options_type(**TABLE | {"power_dbm": 13.5})


@pytest.mark.parametrize(("knob", "message"), [(b":POW 20", "20 dBm"), (b":FREQ 9 GHz", "9000000")])
def test_rf_stays_off_if_a_knob_was_turned_on_the_panel(cabled, knob, message):
    synthesizer = cabled.connect()
    synthesizer.set_frequency(11e9)
    cabled.device.receive(knob + b"\n", 0)
    with pytest.raises(InstrumentError, match=f"reads {message}"):
        synthesizer.set_output(True)
    assert not cabled.device.is_on


def test_a_value_that_the_unit_refuses_is_reported():
    with pytest.raises(InstrumentError, match="Data out of range"):
        Cabled(AnritsuMG3692C).connect(power_dbm=-100)


def test_a_frequency_beyond_the_model_is_refused():
    with pytest.raises(ValueError, match=r"source: 12.5 GHz is outside"):
        Cabled(APSIN12G).connect().set_frequency(12.5e9)


def test_internal_modulation_is_a_square_wave_and_leaves_the_lf_output_off():
    cabled = Cabled(Agilent8257D)
    cabled.device.receive(b":POW:MODE LIST;:AM:STAT ON\n", 0)
    cabled.connect(modulation="internal")
    state = cabled.device.state
    assert cabled.device.chopping_hz == 1000
    assert (state["LFO"], state["AM"], state["POW:MODE"]) == (False, False, "FIX")
    cabled.connect(modulation="external")
    assert cabled.device.chopping_hz is None


@pytest.mark.parametrize("driver", [AnritsuMG3692C, APSIN12G])
def test_models_without_pulse_commands_refuse_internal_modulation(driver):
    with pytest.raises(ValidationError, match='modulation = "external"'):
        driver.options_type(**TABLE, modulation="internal")


@pytest.mark.parametrize("fault", ["timeout", "garbled", "partial", "late", "dropped_link"])
def test_a_spoilt_reply_is_never_the_answer_to_a_later_question(cabled, fault):
    synthesizer = cabled.connect()
    synthesizer.set_output(True)
    cabled.wire.inject(fault)
    with pytest.raises(TransientError, match=r"^source: "):
        synthesizer.output_is_on()
    cabled.device.trip(0)
    synthesizer.recover()
    assert not synthesizer.output_is_on()


@pytest.mark.parametrize("fault", ["timeout", "garbled", "late"])
def test_make_safe_gets_through_a_bad_reply_from_another_thread(cabled, fault):
    synthesizer = cabled.connect()
    synthesizer.set_output(True)
    cabled.wire.inject(fault)
    confirmed = []
    thread = threading.Thread(target=lambda: confirmed.append(synthesizer.make_safe()))
    thread.start()
    thread.join()
    assert confirmed
    assert not cabled.device.is_on


def test_a_synthesizer_that_listens_but_cannot_answer_is_switched_off_and_named(cabled):
    synthesizer = cabled.connect()
    synthesizer.set_output(True)
    for _ in range(10):
        cabled.wire.inject("timeout")
    with pytest.raises(InstrumentError, match=r"^source: "):
        synthesizer.make_safe()
    assert not cabled.device.is_on
