"""The measurement floors of a row: what its figures would read for an amplifier without distortion."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.bursts import compute_active_power_db
from labdpd.dsp.slow_phase import remove_slow_phase
from labdpd.dsp.spectrum import Spectrum
from labdpd.metrics.acpr import compute_in_band_power, compute_outer_carrier_powers
from labdpd.metrics.diagnosis.capture_model import CaptureModel
from labdpd.metrics.diagnosis.spurs import find_spurs
from labdpd.metrics.emissions import Emission
from labdpd.metrics.intermodulation import compute_intermodulation
from labdpd.results.records import ResultRow
from labdpd.results.row_emissions import compute_stimulus_spectrum
from labdpd.signals.channel_plan import Band
from labdpd.signals.stimulus import Stimulus

NEAR_FLOOR_MARGIN_DB = 10.0  # at this margin, an uncorrelated floor adds 0.46 dB
MAX_INTERMODULATION_BIAS_DB = 0.5  # the stated accuracy of a figure
MAX_RESPONSE_BIAS_DB = 3.0  # the linear frequency response, with the floor, is then half of a figure
MIN_FLOOR_SPUR_DBC = -80.0  # heuristic: below the noise of an analyzer in any channel

# The name of each figure in a message, by its key in `Floors`.
FIGURE_NAMES = {
    "nmse": "NMSE",
    "acpr": "ACPR",
    "evm": "EVM",
    "acpr2": "ACPR2",
    "aclr": "gap ACLR",
    "caclr": "CACLR",
    "gap_emission": "gap emission",
    "worst_emission": "worst emission",
    "sem": "mask margin",
}
# The metric of the first elements of an array of power ratios. The ACPR has a lower and an upper side.
_METRIC_NAMES = ("nmse", "acpr", "acpr", "evm")
_ADJACENT_INDICES = (1, 2)

# The bands over which each element of an array of power ratios is integrated.
type _FigureBands = Sequence[Sequence[Band]]


@dataclass(frozen=True, kw_only=True)
class Floors:
    """The floors of a row.

    Attributes:
        nmse_db: The floor of the NMSE.
        acpr_dbc: The higher floor of the observed adjacent channels, or None if neither was observed.
        evm_percent: The floor of the EVM, from the power within the carriers.
        near_floor: The metrics that are within `NEAR_FLOOR_MARGIN_DB` of their floor, that are among `worst_cases`,
            or that would read over `MAX_RESPONSE_BIAS_DB` too high if the linear frequency response were that
            of an uncalibrated analyzer.
        near_floor_emissions: The same for the figures of `estimate_floors`' `filters`.
        worst_cases: The highest possible true figure, in its own unit, of each metric that the analyzer's
            intermodulation may improve by over `MAX_INTERMODULATION_BIAS_DB`.
    """

    nmse_db: float
    acpr_dbc: float | None
    evm_percent: float
    near_floor: list[str]
    near_floor_emissions: list[str]
    worst_cases: dict[str, float]


def estimate_floors(
    row: ResultRow,
    stimulus: Stimulus,
    outputs: Sequence[Samples],
    response_ratio: float = 0.0,
    *,
    spectrum: Spectrum | None = None,
    filters: Sequence[tuple[str, Emission]] = (),
) -> Floors:
    """Estimate the floors from noise, phase noise, spurs and the analyzer's intermodulation.

    With the figure R, its noise N and the intermodulation I as power ratios, the floor is N + I. The intermodulation
    may cancel the amplifier's distortion, so the true figure can be as high as (sqrt(R - N) + sqrt(I))^2.

    The estimated error of the analyzer's calibration adds to the floor. Without a calibration, the error L of the
    linear frequency response may be the amplifier's or the analyzer's, and the true figure as low as R - N - I - L.

    Args:
        row: A row with its power and its figures.
        stimulus: The row's stimulus.
        outputs: The row's captures, aligned and scaled to the stimulus, each of shape (N,).
        response_ratio: The error budget's estimate of L, relative to the signal power. It includes long delays.
        spectrum: The row's spectrum in mW. By default it is computed from the first output.
        filters: Further measured filters, each with the key of its figure in `FIGURE_NAMES`.
    """
    assert row.output_power_dbm is not None
    mask, plan = stimulus.active_mask, stimulus.channel_plan
    # Powers are scaled to mW instead of samples, because scaled copies of a frame would double its memory.
    gain_db = row.output_power_dbm - compute_active_power_db(outputs[0], mask)
    gain = convert_db_to_power(gain_db)
    spectrum = spectrum or compute_stimulus_spectrum(stimulus, gain**0.5 * outputs[0])
    names = [*_METRIC_NAMES, *(name for name, _ in filters)]
    bands = [
        [Band.from_center(0.0, 2 * stimulus.sample_rate_hz)],  # beyond both outermost bins
        *([band] for band in plan.adjacent_bands),
        plan.carrier_bands,
        *([emission.band] for _, emission in filters),
    ]
    signal_mw = np.array(
        [
            convert_db_to_power(row.output_power_dbm),
            *compute_outer_carrier_powers(spectrum, plan),
            compute_in_band_power(spectrum, plan),
            *(convert_db_to_power(emission.power_dbm - emission.level_dbc) for _, emission in filters),
        ]
    )
    noise = _estimate_noise_powers(row, stimulus, outputs, gain, bands) / signal_mw
    model = CaptureModel(stimulus.samples, outputs[0])
    # A spur that has the same phase in every capture cancels in their differences.
    noise = np.maximum(noise, _estimate_spur_ratios(row, stimulus, model, noise[0], bands) * signal_mw[0] / signal_mw)
    distortion = np.zeros_like(noise)
    if row.analyzer_intercept_dbm is not None:
        error = compute_intermodulation(outputs[0], row.analyzer_intercept_dbm - gain_db, mask)
        distortion = gain * _compute_band_powers(stimulus, error, bands) / signal_mw
    # A linear error is within the carriers, and demodulation equalizes it.
    linear_shares = np.isin(names, ["nmse"] if stimulus.modulation else ["nmse", "evm"]) * signal_mw[0] / signal_mw
    floors = noise + distortion
    if row.analyzer_response_error_db is not None:
        floors += linear_shares * convert_db_to_power(row.analyzer_response_error_db)
    figures = np.append(_list_figures(row), [convert_db_to_power(emission.level_dbc) for _, emission in filters])
    max_true_figures = (np.sqrt(np.maximum(figures - noise, 0)) + np.sqrt(distortion)) ** 2
    is_biased = max_true_figures > figures * convert_db_to_power(MAX_INTERMODULATION_BIAS_DB)
    is_near_floor = figures < floors * convert_db_to_power(NEAR_FLOOR_MARGIN_DB)
    if row.analyzer_response_file is None:
        # The budget omits a share 20 dB below the NMSE, which can still dominate the in-band error.
        response = linear_shares * max(response_ratio, model.impairments.linear_memory)
        is_near_floor |= figures > (figures - floors - response) * convert_db_to_power(MAX_RESPONSE_BIAS_DB)
    nmse_floor, lower_floor, upper_floor, evm_floor = floors[: len(_METRIC_NAMES)].tolist()
    sides = ((lower_floor, row.acpr_lower_dbc), (upper_floor, row.acpr_upper_dbc))
    worst_cases = {}
    for name in compress(names, is_biased):
        ratio = float(np.nanmax(max_true_figures[np.equal(names, name)]))
        worst_cases[name] = 100 * ratio**0.5 if name == "evm" else convert_power_to_db(ratio)
    marked_names = dict.fromkeys(compress(names, is_near_floor | is_biased))
    return Floors(
        nmse_db=convert_power_to_db(nmse_floor),
        acpr_dbc=max((convert_power_to_db(floor) for floor, acpr_dbc in sides if acpr_dbc is not None), default=None),
        evm_percent=100 * evm_floor**0.5,
        near_floor=[name for name in marked_names if name in _METRIC_NAMES],
        near_floor_emissions=[name for name in marked_names if name not in _METRIC_NAMES],
        worst_cases=worst_cases,
    )


def _list_figures(row: ResultRow) -> RealArray:
    """Return the figures as power ratios. One that was not observed is NaN, for which every comparison is false."""
    levels_db = np.array([row.nmse_db, row.acpr_lower_dbc, row.acpr_upper_dbc], np.float64)
    return np.append(10 ** (levels_db / 10), (np.array(row.evm_percent, np.float64) / 100) ** 2)


def _estimate_noise_powers(
    row: ResultRow, stimulus: Stimulus, outputs: Sequence[Samples], gain: float, bands: _FigureBands
) -> RealArray:
    """Return the power in mW, per figure, that is independent of the stimulus. `gain` converts a power to mW."""
    first, noise_mw = outputs[0], convert_db_to_power(row.noise_dbm or 0.0)
    sampled_band = Band.from_center(0.0, stimulus.sample_rate_hz)
    if len(outputs) > 1:
        mean = sum(outputs[1:], first) / len(outputs)
        powers = sum(_compute_band_powers(stimulus, output - mean, bands) for output in outputs)
        powers_mw = np.asarray(gain * powers / (len(outputs) - 1))
    else:
        # A single capture: white noise, and the phase noise that `noise_dbm` excludes.
        error = first - remove_slow_phase(stimulus.samples, first, periodic=True, active_mask=stimulus.active_mask)
        widths_hz = np.array([sum(band.intersect_band(sampled_band).width_hz for band in group) for group in bands])
        white_mw = noise_mw * widths_hz / sampled_band.width_hz
        powers_mw = white_mw + gain * _compute_band_powers(stimulus, error, bands)
    # A retuned capture has no repeat. Its noise is taken to be white, and as strong as that of an ordinary capture.
    flat_band = Band.from_center(0.0, row.capture_bandwidth_hz or sampled_band.width_hz)
    for index in (*_ADJACENT_INDICES, *range(len(_METRIC_NAMES), len(bands))):
        (band,) = bands[index]
        if not flat_band.contains_band(band):
            powers_mw[index] = max(powers_mw[index], noise_mw * band.width_hz / flat_band.width_hz)
    return powers_mw


def _estimate_spur_ratios(
    row: ResultRow, stimulus: Stimulus, model: CaptureModel, noise_ratio: float, bands: _FigureBands
) -> RealArray:
    """Return the power of the spurs in the bands of each figure, relative to the power of the model's output."""
    ratios = np.zeros(len(bands))
    edge_hz = (row.capture_bandwidth_hz or stimulus.sample_rate_hz) / 2
    for spur in find_spurs(model, noise_ratio, MIN_FLOOR_SPUR_DBC):
        offset_hz = spur.offset_cycles * stimulus.sample_rate_hz
        # A spur of the analyzer moves with its tuning, so it recurs in the bands that retuned captures supply.
        retuned_hz = [offset_hz + record.offset_hz for record in row.retuned_captures]
        for spur_hz in (offset_hz, *(value for value in retuned_hz if abs(value) > edge_hz)):
            is_inside = [any(band.low_hz <= spur_hz <= band.high_hz for band in group) for group in bands]
            # The NMSE covers the ordinary captures only.
            is_inside[0] = spur_hz == offset_hz
            ratios[is_inside] += spur.power_ratio
    return ratios


def _compute_band_powers(stimulus: Stimulus, error: Samples, bands: _FigureBands) -> RealArray:
    spectrum = compute_stimulus_spectrum(stimulus, error)
    return np.array(
        [sum(spectrum.compute_band_power(band.center_hz, band.width_hz) for band in group) for group in bands]
    )
