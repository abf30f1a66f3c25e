"""Alignment and scoring of the captures that predistorter training acquires."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from labdpd.core.decibels import convert_amplitude_to_db, convert_db_to_amplitude, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic, deduplicate_diagnostics
from labdpd.core.errors import InputError
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.limits import (
    BandLimit,
    LimitExcess,
    TrainingLimits,
    compute_total_excess_db,
    find_limit_excesses,
    list_band_limits,
)
from labdpd.dpd.post_inverse import InputOutputPair
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.power import compute_energy, compute_mean_power, compute_peak, compute_ratio_db, compute_rms
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.dsp.spectrum import Spectrum, compute_band_spectrum
from labdpd.dsp.sync.intrinsic_delay import restore_intrinsic_delay
from labdpd.identification.dataset import RegressionDataset, get_max_tap_offset, list_fit_ranges
from labdpd.identification.frequency_weighting import FrequencyWeighting
from labdpd.identification.interference import remove_interference
from labdpd.metrics.acpr import Acpr, compute_acpr, compute_adjacent_powers
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.nmse import compute_nmse_db
from labdpd.signals.channel_plan import Band, ChannelPlan

# These three thresholds are heuristic. They were validated only on the simulator.
LEVEL_TOLERANCE_DB = 0.25  # the permitted error of the output level, after any gain drift has been removed
LARGE_ERROR_REDUCTION_DB = 6.0  # from here on, an unchanged adjacent-channel error is acceptable
ADJACENT_ERROR_FLOOR_DB = -70.0  # differences below this level are ignored

# Heuristic: 1 dB toward a limit that is not met is worth this many dB of the weighted error.
LIMIT_EXCESS_COST = 4.0

# Three standard deviations of the difference in dB between two noise powers, times the square root of their bin count.
UNCERTAINTY_PER_BIN_DB = 3 * math.sqrt(2) * 10 / math.log(10)

MIN_VALID_SAMPLES = 128  # about three for each coefficient of the post-inverse

# A clipped peak lies slightly below the limit. This ratio allows 0.009 dB.
PEAK_LIMIT_DETECTION_RATIO = 0.999


@dataclass(frozen=True, eq=False, kw_only=True)
class Observation(InputOutputPair):
    """A drive, the amplifier's output, and the metrics of that output.

    Attributes:
        nmse_db: The NMSE of the capture against the reference signal, with the complex gain removed.
        acpr: The ACPR of the capture.
        error_db: The NMSE of `output` against the training signal. Unlike `nmse_db`, it excludes what no predistorter
            can remove: interference, and the error of crest factor reduction.
        adjacent_error_db: The power of that error in the worse adjacent channel, relative to the signal. Unlike `acpr`,
            it also excludes the signal's own leakage.
        level_error_db: The output power relative to the target power.
        weighted_error: The power ratio |w * e|^2 / |x|^2; see `DpdEvaluator`.
        cost_db: The value that training minimizes.
        has_interference: Whether slow phase or a spur was removed from `output`.
        limit_excesses: The bands in which the error does not meet a limit with its margin.
    """

    nmse_db: float
    acpr: Acpr
    error_db: float
    adjacent_error_db: float
    level_error_db: float
    weighted_error: float
    cost_db: float
    has_interference: bool = False
    limit_excesses: tuple[LimitExcess, ...] = ()

    def improves_on(self, baseline: Observation, repeatability_db: float) -> bool:
        """Return whether the error is lower than the baseline's, and in the adjacent channels by `repeatability_db`.

        After a large reduction, as from equalizing a linear amplifier, the adjacent channels only have to be no worse.
        """
        reduction_db = baseline.error_db - self.error_db
        margin_db = -repeatability_db if reduction_db >= LARGE_ERROR_REDUCTION_DB else repeatability_db
        max_adjacent_error_db = max(baseline.adjacent_error_db, ADJACENT_ERROR_FLOOR_DB) - margin_db
        return reduction_db > 0 and self.adjacent_error_db <= max_adjacent_error_db

    def reaches_peak_limit(self, peak_limit: float) -> bool:
        """Return whether the drive was clipped at the amplitude `peak_limit`."""
        return compute_peak(self.drive) > PEAK_LIMIT_DETECTION_RATIO * peak_limit


@dataclass(eq=False, kw_only=True)
class DpdEvaluator:
    """Aligns each capture to the training signal, and computes its metrics and its cost.

    With e the aligned output minus its least-squares multiple of x, w the weighting filter, L the level error in dB
    beyond `LEVEL_TOLERANCE_DB`, and E the result of `compute_total_excess_db`, the cost is

        10 log10(|w * e|^2 / |x|^2 + (10^(L / 20) - 1)^2 |w|^2) + 4 E.

    The second term prevents training from gaining linearity by backing the output off.

    Attributes:
        x: The training signal, shape (samples,).
        reference: The signal that the NMSE refers to: `x` before crest factor reduction.
        sample_rate_hz: The sample rate of the drives and the captures.
        channel_plan: The bands of the ACPR.
        weighting: The weights of w. They stay fixed, so that the costs of all updates are comparable.
        periodic: Whether the amplifier plays each drive as a loop.
        active_mask: The on-period of `x`, on which every metric is computed, or None for a continuous signal.
        passband: The band that the instruments pass, or None for the full sample rate. No ACPR is reported outside it.
        limits: The limits that training aims for, or None.
        removes_interference: Whether an observation's output and e exclude slow phase and spurs.
        target_gain: The target amplitude gain. If None, the first capture sets it.
        diagnostics: The capture faults detected so far, one per code.
    """

    x: Samples
    reference: Samples
    sample_rate_hz: float
    channel_plan: ChannelPlan
    weighting: FrequencyWeighting
    periodic: bool
    active_mask: BoolArray | None = None
    passband: Band | None = None
    limits: TrainingLimits | None = None
    removes_interference: bool = True
    target_gain: float | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def evaluate_capture(self, drive: Samples, capture: ArrayLike) -> Observation:
        """Align and score one capture.

        Args:
            drive: The amplifier's input, with the length of `x`.
            capture: The amplifier's output, with any delay, gain and length.

        Returns:
            The observation, whose output is aligned to `x` and divided by the target gain.

        Raises:
            InputError: If `capture` is not finite or cannot be aligned to `x`.
        """
        diagnosis = diagnose_capture(
            self.x, capture, sample_rate_hz=self.sample_rate_hz, periodic=self.periodic or None
        )
        self.diagnostics = deduplicate_diagnostics([*self.diagnostics, *diagnosis.diagnostics])
        alignment = diagnosis.alignment
        valid_range = range(len(self.x))[alignment.valid]
        is_full_period = self.periodic and len(valid_range) == len(self.x)
        if not is_full_period:
            valid_range = self._exclude_edge_transients(valid_range)
        valid = slice(valid_range.start, valid_range.stop)
        self._validate_range(valid_range)
        mask = np.ones(len(self.x), bool) if self.active_mask is None else self.active_mask
        measured = alignment.samples[valid]
        aligned = alignment.samples.copy()
        if self.removes_interference:
            # The weighting filter and the post-inverse also read the samples next to `valid_range`.
            intact = alignment.valid
            aligned[intact] = remove_interference(
                self.x[intact], aligned[intact], periodic=is_full_period, active_mask=mask[intact]
            )
        pair = InputOutputPair(drive=drive, output=aligned, valid_range=valid_range, active_mask=self.active_mask)
        valid_x, valid_output = pair.select_valid(self.x), pair.select_valid(aligned)

        rms_gain = abs(alignment.gain) * compute_rms(valid_output) / compute_rms(valid_x)
        if self.target_gain is None:
            self.target_gain = rms_gain
        level_error_db = convert_amplitude_to_db(rms_gain / self.target_gain)

        error = aligned - estimate_complex_gain(valid_x, valid_output) * self.x
        weighted_error = self.compute_weighted_error(error, valid_range)
        error_spectrum = compute_band_spectrum(
            error[valid], self.sample_rate_hz, periodic=is_full_period, active_mask=mask[valid]
        )
        adjacent_power = max(compute_adjacent_powers(error_spectrum, self.channel_plan))
        limit_excesses = find_limit_excesses(self._band_limits, error_spectrum)
        output = aligned
        if not alignment.periodic:
            # Metrics exclude every delay, but the predistorter learns to cancel one that is the amplifier's memory.
            output = restore_intrinsic_delay(self.x, aligned, alignment.delay_samples)
        return Observation(
            drive=drive,
            output=output * (abs(alignment.gain) / self.target_gain),
            valid_range=valid_range,
            active_mask=self.active_mask,
            nmse_db=compute_nmse_db(self.reference[valid], measured, active_mask=mask[valid]),
            acpr=compute_acpr(
                measured,
                self.sample_rate_hz,
                self.channel_plan,
                periodic=is_full_period,
                active_mask=mask[valid],
                observed_band=self.passband,
            ),
            error_db=compute_ratio_db(compute_energy(pair.select_valid(error)), compute_energy(valid_x)),
            adjacent_error_db=compute_ratio_db(adjacent_power, compute_mean_power(valid_x)),
            level_error_db=level_error_db,
            weighted_error=weighted_error,
            cost_db=self._compute_cost_db(weighted_error, level_error_db, limit_excesses),
            has_interference=not np.array_equal(aligned, alignment.samples),
            limit_excesses=limit_excesses,
        )

    @property
    def statistical_uncertainty_db(self) -> float:
        """The difference of the adjacent-channel error that noise alone can cause between two captures."""
        sample_count = len(self.x) if self.active_mask is None else np.count_nonzero(self.active_mask)
        return UNCERTAINTY_PER_BIN_DB / math.sqrt(sample_count * self.channel_plan.adjacent_hz / self.sample_rate_hz)

    def remove_gain_drift(self, observation: Observation, drift_db: float) -> Observation:
        """Return `observation` as it would be if the gain of the bench had not risen by `drift_db`."""
        level_error_db = observation.level_error_db - drift_db
        return replace(
            observation,
            output=observation.output * convert_db_to_amplitude(-drift_db),
            level_error_db=level_error_db,
            cost_db=self._compute_cost_db(observation.weighted_error, level_error_db, observation.limit_excesses),
        )

    def compute_weighted_error(
        self, error: Samples, sample_range: range, weighting: FrequencyWeighting | None = None
    ) -> float:
        """Return the power ratio |w * error|^2 / |x|^2 over the on-period within `sample_range`.

        `weighting` replaces the evaluator's own w.
        """
        dataset = RegressionDataset(
            x=self.x,
            y=error,
            sample_ranges=(sample_range,),
            scale=1.0,
            periodic=self.periodic,
            weighting_taps=(weighting or self.weighting).taps,
        )
        parts = list_fit_ranges(sample_range, self.active_mask)
        error_energy = sum(compute_energy(dataset.compute_filtered_signals([], part)[0]) for part in parts)
        return error_energy / sum(compute_energy(self.x[part.start : part.stop]) for part in parts)

    @cached_property
    def _band_limits(self) -> list[BandLimit]:
        if self.limits is None:
            return []

        def compute_spectrum(samples: Samples) -> Spectrum:
            return compute_band_spectrum(
                samples, self.sample_rate_hz, periodic=self.periodic, active_mask=self.active_mask
            )

        reference = self.reference[: len(self.x)]
        signal_error = self.x - estimate_complex_gain(reference, self.x) * reference
        passband = self.passband or Band.from_center(0.0, self.sample_rate_hz)
        return list_band_limits(
            self.limits, self.channel_plan, passband, compute_spectrum(self.x), compute_spectrum(signal_error)
        )

    def _validate_range(self, valid_range: range) -> None:
        sample_count = sum(map(len, list_fit_ranges(valid_range, self.active_mask)))
        if sample_count < MIN_VALID_SAMPLES:
            raise InputError(
                f"The capture has {sample_count} intact samples of the on-period, and training requires "
                f"{MIN_VALID_SAMPLES}. Use longer bursts, or capture all of `x`.",
                code=DpdCode.ON_PERIOD_TOO_SHORT,
            )

    def _exclude_edge_transients(self, valid_range: range) -> range:
        """Remove the memory span of the model and the weighting filter from both ends, up to 1/8 of the range."""
        margin = min(get_max_tap_offset(len(self.x)) + len(self.weighting.taps) // 2, len(valid_range) // 8)
        return valid_range[margin : len(valid_range) - margin]

    def _compute_cost_db(
        self, weighted_error: float, level_error_db: float, excesses: tuple[LimitExcess, ...]
    ) -> float:
        amplitude_error = convert_db_to_amplitude(max(abs(level_error_db) - LEVEL_TOLERANCE_DB, 0)) - 1
        error_db = convert_power_to_db(weighted_error + amplitude_error**2 * compute_energy(self.weighting.taps))
        return error_db + LIMIT_EXCESS_COST * compute_total_excess_db(excesses)
