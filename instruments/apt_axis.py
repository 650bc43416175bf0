"""Thorlabs stages on APT controllers: the NRT100 stepper and the DDS220 direct drive."""

from .apt_bay import Profile
from .apt_motion import AptAxis
from .apt_options import DDS220Options, NRT100Options


class NRT100(AptAxis):
    """A 100 mm stepper stage on a BSC10x or BSC20x. It has no encoder."""

    options_type = NRT100Options
    options: NRT100Options
    stage_length_mm = 100.0
    has_encoder = False

    def _stage_profile(self) -> Profile:
        return {
            "limswitchparams": {
                "cw_hardlimit": 2,  # Closes on contact.
                "ccw_hardlimit": 2,
                "soft_limit_mode": 1,  # Off.
            },
            "homeparams": {
                "home_dir": 2,  # Reverse.
                "limit_switch": 1,  # The reverse one.
                "home_velocity": round(self.options.home_speed_mm_per_s * self._scale.speed),
                "offset_distance": round(0.1 * self._scale.position),
            },
            "powerparams": {
                "rest_factor": self.options.resting_power_percent,
                "move_factor": self.options.moving_power_percent,
            },
        }

    def _plain_ramps(self) -> Profile:
        return {"bowindex": {"bow_index": 0}} if self.options.controller == "BSC20x" else {}


class DDS220(AptAxis):
    """A 220 mm direct-drive stage on a BBD10x or BBD20x, which reads its limits from the stage."""

    options_type = DDS220Options
    stage_length_mm = 220.0
    has_encoder = True

    def _stage_profile(self) -> Profile:
        speed = round(self.options.home_speed_mm_per_s * self._scale.speed)
        return {"homeparams": {"home_velocity": speed}}

    def _plain_ramps(self) -> Profile:
        return {"profilemodeparams": {"mode": 0}}
