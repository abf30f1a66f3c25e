"""The true emissions and per-carrier figures at an amplifier's output, in plain NumPy, with no code of labdpd.

Frequencies are offsets from the setup's carrier. Every search covers the whole simulated band, which is wider than the
band that a run measures.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

from tests.support.nr_oracle import build_grid
from tests.support.true_values import (
    ADJACENT_FILTERS_HZ,
    DMRS_SYMBOLS,
    SUBCARRIER_COUNTS,
    compute_grid_evm,
    convert_to_db,
    decimate_period,
    demodulate_symbols,
    remove_delay,
)

TDD_PERIOD_S = 5e-3
TDD_DUTY_CYCLE = 26 / 35
GUARD_DURATION_S = 2e-6  # excludes the switching transients
GATE_EDGE_DURATION_S = 20e-6  # the gate's leakage is then below -90 dB at the channel's edge
SEARCH_STEP_HZ = 10e3
NARROW_FILTER_HZ = 100e3
DEMODULATION_OVERSAMPLING = 4.608
# TS 38.104, 6.6.3.2, for carriers up to 20 MHz: a 5 MHz neighbor's distance from the edge, the narrowest gap in which
# it has a CACLR, and the narrowest in which it has an ACLR instead.
GAP_NEIGHBORS_HZ = ((2.5e6, 5e6, 15e6), (7.5e6, math.nextafter(10e6, math.inf), 20e6))
# TS 38.104, 6.6.4.2: the limit beyond 10 MHz from the edge, in 100 kHz below 1 GHz and in 1 MHz above it.
NR_OUTER_LIMITS_DBM = {"nr-wide-area-a": (-13, -13), "nr-wide-area-b": (-16, -15)}
# IEEE 802.11ax, for a 20 MHz channel in the 2.4 GHz band.
WIFI_CORNERS_HZ = (9.75e6, 10.5e6, 20e6, 30e6)
WIFI_LEVELS_DBR = (0, -20, -28, -40)
WIFI_FLOOR_DBM = -63  # in 100 kHz


@dataclass(frozen=True, kw_only=True)
class KnownCarriers:
    """The carriers of a stimulus, as they were requested.

    Attributes:
        offsets_hz: The center of each carrier, ascending.
        bandwidth_hz: The channel bandwidth of each.
        occupied_hz: The width that contains each.
        carrier_hz: The RF frequency of the offset 0 Hz.
        mask: The name of the emission mask.
        test_model: The NR test model. Without one, NR carriers hold random 64QAM data in FDD.
        duplex: "fdd" or "tdd".
        is_nr: Whether the carriers are NR at 30 kHz subcarrier spacing, or those of a file.
    """

    offsets_hz: tuple[float, ...] = (0.0,)
    bandwidth_hz: float = 5e6
    occupied_hz: float = 3.96e6
    carrier_hz: float
    mask: str
    test_model: str | None = None
    duplex: str = "fdd"
    is_nr: bool = True


class TrueSpectrum:
    """The on-period spectrum of one period of the output.

    Args:
        carriers: The carriers.
        output: The output in sqrt(mW), which begins with a burst in TDD.
        sample_rate_hz: Its sample rate.
        tuning_offset_hz: The offset to which the generator was tuned, which is 0 Hz of `output`.
    """

    def __init__(self, carriers, output, sample_rate_hz, tuning_offset_hz=0.0):
        self.carriers = carriers
        gate = _create_gate(len(output), sample_rate_hz) if carriers.duplex == "tdd" else np.ones(len(output))
        power_mw = np.abs(np.fft.fft(gate * output, norm="forward")) ** 2 / np.mean(gate**2)
        self.total_power_mw = power_mw.sum()
        self._cumulative_mw = np.append(0, np.fft.fftshift(power_mw).cumsum())
        self._frequencies_hz = tuning_offset_hz + np.fft.fftshift(np.fft.fftfreq(len(output), 1 / sample_rate_hz))
        self.carrier_powers_mw = self.integrate_power(np.array(carriers.offsets_hz), carriers.occupied_hz)

    def integrate_power(self, center_hz, width_hz):
        """Return the power in mW of the spectral lines within each rectangular filter."""
        low, high = (np.searchsorted(self._frequencies_hz, center_hz + sign * width_hz / 2) for sign in (-1, 1))
        return self._cumulative_mw[high] - self._cumulative_mw[low]

    def list_search_offsets(self):
        first, last = np.rint(self._frequencies_hz[[0, -1]] / SEARCH_STEP_HZ)
        return SEARCH_STEP_HZ * np.arange(first, last + 1)


def compute_channel_figures(spectrum):
    """Return the powers and the leakage ratios, by a key and the center of the filter, or None for a row's key."""
    carriers, powers_mw = spectrum.carriers, spectrum.carrier_powers_mw
    offsets_hz, bandwidth_hz = carriers.offsets_hz, carriers.bandwidth_hz
    figures = {("output_power_dbm", None): convert_to_db(spectrum.total_power_mw)}
    for offset_hz, power_mw in zip(offsets_hz, powers_mw, strict=True):
        figures["carrier_power_dbm", offset_hz] = convert_to_db(power_mw)
    for (name, order), (side, index, sign) in itertools.product(
        [("acpr", 1), ("acpr2", 2)], [("lower", 0, -1), ("upper", -1, 1)]
    ):
        center_hz = offsets_hz[index] + sign * order * bandwidth_hz
        power_mw = spectrum.integrate_power(center_hz, ADJACENT_FILTERS_HZ[bandwidth_hz])
        figures[f"{name}_{side}_dbc", None] = convert_to_db(power_mw / powers_mw[index])
    for index, (lower_hz, upper_hz) in enumerate(itertools.pairwise(offsets_hz)):
        gap_hz = upper_hz - lower_hz - bandwidth_hz
        for distance_hz, min_caclr_gap_hz, min_aclr_gap_hz in GAP_NEIGHBORS_HZ:
            for carrier_index, sign in ((index, 1), (index + 1, -1)):
                center_hz = offsets_hz[carrier_index] + sign * (bandwidth_hz / 2 + distance_hz)
                power_mw = spectrum.integrate_power(center_hz, ADJACENT_FILTERS_HZ[5e6])
                if gap_hz >= min_aclr_gap_hz:
                    figures["gap_aclr_dbc", center_hz] = convert_to_db(power_mw / powers_mw[carrier_index])
                elif gap_hz >= min_caclr_gap_hz:
                    figures["gap_caclr_dbc", center_hz] = convert_to_db(power_mw / powers_mw[index : index + 2].sum())
    return figures


