"""The slow self-heating of an amplifier's package and heat sink."""

import math

from labdpd_sim.impairments import SelfHeating

# A step changes the gain by about 0.001 dB. Without steps, every message would evaluate the amplifier again.
_TEMPERATURE_STEP_K = 0.05


class HeatSink:
    """A Foster network that starts cold. Its stages share the thermal resistance R equally.

    The rise of each of N stages obeys tau dT/dt = P R / N - T, for the dissipated power P.
    """

    def __init__(self, parameters: SelfHeating) -> None:
        self._parameters = parameters
        self._stage_rises_k = [0.0] * len(parameters.time_constants_s)
        self._time_s = 0.0

    @property
    def temperature_rise_k(self) -> float:
        """The sum of all stages."""
        return _TEMPERATURE_STEP_K * round(sum(self._stage_rises_k) / _TEMPERATURE_STEP_K)

    def integrate_until(self, time_s: float, dissipation_w: float) -> None:
        """Advance to `time_s`, with a constant dissipation since the previous call."""
        duration_s, self._time_s = time_s - self._time_s, time_s
        final_rise_k = dissipation_w * self._parameters.thermal_resistance_k_per_w / len(self._stage_rises_k)
        self._stage_rises_k = [
            final_rise_k + (rise_k - final_rise_k) * math.exp(-duration_s / time_constant_s)
            for rise_k, time_constant_s in zip(self._stage_rises_k, self._parameters.time_constants_s, strict=True)
        ]
