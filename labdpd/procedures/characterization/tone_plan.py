"""The waveforms, tunings and frequencies of a characterization. Nothing here does I/O with an instrument."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.playback import STANDARD_RATES_HZ
from labdpd.bench.rf.acquisition import RESAMPLER_PASSBAND
from labdpd.bench.rf.path_loss import compute_path_loss
from labdpd.bench.tuning import Tuning
from labdpd.config.schema.setup import Setup
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.metrics.spectral_lines import MIN_LINE_DISTANCE_BINS
from labdpd.results.characterization.records import PRODUCT_HARMONICS
from labdpd.signals.tones import generate_tones

# A CW tone lies this far above the generator's frequency, which separates it from the carrier leakage and its image.
# The flatness of an I/Q path over this distance is negligible.
CW_OFFSET_HZ = 120e3
MIN_SAMPLE_RATE_HZ = 3.84e6  # a low rate gives a long capture, and so little noise, from few samples
MIN_PERIOD_LENGTH = 1 << 14
MAX_PERIOD_LENGTH = 1 << 16  # unless the spacing needs more
TWO_TONE_DURATION_S = 1e-3
_EXTRA_RATES_HZ = (MIN_SAMPLE_RATE_HZ, 2 * MIN_SAMPLE_RATE_HZ, 100e6, 200e6)  # below 3GPP's rates, and usual maxima
_NOMINAL_SPAN_HZ = 1e6  # a tone has no width
_USABLE_BANDWIDTH_RATIO = 0.96  # keeps a line and the noise beside it within the flat band
_RETUNED_LINE_POSITION = 0.125  # of the capture bandwidth, away from the analyzer's DC offset
_DEFAULT_STEP_COUNT = 5  # to each side of the carrier
_MAX_DEFAULT_STEP_RATIO = 0.015  # of the carrier; it gives 10 MHz at 850 MHz
_MIN_DEFAULT_FREQUENCY_COUNT = 7
_MIN_DEFAULT_STEP_HZ = 100e3


@dataclass(frozen=True, eq=False, kw_only=True)
class ToneSignal:
    """A waveform of one or two tones, and its tuning.

    Attributes:
        samples: One period at unit RMS.
        tuning: The tuning that puts the tone, or the center between two, at `frequency_hz`.
        frequency_hz: That RF frequency.
        tone_offset_hz: The baseband frequency of the tone, or of the upper tone.
    """

    samples: Samples
    tuning: Tuning
    frequency_hz: float
    tone_offset_hz: float


def list_sample_rates_hz(setup: Setup, instruments: InstrumentSet, spacing_hz: float) -> list[float]:
    """Return the rates at which the generator plays two tones, in the order of preference.

    First are those at which one capture holds the fifth-order products, ascending. The others follow, widest first.
    """
    span_hz = max(PRODUCT_HARMONICS.values()) * spacing_hz / _USABLE_BANDWIDTH_RATIO

    def compute_rank(rate_hz: float) -> tuple[float, float]:
        return -min(instruments.analyzer.bandwidth_hz(rate_hz), RESAMPLER_PASSBAND * rate_hz, span_hz), rate_hz

    rates_hz = {*_EXTRA_RATES_HZ, *STANDARD_RATES_HZ, setup.signal.sample_rate_hz or MIN_SAMPLE_RATE_HZ}
    generator = instruments.generator
    return sorted(
        (rate_hz for rate_hz in rates_hz if min(generator.bandwidth_hz(rate_hz), rate_hz / 2) > spacing_hz),
        key=compute_rank,
    )


def build_cw_signal(frequency_hz: float, sample_rate_hz: float) -> ToneSignal:
    """Return one tone at `frequency_hz`, with the generator tuned about `CW_OFFSET_HZ` lower."""
    cycle_count = max(round(CW_OFFSET_HZ / sample_rate_hz * MIN_PERIOD_LENGTH), MIN_LINE_DISTANCE_BINS)
    offset_hz = cycle_count * sample_rate_hz / MIN_PERIOD_LENGTH
    return ToneSignal(
        samples=np.exp(2j * np.pi * cycle_count / MIN_PERIOD_LENGTH * np.arange(MIN_PERIOD_LENGTH)),
        tuning=_build_tuning(frequency_hz - offset_hz, sample_rate_hz),
        frequency_hz=frequency_hz,
        tone_offset_hz=offset_hz,
    )


def build_two_tone_signal(frequency_hz: float, spacing_hz: float, sample_rate_hz: float) -> ToneSignal:
    """Return two tones around `frequency_hz`. Their spacing is rounded by at most 1e-4 of the sample rate.

    The image of each tone falls on the other, and the carrier leakage between them, so neither falls on a product.
    """
    min_length = max(
        int(np.clip(TWO_TONE_DURATION_S * sample_rate_hz, MIN_PERIOD_LENGTH, MAX_PERIOD_LENGTH)),
        math.ceil(MIN_LINE_DISTANCE_BINS * sample_rate_hz / spacing_hz),
    )
    offset_hz = sample_rate_hz * float(Fraction(spacing_hz / 2 / sample_rate_hz).limit_denominator(min_length))
    return ToneSignal(
        samples=generate_tones(2 * offset_hz, sample_rate_hz, min_length).samples,
        tuning=_build_tuning(frequency_hz, sample_rate_hz),
        frequency_hz=frequency_hz,
        tone_offset_hz=offset_hz,
    )


def list_retuning_offsets_hz(tone_offset_hz: float, capture_bandwidth_hz: float) -> list[float]:
    """Return the analyzer offsets that capture the tones and products outside an ordinary capture."""
    centers_hz = [0.0]
    for harmonic in sorted((-1, 1, *PRODUCT_HARMONICS.values()), key=abs):
        line_hz = harmonic * tone_offset_hz
        distance_hz = min(abs(line_hz - center_hz) for center_hz in centers_hz)
        if distance_hz > _USABLE_BANDWIDTH_RATIO * capture_bandwidth_hz / 2:
            centers_hz.append(line_hz + math.copysign(_RETUNED_LINE_POSITION * capture_bandwidth_hz, line_hz))
    return centers_hz[1:]


def check_loss_coverage(setup: Setup, frequency_hz: float, sample_rate_hz: float) -> None:
    """Raise `InputError` unless the setup's loss files are valid for a CW tone at `frequency_hz`."""
    bench = setup.bench
    tuning = _build_tuning(frequency_hz - CW_OFFSET_HZ, sample_rate_hz)
    for loss in (bench.input_loss, bench.output_loss, bench.power_sensor.loss if bench.power_sensor else 0.0):
        compute_path_loss(loss, tuning)


