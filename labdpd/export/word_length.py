"""Prediction of the ACPR degradation from quantization, and the search for the shortest coefficient word."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy import fft

from labdpd.core.decibels import convert_db_to_power, convert_power_to_db
from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.peak_limiting import clip_magnitude
from labdpd.dsp.power import compute_peak, compute_rms
from labdpd.dsp.spectrum import compute_band_spectrum
from labdpd.export.codes import ExportCode
from labdpd.export.fixed_point import INTEGER_BITS, FixedPointModel
from labdpd.export.quantization import compute_max_gains, quantize_model
from labdpd.metrics.acpr import compute_adjacent_powers, compute_outer_carrier_powers
from labdpd.models.model import Model
from labdpd.signals.channel_plan import ChannelPlan

# The supported ranges are design choices.
COEFFICIENT_BIT_WIDTHS = range(6, 25)
_MAX_ENTRY_COUNT = 4096
# A compressed amplifier has more gain for a small error than its average gain. The power ratio of 2 (3 dB) is an
# estimate that is used for every amplifier.
_ERROR_POWER_GAIN = 2.0
# A heuristic margin (1.9 dB) above the test signal's output peak, for a model without a peak limit.
_OUTPUT_PEAK_MARGIN = 1.25
_TEST_SIGNAL_LENGTH = 1 << 14


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantizationResult:
    """A quantized model and its predicted effect.

    Attributes:
        fixed_point_model: The quantized model.
        cost_db: Its predicted ACPR degradation.
        cost_db_by_coefficient_bits: The degradation of each evaluated coefficient width at this table size.
    """

    fixed_point_model: FixedPointModel
    cost_db: float
    cost_db_by_coefficient_bits: dict[int, float]


class QuantizationEvaluator:
    """Predicts the ACPR degradation of word lengths on a test signal.

        cost_db = 10 log10(1 + 2 (P_error / P_channel) / 10^(acpr_dbc / 10))

    P_error is the power of the quantization error in an adjacent channel, and P_channel is the power of the
    floating-point output in the nearest carrier. The worse side counts.

    Args:
        model: The floating-point model.
        sample_rate_hz: The sample rate of the model.
        channel_plan: The carriers that the test signal fills.
        acpr_dbc: The ACPR that the amplifier reaches with the floating-point model.

    Attributes:
        output_peak: The largest output magnitude that the fixed-point model must represent.
    """

    def __init__(self, model: Model, sample_rate_hz: float, channel_plan: ChannelPlan, acpr_dbc: float) -> None:
        self.model = model
        self._sample_rate_hz = sample_rate_hz
        self._channel_plan = channel_plan
        self.acpr_dbc = acpr_dbc
        self.test_signal = generate_test_signal(model, sample_rate_hz, channel_plan)
        self._exact_output = model(self.test_signal, periodic=True)
        self.output_peak = model.max_peak or _OUTPUT_PEAK_MARGIN * compute_peak(self._exact_output)
        output_spectrum = compute_band_spectrum(self._exact_output, sample_rate_hz)
        self._carrier_powers = compute_outer_carrier_powers(output_spectrum, channel_plan)

    def evaluate_word_length(
        self, *, data_bits: int, coefficient_bits: int, entry_count: int, output_peak: float, max_gains: RealArray
    ) -> QuantizationResult:
        """Quantize the model with these arguments of `quantize_model`, and predict the ACPR degradation."""
        fixed_point_model = quantize_model(
            self.model,
            data_bits=data_bits,
            coefficient_bits=coefficient_bits,
            entry_count=entry_count,
            output_peak=output_peak,
            max_gains=max_gains,
        )
        error = fixed_point_model(self.test_signal, periodic=True) - self._exact_output
        error_spectrum = compute_band_spectrum(error, self._sample_rate_hz)
        error_powers = compute_adjacent_powers(error_spectrum, self._channel_plan)
        added_leakage_ratio = _ERROR_POWER_GAIN * float(np.divide(error_powers, self._carrier_powers).max())
        cost_db = convert_power_to_db(1 + added_leakage_ratio / convert_db_to_power(self.acpr_dbc))
        return QuantizationResult(
            fixed_point_model=fixed_point_model,
            cost_db=cost_db,
            cost_db_by_coefficient_bits={coefficient_bits: cost_db},
        )


class WordLengthSearch:
    """Selects one word length for models with equal terms and input scales, such as the points of a joint model.

    Args:
        evaluators: The evaluator of each model. The highest degradation counts.
    """

    def __init__(self, evaluators: Sequence[QuantizationEvaluator]) -> None:
        self._evaluators = evaluators

    def evaluate_models(self, *, data_bits: int, coefficient_bits: int, entry_count: int) -> list[QuantizationResult]:
        """Quantize every model with the given widths and table size, and with common binary points."""
        evaluators = self._evaluators
        max_gains = np.stack([compute_max_gains(evaluator.model, entry_count) for evaluator in evaluators]).max(axis=0)
        return [
            evaluator.evaluate_word_length(
                data_bits=data_bits,
                coefficient_bits=coefficient_bits,
                entry_count=entry_count,
                max_gains=max_gains,
                output_peak=max(evaluator.output_peak for evaluator in evaluators),
            )
            for evaluator in evaluators
        ]

    def evaluate_word_length(self, *, data_bits: int, coefficient_bits: int, entry_count: int) -> QuantizationResult:
        """Return the result of `evaluate_models` with the highest degradation."""
        results = self.evaluate_models(data_bits=data_bits, coefficient_bits=coefficient_bits, entry_count=entry_count)
        return max(results, key=lambda result: result.cost_db)

    def find_shortest_word_length(self, *, data_bits: int, entry_count: int, max_cost_db: float) -> QuantizationResult:
        """Find the shortest coefficient width such that it and all longer ones meet `max_cost_db`.

        Args:
            data_bits: The width of I and of Q.
            entry_count: The initial table size. It is doubled while even the longest coefficients fail.
            max_cost_db: The maximum ACPR degradation.

        Raises:
            InputError: If the longest coefficients fail at the largest table size.
        """
        while True:
            result = self._search_coefficient_bits(data_bits, entry_count, max_cost_db)
            if result.cost_db <= max_cost_db:
                return result
            if entry_count >= get_max_entry_count(data_bits):
                raise InputError(
                    f"With {data_bits}-bit data, {COEFFICIENT_BIT_WIDTHS[-1]}-bit coefficients and {entry_count} "
                    f"entries, quantization degrades the ACPR by {result.cost_db:.2f} dB; the limit is "
                    f"{max_cost_db:g} dB. Increase --data-bits, or fit fewer coefficients. Nothing was exported.",
                    code=ExportCode.DATA_BITS_INSUFFICIENT,
                )
            entry_count *= 2

    def _search_coefficient_bits(self, data_bits: int, entry_count: int, max_cost_db: float) -> QuantizationResult:
        """Shorten the word until it fails. Return the last result that passed, or the first if none did."""
        shortest_passing = None
        cost_db_by_bits = {}
        for bits in reversed(COEFFICIENT_BIT_WIDTHS):
            result = self.evaluate_word_length(data_bits=data_bits, coefficient_bits=bits, entry_count=entry_count)
            cost_db_by_bits[bits] = result.cost_db
            if result.cost_db > max_cost_db:
                break
            shortest_passing = result
        return replace(shortest_passing or result, cost_db_by_coefficient_bits=dict(sorted(cost_db_by_bits.items())))


def get_max_entry_count(data_bits: int) -> int:
    """Return the largest table size. A table never has more entries than the envelope has codes."""
    return min(_MAX_ENTRY_COUNT, 1 << (data_bits - INTEGER_BITS))


def generate_test_signal(model: Model, sample_rate_hz: float, channel_plan: ChannelPlan) -> Samples:
    """Return seeded periodic Gaussian noise that fills the carriers, at the training RMS and clipped to its peak."""
    frequency_hz = fft.fftfreq(_TEST_SIGNAL_LENGTH, 1 / sample_rate_hz)
    distance_hz = np.abs(np.subtract.outer(frequency_hz, channel_plan.carrier_offsets_hz)).min(axis=1)
    is_in_band = distance_hz < channel_plan.occupied_hz / 2
    white_spectrum = np.random.default_rng(0).standard_normal(2 * _TEST_SIGNAL_LENGTH).view(np.complex128)
    noise = fft.ifft(white_spectrum * is_in_band)
    return clip_magnitude(noise * (model.input_rms / compute_rms(noise)), model.input_scale)
