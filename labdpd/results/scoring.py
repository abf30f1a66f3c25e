"""The metrics of a row, computed from its stored captures. A run and `labdpd report` share this code."""

from dataclasses import dataclass, replace

import numpy as np

from labdpd.config.schema.setup import Setup
from labdpd.config.sweep import build_point_setup
from labdpd.core.decibels import convert_db_to_power
from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import Samples
from labdpd.dsp.bursts import compute_burst_offset_db
from labdpd.dsp.power import compute_power_db
from labdpd.dsp.spectrum import Spectrum
from labdpd.metrics.acpr import Acpr, compute_spectrum_acpr
from labdpd.metrics.am_am import compute_observed_compression_db
from labdpd.metrics.diagnosis.periodic_capture import align_periodic_capture
from labdpd.metrics.diagnosis.slow_variation import diagnose_slow_variation, measure_repeat_variation
from labdpd.metrics.emissions import compute_emissions
from labdpd.metrics.error_budget import ErrorBudget, ErrorCause, compute_error_budget
from labdpd.metrics.evm import compute_carrier_errors_percent
from labdpd.metrics.nmse import compute_nmse_db
from labdpd.metrics.observed_band import diagnose_observed_band, estimate_observed_band
from labdpd.results.characterization.scoring import score_characterization
from labdpd.results.codes import ResultCode
from labdpd.results.floors import FIGURE_NAMES, MAX_INTERMODULATION_BIAS_DB, Floors, estimate_floors
from labdpd.results.limits import compute_limit_margins_db, find_limit_violations, is_subject_to_limits
from labdpd.results.records import (
    BASELINE_SELECTION,
    EMISSION_CODES,
    LEGACY_CONVENTIONS,
    LIMIT_CODES,
    ChannelPlanRecord,
    ResultRow,
    SpreadRecord,
    TrackingStep,
    convert_diagnostics,
)
from labdpd.results.row_emissions import (
    compute_stimulus_spectrum,
    diagnose_worst_emission,
    list_measured_filters,
    select_mask,
    summarize_emissions,
)
from labdpd.results.row_spectrum import stitch_row_spectrum
from labdpd.results.run import Run
from labdpd.results.run_directory import RunDirectory
from labdpd.signals.channel_plan import Band
from labdpd.signals.stimulus import Stimulus

# The floors compare a row's aligned captures. Two are held, and more while they total this many samples, or 256 MiB.
MAX_RETAINED_SAMPLE_COUNT = 1 << 24
MIN_RETAINED_OUTPUT_COUNT = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class CaptureMetrics:
    """The metrics of one capture.

    Attributes:
        output: The capture, aligned and scaled to the stimulus, shape (N,).
        power_dbm: The average output power.
        nmse_db: The NMSE against the stimulus before crest factor reduction.
        spectrum: The spectrum of the on-period of `output`.
        acpr: The ACPR.
        carrier_evms_percent: The demodulated EVM of each carrier, or its in-band error if the signal is not NR.
        symbols: The equalized constellation of the worst carrier, or None if the signal is not NR.
        diagnostics: The faults detected in the capture.
    """

    output: Samples
    power_dbm: float
    nmse_db: float
    spectrum: Spectrum
    acpr: Acpr
    carrier_evms_percent: list[float]
    symbols: Samples | None
    diagnostics: list[Diagnostic]

    @property
    def evm_percent(self) -> float:
        """The EVM of the worst carrier."""
        return max(self.carrier_evms_percent)


def compute_capture_metrics(stimulus: Stimulus, capture: Samples, observed_band: Band | None = None) -> CaptureMetrics:
    """Align an unaligned capture in sqrt(mW) to `stimulus`, and return its metrics within `observed_band`."""
    sample_rate_hz, mask = stimulus.sample_rate_hz, stimulus.active_mask
    output, diagnostics = align_periodic_capture(stimulus.samples, capture, sample_rate_hz)
    evms_percent, symbols = _compute_carrier_evms(stimulus, output)
    spectrum = compute_stimulus_spectrum(stimulus, output)
    return CaptureMetrics(
        output=output,
        power_dbm=compute_power_db(capture[: len(output)]) + compute_burst_offset_db(output, mask),
        nmse_db=compute_nmse_db(stimulus.reference, output, active_mask=mask),
        spectrum=spectrum,
        acpr=_compute_stimulus_acpr(stimulus, spectrum, observed_band),
        carrier_evms_percent=evms_percent,
        symbols=symbols,
        diagnostics=diagnostics,
    )


