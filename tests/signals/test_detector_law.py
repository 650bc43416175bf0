import numpy as np
import pytest
from thzbench.signals.detector_law import fit_detector_law, linearise

ATTENUATION_DB = np.arange(0, 80, 10.0)


def detector_v(power_dbm):
    """A ZX47-60 by its data: -25 mV/dB between -60 and +5 dBm."""
    return 0.65 - 0.025 * np.minimum(10 * np.log10(10 ** (power_dbm / 10) + 1e-6), 5)


def lock_in_v(signal_dbm, attenuation_db, noise_dbm=-90.0):
    lit_dbm = 10 * np.log10(10 ** (signal_dbm / 10) + 10 ** (noise_dbm / 10))
    swing_v = detector_v(noise_dbm - attenuation_db) - detector_v(lit_dbm - attenuation_db)
    return np.sqrt(2) / np.pi * swing_v


@pytest.mark.parametrize(
    ("signal_dbm", "noise_dbm"), [(0, -90), (-25, -90), (12, -90), (22, -90), (0, -45), (0, -58)]
)
def test_the_fit_makes_readings_linear_in_power(signal_dbm, noise_dbm):
    law = fit_detector_law(ATTENUATION_DB, lock_in_v(signal_dbm, ATTENUATION_DB, noise_dbm))
    assert law.slope_v_per_decade == pytest.approx(0.1125, rel=0.02)
    dim, bright = linearise(lock_in_v(np.array([-30, -20]), 0, noise_dbm), law.slope_v_per_decade)
    assert bright / dim == pytest.approx(10, rel=0.05)


def test_a_saturated_reading_lies_above_the_ceiling_and_a_good_one_below():
    law = fit_detector_law(ATTENUATION_DB, lock_in_v(12, ATTENUATION_DB))
    assert lock_in_v(3, 0) < law.ceiling_v < lock_in_v(6, 0)
    assert lock_in_v(-65, 0) < law.floor_v < lock_in_v(-55, 0)


@pytest.mark.parametrize(
    ("reading_v", "cause"),
    [
        (np.full(8, 0.5), "was turned"),
        (lock_in_v(-48, ATTENUATION_DB), "brighter spot"),
        (lock_in_v(0, np.array([0, 10, 10, 30, 40, 50, 60, 70])), "missed"),
        (lock_in_v(0, np.array([0, 10, 20, 40, 40, 50, 60, 70])), "missed|brighter"),
        (10 ** (-ATTENUATION_DB / 10), "linear"),
    ],
    ids=["never turned", "too dim", "one late", "one early", "linear detector"],
)
def test_a_sweep_that_cannot_be_trusted_is_refused(reading_v, cause):
    with pytest.raises(ValueError, match=cause):
        fit_detector_law(ATTENUATION_DB, reading_v)
