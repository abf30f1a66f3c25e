"""Physical envelope models of power amplifiers, including their preamplifiers.

The signal passes two preamplifiers, the input matching network, the transistor, the limit that the drain voltage sets
on its swing, and the output matching network. The envelope's supply current modulates the drain voltage through the
bias feed and heats the channel, which causes the long-term memory.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from labdpd_sim.physics.arrays import Envelope, Float32Array, Float64Array, iterate_blocks
from labdpd_sim.physics.decibels import convert_db_to_amplitude
from labdpd_sim.physics.periodic_signal import PeriodicSignal, compute_phasor, filter_real_in_place
from labdpd_sim.physics.transistor import Transistor

NOMINAL_DRAIN_V = 28.0

# Keeps distortion up to the fifth order from aliasing into the drive's band.
_OVERSAMPLING_FACTOR = 3
# Regularization of divisions by an amplitude in sqrt(mW), a voltage swing, or the drain's headroom.
_MIN_AMPLITUDE = 1e-12
_MIN_SWING_V = 1e-6
_MIN_HEADROOM_V = 1e-3

# The physical constants below are assumed values, not measurements of a device.
_PREAMPLIFIER_COUNT = 2
_PREAMPLIFIER_GAIN = convert_db_to_amplitude(18)
_PREAMPLIFIER_SATURATED_AMPLITUDE = convert_db_to_amplitude(39)
_KNEE_V = 2.0
_GATE_CAPACITANCE_MIDPOINT_V = 2.0

_THERMAL_RESISTANCE_K_PER_W = 4.0
_THERMAL_TIME_CONSTANT_S = 20e-6
_GAIN_DRIFT_PER_K = -1e-3
_GATE_DRIFT_V_PER_K = -1.2e-3
_AM_PM_DRIFT_PER_K = 2e-3

# The slope of the detuning against ln(frequency), and the relative changes at full detuning.
_DETUNING_SLOPE = 5
_DETUNED_AM_PM_CHANGE = 0.2
_DETUNED_INPUT_AMPLITUDE_LOSS = 0.06
_DETUNED_OUTPUT_POWER_LOSS = 0.15


@dataclass(frozen=True, kw_only=True)
class OperatingConditions:
    """The bias, frequency and temperature of an amplifier. The defaults are nominal.

    Attributes:
        gate_offset_v: The gate voltage, relative to the one that gives 50 mA.
        drain_v: The drain supply voltage.
        carrier_hz: The carrier frequency, or None for the amplifier's band center.
        temperature_rise_k: The temperature of the heat sink, relative to nominal.
    """

    gate_offset_v: float = 0.0
    drain_v: float = NOMINAL_DRAIN_V
    carrier_hz: float | None = None
    temperature_rise_k: float = 0.0


class Amplifier(Protocol):
    """A simulated device under test. Signals and amplitudes are in sqrt(mW)."""

    @property
    def saturated_power_dbm(self) -> float:
        """The rated maximum output power."""

    @property
    def max_input_peak_dbm(self) -> float:
        """The highest peak input power that does no damage."""

    def amplify(self, drive: PeriodicSignal, conditions: OperatingConditions) -> PeriodicSignal:
        """Return the steady-state output for a periodic drive."""

    def compute_drain_current_a(self, amplitudes: Float32Array, conditions: OperatingConditions) -> float:
        """Return the mean drain current for a drive with these equally probable amplitudes, shape (N,)."""

    def compute_output_power_w(self, amplitudes: Float32Array, conditions: OperatingConditions) -> float:
        """Return the mean RF output power for a drive with these equally probable amplitudes, shape (N,)."""


@dataclass(frozen=True, kw_only=True)
class MatchingNetwork:
    """A single resonance, H(f) = (1 - j f0 / B) / (1 + j (f - f0) / B), which has unity gain at the carrier.

    Attributes:
        half_bandwidth_hz: B, half the 3 dB bandwidth.
        offset_hz: f0, the resonance's offset from the carrier.
    """

    half_bandwidth_hz: float
    offset_hz: float

    def filter_signal(self, signal: PeriodicSignal, *, overwrite: bool = False) -> PeriodicSignal:
        """Return the signal filtered by H(f). `overwrite` reuses its memory."""
        return signal.apply_response(self._compute_response, overwrite=overwrite)

    def _compute_response(self, frequencies_hz: Float64Array) -> ArrayLike:
        normalized_offsets = ((frequencies_hz - self.offset_hz) / self.half_bandwidth_hz).astype(np.float32)
        return (1 - 1j * self.offset_hz / self.half_bandwidth_hz) / (1 + 1j * normalized_offsets)


class _TransistorOutput(NamedTuple):
    """The supply current, and the load voltages that the main and peaking currents would cause without a limit."""

    dc_current_a: Float32Array
    main_swing_v: Float32Array
    peaking_swing_v: Float32Array | None


@dataclass(frozen=True, kw_only=True)
class PhysicalAmplifier:
    """A single-ended or Doherty amplifier. It implements `Amplifier`.

    Attributes:
        band_center_hz: The carrier frequency to which the amplifier is tuned.
        transistor: The main transistor, and the peaking transistor of a Doherty amplifier.
        gate_v_per_sqrt_mw: The RF gate voltage per unit of preamplifier output.
        load_ohm: The load resistance at the fundamental.
        input_match: The input matching network.
        output_match: The output matching network.
        gate_phase_rad: The AM/PM of the gate capacitance at large drive.
        drain_phase_rad: The scale of the AM/PM of the drain capacitance, which is proportional to the output swing.
        feed_resistance_ohm: R in the bias feed impedance Z(f) = (R + j 2 pi f L) / (1 + j f / fc).
        feed_inductance_h: L.
        feed_corner_hz: fc.
        peaking_gate_offset_v: The class C bias of the peaking transistor relative to the main one, or None for a
            single-ended amplifier.
        saturated_power_dbm: The rated maximum output power.
        max_input_peak_dbm: The highest peak input power that does no damage.
    """

    band_center_hz: float
    transistor: Transistor
    gate_v_per_sqrt_mw: float
    load_ohm: float
    input_match: MatchingNetwork
    output_match: MatchingNetwork
    gate_phase_rad: float
    drain_phase_rad: float
    feed_resistance_ohm: float
    feed_inductance_h: float
    feed_corner_hz: float
    peaking_gate_offset_v: float | None = None
    saturated_power_dbm: float = 45.0
    max_input_peak_dbm: float = 0.0

    def amplify(self, drive: PeriodicSignal, conditions: OperatingConditions) -> PeriodicSignal:
        """Return the steady-state output for a periodic drive, at three times the drive's sample rate."""
        # One buffer passes through all stages, because a 100 MHz frame has 30 million samples at this rate.
        samples = drive.resample_period(_OVERSAMPLING_FACTOR * len(drive.spectrum)).to_samples(overwrite=True)
        for block in iterate_blocks(len(samples)):
            samples[block] = _preamplify(samples[block])
        signal = PeriodicSignal.from_samples(samples, drive.period_s, overwrite=True)
        samples = self.input_match.filter_signal(signal, overwrite=True).to_samples(overwrite=True)
        self._apply_transistor_in_place(samples, drive.period_s, conditions)
        signal = PeriodicSignal.from_samples(samples, drive.period_s, overwrite=True)
        return self.output_match.filter_signal(signal, overwrite=True)

    def compute_drain_current_a(self, amplitudes: Float32Array, conditions: OperatingConditions) -> float:
        """Return the mean drain current for equally probable drive amplitudes, neglecting memory effects."""
        unlimited, output_v = self._compute_static_output(amplitudes, conditions)
        compression = (output_v + _MIN_SWING_V) / (unlimited.main_swing_v + _MIN_SWING_V)
        return float(np.mean(unlimited.dc_current_a * compression) * np.tanh(conditions.drain_v / _KNEE_V))

    def compute_output_power_w(self, amplitudes: Float32Array, conditions: OperatingConditions) -> float:
        """Return the mean power into the load for equally probable drive amplitudes, neglecting memory effects."""
        _, output_v = self._compute_static_output(amplitudes, conditions)
        return float(np.mean(output_v**2)) / (2 * self.load_ohm)

    def _compute_static_output(
        self, amplitudes: Float32Array, conditions: OperatingConditions
    ) -> tuple[_TransistorOutput, Float32Array]:
        """Return the transistor's output and the load voltage at a constant drain voltage."""
        unlimited = self._compute_transistor_output(np.abs(_preamplify(amplitudes.astype(np.complex64))), conditions)
        drain_v = np.full_like(unlimited.main_swing_v, conditions.drain_v)
        return unlimited, _limit_swing(unlimited.main_swing_v, unlimited.peaking_swing_v, drain_v)

    def _compute_transistor_output(self, amplitude: Float32Array, conditions: OperatingConditions) -> _TransistorOutput:
        gate_offset_v = conditions.gate_offset_v + _GATE_DRIFT_V_PER_K * conditions.temperature_rise_k
        amplitude_ratio = 1 - _DETUNED_INPUT_AMPLITUDE_LOSS * self._compute_detuning(conditions) ** 2
        drive_v = amplitude * (self.gate_v_per_sqrt_mw * amplitude_ratio)
        load_ohm = self.load_ohm * (1 + _GAIN_DRIFT_PER_K * conditions.temperature_rise_k)
        main_dc_a, main_fundamental_a = self.transistor.compute_harmonics_a(gate_offset_v, drive_v)
        if self.peaking_gate_offset_v is None:
            return _TransistorOutput(main_dc_a, load_ohm * main_fundamental_a, None)
        # The peaking transistor gets twice the drive, so that its current catches up near saturation.
        peaking_dc_a, peaking_fundamental_a = self.transistor.compute_harmonics_a(
            gate_offset_v + self.peaking_gate_offset_v, 2 * drive_v
        )
        return _TransistorOutput(
            main_dc_a + peaking_dc_a, 2 * load_ohm * main_fundamental_a, 2 * load_ohm * peaking_fundamental_a
        )

    def _apply_transistor_in_place(self, samples: Envelope, period_s: float, conditions: OperatingConditions) -> None:
        """Replace one period of the gate signal by the signal before the output matching network."""
        feed_drop_v, channel_rise_k = self._compute_memory(samples, period_s, conditions)
        # An amplitude V across R delivers V^2 / (2 R) watts, which is 500 V^2 / R milliwatts.
        power_ratio = 1 - _DETUNED_OUTPUT_POWER_LOSS * self._compute_detuning(conditions) ** 2
        sqrt_mw_per_v = (500 / self.load_ohm * power_ratio) ** 0.5
        for block in iterate_blocks(len(samples)):
            amplitude = np.abs(samples[block])
            unlimited = self._compute_transistor_output(amplitude, conditions)
            drain_v = np.maximum(conditions.drain_v - feed_drop_v[block], 0)
            main_swing_v = unlimited.main_swing_v * (1 + _GAIN_DRIFT_PER_K * channel_rise_k[block])
            output_v = _limit_swing(main_swing_v, unlimited.peaking_swing_v, drain_v)
            samples[block] *= sqrt_mw_per_v * output_v / np.maximum(amplitude, _MIN_AMPLITUDE)
            samples[block] *= compute_phasor(self._compute_am_pm_rad(amplitude, output_v, drain_v, conditions))

    def _compute_memory(
        self, gate_signal: Envelope, period_s: float, conditions: OperatingConditions
    ) -> tuple[Float32Array, Float32Array]:
        """Return the voltage across the bias feed and the channel's temperature rise in K at each sample."""
        supply_v = conditions.drain_v
        current_a, dissipation_w = (np.empty(len(gate_signal), np.float32) for _ in range(2))
        for block in iterate_blocks(len(gate_signal)):
            unlimited = self._compute_transistor_output(np.abs(gate_signal[block]), conditions)
            current_a[block] = unlimited.dc_current_a
            output_w = np.minimum(unlimited.main_swing_v, supply_v) ** 2 / (2 * self.load_ohm)
            dissipation_w[block] = supply_v * unlimited.dc_current_a - output_w
        filter_real_in_place(current_a, period_s, self._compute_feed_impedance_ohm)
        filter_real_in_place(dissipation_w, period_s, _compute_thermal_impedance_k_per_w)
        return current_a, dissipation_w

    def _compute_feed_impedance_ohm(self, frequencies_hz: Float32Array) -> ArrayLike:
        series_ohm = self.feed_resistance_ohm + 2j * np.pi * self.feed_inductance_h * frequencies_hz
        return np.asarray(series_ohm / (1 + 1j * frequencies_hz / self.feed_corner_hz))

    def _compute_detuning(self, conditions: OperatingConditions) -> float:
        """Return from -1 far below the band center to +1 far above it. The bound lets any carrier be simulated."""
        if conditions.carrier_hz is None:
            return 0.0
        return float(np.tanh(_DETUNING_SLOPE * np.log(conditions.carrier_hz / self.band_center_hz)))

    def _compute_am_pm_rad(
        self, amplitude: Float32Array, output_v: Float32Array, drain_v: Float32Array, conditions: OperatingConditions
    ) -> Float32Array:
        # The gate capacitance grows as the channel opens, and the drain capacitance as the swing approaches the knee.
        gate_swing_v = amplitude * self.gate_v_per_sqrt_mw
        phase_rad = self.gate_phase_rad * gate_swing_v**2 / (_GATE_CAPACITANCE_MIDPOINT_V**2 + gate_swing_v**2)
        phase_rad += self.drain_phase_rad * output_v / (drain_v + _KNEE_V)
        detuning = self._compute_detuning(conditions)
        phase_rad *= 1 + _DETUNED_AM_PM_CHANGE * detuning + _AM_PM_DRIFT_PER_K * conditions.temperature_rise_k
        return np.asarray(phase_rad, np.float32)