def compute_stimulus_evm(stimulus: Stimulus, output: Samples) -> tuple[float, Samples | None]:
    """Return the worst carrier's EVM in percent and its symbols, as in `CaptureMetrics`."""
    evms_percent, symbols = _compute_carrier_evms(stimulus, output)
    return max(evms_percent), symbols


def compute_row_metrics(row: ResultRow, directory: RunDirectory, setup: Setup) -> ResultRow:
    """Return `row` with every value that follows from its captures. Each metric is the mean over them.

    Args:
        row: A row with its files, input power and DC power. One without a stimulus is returned unchanged.
        directory: The run directory that holds the files.
        setup: The setup of the row's operating point.
    """
    if row.characterization:
        characterization = score_characterization(row.characterization, directory.load_capture)
        return row.model_copy(update={"characterization": characterization})
    if row.stimulus_file is None:
        return row
    stimulus = directory.load_stimulus(row.stimulus_file)
    plan = stimulus.channel_plan
    captures, outputs = _score_captures(row, stimulus, directory)
    if row.selection == BASELINE_SELECTION:
        # Only the distortion of the baseline reveals a filter. The other rows of the point inherit its band.
        band = estimate_observed_band(
            outputs[0], stimulus.sample_rate_hz, plan, reference=stimulus.samples, periodic=True
        )
        row = row.model_copy(update={"observed_band_hz": (band.low_hz, band.high_hz)})
    captures = [
        replace(capture, acpr=_compute_stimulus_acpr(stimulus, capture.spectrum, row.captured_band))
        for capture in captures
    ]
    error_budget = compute_error_budget(
        stimulus.samples,
        outputs[0],
        sample_rate_hz=stimulus.sample_rate_hz,
        repeat=outputs[1] if len(outputs) > 1 else None,
        passband_hz=row.passband_hz,
    )
    row = row.model_copy(update=_summarize_captures(stimulus, captures, error_budget, outputs[0]))
    observed = stitch_row_spectrum(row, stimulus, (capture.spectrum for capture in captures), directory)
    mask = select_mask(setup, stimulus)
    emissions = compute_emissions(observed.spectrum, plan, observed.band, mask)
    carrier_evms_percent = np.mean([capture.carrier_evms_percent for capture in captures], axis=0).tolist()
    emission_attributes = summarize_emissions(emissions, stimulus, observed.band, carrier_evms_percent)
    row = row.model_copy(update=emission_attributes | {"sem_mask": mask.name if mask else None})
    row, band_diagnostics = _complete_acpr(row, stimulus, emissions.acpr, observed.band)
    response_db = error_budget.shares_db.get(ErrorCause.FREQUENCY_RESPONSE)
    floors = estimate_floors(
        row,
        stimulus,
        outputs,
        0.0 if response_db is None else convert_db_to_power(response_db),
        spectrum=observed.spectrum,
        filters=list_measured_filters(emissions, plan),
    )
    # In one short burst, phase noise resembles the amplifier's slow memory, which repeats between captures.
    repeat_diagnostics = (
        [] if stimulus.active_mask.all() else diagnose_slow_variation(measure_repeat_variation(outputs))
    )
    floor_attributes = {
        "nmse_floor_db": floors.nmse_db,
        "acpr_floor_dbc": floors.acpr_dbc,
        "evm_floor_percent": floors.evm_percent,
        "near_floor": floors.near_floor,
        "near_floor_emissions": floors.near_floor_emissions,
    }
    row = row.model_copy(update=floor_attributes)
    row, efficiency_diagnostics = _add_gain_and_efficiency(row, stimulus)
    is_subject = is_subject_to_limits(row, setup, directory.manifest)
    violations = find_limit_violations(row, setup.limits, floors.worst_cases, carrier_hz=setup.carrier_hz)
    margins_db = compute_limit_margins_db(row, setup.limits, floors.worst_cases, carrier_hz=setup.carrier_hz)
    emission_diagnostics = diagnose_worst_emission(row, emissions.worst_emission, observed.spectrum)
    diagnostics = [
        *(diagnostic for diagnostic in row.diagnostics if diagnostic.code not in LIMIT_CODES | EMISSION_CODES),
        *convert_diagnostics(captures[0].diagnostics + band_diagnostics + _diagnose_analyzer_bias(floors)),
        *convert_diagnostics(repeat_diagnostics + efficiency_diagnostics + emission_diagnostics),
        *convert_diagnostics(violations if is_subject else []),
    ]
    return row.model_copy(
        update={"diagnostics": convert_diagnostics(diagnostics), "limit_margins_db": margins_db if is_subject else {}}
    )


