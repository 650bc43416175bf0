import tomllib

import numpy as np
import pytest
from thzbench.instruments.clock import VirtualClock
from thzbench.instruments.sr830 import SR830
from thzbench.instruments.synthesizers import Agilent8257D, AnritsuMG3692C
from thzbench.sim_backends.raster_bench import SimulatedRasterBench

SOURCE_HZ = 0.4e12 / 36


class Rig:
    """A simulated bench with an even scene, and drivers connected to it on demand."""

    def __init__(self, power=1e-2, **arguments):
        self.clock = VirtualClock()
        self.bench = SimulatedRasterBench(self.clock, **arguments)
        self.device = self.bench.lock_in
        self.wire = self.bench.wires["lock_in"]
        self.light(power)

    def light(self, power):
        self.bench.set_scene(np.full((3, 3), power), 100.0)

    def connect(self, driver, name, **options):
        table = tomllib.loads(self.bench.bench_text)[name] | options
        del table["driver"]
        return driver(name, driver.options_type(**table), self.bench.links)

    def switch_on(self, oscillator_hz=SOURCE_HZ - 1e9 / 36, **source_options):
        self.source = self.connect(Agilent8257D, "source", **source_options)
        self.oscillator = self.connect(AnritsuMG3692C, "oscillator")
        for synthesizer, hertz in ((self.source, SOURCE_HZ), (self.oscillator, oscillator_hz)):
            synthesizer.set_frequency(hertz)
            synthesizer.set_output(True)
        return self

    def lock_in(self, **options):
        return self.connect(SR830, "lock_in", **options)

    def tell(self, command):
        """Talk to the lock-in behind the driver's back."""
        return self.device.receive(command.encode() + b"\n", self.clock.now_s())

    def record(self, name="lock_in"):
        """A list that fills with the messages that a device receives."""
        wire, messages = self.bench.wires[name], []
        receive = wire.receive
        wire.receive = lambda data, now_s: messages.append(data.decode()) or receive(data, now_s)
        return messages


@pytest.fixture
def make_rig():
    return Rig


@pytest.fixture(params=["gpib", "rs232"])
def rig(request):
    return Rig(serial_lock_in=request.param == "rs232").switch_on()
