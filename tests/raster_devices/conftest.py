import tomllib
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates
from thzbench.acquisition.bench_file import parse_bench_file
from thzbench.analysis.raster_maps import measured_map
from thzbench.instruments.clock import VirtualClock
from thzbench.instruments.errors import InstrumentError
from thzbench.instruments.sr830 import SR830
from thzbench.instruments.synthesizers import Agilent8257D, AnritsuMG3692C
from thzbench.sim_backends.raster_bench import SimulatedRasterBench
from thzbench.sim_backends.raster_optics import RasterSimulation
from thzbench.sim_backends.truth import parse_truth
from thzbench.storage.calibrations import Calibration
from thzbench.storage.raster_runs import read_raster
from thzbench.workflows.scanning import scan
from thzbench.workflows.station import Station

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


@cache
def speckle():
    random = np.random.default_rng(1)
    power = sum(gaussian_filter(random.normal(size=(301, 301)), 5) ** 2 for _ in range(4))
    return 1e-2 * power / power.max()


class FixedScene(RasterSimulation):
    def mount(self, design, specimen):
        pass


class Speckled:
    """A simulated bench that looks at seeded speckle, whose true power is known everywhere."""

    PITCH_MM = 0.2
    calibration = Calibration(0.1125, floor_v=0.034, ceiling_v=0.72, simulated=True)

    def __init__(self, sim=(), edit=lambda text: text, play_mm=0.02):
        self.simulation = FixedScene(VirtualClock(), parse_truth(sim))
        self.simulation._play_mm = play_mm
        self.simulation.power_up_stages((50.0, 50.0), homed=False)
        self.scene = speckle().copy()
        self.simulation.set_scene(self.scene, self.PITCH_MM)
        stage = f"home_speed_mm_per_s = 5\nbacklash_mm = {max(play_mm, 0.1)}\nbay ="
        text = self.simulation.bench_text.replace("bay =", stage)
        self.station = Station(parse_bench_file(edit(text)), self.simulation.links, self.simulation)

    def scan(self, path, **options):
        return scan(self.station, path, calibration=self.calibration, **options)

    def misfit(self, path, mirror_x=False, **options):
        """Each finished point's error, as a share of the map's peak, after the best single gain."""
        measured = measured_map(read_raster(path), **options)
        x_mm, y_mm = np.meshgrid(measured.x_mm * (-1 if mirror_x else 1), measured.y_mm)
        across_mm = np.linspace(-0.45, 0.45, 10)[:, None, None] * measured.smear_x_mm
        where = np.broadcast_arrays(y_mm, x_mm + across_mm)
        truth = map_coordinates(self.scene, np.array(where) / self.PITCH_MM + 150).mean(axis=0)
        done = np.isfinite(measured.power)
        power, truth = measured.power[done], truth[done]
        return (power * truth.sum() / power.sum() - truth) / self.scene.max()


@pytest.fixture
def speckled():
    benches = []

    def make(*arguments, **options):
        benches.append(Speckled(*arguments, **options))
        return benches[-1]

    yield make
    for bench in benches:
        with suppress(InstrumentError):
            bench.station.close()
