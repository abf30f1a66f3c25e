"""The RF path from the amplifier's output to a power sensor, and the power that arrives in a time window."""

import numpy as np

from labdpd_sim.faults import FaultSchedule
from labdpd_sim.physics.cable import Cable
from labdpd_sim.physics.decibels import convert_db_to_power
from labdpd_sim.physics.signal_path import SignalPath
from labdpd_sim.physics.violations import SafetyViolation, ViolationCode, ViolationLog

_PERIOD_TOLERANCE = 1e-6  # a window this close to a whole number of periods needs no envelope


class SensorInput:
    """The connector of a power sensor.

    Args:
        signal_path: The amplifier.
        cable: The path from the amplifier's output.
        faults: The schedule, for `pulled_cable`.

    Attributes:
        violation_log: The conditions that would have damaged the sensor.
    """

    def __init__(self, signal_path: SignalPath, cable: Cable, faults: FaultSchedule) -> None:
        self.violation_log = ViolationLog()
        self._signal_path = signal_path
        self._cable = cable
        self._faults = faults

    @property
    def carrier_hz(self) -> float:
        """The frequency of the signal."""
        return self._signal_path.source.get_source_state().carrier_hz

    def compute_window_power_mw(self, duration_s: float, start_fraction: float) -> float:
        """Return the mean power in a window that starts at `start_fraction`, from 0 to 1, of the period."""
        signal = self._cable.apply_response(self._signal_path.compute_amplifier_output(), self.carrier_hz)
        period_count = duration_s / signal.period_s
        power_mw = signal.power_mw
        if abs(period_count - round(period_count)) > _PERIOD_TOLERANCE * period_count:
            envelope_mw = np.abs(signal.to_samples()) ** 2
            sample_count = len(envelope_mw)
            start = int(start_fraction * sample_count)
            stop = start + round(period_count % 1 * sample_count)
            segments = (envelope_mw[start:stop], envelope_mw[: max(stop - sample_count, 0)])
            remainder_mw = sum(segment.sum(dtype=float) for segment in segments) / sample_count
            power_mw = (int(period_count) * power_mw + remainder_mw) / period_count
        return float(power_mw) / convert_db_to_power(self._get_loss_db())

    def check_damage(self, damage_dbm: float, max_output_dbm: float) -> None:
        """Log a violation if the mean power exceeds `damage_dbm`. The amplifier never exceeds `max_output_dbm`."""
        violations = []
        path_gain = self._cable.compute_response_magnitude(self.carrier_hz) ** 2
        path_gain /= convert_db_to_power(self._get_loss_db())
        damage_mw = convert_db_to_power(damage_dbm)
        # The first condition saves computing the output.
        if (
            path_gain * convert_db_to_power(max_output_dbm) > damage_mw
            and path_gain * self._signal_path.compute_amplifier_output().power_mw > damage_mw
        ):
            message = f"Sensor overpower: the power sensor received more than its rating of {damage_dbm:+.0f} dBm."
            violations.append(SafetyViolation(ViolationCode.SENSOR_OVERPOWER, message))
        self.violation_log.update_active(violations)

    def _get_loss_db(self) -> float:
        return self._cable.loss_db + self._faults.trigger_fault_size("pulled_cable", "power_sensor")
