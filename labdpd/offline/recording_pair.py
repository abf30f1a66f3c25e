"""Reading, diagnosis and alignment of an amplifier's input and output recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from labdpd.core.decibels import convert_amplitude_to_db
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import detect_active_mask
from labdpd.dsp.resampling import is_same_rate
from labdpd.formats.reader import load_waveform, open_recording
from labdpd.formats.sample_source import Unit
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.observed_band import diagnose_observed_band, estimate_observed_band
from labdpd.offline.carriers import find_channel_plan, validate_carrier_options
from labdpd.offline.codes import OfflineCode
from labdpd.offline.power_scale import PowerScale, get_power_scale
from labdpd.signals.carrier_detection import diagnose_channel_plan
from labdpd.signals.channel_plan import Band, ChannelPlan


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordingPair:
    """An amplifier's input and output on a common time base.

    Attributes:
        input_path: The input recording.
        output_path: The output recording.
        input_samples: The input over the range where the output is valid, shape (n,).
        output_samples: The aligned output divided by `gain`, shape (n,).
        active_mask: The on-period of the input, shape (n,).
        gain: The complex gain from the input to the output, in the units of the files.
        delay_samples: The delay that was removed from the output.
        frequency_offset_hz: The frequency offset that was removed from the output.
        periodic: Whether the samples are one period of a periodic signal.
        sample_rate_hz: The input's sample rate, to which the output was resampled.
        carrier_hz: The carrier frequency, if either file stores it.
        unit: The unit of the input file.
        output_scale: The power unit of the output file.
        channel_plan: The carriers and the ACPR filters.
        observed_band: The band that the output recording contains, given its sample rate and the receiver's filter.
        diagnostics: The faults that were detected in the recordings.
    """

    input_path: Path
    output_path: Path
    input_samples: Samples
    output_samples: Samples
    active_mask: BoolArray
    gain: complex
    delay_samples: float
    frequency_offset_hz: float | None
    periodic: bool
    sample_rate_hz: float
    carrier_hz: float | None
    unit: Unit
    output_scale: PowerScale
    channel_plan: ChannelPlan
    observed_band: Band
    diagnostics: tuple[Diagnostic, ...]

    @property
    def sample_count(self) -> int:
        """The number of aligned samples."""
        return len(self.input_samples)

    @property
    def gain_db(self) -> float:
        """The magnitude of `gain` in dB."""
        return convert_amplitude_to_db(abs(self.gain))

    @property
    def duty_cycle(self) -> float:
        """The fraction of the aligned samples that are in the on-period."""
        return float(self.active_mask.mean())

    @property
    def observes_adjacent_channels(self) -> bool:
        """Whether both adjacent channels are within `observed_band`."""
        return all(map(self.observed_band.contains_band, self.channel_plan.adjacent_bands))

    @property
    def is_band_limited(self) -> bool:
        """Whether the output contains less than the input's sampled band."""
        return not self.observed_band.contains_band(Band.from_center(0.0, self.sample_rate_hz))

    def to_dict(self) -> dict[str, object]:
        """Return the keys that `fit --json` and `analyze --json` have in common."""
        return {
            "samples": self.sample_count,
            "sample_rate_hz": self.sample_rate_hz,
            "delay_samples": self.delay_samples,
            "frequency_offset_hz": self.frequency_offset_hz,
            "duty_cycle": self.duty_cycle,
            "channel_plan": self.channel_plan.to_dict(),
            "observed_band_hz": list(self.observed_band),
            "findings": [diagnostic.message for diagnostic in self.diagnostics],
        }


