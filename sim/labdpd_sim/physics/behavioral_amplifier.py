"""An amplifier whose RF behavior is a caller's function, such as a model that was fitted to a real device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labdpd_sim.physics.amplifiers import CLASS_J, OperatingConditions
from labdpd_sim.physics.arrays import Envelope, Float32Array, Samples
from labdpd_sim.physics.converters import generate_noise
from labdpd_sim.physics.decibels import convert_db_to_amplitude, convert_db_to_power
from labdpd_sim.physics.periodic_signal import PeriodicSignal

# The function is not periodic, so its input is extended circularly. Its memory must be shorter than this.
_PADDING_SAMPLES = 2048
# The nominal operating point of `CLASS_J`.
_CLASS_J_DRIVE_DBM = -20.0
_CLASS_J_OUTPUT_DBM = 31.0
# The gain is calibrated with noise in 1/16 of the sample rate, which lies within the band of a typical training signal.
_CALIBRATION_BIN_COUNT = 1024
_CALIBRATION_SAMPLE_COUNT = 16384


@dataclass(frozen=True, kw_only=True)
class BehavioralAmplifier:
    """An `Amplifier` whose output is independent of bias, and whose drain current is that of the class J, scaled.

    The attributes are those of `labdpd_sim.config.BehavioralAmplifierConfig`.
    """

    function: Callable[[Samples], Samples]
    sample_rate_hz: float | None
    input_rms: float
    output_power_dbm: float
    gain_db: float
    saturated_power_dbm: float
    max_input_peak_dbm: float

    def amplify(self, drive: PeriodicSignal, conditions: OperatingConditions) -> PeriodicSignal:
        """Return the function's output, scaled to the nominal gain and clipped at the saturated power.

        Raises:
            ValueError: If the function's output has another shape than its input, is not finite, or is zero.
        """
        sample_rate_hz = self.sample_rate_hz or drive.sample_rate_hz
        samples = drive.resample_period(max(1, round(sample_rate_hz * drive.period_s))).to_samples()
        output = self._evaluate_function(samples / np.float32(self._nominal_drive_rms)) * np.float32(self._output_scale)
        peak_limit = convert_db_to_amplitude(self.saturated_power_dbm)
        clipped = output * (peak_limit / np.maximum(np.abs(output), peak_limit))
        return PeriodicSignal.from_samples(clipped, drive.period_s)

    def compute_drain_current_a(self, amplitudes: Float32Array, conditions: OperatingConditions) -> float:
        """Return the class J's quiescent current plus its drive-dependent current, scaled by the output power."""
        quiescent_a = CLASS_J.compute_drain_current_a(np.zeros(1, np.float32), conditions)
        driven_a = CLASS_J.compute_drain_current_a(amplitudes * self._class_j_drive_scale, conditions)
        return quiescent_a + self._class_j_power_ratio * (driven_a - quiescent_a)

    def compute_output_power_w(self, amplitudes: Float32Array, conditions: OperatingConditions) -> float:
        """Return the class J's output power, scaled like its current."""
        class_j_power_w = CLASS_J.compute_output_power_w(amplitudes * self._class_j_drive_scale, conditions)
        return self._class_j_power_ratio * class_j_power_w

    @property
    def _class_j_drive_scale(self) -> np.float32:
        return np.float32(convert_db_to_amplitude(_CLASS_J_DRIVE_DBM) / self._nominal_drive_rms)

    @property
    def _class_j_power_ratio(self) -> float:
        return convert_db_to_power(self.output_power_dbm - _CLASS_J_OUTPUT_DBM)

    @property
    def _nominal_drive_rms(self) -> float:
        return convert_db_to_amplitude(self.output_power_dbm - self.gain_db)

    @cached_property
    def _output_scale(self) -> float:
        """The factor that gives `output_power_dbm` for narrowband noise at the nominal drive."""
        white_noise = generate_noise(1, _CALIBRATION_BIN_COUNT, np.random.default_rng(0))
        noise = PeriodicSignal.from_samples(white_noise, 1).resample_period(_CALIBRATION_SAMPLE_COUNT)
        output = self._evaluate_function(noise.apply_gain(noise.power_mw**-0.5).to_samples())
        output_power = np.mean(np.abs(output) ** 2)
        if not output_power:
            raise ValueError("The behavioral amplifier's `function` returns only zeros, so its gain cannot be set.")
        return float(np.sqrt(convert_db_to_power(self.output_power_dbm) / output_power))

    def _evaluate_function(self, normalized_drive: Envelope) -> Envelope:
        """Return the function's output for one period, whose RMS value is 1 at the nominal drive."""
        padded = np.pad(normalized_drive.astype(np.complex128) * self.input_rms, _PADDING_SAMPLES, mode="wrap")
        output = np.asarray(self.function(padded), np.complex64)
        if output.shape != padded.shape:
            raise ValueError(
                f"The behavioral amplifier's `function` returned shape {output.shape} for an input of shape "
                f"{padded.shape}. It must return one sample for each input sample."
            )
        if not np.isfinite(output).all():
            raise ValueError("The behavioral amplifier's `function` returned NaN or infinity. It must stay finite.")
        return output[_PADDING_SAMPLES:-_PADDING_SAMPLES]