def _compute_thermal_impedance_k_per_w(frequencies_hz: Float32Array) -> ArrayLike:
    return _THERMAL_RESISTANCE_K_PER_W / (1 + 2j * np.pi * _THERMAL_TIME_CONSTANT_S * frequencies_hz)


def _limit_swing(
    main_swing_v: Float32Array, peaking_swing_v: Float32Array | None, drain_v: Float32Array
) -> Float32Array:
    """Return the load voltage, limited by the drain voltage minus the knee voltage."""
    headroom_v = np.maximum(drain_v - _KNEE_V, _MIN_HEADROOM_V)
    if peaking_swing_v is None:
        return _apply_rapp_limiter(main_swing_v, headroom_v)
    # Load modulation: through the quarter-wave line, the peaking current lowers the swing of the main transistor.
    main_drain_swing_v = _apply_rapp_limiter(2 * main_swing_v - peaking_swing_v, headroom_v)
    return _apply_rapp_limiter((main_drain_swing_v + peaking_swing_v) / 2, headroom_v)


def _apply_rapp_limiter(amplitude: Float32Array, limit: Float32Array | float) -> Float32Array:
    """Return a / (1 + (a / limit)^4)^(1/4), the Rapp model with smoothness 2."""
    power_ratio = np.square(amplitude / limit)
    return np.asarray(amplitude / np.sqrt(np.sqrt(1 + power_ratio * power_ratio)), np.float32)