def compute_emission_trace(spectrum):
    """Return the center and the level in dBc of the adjacent filter at each position outside the carriers' channels.

    A gap that is narrower than a channel has one position, with a filter that is narrower in proportion.
    """
    offsets_hz, bandwidth_hz = np.array(spectrum.carriers.offsets_hz), spectrum.carriers.bandwidth_hz
    centers_hz = spectrum.list_search_offsets()
    centers_hz = centers_hz[np.abs(centers_hz[:, None] - offsets_hz).min(axis=1) >= bandwidth_hz]
    channels_hz = np.full(len(centers_hz), bandwidth_hz)
    for lower_hz, upper_hz in itertools.pairwise(offsets_hz):
        if 0 < (gap_hz := upper_hz - lower_hz - bandwidth_hz) < bandwidth_hz:
            centers_hz, channels_hz = np.append(centers_hz, (lower_hz + upper_hz) / 2), np.append(channels_hz, gap_hz)
    powers_mw = spectrum.integrate_power(centers_hz, channels_hz * ADJACENT_FILTERS_HZ[bandwidth_hz] / bandwidth_hz)
    nearest_indices = np.abs(centers_hz[:, None] - offsets_hz).argmin(axis=1)
    return centers_hz, _convert_powers_to_db(powers_mw / spectrum.carrier_powers_mw[nearest_indices])


def compute_mask_trace(spectrum):
    """Return the center of each filter of the mask, and its power over its limit in dB: the negative margin."""
    carriers, centers_hz = spectrum.carriers, spectrum.list_search_offsets()
    if carriers.mask == "wifi-ax":
        (offset_hz,) = carriers.offsets_hz
        levels_dbm = _convert_powers_to_db(spectrum.integrate_power(centers_hz, NARROW_FILTER_HZ))
        distances_hz = np.abs(centers_hz - offset_hz)
        limits_dbm = levels_dbm.max() + np.interp(distances_hz, WIFI_CORNERS_HZ, WIFI_LEVELS_DBR)
        is_masked = distances_hz >= WIFI_CORNERS_HZ[0]
        return centers_hz[is_masked], (levels_dbm - np.maximum(limits_dbm, WIFI_FLOOR_DBM))[is_masked]
    # The distance to the nearest channel edge on each side, which is infinite if no carrier lies on that side.
    differences_hz = centers_hz[:, None] - carriers.offsets_hz
    distances_hz = [
        np.where(sign * differences_hz >= 0, sign * differences_hz, np.inf).min(axis=1) - carriers.bandwidth_hz / 2
        for sign in (-1, 1)
    ]
    near_hz, far_hz = np.sort(distances_hz, axis=0)
    (near_limits_mw, filters_hz), (far_limits_mw, far_filters_hz) = (
        _compute_nr_limits(carriers, side_hz) for side_hz in (near_hz, far_hz)
    )
    limits_mw = near_limits_mw + np.isfinite(far_hz) * far_limits_mw * filters_hz / far_filters_hz
    # No filter extends across the channel's edge, or across the step of the limit at 10 MHz.
    is_masked = (near_hz >= filters_hz / 2) & (np.abs(near_hz - 10e6) >= filters_hz / 2)
    excess_db = _convert_powers_to_db(spectrum.integrate_power(centers_hz, filters_hz) / limits_mw)
    return centers_hz[is_masked], excess_db[is_masked]


