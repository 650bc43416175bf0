"""The logarithmic detector behind the lock-in, and its calibration by an attenuator.

Chopping makes the detector alternate between two levels, so the lock-in reads
R = k·log10(1 + gS / (gN + F)) for signal S, amplifier noise N, attenuator transmission g and the
detector's floor F. At any fixed g, S is proportional to 10^(R/k) - 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import least_squares

MIN_SETTINGS = 4
# A step attenuator is good to about 3 % of its setting, which is 2 dB at the far end.
MAX_RESIDUAL_DB = 2.0


def linearise(reading_v: ArrayLike, slope_v_per_decade: float) -> NDArray[np.float64]:
    """Power, in units of the receiver's noise. An infinite slope is a linear detector."""
    reading = np.asarray(reading_v, dtype=float)
    if np.isinf(slope_v_per_decade):
        return reading
    return np.asarray(np.expm1(reading * np.log(10) / slope_v_per_decade))


@dataclass(frozen=True)
class DetectorLaw:
    slope_v_per_decade: float
    floor_v: float
    ceiling_v: float
    residual_db: float


def fit_detector_law(attenuation_db: ArrayLike, reading_v: ArrayLike) -> DetectorLaw:
    """Fit k to readings of one bright spot through rising attenuation."""
    attenuation, reading = np.asarray(attenuation_db, float), np.asarray(reading_v, float)
    falls = -np.diff(reading) / np.diff(attenuation) * 10
    steepest = float(falls.max())
    if steepest <= 0 or reading[-1] > 0.7 * reading[0]:
        raise ValueError(
            "The reading hardly fell as the attenuation rose. Check that the detector sits on a "
            "bright spot and that the attenuator was turned at each prompt."
        )
    # Saturation, or the amplifier's noise, flattens the top. It says nothing about k.
    first = int(np.argmax(falls > 0.9 * steepest))
    used = slice(first, None)
    if reading[used].size < MIN_SETTINGS or reading[first] < 2 * steepest:
        raise ValueError(
            "Too little of the sweep lies between saturation and the noise floor. Calibrate on a "
            "brighter spot, such as the open beam, with at least 20 dB to spare."
        )

    def misfit_v(parameters: NDArray[np.float64]) -> NDArray[np.float64]:
        slope, signal_db = parameters
        law = slope * np.log10(1 + 10 ** ((signal_db - attenuation[used]) / 10))
        return np.asarray(law - reading[used])

    start = [steepest, attenuation[first] + 10 * reading[first] / steepest]
    fit = least_squares(misfit_v, start, x_scale=start)
    slope = float(fit.x[0])
    residual_db = float(10 * np.sqrt(np.mean(fit.fun**2)) / slope)
    if not 0 <= residual_db < MAX_RESIDUAL_DB:
        raise ValueError(
            f"The sweep is {residual_db:.1f} dB off a logarithmic law. Was a setting skipped? For "
            'a detector that is linear in power, set response = "linear" in the bench file.'
        )
    # With no flat top in sight, trust the law for 3 dB more.
    ceiling_v = reading[0] - 0.05 * slope if first else reading[0] + 0.3 * slope
    # The floor is where the signal equals the receiver's noise.
    return DetectorLaw(slope, slope * float(np.log10(2)), float(ceiling_v), residual_db)
