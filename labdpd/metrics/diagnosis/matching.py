"""Coarse matching of a capture to its input, despite a large DC offset or a mirrored spectrum."""

import numpy as np

from labdpd.core.decibels import convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_mean_power
from labdpd.dsp.spectrum import estimate_psd
from labdpd.dsp.sync.coarse import CoarseAlignment, estimate_coarse_delay
from labdpd.metrics.codes import MetricsCode

# The correlation of a signal with additive noise is sqrt(SNR / (1 + SNR)), so this requires an SNR of 2.5 dB.
MIN_CORRELATION = 0.8

# DC with this fraction of the output power (-6 dBc) lowers the correlation to 0.89, close to `MIN_CORRELATION`.
_MAX_OUTPUT_DC_FRACTION = 0.2
# With more DC than this in the input, the output's DC may be part of the signal.
_MAX_INPUT_DC_FRACTION = 0.01

# A spectrum's dynamic range is the ratio of two quantiles of its bins. The lower one is out of band if the signal is
# oversampled at least 1.7 times, and the upper one is in band if it is oversampled at most 20 times.
_DYNAMIC_RANGE_QUANTILES = (0.4, 0.95)
_MAX_NOISE_DYNAMIC_RANGE = 2  # 3 dB: the spectrum is white
_MIN_SIGNAL_DYNAMIC_RANGE = 10  # 10 dB: the spectrum is band-limited
_PSD_LENGTH = 64
_MAX_PSD_SAMPLE_COUNT = 1 << 16


def remove_large_dc_offset(x: Samples, y: Samples) -> tuple[Samples, list[Diagnostic]]:
    """Subtract the mean of the output if it is large enough to impair matching, as with unsigned integer samples.

    Args:
        x: The input, shape (N,).
        y: The output, shape (M,).

    Returns:
        The output, corrected if necessary, and a `dc_offset` diagnostic if it was.
    """
    dc_offset = complex(y.mean())
    dc_fraction = abs(dc_offset) ** 2 / compute_mean_power(y)
    if dc_fraction <= _MAX_OUTPUT_DC_FRACTION or abs(x.mean()) ** 2 >= _MAX_INPUT_DC_FRACTION * compute_mean_power(x):
        return y, []
    level_dbc = convert_power_to_db(dc_fraction) - convert_power_to_db(1 - dc_fraction)
    message = (
        f"The output has a DC offset of {level_dbc:+.0f} dBc, which is too large for carrier leakage. It was removed. "
        "Check that the samples were stored as signed numbers."
    )
    return y - dc_offset, [Diagnostic(MetricsCode.DC_OFFSET, message)]


def match_capture(x: Samples, y: Samples) -> tuple[Samples, CoarseAlignment, list[Diagnostic]]:
    """Find the input in the output or in its complex conjugate, to the nearest sample.

    Args:
        x: The input, shape (N,).
        y: The output, shape (M,).

    Returns:
        The output, conjugated if its spectrum is mirrored, its coarse alignment, and a `mirrored_spectrum` diagnostic
        if it was conjugated.

    Raises:
        InputError: If neither form reaches `MIN_CORRELATION`.
    """
    # Try the fast search on both forms before the search of the whole record.
    for exhaustive in (False, True):
        direct_alignment = estimate_coarse_delay(x, y, exhaustive=exhaustive)
        if direct_alignment.correlation >= MIN_CORRELATION:
            return y, direct_alignment, []
        conjugate = y.conj()
        conjugate_alignment = estimate_coarse_delay(x, conjugate, exhaustive=exhaustive)
        if conjugate_alignment.correlation >= MIN_CORRELATION:
            message = (
                "The output's spectrum is mirrored, as when I and Q are swapped. It was corrected by conjugation. "
                "Check the I/Q swap setting of both instruments, and the column order."
            )
            return conjugate, conjugate_alignment, [Diagnostic(MetricsCode.MIRRORED_SPECTRUM, message)]
    raise _build_correlation_error(x, y, direct_alignment.correlation)


def require_correlation(x: Samples, y: Samples, correlation: float) -> None:
    """Raise `InputError` with the probable cause if the `correlation` of `x` and `y` is below `MIN_CORRELATION`."""
    if correlation < MIN_CORRELATION:
        raise _build_correlation_error(x, y, correlation)


def _build_correlation_error(x: Samples, y: Samples, correlation: float) -> InputError:
    input_floor, input_level = _estimate_spectrum_quantiles(x)
    output_floor, output_level = _estimate_spectrum_quantiles(y)
    if output_level < _MAX_NOISE_DYNAMIC_RANGE * output_floor and input_level > _MIN_SIGNAL_DYNAMIC_RANGE * input_floor:
        return InputError(
            "The output contains only noise. Check that RF was on, and check the cables and the analyzer's frequency.",
            code=MetricsCode.NOISE_ONLY_CAPTURE,
        )
    return InputError(
        f"The output does not match the input: their correlation is {correlation:.2f}, and at least {MIN_CORRELATION} "
        "is required. Check that both come from the same measurement, have the stated sample rates, and are well above "
        "the noise.",
        code=MetricsCode.UNCORRELATED_CAPTURE,
    )


def _estimate_spectrum_quantiles(samples: Samples) -> tuple[float, float]:
    spectrum = estimate_psd(samples[:_MAX_PSD_SAMPLE_COUNT], 1, _PSD_LENGTH)
    floor, level = np.quantile(spectrum.power, _DYNAMIC_RANGE_QUANTILES)
    return float(floor), float(level)
