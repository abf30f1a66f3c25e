"""The passive RF path between an instrument and the amplifier."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labdpd_sim.physics.arrays import Float64Array, Samples
from labdpd_sim.physics.periodic_signal import PeriodicSignal

type FrequencyResponse = Callable[[Float64Array], Samples]


@dataclass(frozen=True)
class Cable:
    """A cable with its attenuators.

    Attributes:
        loss_db: The frequency-independent loss. The methods exclude it, because faults modify it.
        response: The additional complex transmission as a function of RF frequency in Hz, or None if it is flat.
    """

    loss_db: float = 0.0
    response: FrequencyResponse | None = None

    def apply_response(self, signal: PeriodicSignal, carrier_hz: float) -> PeriodicSignal:
        """Return a signal at `carrier_hz` filtered by `response`."""
        response = self.response
        return signal.apply_response(lambda offsets_hz: response(carrier_hz + offsets_hz)) if response else signal

    def compute_response_magnitude(self, frequency_hz: float) -> float:
        """Return the linear magnitude of `response` at one RF frequency."""
        return float(abs(self.response(np.array([frequency_hz]))[0])) if self.response else 1.0
