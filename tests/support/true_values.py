"""The true figures at a simulated amplifier's output, in plain NumPy. This module shares no code with labdpd."""

from dataclasses import dataclass

import numpy as np

# 3GPP's adjacent-channel filter, and the subcarrier count at 30 kHz spacing, by channel bandwidth (TS 38.104).
ADJACENT_FILTERS_HZ = {5e6: 4.5e6, 20e6: 19.08e6}
SUBCARRIER_COUNTS = {5e6: 132, 20e6: 612}
SUBCARRIER_SPACING_HZ = 30e3
DMRS_SYMBOLS = [2, 11]
PILOT_AVERAGE_HALF_WIDTH = 9
EDGE_GUARD_LENGTH = 32  # docs/method.md excludes these samples next to each gap
GATE_EDGE_LENGTH = 32
LINEAR_TAP_DELAYS = range(-6, 7)


@dataclass(frozen=True, eq=False, kw_only=True)
class KnownSignal:
    """One period of a stimulus, with the properties that are known from its construction.

    Attributes:
        samples: The undistorted signal. It has no power in the adjacent channels, except at the edges of a burst.
        active_mask: The on-period: all samples, or one burst that may wrap around the end.
        sample_rate_hz: The sample rate.
        bandwidth_hz: The channel bandwidth.
        occupied_hz: The width around `center_hz` that contains the signal.
        center_hz: The center of the channel.
        is_nr: Whether the signal is one NR slot at 30 kHz subcarrier spacing.
    """

    samples: np.ndarray
    active_mask: np.ndarray
    sample_rate_hz: float
    bandwidth_hz: float
    occupied_hz: float
    center_hz: float = 0.0
    is_nr: bool = False


def compute_true_figures(signal, output):
    """Return the figures of an amplifier's output, by the key of a result row.

    Args:
        signal: The stimulus, with 0 Hz at the generator's frequency.
        output: One period of the noise-free output in sqrt(mW), at an integer multiple of the stimulus's sample rate.
    """
    reference, error_mask = signal.samples, _trim_edges(signal.active_mask)
    oversampling = len(output) // len(reference)
    aligned = remove_delay(reference * error_mask, decimate_period(output, len(reference)))
    scaled_reference = reference * np.vdot(reference[error_mask], aligned[error_mask])
    scaled_reference /= np.sum(np.abs(reference[error_mask]) ** 2)
    error = aligned - scaled_reference
    if signal.is_nr:
        evm = _compute_demodulated_evm(signal, aligned)
    else:
        evm = np.sqrt(_compute_band_power(signal, error) / _compute_band_power(signal, scaled_reference))
    # A gate with short edges weights the whole burst equally, but would leak the carrier into the adjacent channels.
    # The linear response has no power there, so it is removed first.
    leakage = aligned if error_mask.all() else _remove_linear_response(reference, aligned, error_mask)
    lower_dbc, upper_dbc = (
        convert_to_db(_compute_band_power(signal, leakage, channel_index) / _compute_band_power(signal, aligned))
        for channel_index in (-1, 1)
    )
    return {
        "output_power_dbm": convert_to_db(np.mean(np.abs(output[np.repeat(signal.active_mask, oversampling)]) ** 2)),
        "acpr_lower_dbc": lower_dbc,
        "acpr_upper_dbc": upper_dbc,
        "nmse_db": convert_to_db(
            np.sum(np.abs(error[error_mask]) ** 2) / np.sum(np.abs(scaled_reference[error_mask]) ** 2)
        ),
        "evm_percent": 100 * float(evm),
    }


def convert_to_db(power_ratio):
    return float(10 * np.log10(power_ratio))


def decimate_period(samples, sample_count):
    bins = np.rint(np.fft.fftfreq(sample_count) * sample_count).astype(int)
    return np.fft.ifft(np.fft.fft(samples)[bins]) * sample_count / len(samples)


def remove_delay(reference, output):
    """Return `output` advanced by the delay within 4 samples that maximizes its correlation with `reference`."""
    spectrum = np.fft.fft(output)
    cross_spectrum = spectrum * np.fft.fft(reference).conj()
    radians_per_sample = 2 * np.pi * np.fft.fftfreq(len(output))
    delay = 0.0
    for step in 0.25 ** np.arange(8):
        delays = delay + step * np.arange(-4, 5)
        correlations = [abs(np.sum(cross_spectrum * np.exp(1j * radians_per_sample * value))) for value in delays]
        delay = delays[np.argmax(correlations)]
    return np.fft.ifft(spectrum * np.exp(1j * radians_per_sample * delay))


def _remove_linear_response(reference, output, mask):
    taps = np.stack([np.roll(reference, delay) for delay in LINEAR_TAP_DELAYS], axis=1)
    return output - taps @ np.linalg.lstsq(taps[mask], output[mask], rcond=1e-4)[0]


