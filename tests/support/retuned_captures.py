"""Synthetic captures of one drive through an analyzer with a known IF response, in plain NumPy."""

import numpy as np

SAMPLE_RATE_HZ = 92.16e6
BANDWIDTH_HZ = 0.8 * SAMPLE_RATE_HZ


def create_sinusoid(period_hz, phase_rad=0.0, amplitude=0.029 - 0.03j):
    """Return ln(H). The default amplitude is 0.5 dB and, at a period of 30 MHz, 2 ns peak to peak."""
    return lambda offsets_hz: amplitude * np.sin(2 * np.pi * offsets_hz / period_hz + phase_rad)


def create_echoes(seed):
    """Return ln(H) of five reflections with random phases and delays of 20 to 250 ns."""
    rng = np.random.default_rng(seed)
    delays_s, gains = rng.uniform(20e-9, 250e-9, 5), 0.012 * np.exp(2j * np.pi * rng.random(5))
    return lambda offsets_hz: np.log(1 + np.exp(-2j * np.pi * np.outer(offsets_hz, delays_s)) @ gains)


def compute_flat_response(offsets_hz):
    return 0j * offsets_hz


def simulate_captures(drive, offsets_hz, compute_log_response, *, seed=0, snr_db=45, gains_db=None):
    """Return a capture per offset, of a compressing amplifier with a ripple that is fixed in RF."""
    rng = np.random.default_rng(seed)
    frequencies_hz = np.fft.fftfreq(len(drive), 1 / SAMPLE_RATE_HZ)
    spectrum = np.fft.fft(drive * (1 - (0.01 + 0.005j) * np.abs(drive) ** 2))
    spectrum *= np.exp((0.05 + 0.08j) * np.cos(2 * np.pi * frequencies_hz / 13e6 + 1))
    times_s = np.arange(len(drive) + 1024) / SAMPLE_RATE_HZ
    captures = []
    for index, offset_hz in enumerate(offsets_hz):
        if_offsets_hz = frequencies_hz - offset_hz
        response = np.exp(compute_log_response(if_offsets_hz)) * (np.abs(if_offsets_hz) < 0.45 * SAMPLE_RATE_HZ)
        delay_s = rng.random() * len(drive) / SAMPLE_RATE_HZ
        period = np.fft.ifft(spectrum * response * np.exp(-2j * np.pi * (frequencies_hz * delay_s + rng.random())))
        samples = np.resize(period, len(times_s)) * np.exp(-2j * np.pi * offset_hz * times_s)
        noise = rng.standard_normal(2 * len(samples)).view(complex) * 10 ** (-snr_db / 20) / np.sqrt(2)
        captures.append(samples * 10 ** ((0 if gains_db is None else gains_db[index]) / 20) + noise)
    return captures


def compute_residual_db(response, compute_log_response, width_hz):
    """Return the NMSE that the error of `response` causes within `width_hz` around the center frequency."""
    is_inside = np.abs(response.offsets_hz) <= width_hz / 2
    offsets_hz = response.offsets_hz[is_inside]
    error = response.log_response[is_inside] - compute_log_response(offsets_hz)
    phase = error.imag - np.polyval(np.polyfit(offsets_hz, error.imag, 1), offsets_hz)
    return 10 * np.log10(np.var(error.real) + np.var(phase) + 1e-30)


def write_response_file(path, frequencies_hz, log_response):
    """Write exp(`log_response`) as the S21 of a Touchstone file, and return `path`."""
    s21 = np.exp(np.broadcast_to(log_response, frequencies_hz.shape))
    rows = (f"{hz} 0 0 {value.real} {value.imag} 0 0 0 0" for hz, value in zip(frequencies_hz, s21, strict=True))
    path.write_text("\n".join(["# Hz S RI R 50", *rows]))
    return path
