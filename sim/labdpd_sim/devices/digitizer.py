"""The acquisition hardware that all analyzers share: triggering, frequency reference, clipping and capture faults."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labdpd_sim.faults import FaultSchedule
from labdpd_sim.physics.arrays import Envelope, iterate_blocks
from labdpd_sim.physics.converters import Receiver, generate_noise
from labdpd_sim.physics.decibels import convert_amplitude_to_db, convert_db_to_amplitude, convert_db_to_power
from labdpd_sim.physics.signal_path import SignalPath

# From the instruments' documentation.
SAMPLE_RATE_PER_BANDWIDTH = 1.25
REFERENCE_FREQUENCY_HZ = 10e6  # of the generator's reference output

# Assumed values.
_INDEPENDENT_REFERENCE_ERROR_PPM = 0.1
_TRIGGER_DELAY_S = 137e-9

_RETUNED_STREAM_KEY = 1000  # arbitrary, and unlike the keys of the other instruments


@dataclass(frozen=True, kw_only=True)
class DigitizerSettings:
    """The state of the hardware during one capture. Levels refer to the input connector.

    Attributes:
        center_hz: The center frequency, at any offset from the generator's carrier.
        sample_rate_hz: A rate that `Digitizer.get_actual_rate_hz` returned.
        bandwidth_hz: The flat width of the IF filter.
        full_scale_dbm: The envelope power at which the converter clips.
        noise_density_dbm_per_hz: The noise floor.
        mixer_loss_db: The loss from the connector to the mixer.
        has_gaussian_filter: Whether the IF filter is Gaussian instead of flat.
        has_preselector: Whether the microwave preselector is in the path.
        is_input_connected: Whether the RF connector is connected to the mixer.
        uses_internal_reference: Whether the external frequency reference is ignored.
        trigger_source: As for `Digitizer.has_trigger`.
    """

    center_hz: float
    sample_rate_hz: float
    bandwidth_hz: float
    full_scale_dbm: float
    noise_density_dbm_per_hz: float
    mixer_loss_db: float
    has_gaussian_filter: bool = False
    has_preselector: bool
    is_input_connected: bool
    uses_internal_reference: bool
    trigger_source: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Acquisition:
    """One capture. `samples` are in sqrt(mW) at the connector, and must not be modified."""

    samples: Envelope
    sample_rate_hz: float
    is_overloaded: bool


class Digitizer:
    """Captures the output of a signal path.

    Args:
        signal_path: The hardware at the input connector.
        faults: The fault schedule. Each capture advances it.
        seed: The seed of the noise, delays and phases.
        supported_rates_hz: The only sample rates that the hardware uses. If empty, it uses any rate.
    """

    def __init__(
        self, signal_path: SignalPath, faults: FaultSchedule, seed: int, supported_rates_hz: Sequence[float] = ()
    ) -> None:
        self._signal_path = signal_path
        self._faults = faults
        self._seed = seed
        self._supported_rates_hz = sorted(supported_rates_hz)
        self._retuned_capture_count = 0
        self._previous_acquisition: Acquisition | None = None

    @property
    def has_input_signal(self) -> bool:
        """Whether the generator emits a signal."""
        return self._signal_path.source.get_source_state().waveform is not None

    def compute_input_power_dbm(self) -> float:
        """Return the mean power at the connector, over all frequencies."""
        return convert_amplitude_to_db(self._signal_path.compute_analyzer_input().power_mw ** 0.5)

    def has_external_reference(self, frequency_hz: float = REFERENCE_FREQUENCY_HZ) -> bool:
        """Return whether a signal of `frequency_hz` is present at the external reference input."""
        return not self._faults.trigger_fault("unlocked_reference") and frequency_hz == REFERENCE_FREQUENCY_HZ

    def get_actual_rate_hz(self, requested_hz: float) -> float:
        """Return the lowest supported sample rate at or above `requested_hz`, or else the highest."""
        rates_hz = self._supported_rates_hz or [requested_hz]
        return next((rate_hz for rate_hz in rates_hz if rate_hz >= requested_hz), rates_hz[-1])

    def has_trigger(self, trigger_source: str) -> bool:
        """Return whether the trigger `EXT1`, `EXT2` or `VID` occurs. Any other source triggers immediately.

        The generator's marker 1 is connected to trigger input 1.
        """
        match trigger_source:
            case "EXT1":
                return self._signal_path.source.get_source_state().has_restart_marker
            case "EXT2":
                return False
            case "VID":
                return self.has_input_signal
            case _:
                return True

    def acquire(self, settings: DigitizerSettings, sample_count: int) -> Acquisition:
        """Capture `sample_count` samples, and advance the fault schedule by one capture."""
        self._signal_path.record_truth()
        rng = self._create_rng(settings.center_hz)
        if not (self._previous_acquisition and self._faults.trigger_fault("stale_capture")):
            self._previous_acquisition = None  # frees its memory for the next one
            self._previous_acquisition = self._digitize(settings, sample_count, rng)
        self._faults.capture_count += 1
        self._signal_path.update_operating_point()
        return self._previous_acquisition

    def _create_rng(self, center_hz: float) -> np.random.Generator:
        """Return the next capture's own random stream, which no other command and no retuned capture changes."""
        if center_hz == self._signal_path.source.get_source_state().carrier_hz:
            return np.random.default_rng([self._seed, self._faults.capture_count - self._retuned_capture_count])
        self._retuned_capture_count += 1
        return np.random.default_rng([self._seed, self._retuned_capture_count, _RETUNED_STREAM_KEY])

    def _digitize(self, settings: DigitizerSettings, sample_count: int, rng: np.random.Generator) -> Acquisition:
        receiver = self._create_receiver(settings)
        signal = self._signal_path.compute_analyzer_input()
        if not settings.is_input_connected:
            signal = signal.apply_gain(0.0)
        start_s = rng.random() * signal.period_s
        if settings.trigger_source == "EXT1":
            start_s = rng.random() / receiver.sample_rate_hz - _TRIGGER_DELAY_S
        samples = receiver.capture_samples(signal, sample_count, start_s, rng)

        if self._faults.trigger_fault("mirrored_spectrum"):
            np.conjugate(samples, out=samples)
        if snr_db := self._faults.trigger_fault_size("spoiled_capture"):
            noise_mw = float(np.mean(np.abs(samples) ** 2)) * convert_db_to_power(-snr_db)
            samples += generate_noise(noise_mw, sample_count, rng)

        peak = max(float(np.abs(samples[block]).max()) for block in iterate_blocks(sample_count))
        full_scale = convert_db_to_amplitude(settings.full_scale_dbm)
        if overload_db := self._faults.trigger_fault_size("overload"):
            full_scale = min(full_scale, peak * convert_db_to_amplitude(-overload_db))
        is_overloaded = peak > full_scale
        if is_overloaded:
            for block in iterate_blocks(sample_count):
                samples[block] *= full_scale / np.maximum(np.abs(samples[block]), full_scale)
        return Acquisition(samples=samples, sample_rate_hz=settings.sample_rate_hz, is_overloaded=is_overloaded)

    def _create_receiver(self, settings: DigitizerSettings) -> Receiver:
        source = self._signal_path.source.get_source_state()
        error_ppm = self._faults.trigger_fault_size("unlocked_reference")
        if not error_ppm and settings.uses_internal_reference and source.uses_internal_reference:
            error_ppm = _INDEPENDENT_REFERENCE_ERROR_PPM
        # The reference error shifts both the carrier and the sample clock.
        clock_ratio = 1 + 1e-6 * error_ppm
        return Receiver(
            sample_rate_hz=settings.sample_rate_hz / clock_ratio,
            bandwidth_hz=settings.bandwidth_hz / clock_ratio,
            carrier_offset_hz=source.carrier_hz * clock_ratio - settings.center_hz,
            has_gaussian_filter=settings.has_gaussian_filter,
            has_preselector=settings.has_preselector,
            noise_density_mw_per_hz=convert_db_to_power(settings.noise_density_dbm_per_hz),
            impairments=self._signal_path.impairments,
            attenuation_db=settings.mixer_loss_db,
        )
