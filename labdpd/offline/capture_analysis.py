"""The power, emissions and demodulated EVM of one recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from labdpd.core.blas import limit_blas_threads
from labdpd.core.diagnostics import Diagnostic, deduplicate_diagnostics
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import validate_samples
from labdpd.dsp.bursts import select_active
from labdpd.formats.reader import load_waveform, open_recording
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.observed_band import MIN_ACTIVE_LENGTH, diagnose_observed_band, estimate_observed_band
from labdpd.offline.capture_diagnosis import detect_on_period, diagnose_recording
from labdpd.offline.carriers import find_channel_plan, isolate_carriers, validate_carrier_options
from labdpd.offline.demodulation.receiver import CarrierDemodulation, demodulate_capture, parse_nr_settings
from labdpd.offline.power_scale import get_power_scale
from labdpd.offline.signal_figures import SignalFigures, compute_signal_figures
from labdpd.signals.carrier_detection import diagnose_channel_plan
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.waveform import Waveform

# Of the channel bandwidth. A smaller frequency error moves at most 0.005 dB of a carrier out of its filter.
_MAX_IGNORED_FREQUENCY_ERROR = 1e-3
_CHANNEL_RASTER_HZ = 100e3  # the coarsest of NR FR1


@dataclass(frozen=True, eq=False, kw_only=True)
class CaptureAnalysisResult:
    """The result of `analyze_capture`.

    Attributes:
        path: The recording.
        sample_count: Its number of samples.
        sample_rate_hz: Its sample rate.
        duty_cycle: The fraction of the samples that are in the on-period.
        figures: The power, the PAPR, the emissions and the demodulated EVM.
        diagnostics: The faults in the recording, and the reason for any missing figure.
    """

    path: Path
    sample_count: int
    sample_rate_hz: float
    duty_cycle: float
    figures: SignalFigures
    diagnostics: tuple[Diagnostic, ...]

    def to_dict(self) -> dict[str, object]:
        """Return the keys of `labdpd analyze CAPTURE --json`."""
        channel_plan = self.figures.channel_plan
        return {
            "samples": self.sample_count,
            "sample_rate_hz": self.sample_rate_hz,
            "duty_cycle": self.duty_cycle,
            "bandwidth_hz": channel_plan.bandwidth_hz,
            "occupied_hz": channel_plan.occupied_hz,
            "channel_plan": channel_plan.to_dict(),
            "observed_band_hz": list(self.figures.observed.band),
            **self.figures.to_dict(),
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
        }


@limit_blas_threads
def analyze_capture(
    path: str | PathLike[str],
    *,
    bandwidth_hz: float,
    sample_rate_hz: float | None = None,
    carrier_offsets_hz: Sequence[float] | None = None,
    test_model: str | None = None,
    duplex: str | None = None,
    subcarrier_spacing_hz: float | None = None,
) -> CaptureAnalysisResult:
    """Measure one recording without a reference, as `labdpd analyze CAPTURE` does.

    Args:
        path: The recording. "FILE:NAME" selects a variable or columns.
        bandwidth_hz: The channel bandwidth of each carrier.
        sample_rate_hz: The sample rate, if the file stores none.
        carrier_offsets_hz: The center of each carrier, relative to that of the recording. By default they are detected.
        test_model: "tm1.1", "tm3.1", "tm3.1a" or "tm3.1b", for the demodulated EVM. The recording then needs at least
            one downlink slot.
        duplex: "fdd" or "tdd". By default it is detected.
        subcarrier_spacing_hz: 15, 30 or 60 kHz. By default it is detected.

    Returns:
        The figures of the on-period, and the diagnostics.

    Raises:
        InputError: If the file cannot be read, an argument is invalid, or the signal is not the one described.
    """
    settings = parse_nr_settings(test_model, duplex, subcarrier_spacing_hz, bandwidth_hz)
    source = open_recording(path, sample_rate_hz=sample_rate_hz)
    waveform = load_waveform(source, path)
    sample_rate_hz = waveform.sample_rate_hz
    validate_carrier_options(bandwidth_hz, carrier_offsets_hz, sample_rate_hz)
    try:
        samples = validate_samples(waveform.samples, "The recording", MIN_ACTIVE_LENGTH)
        mask = detect_on_period(samples, sample_rate_hz, bandwidth_hz)
        diagnostics = diagnose_recording(select_active(samples, mask))
        carrier_samples = isolate_carriers(
            select_active(samples, mask), sample_rate_hz, bandwidth_hz, carrier_offsets_hz
        )
        channel_plan = find_channel_plan(carrier_samples, sample_rate_hz, bandwidth_hz, carrier_offsets_hz)
        demodulations = demodulate_capture(samples, sample_rate_hz, channel_plan, settings, mask) if settings else []
    except InputError as error:
        raise InputError(f"{path}: {error}", code=error.code) from None

    if demodulations and all(demodulation.is_mirrored for demodulation in demodulations):
        samples = samples.conj()
        demodulations = [replace(carrier, offset_hz=0.0 - carrier.offset_hz) for carrier in reversed(demodulations)]
        message = "The spectrum is mirrored, as if I and Q were swapped. It was corrected for every figure."
        diagnostics.append(Diagnostic(MetricsCode.MIRRORED_SPECTRUM, message))
    if demodulations:
        if carrier_offsets_hz is None:
            demodulations = list(map(_round_to_raster, demodulations))
        channel_plan = _center_filters(channel_plan, demodulations)
        # The frame timing also finds the TDD gaps that noise conceals.
        mask &= np.any([carrier.compute_downlink_mask(len(mask), sample_rate_hz) for carrier in demodulations], axis=0)
    else:
        diagnostics += diagnose_channel_plan(carrier_samples, sample_rate_hz, channel_plan)
    observed_band = estimate_observed_band(samples, sample_rate_hz, channel_plan)
    figures = compute_signal_figures(
        Waveform(samples, sample_rate_hz),
        channel_plan,
        active_mask=mask,
        observed_band=observed_band,
        scale=get_power_scale(source.unit, Path(path)),
        demodulations=demodulations,
    )
    diagnostics += [
        *diagnose_observed_band(observed_band, channel_plan),
        *figures.diagnostics,
    ]
    return CaptureAnalysisResult(
        path=Path(path),
        sample_count=len(samples),
        sample_rate_hz=sample_rate_hz,
        duty_cycle=float(np.mean(mask)),
        figures=figures,
        diagnostics=tuple(deduplicate_diagnostics(diagnostics)),
    )


def _round_to_raster(carrier: CarrierDemodulation) -> CarrierDemodulation:
    """Replace a nonzero offset that was estimated from the spectrum, whose error is not a frequency error."""
    if not carrier.offset_hz:
        return carrier
    frequency_hz = carrier.offset_hz + carrier.frequency_offset_hz
    offset_hz = _CHANNEL_RASTER_HZ * round(frequency_hz / _CHANNEL_RASTER_HZ)
    return replace(carrier, offset_hz=offset_hz, frequency_offset_hz=frequency_hz - offset_hz)


def _center_filters(channel_plan: ChannelPlan, demodulations: Sequence[CarrierDemodulation]) -> ChannelPlan:
    """Return the plan with the width of the resource blocks, and with the filters on the demodulated frequencies."""
    min_error_hz = _MAX_IGNORED_FREQUENCY_ERROR * channel_plan.bandwidth_hz
    offsets_hz = tuple(
        carrier.offset_hz + round(carrier.frequency_offset_hz) * (abs(carrier.frequency_offset_hz) > min_error_hz)
        for carrier in demodulations
    )
    occupied_hz = max(carrier.frame.channel_plan.occupied_hz for carrier in demodulations)
    return ChannelPlan(channel_plan.bandwidth_hz, occupied_hz, carrier_offsets_hz=offsets_hz)
