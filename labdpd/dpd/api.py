"""`labdpd.linearize`: predistorter training on any amplifier that a function can drive."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.evaluation import DpdEvaluator, Observation
from labdpd.dpd.learning_rules import LEARNING_RULES, LearningRuleName
from labdpd.dpd.limits import TrainingLimits
from labdpd.dpd.loop import DpdLoop
from labdpd.dpd.model_inversion import MAX_PEAK_EXPANSION
from labdpd.dpd.repeatability import RepeatabilityMonitor
from labdpd.dpd.result import Iteration, Linearization
from labdpd.dpd.saturation import build_saturation_diagnostic, compute_peak_shortfall_db, compute_raw_shortfall_db
from labdpd.dsp.arrays import BoolArray, Samples, validate_samples
from labdpd.dsp.bursts import select_active
from labdpd.dsp.power import compute_peak, compute_rms
from labdpd.identification.frequency_weighting import design_weighting
from labdpd.identification.options import FitOptions, SelectionName, Terms
from labdpd.identification.selection.criteria import Stop
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.observed_band import diagnose_observed_band, estimate_observed_band
from labdpd.metrics.validation import resolve_active_mask
from labdpd.models.model import Model
from labdpd.models.terms import Term
from labdpd.signals.carrier_detection import diagnose_channel_plan, estimate_channel_plan
from labdpd.signals.channel_plan import Band, ChannelPlan

type Amplifier = Callable[[Samples], ArrayLike]

MIN_TRAINING_SAMPLES = 256


def linearize(  # noqa: PLR0913
    amplifier: Amplifier,
    x: ArrayLike,
    *,
    sample_rate_hz: float,
    bandwidth_hz: float,
    gain: float | None = None,
    max_peak: float | None = None,
    max_coefficients: int | None = FitOptions.max_coefficients,
    iterations: int = 5,
    learning: LearningRuleName = "ila",
    selection: SelectionName = FitOptions.selection,
    terms: Terms = FitOptions.terms,
    stop: Stop = FitOptions.stop,
    refine: bool = FitOptions.refine,
    estimator: str = FitOptions.estimator,
    samples: int | None = None,
    occupied_hz: float | None = None,
    channel_plan: ChannelPlan | None = None,
    passband_hz: float | None = None,
    limits: TrainingLimits | None = None,
    periodic: bool = False,
    active_mask: ArrayLike | None = None,
    reference: ArrayLike | None = None,
    start: Model | None = None,
    first_capture: ArrayLike | None = None,
    on_update: Callable[[Iteration], None] | None = None,
    keep_target: bool = False,
) -> Linearization:
    """Train a predistorter such that amplifier(model(x)) approximates gain * x, up to a delay and a phase.

    Args:
        amplifier: Maps a complex drive with the shape of `x` to the captured output, which need not be aligned.
            If the gain seems to drift or an improvement is marginal, it is also called to repeat the baseline.
        x: The complex training signal, shape (samples,) with at least 256 samples, in the unit of the drive.
        sample_rate_hz: The sample rate of the drives and the captures. It should cover both adjacent channels.
        bandwidth_hz: The channel bandwidth, which is also the offset of the adjacent channels.
        gain: The target amplitude gain. By default, the RMS gain without predistortion.
        max_peak: The maximum amplitude of any drive sample. Drives are also limited to twice the peak of `x`; if
            `gain` exceeds the amplifier's own gain, that limit rises by their ratio.
        max_coefficients: The maximum number of complex coefficients. By default, a refined DOMP search uses at most
            128, and must lower the validation NMSE by 0.7 dB per doubling of the count.
        iterations: The maximum number of updates. Training ends earlier if it converges.
        learning: "ila" (indirect learning with a noise-free regression input), "ila-plain" (the indirect learning
            of Becerra et al., 2020) or "ilc" (iterative learning control, which returns a drive and no model).
        selection: The term selector, as in `fit`.
        terms: The candidate terms, as in `fit`. For "ila-plain" the default is "gmp".
        stop: The stopping criterion of the term search, as in `fit`.
        refine: Whether to refine the selection, as in `fit`. For "ila" it also weights the fit error by frequency.
        estimator: The coefficient estimator, as in `fit`.
        samples: The number of samples around the highest peak to fit on, at least 256. By default, all.
        occupied_hz: The width of the carrier's own filter in the ACPR. By default it is estimated from `x`.
        channel_plan: The carriers and all filters. By default the carriers are found in `x`.
        passband_hz: The two-sided bandwidth that the generator and the analyzer pass. By default, the sample rate.
            A narrower receiver filter is detected. The ACPR of a channel outside either band is None.
        limits: The limits to aim for. Where an update misses one, "ila" raises the weight of the error and allows more
            coefficients. A limit that cannot be met is no error. "ila-plain" ignores them.
        periodic: Whether the amplifier plays each drive as a loop.
        active_mask: The on-period of a burst signal, with the shape of `x`. By default it is detected in `x`. Training,
            `gain` and every metric use only the on-period.
        reference: The signal that the NMSE refers to, such as `x` before crest factor reduction. By default, `x`.
        start: A predistorter to measure as the first update, such as that of a neighboring operating point. It is
            ignored unless `learning` is "ila" and it has at most `max_coefficients` terms. For a burst signal it must
            have no DC term.
        first_capture: The amplifier's response to `x`, if it has already been measured.
        on_update: Called with the metrics of each capture, starting with the baseline.
        keep_target: Whether to compute the result's `target_dataset`, on which a joint model is fitted.

    Returns:
        The best iteration and the training history. If no update improves on the baseline, the model is the identity.

    Raises:
        InputError: If an argument is invalid, or a capture cannot be aligned to `x`. Options are checked before
            `amplifier` is called.
    """
    x = validate_samples(x, "x", MIN_TRAINING_SAMPLES)
    mask = _resolve_training_mask(x, active_mask)
    _validate_loop_options(learning, iterations, samples)
    _validate_positive(
        sample_rate_hz=sample_rate_hz,
        bandwidth_hz=bandwidth_hz,
        occupied_hz=occupied_hz,
        passband_hz=passband_hz,
        gain=gain,
        max_peak=max_peak,
    )
    if not isinstance(limits, TrainingLimits | None):
        raise InputError(f"`limits` is {limits!r}. Use a `labdpd.TrainingLimits`, or omit it.")
    rule_class = LEARNING_RULES[learning]
    fit_options = rule_class.configure_fit_options(
        FitOptions(
            selection, terms=terms, stop=stop, max_coefficients=max_coefficients, refine=refine, estimator=estimator
        )
    )
    channel_plan = channel_plan or _build_channel_plan(x, sample_rate_hz, bandwidth_hz, occupied_hz)
    passband = None if passband_hz is None else Band.from_center(0.0, passband_hz)
    evaluator = DpdEvaluator(
        x=x,
        reference=x if reference is None else validate_samples(reference, "reference", len(x)),
        sample_rate_hz=sample_rate_hz,
        channel_plan=channel_plan,
        weighting=design_weighting(sample_rate_hz, channel_plan, passband, outer_weight=rule_class.outer_weight),
        periodic=periodic,
        active_mask=None if mask.all() else mask,
        passband=passband,
        limits=limits if rule_class.uses_limits else None,
        removes_interference=rule_class.removes_interference,
        target_gain=gain,
    )

    identity_model = _build_identity_model(x, mask, max_peak)
    baseline_drive = identity_model(x)
    if first_capture is None:
        first_capture = amplifier(baseline_drive.copy())
    baseline = evaluator.evaluate_capture(baseline_drive, first_capture)
    observed_band = _estimate_observed_band(evaluator, baseline)
    band_diagnostics = diagnose_observed_band(observed_band, channel_plan)
    if band_diagnostics:
        weighting = design_weighting(sample_rate_hz, channel_plan, observed_band, outer_weight=rule_class.outer_weight)
        evaluator = replace(evaluator, passband=observed_band, weighting=weighting)
        baseline = evaluator.evaluate_capture(baseline_drive, first_capture)

    # The amplifier is the caller's function, and may modify its argument.
    monitor = RepeatabilityMonitor(
        lambda drive: evaluator.evaluate_capture(drive, amplifier(drive.copy())), evaluator, baseline
    )
    peak_limit = _compute_peak_limit(x, baseline, max_peak)
    rule = rule_class(evaluator, fit_options, peak_limit=peak_limit, max_fit_samples=samples)
    loop = DpdLoop(
        monitor=monitor,
        evaluator=evaluator,
        rule=rule,
        baseline=baseline,
        identity_model=identity_model,
        on_update=on_update,
    )
    stop_reason = loop.run_updates(iterations, start)

    diagnostics = [
        *diagnose_channel_plan(x, sample_rate_hz, channel_plan),
        *band_diagnostics,
        *evaluator.diagnostics,
        *monitor.diagnose_drift(),
        *_diagnose_peak_limiting(loop.history),
    ]
    shortfall_db = compute_peak_shortfall_db(x, loop.state.observations, peak_limit)
    if shortfall_db > 0:
        diagnostics.append(build_saturation_diagnostic(x, shortfall_db, loop.state.observations, max_peak))
    best_proposal = loop.state.best_proposal
    return Linearization(
        model=best_proposal.model,
        drive=best_proposal.drive,
        history=loop.history,
        stop_reason=stop_reason,
        diagnostics=diagnostics,
        shortfall_db=shortfall_db,
        raw_shortfall_db=compute_raw_shortfall_db(x, loop.state.observations),
        post_inverse_dataset=best_proposal.post_inverse_dataset,
        target_dataset=rule.build_target_dataset(loop.state) if keep_target else None,
        weighting=best_proposal.weighting,
    )


def _resolve_training_mask(x: Samples, active_mask: ArrayLike | None) -> BoolArray:
    mask = resolve_active_mask(x, active_mask)
    if mask.sum() < MIN_TRAINING_SAMPLES:
        raise InputError(
            f"The on-period of `x` has {mask.sum()} samples. Use bursts with at least {MIN_TRAINING_SAMPLES} in total.",
            code=DpdCode.ON_PERIOD_TOO_SHORT,
        )
    return mask


def _validate_loop_options(learning: str, iterations: int, samples: int | None) -> None:
    if learning not in LEARNING_RULES:
        raise InputError(f"`learning` is {learning!r}. Use one of {', '.join(map(repr, LEARNING_RULES))}.")
    if iterations < 0:
        raise InputError(f"`iterations` is {iterations}. Use the maximum number of updates, which is 0 or more.")
    if samples is not None and samples < MIN_TRAINING_SAMPLES:
        raise InputError(f"`samples` is {samples}. Use at least {MIN_TRAINING_SAMPLES}, or omit it to fit on all.")


def _validate_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not (np.isreal(value) and 0 < value < math.inf):
            raise InputError(f"`{name}` is {value}. Use a positive, finite real number.")


def _build_channel_plan(
    x: Samples, sample_rate_hz: float, bandwidth_hz: float, occupied_hz: float | None
) -> ChannelPlan:
    channel_plan = estimate_channel_plan(x, sample_rate_hz, bandwidth_hz)
    if occupied_hz is not None:
        channel_plan = ChannelPlan(bandwidth_hz, occupied_hz, carrier_offsets_hz=channel_plan.carrier_offsets_hz)
    if not any(map(Band.from_center(0.0, sample_rate_hz).contains_band, channel_plan.adjacent_bands)):
        raise InputError(
            f"`sample_rate_hz` is {sample_rate_hz:g}, so a drive can correct neither adjacent channel. Resample `x` to "
            f"at least {channel_plan.span_hz:g} Hz, or correct `bandwidth_hz`.",
            code=MetricsCode.BAND_NOT_OBSERVED,
        )
    return channel_plan


def _estimate_observed_band(evaluator: DpdEvaluator, baseline: Observation) -> Band:
    """Return the part of the stated passband in which the baseline shows no receiver filter."""
    valid = slice(baseline.valid_range.start, baseline.valid_range.stop)
    band = estimate_observed_band(
        baseline.output[valid],
        evaluator.sample_rate_hz,
        evaluator.channel_plan,
        reference=baseline.drive[valid],
        periodic=len(baseline.valid_range) == len(evaluator.x),
    )
    passband = evaluator.passband or band
    return Band(max(band.low_hz, passband.low_hz), min(band.high_hz, passband.high_hz))


def _build_identity_model(x: Samples, active_mask: BoolArray, max_peak: float | None) -> Model:
    return Model(
        terms=(Term(),),
        coefficients=np.ones(1, np.complex128),
        input_scale=compute_peak(x),
        input_rms=compute_rms(select_active(x, active_mask)),
        max_peak=max_peak,
    )


def _compute_peak_limit(x: Samples, baseline: Observation, max_peak: float | None) -> float:
    required_drive_gain = max(convert_db_to_amplitude(-baseline.level_error_db), 1)
    expansion_limit = MAX_PEAK_EXPANSION * required_drive_gain * compute_peak(x)
    return expansion_limit if max_peak is None else min(max_peak, expansion_limit)


def _diagnose_peak_limiting(history: list[Iteration]) -> list[Diagnostic]:
    limited_count = sum(iteration.is_peak_limited for iteration in history)
    if limited_count == 0:
        return []
    message = f"The drive reached its peak limit in {limited_count} of {len(history)} training captures."
    return [Diagnostic(DpdCode.TRAINING_PEAKS_LIMITED, message)]