def recompute_run(directory: RunDirectory) -> Run:
    """Return a stored run with every metric, and the status, recomputed from its captures. It writes nothing.

    A run with the conventions of release 0.1.0 keeps its stored values.
    """
    run = directory.get_run()
    if run.manifest.conventions == LEGACY_CONVENTIONS:
        return run
    points = []
    for point in run.points:
        rows: list[ResultRow] = []
        for row in point.rows:
            band_update = {"observed_band_hz": rows[0].observed_band_hz} if rows and row.stimulus_file else {}
            setup = build_point_setup(run.setup, row.sweep_values)
            rows.append(compute_row_metrics(row.model_copy(update=band_update), directory, setup))
        points.append(point.model_copy(update={"rows": rows}))
    # A tracking run has one point.
    band = points[0].rows[0].observed_band if points else None
    run = replace(run, points=points, steps=[_recompute_step(step, directory, band) for step in run.steps])
    if run.status not in ("passed", "failed"):
        return run
    return replace(run, manifest=run.manifest.model_copy(update={"status": "passed" if run.has_passed else "failed"}))


def _compute_stimulus_acpr(stimulus: Stimulus, spectrum: Spectrum, observed_band: Band | None) -> Acpr:
    band = Band.from_center(0.0, stimulus.sample_rate_hz)
    return compute_spectrum_acpr(spectrum, stimulus.channel_plan, band.intersect_band(observed_band or band))


def _compute_carrier_evms(stimulus: Stimulus, output: Samples) -> tuple[list[float], Samples | None]:
    """Return `CaptureMetrics.carrier_evms_percent` and `CaptureMetrics.symbols`."""
    if demodulations := stimulus.demodulate_carriers(output):
        worst = max(demodulations, key=lambda demodulation: demodulation.evm_percent)
        return [demodulation.evm_percent for demodulation in demodulations], worst.symbols
    errors_percent = compute_carrier_errors_percent(
        stimulus.reference, output, stimulus.sample_rate_hz, stimulus.channel_plan, stimulus.active_mask
    )
    return errors_percent, None