def read_recording_pair(
    input_path: Path,
    output_path: Path,
    *,
    sample_rate_hz: float | None = None,
    output_rate_hz: float | None = None,
    bandwidth_hz: float | None = None,
    carrier_offsets_hz: Sequence[float] | None = None,
) -> RecordingPair:
    """Read two recordings, correct the faults that can be corrected, and align the output to the input.

    Args:
        input_path: The amplifier's input. "FILE:NAME" selects a variable or columns.
        output_path: The amplifier's output, with any delay, gain and length.
        sample_rate_hz: The sample rate of files that store none. It must match a stored rate.
        output_rate_hz: Replaces `sample_rate_hz` for the output.
        bandwidth_hz: The channel bandwidth. By default it is estimated from the input's spectrum.
        carrier_offsets_hz: The center of each carrier. By default the carriers are detected.

    Raises:
        InputError: If a file cannot be read, the recordings are unrelated, or the bandwidth is invalid.
    """
    input_source = open_recording(input_path, sample_rate_hz=sample_rate_hz)
    input_waveform = load_waveform(input_source, input_path)
    output_source = open_recording(output_path, sample_rate_hz=output_rate_hz or sample_rate_hz)
    output_waveform = load_waveform(output_source, output_path)
    input_rate_hz = input_waveform.sample_rate_hz
    validate_carrier_options(bandwidth_hz, carrier_offsets_hz, input_rate_hz)

    needs_resampling = not is_same_rate(input_rate_hz, output_waveform.sample_rate_hz)
    try:
        diagnosis = diagnose_capture(
            input_waveform.samples,
            output_waveform.samples,
            sample_rate_hz=input_rate_hz,
            output_rate_hz=output_waveform.sample_rate_hz if needs_resampling else None,
        )
    except InputError as error:
        raise InputError(f"{input_path} and {output_path}: {error}", code=error.code) from None

    input_samples, output_samples = diagnosis.valid_pair
    channel_plan = find_channel_plan(input_samples, input_rate_hz, bandwidth_hz, carrier_offsets_hz)
    observed_band = estimate_observed_band(
        output_samples, input_rate_hz, channel_plan, reference=input_samples, periodic=diagnosis.alignment.periodic
    )
    if needs_resampling:
        # The alignment has shifted the output's sampled band along with its signal.
        offset_hz = diagnosis.alignment.frequency_offset_hz or 0.0
        output_band = Band.from_center(-offset_hz, output_waveform.sample_rate_hz)
        observed_band = Band(
            max(observed_band.low_hz, output_band.low_hz), min(observed_band.high_hz, output_band.high_hz)
        )
    recordings = RecordingPair(
        input_path=input_path,
        output_path=output_path,
        input_samples=input_samples,
        output_samples=output_samples,
        active_mask=detect_active_mask(input_samples),
        gain=diagnosis.alignment.gain,
        delay_samples=diagnosis.alignment.delay_samples,
        frequency_offset_hz=diagnosis.alignment.frequency_offset_hz,
        periodic=diagnosis.alignment.periodic,
        sample_rate_hz=input_rate_hz,
        carrier_hz=output_waveform.carrier_hz or input_waveform.carrier_hz,
        unit=input_source.unit,
        output_scale=get_power_scale(output_source.unit, output_path),
        channel_plan=channel_plan,
        observed_band=observed_band,
        diagnostics=(*diagnosis.diagnostics, *diagnose_channel_plan(input_samples, input_rate_hz, channel_plan)),
    )
    if not recordings.is_band_limited:
        return recordings
    return replace(recordings, diagnostics=(*recordings.diagnostics, *diagnose_missing_band(recordings)))


def diagnose_missing_band(recordings: RecordingPair) -> list[Diagnostic]:
    """Return the consequences for the ACPR and the NMSE if an adjacent channel was not observed."""
    if recordings.observes_adjacent_channels:
        return []
    band = recordings.observed_band
    message = (
        f"The NMSE covers only {band.low_hz / 1e6:+.3g} to {band.high_hz / 1e6:+.3g} MHz. It omits the distortion "
        "outside that band."
    )
    return [
        *diagnose_observed_band(band, recordings.channel_plan),
        Diagnostic(OfflineCode.NMSE_BAND_LIMITED, message, Severity.INFO),
    ]