def _trim_edges(mask):
    return mask & np.roll(mask, EDGE_GUARD_LENGTH) & np.roll(mask, -EDGE_GUARD_LENGTH)


def _create_gate(mask):
    """Return a Tukey window over the burst without its switching transients, or ones for a continuous signal."""
    gate = _trim_edges(mask).astype(float)
    if not mask.all():
        indices = np.flatnonzero(gate > np.roll(gate, 1))[0] + np.arange(int(gate.sum()))
        edge = np.sin(np.pi / 2 * (np.arange(GATE_EDGE_LENGTH) + 0.5) / GATE_EDGE_LENGTH) ** 2
        gate[indices[:GATE_EDGE_LENGTH] % len(gate)] = edge
        gate[indices[-GATE_EDGE_LENGTH:] % len(gate)] = edge[::-1]
    return gate


def _compute_band_power(signal, samples, channel_index=0):
    """Return the gated power in the occupied band, or in the lower (-1) or upper (1) adjacent channel."""
    width_hz = ADJACENT_FILTERS_HZ[signal.bandwidth_hz] if channel_index else signal.occupied_hz
    frequencies_hz = np.fft.fftfreq(len(samples), 1 / signal.sample_rate_hz)
    is_in_band = np.abs(frequencies_hz - signal.center_hz - channel_index * signal.bandwidth_hz) <= width_hz / 2
    return np.sum(np.abs(np.fft.fft(samples * _create_gate(signal.active_mask))[is_in_band]) ** 2)


def demodulate_symbols(samples, sample_rate_hz, subcarrier_count, window_position=0):
    """Return the FFT of each symbol at 30 kHz spacing, shape (symbols, subcarriers), without equalization.

    `window_position` is -1 or 1 for the ends of the EVM window, and 0 for its center.
    """
    fft_size = round(sample_rate_hz / SUBCARRIER_SPACING_HZ)
    prefix_length = 9 * fft_size // 128
    advance = prefix_length // 2 + window_position * (7 * prefix_length // 36)
    body_starts = fft_size // 64 + prefix_length + (fft_size + prefix_length) * np.arange(14)
    slots = samples.reshape(-1, 15 * fft_size)
    bodies = slots[:, (body_starts - advance)[:, None] + np.arange(fft_size)].reshape(-1, fft_size)
    bins = np.arange(subcarrier_count) - subcarrier_count // 2
    return np.fft.fft(bodies)[:, bins] * np.exp(2j * np.pi * bins * advance / fft_size)


def compute_grid_evm(grid, is_data, output, sample_rate_hz):
    """Return the EVM of TS 38.104 annex B as a ratio, at the worse end of the EVM window.

    Args:
        grid: The ideal resource grid, shape (symbols, subcarriers). It is zero outside the downlink symbols.
        is_data: The elements of `grid` that hold PDSCH data.
        output: The samples of the same slots.
        sample_rate_hz: Their sample rate.
    """
    has_pilots = np.isin(np.arange(len(grid)) % 14, DMRS_SYMBOLS) & grid.any(axis=1)
    evm_values = []
    for window_position in (-1, 1):
        received = demodulate_symbols(output, sample_rate_hz, grid.shape[1], window_position)
        ratios = received[has_pilots, ::2] / grid[has_pilots, ::2]
        common_gain = ratios.mean()  # removed so that the phases need no unwrapping
        amplitude = _smooth_pilots(np.abs(ratios / common_gain).mean(axis=0))
        phase = _smooth_pilots(np.angle(ratios / common_gain).mean(axis=0))
        error = received / (common_gain * amplitude * np.exp(1j * phase)) - grid
        evm_values.append(np.linalg.norm(error[is_data]) / np.linalg.norm(grid[is_data]))
    return max(evm_values)


def _compute_demodulated_evm(signal, aligned):
    grid = demodulate_symbols(signal.samples, signal.sample_rate_hz, SUBCARRIER_COUNTS[signal.bandwidth_hz])
    is_data = np.ones(grid.shape, bool)
    is_data[DMRS_SYMBOLS, ::2] = False
    return compute_grid_evm(grid, is_data, aligned, signal.sample_rate_hz)


def _smooth_pilots(values):
    """Return the moving average of the values on the even subcarriers, interpolated to all subcarriers."""
    averages = []
    for index in range(len(values)):
        half_width = min(index, len(values) - 1 - index, PILOT_AVERAGE_HALF_WIDTH)
        averages.append(values[index - half_width : index + half_width + 1].mean())
    return np.interp(np.arange(2 * len(values)), 2 * np.arange(len(values)), averages)