def _score_captures(
    row: ResultRow, stimulus: Stimulus, directory: RunDirectory
) -> tuple[list[CaptureMetrics], list[Samples]]:
    """Return the metrics of every capture without their samples and symbols, and the first aligned outputs."""
    retained_count = max(MIN_RETAINED_OUTPUT_COUNT, MAX_RETAINED_SAMPLE_COUNT // len(stimulus.samples))
    outputs: list[Samples] = []

    def score_capture(name: str) -> CaptureMetrics:
        metrics = compute_capture_metrics(stimulus, directory.load_capture(name))
        if len(outputs) < retained_count:
            outputs.append(metrics.output)
        return replace(metrics, output=np.empty(0, np.complex128), symbols=None)

    return list(map(score_capture, row.capture_files)), outputs


def _complete_acpr(
    row: ResultRow, stimulus: Stimulus, stitched_acpr: Acpr, stitched_band: Band
) -> tuple[ResultRow, list[Diagnostic]]:
    """Add the ACPR of a side that only retuned captures observed, and diagnose a side that none observed."""
    band = row.captured_band
    if row.retuned_captures:
        band = stitched_band
        sides = {"acpr_lower_dbc": stitched_acpr.lower_dbc, "acpr_upper_dbc": stitched_acpr.upper_dbc}
        row = row.model_copy(update={name: level for name, level in sides.items() if getattr(row, name) is None})
    return row, diagnose_observed_band(band, stimulus.channel_plan) if band else []


def _recompute_step(step: TrackingStep, directory: RunDirectory, observed_band: Band | None) -> TrackingStep:
    stimulus = directory.load_stimulus(step.stimulus_file)
    metrics = compute_capture_metrics(stimulus, directory.load_capture(step.capture_file), observed_band)
    acpr = metrics.acpr
    return step.model_copy(
        update={"nmse_db": metrics.nmse_db, "acpr_lower_dbc": acpr.lower_dbc, "acpr_upper_dbc": acpr.upper_dbc}
    )


def _summarize_captures(
    stimulus: Stimulus, captures: list[CaptureMetrics], error_budget: ErrorBudget, first_output: Samples
) -> dict[str, object]:
    """Return the row's linearity attributes by name."""
    power_dbm, power_range = _summarize_values([capture.power_dbm for capture in captures])
    nmse_db, nmse_range = _summarize_values([capture.nmse_db for capture in captures])
    _, evm_range = _summarize_values([capture.evm_percent for capture in captures])
    lower_dbc, lower_range = _summarize_observed_values([capture.acpr.lower_dbc for capture in captures])
    upper_dbc, upper_range = _summarize_observed_values([capture.acpr.upper_dbc for capture in captures])
    acpr_range = max((value for value in (lower_range, upper_range) if value is not None), default=None)
    spread = SpreadRecord(output_power_db=power_range, nmse_db=nmse_range, acpr_db=acpr_range, evm_percent=evm_range)
    has_repeats = len(captures) > 1
    return {
        "output_power_dbm": power_dbm,
        "nmse_db": nmse_db,
        "acpr_lower_dbc": lower_dbc,
        "acpr_upper_dbc": upper_dbc,
        "modulation": stimulus.modulation,
        "evm_kind": "demodulated" if stimulus.modulation else "in-band error",
        "compression_db": compute_observed_compression_db(stimulus.samples, first_output, stimulus.active_mask),
        "duty_cycle": stimulus.duty_cycle,
        "channel_plan": ChannelPlanRecord.model_validate(stimulus.channel_plan),
        "spread": spread if has_repeats else None,
        "dominant_error": error_budget.message,
    }


def _summarize_values(values: list[float]) -> tuple[float, float]:
    """Return the mean, and the maximum minus the minimum."""
    return float(np.mean(values)), float(np.ptp(values))


def _summarize_observed_values(values: list[float | None]) -> tuple[float | None, float | None]:
    observed = [value for value in values if value is not None]
    return _summarize_values(observed) if len(observed) == len(values) else (None, None)


def _diagnose_analyzer_bias(floors: Floors) -> list[Diagnostic]:
    if not floors.worst_cases:
        return []
    names = " and the ".join(FIGURE_NAMES[figure] for figure in floors.worst_cases)
    message = (
        f"Because of the analyzer's intermodulation, the {names} may read over {MAX_INTERMODULATION_BIAS_DB:g} dB "
        "better than the amplifier's. Raise or remove bench.analyzer.attenuation."
    )
    return [Diagnostic(ResultCode.BIASED_BY_ANALYZER, message)]


def _add_gain_and_efficiency(row: ResultRow, stimulus: Stimulus) -> tuple[ResultRow, list[Diagnostic]]:
    """Add gain, drain efficiency P_out / P_dc, and PAE (P_out - P_in) / P_dc, with powers averaged over the loop."""
    if row.output_power_dbm is None or row.input_power_dbm is None:
        return row, []
    # The supply's meter averages over bursts and gaps alike.
    burst_offset_db = compute_burst_offset_db(stimulus.samples, stimulus.active_mask)
    output_w = convert_db_to_power(row.output_power_dbm - burst_offset_db) / 1e3
    input_w = convert_db_to_power(row.input_power_dbm - burst_offset_db) / 1e3
    row = row.model_copy(update={"gain_db": row.output_power_dbm - row.input_power_dbm})
    if not row.dc_power_w:
        return row, []
    if output_w > row.dc_power_w:
        message = "The output exceeds the drain's DC power, so no efficiency is reported. Check bench.output_loss."
        return row, [Diagnostic(ResultCode.EFFICIENCY_IMPOSSIBLE, message)]
    efficiencies = {
        "drain_efficiency_percent": 100 * output_w / row.dc_power_w,
        "pae_percent": 100 * (output_w - input_w) / row.dc_power_w,
    }
    return row.model_copy(update=efficiencies), []
