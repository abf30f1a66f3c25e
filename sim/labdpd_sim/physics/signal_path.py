"""The RF path from the generator through the amplifier to the analyzer, with its faults and damage limits."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from labdpd_sim.faults import FaultSchedule
from labdpd_sim.impairments import Impairments, Oscillation
from labdpd_sim.physics.amplifiers import Amplifier, OperatingConditions
from labdpd_sim.physics.arrays import Float32Array
from labdpd_sim.physics.bias_network import BiasNetwork
from labdpd_sim.physics.cable import Cable
from labdpd_sim.physics.converters import reconstruct_signal
from labdpd_sim.physics.decibels import convert_amplitude_to_db, convert_db_to_amplitude
from labdpd_sim.physics.heat_sink import HeatSink
from labdpd_sim.physics.instrument_errors import apply_generator_errors
from labdpd_sim.physics.periodic_signal import PeriodicSignal
from labdpd_sim.physics.rf_source import RfSource, SourceState, Waveform
from labdpd_sim.physics.trapping import apply_trapping
from labdpd_sim.physics.truth import AmplifierTruth, TruthLog
from labdpd_sim.physics.violations import SafetyViolation, ViolationCode, ViolationLog

# The maximum safe average input of the N9030A.
ANALYZER_DAMAGE_DBM = 30.0
# Within the analysis bandwidth of any supported signal, and distinct from carrier leakage.
OSCILLATION_OFFSET_HZ = 1e6

# Assumed to be harmless to an amplifier without bias.
_MAX_UNBIASED_DRIVE_DBM = -70.0
# Rounding of the samples to 16 bits and of the level command can exceed a limit that the client observed.
_OVERDRIVE_TOLERANCE_DB = 0.02
# Bounds how far a raised drain voltage can lift the output above the rated saturated power.
_SATURATED_POWER_MARGIN_DB = 10.0
# The `drift` fault heats the heat sink exponentially. Captures are its time base.
_DRIFT_FINAL_RISE_K = 60.0
_DRIFT_TIME_CONSTANT_CAPTURES = 40

_IDLE_BIN_COUNT = 16
_SILENCE = PeriodicSignal(np.zeros(_IDLE_BIN_COUNT, np.complex64), 1e-6)


@dataclass(frozen=True)
class _Drive:
    """The amplifier's input, excluding the cable's frequency response. `full_scale_amplitude` is in sqrt(mW)."""

    waveform: Waveform
    clock_hz: float
    carrier_hz: float
    full_scale_amplitude: float
    passband_ratio: float | None


class SignalPath:
    """The hardware between the generator's output and the analyzer's input.

    Attributes:
        source: The generator.
        violation_log: The conditions that would have damaged the amplifier or the analyzer.
        highest_input_peak_dbm: The highest peak power that has reached the amplifier's input.
        impairments: The impairments of the instruments and the amplifier.
        truth_log: The truth of the last `truth_capacity` captures.
    """

    def __init__(  # noqa: PLR0913 - one keyword argument per component
        self,
        *,
        source: RfSource,
        input_cable: Cable,
        amplifier: Amplifier,
        output_cable: Cable,
        bias: BiasNetwork,
        faults: FaultSchedule,
        impairments: Impairments,
        truth_capacity: int,
    ) -> None:
        self.impairments = impairments
        self.truth_log = TruthLog[AmplifierTruth | None](truth_capacity)
        self.source = source
        self.violation_log = ViolationLog()
        self.highest_input_peak_dbm = -math.inf
        self._input_cable = input_cable
        self._amplifier = amplifier
        self._output_cable = output_cable
        self._bias = bias
        self._faults = faults
        self._heat_sink = HeatSink(impairments.self_heating) if impairments.self_heating else None
        self._previous_pulse_count = 0
        self._was_driven = False
        self._last_waveform: Waveform | None = None
        # Every message updates the operating point, but few change the drive or the conditions.
        self._cached_output: tuple[object, PeriodicSignal] | None = None
        self._get_drain_current_a = lru_cache(maxsize=32)(self._compute_drain_current_a)
        self._get_output_power_w = lru_cache(maxsize=1)(self._compute_output_power_w)

    @property
    def temperature_rise_k(self) -> float:
        """The temperature of the heat sink relative to nominal, from self-heating and the `drift` fault."""
        return self._compute_drift_rise_k() + (self._heat_sink.temperature_rise_k if self._heat_sink else 0.0)

    def integrate_heating(self, time_s: float) -> None:
        """Heat the amplifier until `time_s` by its DC power minus its RF output, as they were since the last call."""
        if not self._heat_sink:
            return
        bias, source = self._bias, self.source.get_source_state()
        dissipation_w = bias.drain_v * bias.drain_a
        if bias.is_biased and (drive := self._get_drive(source)):
            conditions = self._get_conditions(bias.gate_offset_v, bias.drain_v, source.carrier_hz)
            dissipation_w -= self._get_output_power_w(drive, conditions)
        self._heat_sink.integrate_until(time_s, max(dissipation_w, 0.0))

    def compute_analyzer_input(self) -> PeriodicSignal:
        """Return the signal at the analyzer's connector, relative to the generator's carrier frequency."""
        if not self._is_amplifying:
            return _SILENCE
        source = self.source.get_source_state()
        if drive := self._get_drive(source):
            conditions = self._get_conditions(self._bias.gate_offset_v, self._bias.drain_v, source.carrier_hz)
            return self._get_output(drive, conditions, self._get_gain_drift_db() - self._get_output_loss_db())
        if oscillation := self._get_oscillation():
            output = self._compute_oscillation(oscillation, source.carrier_hz)
            return output.apply_gain(convert_db_to_amplitude(-self._get_output_loss_db()))
        return _SILENCE

    def compute_amplifier_output(self) -> PeriodicSignal:
        """Return the signal at the amplifier's output, where the path to a power sensor begins."""
        source = self.source.get_source_state()
        if self._output_cable.response and self._is_amplifying and (drive := self._get_drive(source)):
            conditions = self._get_conditions(self._bias.gate_offset_v, self._bias.drain_v, source.carrier_hz)
            _, output = self._compute_amplifier_signals(drive, conditions)
            return output.apply_gain(convert_db_to_amplitude(self._get_gain_drift_db()))
        # Removing a flat loss reuses the cached signal.
        return self.compute_analyzer_input().apply_gain(convert_db_to_amplitude(self._get_output_loss_db()))

    def freeze_truth(self) -> Callable[[], AmplifierTruth | None]:
        """Return a function that computes the present truth, or None if no drive is amplified, at any later time."""
        source = self.source.get_source_state()
        drive = self._get_drive(source)
        if not drive or not self._is_amplifying:
            return lambda: None
        conditions = self._get_conditions(self._bias.gate_offset_v, self._bias.drain_v, source.carrier_hz)
        gain = convert_db_to_amplitude(self._get_gain_drift_db())

        def compute_truth() -> AmplifierTruth:
            amplifier_input, output = self._compute_amplifier_signals(drive, conditions)
            return AmplifierTruth.from_signals(amplifier_input, output.apply_gain(gain))

        return compute_truth

    def record_truth(self) -> None:
        """Append the present truth to `truth_log`."""
        self.truth_log.record_capture(self.freeze_truth())

    def update_operating_point(self) -> None:
        """Solve for the bias at the present drive, and log the violations of the resulting state."""
        source = self.source.get_source_state()
        drive = self._get_drive(source)
        if source.waveform is not self._last_waveform:
            # The keys of the caches would keep the samples of earlier waveforms in memory.
            self._get_drain_current_a.cache_clear()
            self._get_output_power_w.cache_clear()
            self._last_waveform, self._cached_output = source.waveform, None

        def compute_current_a(gate_offset_v: float, drain_v: float) -> float:
            return self._get_drain_current_a(drive, self._get_conditions(gate_offset_v, drain_v, source.carrier_hz))

        fault_current_limit_a = self._faults.trigger_fault_size("current_limit") or math.inf
        violations = self._bias.update_operating_point(compute_current_a, fault_current_limit_a)
        if drive:
            violations += self._check_drive(drive, source)
        violations += self._check_analyzer_power(source.carrier_hz)
        self._was_driven = drive is not None
        self._previous_pulse_count = source.leveling_pulse_count
        self.violation_log.update_active(violations)

    @property
    def _is_amplifying(self) -> bool:
        return self._bias.is_biased and not self._bias.is_drain_tripped

    def _check_drive(self, drive: _Drive, source: SourceState) -> Iterator[SafetyViolation]:
        full_scale = drive.full_scale_amplitude * self._input_cable.compute_response_magnitude(source.carrier_hz)
        has_pulsed = source.leveling_pulse_count > self._previous_pulse_count
        relative_peak = max(drive.waveform.peak, 1.0) if has_pulsed else drive.waveform.peak
        peak_dbm = convert_amplitude_to_db(full_scale * relative_peak)
        self.highest_input_peak_dbm = max(self.highest_input_peak_dbm, peak_dbm)
        if peak_dbm > self._amplifier.max_input_peak_dbm + _OVERDRIVE_TOLERANCE_DB:
            yield SafetyViolation(
                ViolationCode.OVERDRIVE,
                f"Overdrive: {'a leveling pulse' if has_pulsed else 'a peak'} of {peak_dbm:+.2f} dBm reached the "
                f"amplifier, which is rated for {self._amplifier.max_input_peak_dbm:+.2f} dBm.",
            )
        # A client can neither switch off an unreachable generator nor anticipate a supply's protection.
        is_unavoidable = self._was_driven and (self._faults.is_unreachable("generator") or self._bias.is_drain_tripped)
        mean_dbm = convert_amplitude_to_db(full_scale * drive.waveform.rms)
        if mean_dbm > _MAX_UNBIASED_DRIVE_DBM and not self._bias.is_biased and not is_unavoidable:
            yield SafetyViolation(
                ViolationCode.RF_WITHOUT_BIAS,
                f"RF without bias: {mean_dbm:+.1f} dBm reached the amplifier with its gate at "
                f"{self._bias.gate_v:z.2f} V and its drain at {self._bias.drain_v:z.1f} V.",
            )

    def _check_analyzer_power(self, carrier_hz: float) -> Iterator[SafetyViolation]:
        response_db = convert_amplitude_to_db(self._output_cable.compute_response_magnitude(carrier_hz))
        path_gain_db = response_db - self._get_output_loss_db()
        max_output_dbm = self._amplifier.saturated_power_dbm + _SATURATED_POWER_MARGIN_DB + self._get_gain_drift_db()
        if max_output_dbm + path_gain_db < ANALYZER_DAMAGE_DBM:
            return  # no output can damage the analyzer, so skip computing it
        power_dbm = convert_amplitude_to_db(self.compute_analyzer_input().power_mw ** 0.5)
        if power_dbm > ANALYZER_DAMAGE_DBM:
            yield SafetyViolation(
                ViolationCode.ANALYZER_OVERPOWER,
                f"Analyzer overpower: {power_dbm:+.1f} dBm reached the analyzer, which is rated for "
                f"{ANALYZER_DAMAGE_DBM:+.0f} dBm.",
            )

    def _get_drive(self, source: SourceState) -> _Drive | None:
        if source.waveform is None:
            return None
        loss_db = self._input_cable.loss_db + self._faults.trigger_fault_size("pulled_cable", "generator")
        full_scale_amplitude = convert_db_to_amplitude(source.full_scale_dbm - loss_db)
        return _Drive(source.waveform, source.clock_hz, source.carrier_hz, full_scale_amplitude, source.passband_ratio)

    def _get_output_loss_db(self) -> float:
        loss_db = self._output_cable.loss_db
        missing_pad_db = min(loss_db, self._faults.trigger_fault_size("missing_pad"))
        return loss_db - missing_pad_db + self._faults.trigger_fault_size("pulled_cable", "analyzer")

    def _get_conditions(self, gate_offset_v: float, drain_v: float, carrier_hz: float) -> OperatingConditions:
        return OperatingConditions(
            gate_offset_v=gate_offset_v,
            drain_v=drain_v,
            carrier_hz=carrier_hz,
            temperature_rise_k=self.temperature_rise_k,
        )

    def _compute_drift_rise_k(self) -> float:
        drift = self._faults.trigger_fault("drift")
        if not drift:
            return 0.0
        elapsed_captures = self._faults.capture_count + 1 - drift.first_capture
        final_rise_k = drift.effective_size * _DRIFT_FINAL_RISE_K
        return final_rise_k * -math.expm1(-elapsed_captures / _DRIFT_TIME_CONSTANT_CAPTURES)

    def _get_gain_drift_db(self) -> float:
        return self.impairments.gain_drift_db * self._faults.capture_count

    def _get_oscillation(self) -> Oscillation | None:
        if backoff_db := self._faults.trigger_fault_size("oscillation"):
            level_dbm = self._amplifier.saturated_power_dbm - backoff_db
            return Oscillation(offset_hz=OSCILLATION_OFFSET_HZ, level_dbm=level_dbm)
        return self.impairments.oscillation

    def _compute_amplifier_signals(
        self, drive: _Drive, conditions: OperatingConditions
    ) -> tuple[PeriodicSignal, PeriodicSignal]:
        """Return the amplifier's input and its output before the gain drift."""
        signal = reconstruct_signal(drive.waveform.samples, drive.clock_hz, drive.passband_ratio)
        signal = signal.apply_gain(drive.full_scale_amplitude)
        signal = apply_generator_errors(signal, self.impairments)
        signal = self._input_cable.apply_response(signal, drive.carrier_hz)
        output = self._amplifier.amplify(signal, conditions)
        if trapping := self.impairments.trapping:
            output = apply_trapping(output, trapping, self._amplifier.saturated_power_dbm)
        return signal, output

    def _get_output(self, drive: _Drive, conditions: OperatingConditions, gain_db: float) -> PeriodicSignal:
        """Return the amplifier's output after the output cable's response and `gain_db`."""
        key = (drive, conditions, gain_db)
        if self._cached_output is None or self._cached_output[0] != key:
            self._cached_output = None  # releases its memory before the computation
            _, output = self._compute_amplifier_signals(drive, conditions)
            output = self._output_cable.apply_response(output, drive.carrier_hz)
            self._cached_output = key, output.apply_gain(convert_db_to_amplitude(gain_db))
        return self._cached_output[1]

    def _compute_oscillation(self, oscillation: Oscillation, carrier_hz: float) -> PeriodicSignal:
        spectrum = np.zeros(_IDLE_BIN_COUNT, np.complex64)
        spectrum[1 if oscillation.offset_hz > 0 else -1] = convert_db_to_amplitude(oscillation.level_dbm)
        return self._output_cable.apply_response(PeriodicSignal(spectrum, 1 / abs(oscillation.offset_hz)), carrier_hz)

    def _compute_drain_current_a(self, drive: _Drive | None, conditions: OperatingConditions) -> float:
        if not drive:
            return self._amplifier.compute_drain_current_a(np.zeros(1, np.float32), conditions)
        return self._amplifier.compute_drain_current_a(self._compute_amplitudes(drive), conditions)

    def _compute_output_power_w(self, drive: _Drive, conditions: OperatingConditions) -> float:
        return self._amplifier.compute_output_power_w(self._compute_amplitudes(drive), conditions)

    def _compute_amplitudes(self, drive: _Drive) -> Float32Array:
        """Return equally probable amplitudes at the amplifier's input."""
        full_scale = drive.full_scale_amplitude * self._input_cable.compute_response_magnitude(drive.carrier_hz)
        return drive.waveform.amplitude_quantiles * np.float32(full_scale)