def compute_carrier_evms_percent(carriers, reference, output, sample_rate_hz, tuning_offset_hz=0.0):
    """Return the demodulated EVM of each NR carrier, or the in-band error of each carrier of a file.

    Args:
        carriers: The carriers.
        reference: One period of the stimulus. A test model does not use it.
        output: One period of the output, with at least as many samples.
        sample_rate_hz: The sample rate of `output`.
        tuning_offset_hz: The offset that is 0 Hz of both signals.
    """
    bin_hz = sample_rate_hz / len(output)
    if not carriers.is_nr:
        output = remove_delay(reference, decimate_period(output, len(reference)))
    spectra = [np.fft.fft(samples) for samples in (reference, output)]
    evms_percent = []
    for cell_id, offset_hz in enumerate(carriers.offsets_hz, 1):
        half_count = int((carriers.bandwidth_hz if carriers.is_nr else carriers.occupied_hz) / 2 / bin_hz)
        bins = np.arange(-half_count, half_count + 1)
        ideal, actual = (spectrum[bins + round((offset_hz - tuning_offset_hz) / bin_hz)] for spectrum in spectra)
        if carriers.is_nr:
            rate_hz = round(DEMODULATION_OVERSAMPLING * carriers.bandwidth_hz)
            channels = np.zeros((2, round(rate_hz / bin_hz)), complex)
            channels[:, bins] = ideal, actual
            evm = _compute_demodulated_evm(carriers, cell_id, *np.fft.ifft(channels), rate_hz)
        else:
            ideal = ideal * np.vdot(ideal, actual) / np.vdot(ideal, ideal)
            evm = np.linalg.norm(actual - ideal) / np.linalg.norm(ideal)
        evms_percent.append(100 * float(evm))
    return evms_percent


def _convert_powers_to_db(powers):
    return 10 * np.log10(np.maximum(powers, 1e-30))


def _create_gate(sample_count, sample_rate_hz):
    time_s = np.arange(sample_count) / sample_rate_hz % TDD_PERIOD_S
    edge_distance_s = np.minimum(time_s, TDD_DUTY_CYCLE * TDD_PERIOD_S - time_s) - GUARD_DURATION_S
    return np.sin(np.pi / 2 * np.clip(edge_distance_s / GATE_EDGE_DURATION_S, 0, 1)) ** 2


def _compute_nr_limits(carriers, distances_hz):
    """Return the limit in mW and the filter's width at each distance from a channel's edge."""
    is_high_band, is_outer = carriers.carrier_hz > 1e9, distances_hz >= 10e6
    inner_limits_dbm = np.maximum(-7 - 1.4 * (distances_hz / 1e6 - 0.05), -14)
    limits_dbm = np.where(is_outer, NR_OUTER_LIMITS_DBM[carriers.mask][is_high_band], inner_limits_dbm)
    return 10 ** (limits_dbm / 10), np.where(is_outer & is_high_band, 1e6, NARROW_FILTER_HZ)


def _compute_demodulated_evm(carriers, cell_id, reference, output, sample_rate_hz):
    subcarrier_count = SUBCARRIER_COUNTS[carriers.bandwidth_hz]
    if carriers.test_model:
        grid, is_data = _build_test_model_grid(carriers.test_model, subcarrier_count // 12, carriers.duplex, cell_id)
    else:
        grid, is_data = _decide_64qam_grid(demodulate_symbols(reference, sample_rate_hz, subcarrier_count))
    return compute_grid_evm(grid, is_data, output, sample_rate_hz)


@functools.cache
def _build_test_model_grid(test_model, block_count, duplex, cell_id):
    return build_grid(test_model, block_count, 30, duplex, cell_id)


def _decide_64qam_grid(symbols):
    """Return the nearest points to the symbols of a stimulus, and a mask of the data among them."""
    is_pilot = np.zeros(symbols.shape, bool)
    is_pilot[np.isin(np.arange(len(symbols)) % 14, DMRS_SYMBOLS), ::2] = True
    # The fourth power of a QPSK point is -1. Both constellations are symmetric under the ambiguity of 90 degrees.
    symbols = symbols / np.mean(-(symbols[is_pilot] ** 4)) ** 0.25
    half_distance = np.where(is_pilot, 2**-0.5, 42**-0.5)
    real, imag = (2 * np.floor(axis / half_distance / 2) + 1 for axis in (symbols.real, symbols.imag))
    return half_distance * (real + 1j * imag), ~is_pilot