def _preamplify(drive: Envelope) -> Envelope:
    input_amplitude = np.abs(drive) + np.float32(_MIN_AMPLITUDE)
    amplitude = input_amplitude
    for _ in range(_PREAMPLIFIER_COUNT):
        amplitude = _apply_rapp_limiter(_PREAMPLIFIER_GAIN * amplitude, _PREAMPLIFIER_SATURATED_AMPLITUDE)
    return np.asarray(drive * (amplitude / input_amplitude), np.complex64)


# Fitted to the NMSE, ACPR and EVM without DPD that Becerra et al. (2020) report, at +31 dBm. See docs/simulator.md.
CLASS_J = PhysicalAmplifier(
    band_center_hz=850e6,
    transistor=Transistor(transconductance_s=0.277, turn_on_width_v=0.219, saturation_current_a=7.84),
    gate_v_per_sqrt_mw=0.626,
    load_ohm=11.5,
    input_match=MatchingNetwork(half_bandwidth_hz=200e6, offset_hz=-30e6),
    output_match=MatchingNetwork(half_bandwidth_hz=108e6, offset_hz=85e6),
    gate_phase_rad=0.208,
    drain_phase_rad=0.874,
    feed_resistance_ohm=0.3,
    feed_inductance_h=250e-9,
    feed_corner_hz=40e6,
)

