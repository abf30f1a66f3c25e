"""The evaluation of an attenuation step: the analyzer's intercept, and the attenuation at which it is harmless."""

from dataclasses import dataclass

import numpy as np

from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.bench.thresholds import MAX_INTERMODULATION_TO_NOISE_DB
from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.bursts import compute_active_power_db, detect_active_mask
from labdpd.dsp.spectrum import compute_band_spectrum
from labdpd.dsp.sync.alignment import align
from labdpd.metrics.acpr import compute_adjacent_powers, compute_in_band_power
from labdpd.metrics.intermodulation import compute_intermodulation, estimate_cubic_difference
from labdpd.signals.channel_plan import ChannelPlan

TEST_STEP_DB = 6.0  # removes three quarters of the intermodulation's amplitude
# Heuristic. A chance estimate exceeds 4 standard errors with a probability of 1e-7.
SIGNIFICANCE_SIGMAS = 4.0
DRIFT_MARGIN = 2.0  # the captures are not evenly spaced in time
# Of the power, relative to its squared mean. Two tones have 0.5. For a constant envelope, the cubic term is only noise.
MIN_ENVELOPE_VARIANCE = 0.05
ATTENUATION_CHANGES_DB = np.arange(-10.0, 41.0)


@dataclass(frozen=True, kw_only=True)
class AnalyzerLinearity:
    """The result of an attenuation step.

    Attributes:
        intercept_dbm: The third-order intercept at the amplifier's output, extrapolated to 0 dB of attenuation.
        distortion_dbc: The power of the intermodulation within the carriers, at the tested attenuation.
        min_attenuation_db: The lowest attenuation that meets `MAX_INTERMODULATION_TO_NOISE_DB` at the tested power.
    """

    intercept_dbm: float
    distortion_dbc: float
    min_attenuation_db: float


def evaluate_attenuation_step(
    captures: tuple[CalibratedCapture, CalibratedCapture, CalibratedCapture],
    period_length: int,
    sample_rate_hz: float,
    channel_plan: ChannelPlan,
) -> AnalyzerLinearity | None:
    """Return the analyzer's linearity, or None if the step has no significant effect on the distortion.

    Args:
        captures: Consecutive captures of one drive. The first two are at the attenuation to test, and give the noise
            and the drift of the amplifier's own distortion. The third is at a higher attenuation.
        period_length: The length of the drive.
        sample_rate_hz: The sample rate.
        channel_plan: The carriers and the adjacent channels.
    """
    earlier, capture, attenuated = captures
    period = capture.samples[:period_length]
    mask = detect_active_mask(period)
    envelope_mw = np.abs(period[mask]) ** 2
    if envelope_mw.var() < MIN_ENVELOPE_VARIANCE * envelope_mw.mean() ** 2:
        return None
    before, after = (align(period, other.samples, periodic=True).samples for other in (earlier, attenuated))
    drift, step = estimate_cubic_difference(before, period), estimate_cubic_difference(period, after)
    change = abs(step.coefficient - drift.coefficient)
    if change <= SIGNIFICANCE_SIGMAS * step.standard_error + DRIFT_MARGIN * abs(drift.coefficient):
        return None
    step_ratio = convert_db_to_power(attenuated.attenuation_db - capture.attenuation_db)
    intercept_dbm = convert_power_to_db((1 - 1 / step_ratio) / change)

    def compute_band_powers(error: Samples) -> RealArray:
        spectrum = compute_band_spectrum(error, sample_rate_hz, periodic=True, active_mask=mask)
        return np.array(
            [compute_in_band_power(spectrum, channel_plan), *compute_adjacent_powers(spectrum, channel_plan)]
        )

    distortion_mw = compute_band_powers(compute_intermodulation(period, intercept_dbm, mask))
    noise_mw = compute_band_powers(period - before) / 2
    # Only the noise that arises behind the attenuator rises with the attenuation.
    noise_rise_mw = convert_db_to_power(attenuated.noise_dbm) - convert_db_to_power(capture.noise_dbm)
    rising_fraction = np.clip(noise_rise_mw / (step_ratio - 1) / convert_db_to_power(capture.noise_dbm), 0, 1)
    in_band_hz = sum(band.width_hz for band in channel_plan.carrier_bands)
    widths_hz = np.array([in_band_hz, channel_plan.adjacent_hz, channel_plan.adjacent_hz])
    white_noise_mw = convert_db_to_power(capture.noise_dbm) * widths_hz / sample_rate_hz
    rising_noise_mw = rising_fraction * np.minimum(noise_mw, white_noise_mw)
    ratios = 10 ** (ATTENUATION_CHANGES_DB[:, None] / 10)
    max_distortion_mw = convert_db_to_power(MAX_INTERMODULATION_TO_NOISE_DB) * (
        noise_mw + rising_noise_mw * (ratios - 1)
    )
    is_harmless = (distortion_mw / ratios**2 <= max_distortion_mw).all(axis=1)
    is_harmless[-1] = True
    return AnalyzerLinearity(
        intercept_dbm=intercept_dbm - capture.attenuation_db,
        distortion_dbc=convert_power_to_db(distortion_mw[0]) - compute_active_power_db(period, mask),
        min_attenuation_db=capture.attenuation_db + float(ATTENUATION_CHANGES_DB[is_harmless.argmax()]),
    )
