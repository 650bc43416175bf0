"""The role of a lock-in that streams its samples, as sweeps of a delay line need."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .roles import LockIn, ReadingFlag


@dataclass(frozen=True, eq=False)
class Stream:
    """Evenly spaced samples with none missing. The flags cover them all.

    Attributes:
        signal_v: X + iY, rms.
        trigger: The level at the trigger input, which is not filtered.
        aux_v: The auxiliary input, which is not filtered either.
    """

    signal_v: NDArray[np.complex128]
    trigger: NDArray[np.bool_]
    aux_v: NDArray[np.float64]
    flags: ReadingFlag


@dataclass(frozen=True)
class Demodulation:
    """The output filter, which is ``order`` equal poles, and the rates around it."""

    time_constant_s: float
    order: int
    sample_rate_hz: float
    reference_hz: float


class StreamingLockIn(LockIn):
    """A lock-in that streams. Lost samples are a ``TransientError``."""

    @property
    @abstractmethod
    def demodulation(self) -> Demodulation:
        """As last read back from the device."""

    @abstractmethod
    def set_time_constant(self, time_constant_s: float) -> None: ...

    @abstractmethod
    def start_stream(self) -> None:
        """Drop any earlier stream, and return once samples are arriving."""

    @abstractmethod
    def gather(self, duration_s: float) -> None:
        """Spend this long taking in samples, so that no buffer on the way overflows."""

    @abstractmethod
    def finish_stream(self) -> Stream:
        """Wait for the samples that were taken up to now, and end the stream."""