# The other designs are variations with the same gain. They are not fitted to any device.
_DOHERTY = replace(
    CLASS_J,
    transistor=Transistor(transconductance_s=0.5, turn_on_width_v=0.1, saturation_current_a=9.0),
    peaking_gate_offset_v=-4.5,
    gate_v_per_sqrt_mw=0.156,
    input_match=MatchingNetwork(half_bandwidth_hz=90e6, offset_hz=-20e6),
    output_match=MatchingNetwork(half_bandwidth_hz=80e6, offset_hz=10e6),
    gate_phase_rad=-0.5,
    drain_phase_rad=0.25,
    feed_inductance_h=60e-9,
)
AMPLIFIERS = {
    "classj": CLASS_J,
    "doherty": _DOHERTY,
    "strong-memory": replace(
        CLASS_J,
        input_match=MatchingNetwork(half_bandwidth_hz=35e6, offset_hz=-6e6),
        output_match=MatchingNetwork(half_bandwidth_hz=30e6, offset_hz=8e6),
        drain_phase_rad=0.7,
        feed_resistance_ohm=2.5,
        feed_inductance_h=500e-9,
        feed_corner_hz=4e6,
    ),
    "nearly-linear": replace(
        CLASS_J,
        transistor=Transistor(transconductance_s=0.8, turn_on_width_v=0.095, saturation_current_a=60.0),
        gate_v_per_sqrt_mw=0.196,
        input_match=MatchingNetwork(half_bandwidth_hz=500e6, offset_hz=0.0),
        output_match=MatchingNetwork(half_bandwidth_hz=500e6, offset_hz=0.0),
        gate_phase_rad=0.02,
        drain_phase_rad=0.02,
        feed_resistance_ohm=0.05,
        feed_inductance_h=10e-9,
    ),
    # The next two keep the transistors above, in assumed networks for their bands. Each matching network has a loaded Q
    # of 5 to 7, and is mistuned by about 1 %. The feed is a quarter-wave 50 ohm line, L = 50 ohm / (4 f), in series
    # with the inductance of the decoupling. It resonates with about 56 pF and 94 pF at the video bandwidth, fc.
    "doherty-3500": replace(
        _DOHERTY,
        band_center_hz=3.5e9,
        input_match=MatchingNetwork(half_bandwidth_hz=300e6, offset_hz=-40e6),
        output_match=MatchingNetwork(half_bandwidth_hz=250e6, offset_hz=30e6),
        feed_inductance_h=5e-9,
        feed_corner_hz=300e6,
    ),
    "classab-2140": replace(
        CLASS_J,
        band_center_hz=2.14e9,
        input_match=MatchingNetwork(half_bandwidth_hz=200e6, offset_hz=-25e6),
        output_match=MatchingNetwork(half_bandwidth_hz=150e6, offset_hz=20e6),
        feed_inductance_h=12e-9,
        feed_corner_hz=150e6,
    ),
}
