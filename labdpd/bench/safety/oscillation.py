"""The oscillation check of a biased amplifier with RF off. It covers the analyzer's capture bandwidth only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.fft

from labdpd.bench.codes import BenchCode
from labdpd.bench.thresholds import MIN_RF_OFF_TONE_DBC
from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import BenchFault
from labdpd.dsp.arrays import Samples

FFT_SIZE = 4096
MIN_TONE_TO_NOISE_DB = 20.0  # the largest of FFT_SIZE noise bins is about 11 dB above their median
MIN_TONE_DBC = -30.0  # analyzer spurs are far below this, and an oscillation grows until it saturates
DETECTION_COUNT = 2  # a transient does not appear in consecutive captures
MAIN_LOBE_HALF_WIDTH = 2  # bins, of the Hann window


class _Tone(NamedTuple):
    offset_hz: float
    power_dbm: float


def check_oscillation(
    acquire_samples: Callable[[int], Samples], sample_rate_hz: float, output_power_dbm: float
) -> list[Diagnostic]:
    """Raise `BenchFault` if consecutive captures contain a strong tone. Return `rf_off_tone` for a weaker one.

    Args:
        acquire_samples: Returns the given number of samples at the amplifier's output, in sqrt(mW).
        sample_rate_hz: The rate of those samples.
        output_power_dbm: The setup's output power, which is the reference of both thresholds.
    """
    for _ in range(DETECTION_COUNT):
        tone = _find_strongest_tone(acquire_samples(FFT_SIZE), sample_rate_hz)
        if tone is None or tone.power_dbm <= output_power_dbm + MIN_RF_OFF_TONE_DBC:
            return []
        condition = (
            f"With RF off, the amplifier's output has a tone of {tone.power_dbm:+.1f} dBm "
            f"({tone.power_dbm - output_power_dbm:.1f} dBc) at an offset of {tone.offset_hz / 1e6:+z.2f} MHz."
        )
        if tone.power_dbm <= output_power_dbm + MIN_TONE_DBC:
            remedy = (
                "Disconnect the analyzer's input. If the tone remains, it is the analyzer's spur; otherwise check for "
                "interference or a weak oscillation."
            )
            return [Diagnostic(BenchCode.RF_OFF_TONE, f"{condition} {remedy}")]
    raise BenchFault(
        f"{condition} It oscillates, or another source drives it. Check the bias decoupling, the terminations and the "
        "generator's other path.",
        code=BenchCode.OSCILLATION,
    )


def _find_strongest_tone(samples: Samples, sample_rate_hz: float) -> _Tone | None:
    window = np.hanning(FFT_SIZE)
    # With this scale, the bins of a tone's main lobe sum to its power at any frequency.
    power_mw = np.abs(scipy.fft.fft(samples * window)) ** 2 / (FFT_SIZE * (window @ window))
    peak_index = int(power_mw.argmax())
    if not power_mw[peak_index] > np.median(power_mw) * convert_db_to_power(MIN_TONE_TO_NOISE_DB):
        return None
    indices = peak_index + np.arange(-MAIN_LOBE_HALF_WIDTH, MAIN_LOBE_HALF_WIDTH + 1)
    lobe_mw = power_mw.take(indices, mode="wrap")
    offset_cycles = (float(np.average(indices, weights=lobe_mw)) / FFT_SIZE + 0.5) % 1 - 0.5
    return _Tone(offset_cycles * sample_rate_hz, convert_power_to_db(lobe_mw.sum()))