def list_frequencies_hz(setup: Setup, sample_rate_hz: float) -> list[float]:
    """Return the setup's frequencies, or by default a grid around the carrier that the loss files cover."""
    if setup.characterization.frequencies:
        return setup.characterization.frequencies.frequencies_hz

    def is_covered(frequency_hz: float) -> bool:
        try:
            check_loss_coverage(setup, frequency_hz, sample_rate_hz)
        except InputError:
            return False
        return True

    frequencies_hz = [setup.carrier_hz]
    for step_hz in _iterate_round_steps_hz(_MAX_DEFAULT_STEP_RATIO * setup.carrier_hz):
        indices = range(-_DEFAULT_STEP_COUNT, _DEFAULT_STEP_COUNT + 1)
        frequencies_hz = list(filter(is_covered, (setup.carrier_hz + index * step_hz for index in indices)))
        if len(frequencies_hz) >= _MIN_DEFAULT_FREQUENCY_COUNT:
            break
    return frequencies_hz


def _iterate_round_steps_hz(max_step_hz: float) -> Iterator[float]:
    """Yield the values 5, 2 and 1 times a power of ten, from `max_step_hz` down to `_MIN_DEFAULT_STEP_HZ`."""
    exponents = range(math.floor(math.log10(max_step_hz)), -1, -1)
    for exponent, factor in itertools.product(exponents, (5, 2, 1)):
        if _MIN_DEFAULT_STEP_HZ <= (step_hz := factor * 10.0**exponent) <= max_step_hz:
            yield step_hz


def _build_tuning(carrier_hz: float, sample_rate_hz: float) -> Tuning:
    return Tuning(carrier_hz=carrier_hz, sample_rate_hz=sample_rate_hz, span_hz=_NOMINAL_SPAN_HZ)
