"""Runs a case on the simulator, and checks its reported figures and diagnostics against the truth."""

import math
from dataclasses import dataclass, replace

import numpy as np

import labdpd
from tests.support.accuracy_cases import (
    EMISSION_CODES,
    OUTPUT_POWERS_DBM,
    Case,
    build_impairment_overrides,
    generate_file_signal,
)
from tests.support.emission_cases import EmissionCase
from tests.support.true_values import SUBCARRIER_COUNTS, SUBCARRIER_SPACING_HZ, KnownSignal, compute_true_figures
from tests.support.truth_recorder import record_truth

MAX_POWER_ERROR_DB = 0.1
MAX_ACPR_UNDERESTIMATE_DB = 0.5
MAX_ERROR_UNDERESTIMATE_DB = 3.0
MAX_UNMARKED_OVERESTIMATE_DB = 3.0
MAX_OFFSET_LEVEL_ERROR_DB = 2 * MAX_ACPR_UNDERESTIMATE_DB  # two levels, each with that error, can swap their order
CARRIER_HZ = 850e6  # of the presets
NR_KEYS = ("standard", "subcarrier_spacing", "modulation")
# By the key of a figure: its check, and the entry of `near_floor` or `near_floor_emissions` that marks it.
FIGURE_CHECKS = {
    "output_power_dbm": ("power", None),
    "carrier_power_dbm": ("power", None),
    "drain_efficiency_percent": ("power", None),
    "acpr_lower_dbc": ("acpr", "acpr"),
    "acpr_upper_dbc": ("acpr", "acpr"),
    "acpr2_lower_dbc": ("acpr", "acpr2"),
    "acpr2_upper_dbc": ("acpr", "acpr2"),
    "gap_aclr_dbc": ("acpr", "aclr"),
    "gap_caclr_dbc": ("acpr", "caclr"),
    "gap_emission_dbc": ("acpr", "gap_emission"),
    "worst_emission_dbc": ("acpr", "worst_emission"),
    "sem_margin_db": ("acpr", "sem"),
    "worst_emission_offset_hz": ("offset", "worst_emission"),
    "sem_offset_hz": ("offset", "sem"),
    "nmse_db": ("error", "nmse"),
    "evm_percent": ("error", "evm"),
}
CHECKS = {
    "completion": "The run ends without a fault, and reports every figure",
    "power": f"Power and efficiency are within {MAX_POWER_ERROR_DB:g} dB",
    "acpr": f"ACPR and every other emission are at most {MAX_ACPR_UNDERESTIMATE_DB:g} dB better than the truth",
    "offset": f"The true level at an unmarked worst frequency is within {MAX_OFFSET_LEVEL_ERROR_DB:g} dB of the worst",
    "error": f"NMSE and EVM are at most {MAX_ERROR_UNDERESTIMATE_DB:g} dB better",
    "floor": f"A figure over {MAX_UNMARKED_OVERESTIMATE_DB:g} dB worse than the truth is marked as near its floor",
    "cause": "The injected cause is named",
    "clean": "A clean run has no warning or error but of its emissions",
    "false-cause": "An impaired run has no warning or error but those of its cause",
}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One figure of one row.

    Attributes:
        selection: The row.
        key: The figure's key in `FIGURE_CHECKS`.
        reported: Its reported value. For a worst frequency, it is the true level at the reported frequency.
        true: Its true value. For a worst frequency, it is the true level at the true frequency.
        is_marked: Whether the row marks it as near its floor.
        offset_hz: The frequency of a figure that has one, such as that of a carrier.
    """

    selection: str
    key: str
    reported: float
    true: float
    is_marked: bool
    offset_hz: float | None = None

    def __str__(self):
        name = _format_figure(self.selection, self.key, self.offset_hz)
        return f"{name} is {self.reported:.3f}, and the truth is {self.true:.3f}"

    @property
    def error_db(self):
        """The reported minus the true value, negated for a margin. A positive error in linearity reads worse."""
        match self.key:
            case "evm_percent":
                return 20 * math.log10(self.reported / self.true)
            case "drain_efficiency_percent":
                return 10 * math.log10(self.reported / self.true)
            case "sem_margin_db":
                return self.true - self.reported
        return self.reported - self.true


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The results of a case.

    Attributes:
        case: The case.
        faults: The run's error, and the figures that it did not report.
        comparisons: The figures that it reported.
        codes: The codes of all diagnostics of the run and its rows.
        warnings: The message of each diagnostic of severity warning or error, by code.
    """

    case: Case | EmissionCase
    faults: list[str]
    comparisons: list[Comparison]
    codes: set[str]
    warnings: dict[str, str]


@dataclass(frozen=True)
class CheckResult:
    """One application of a check, which is a key of `CHECKS`."""

    check: str
    has_passed: bool
    description: str


def run_case(case, directory):
    """Run a case with the default training and measurement settings, in an empty `directory`."""
    signal = None if case.signal == "nr" else generate_file_signal(case)
    with record_truth() as recorder:
        run = labdpd.run(
            select_preset(case),
            simulate=True,
            out=directory / "run",
            overrides=_build_overrides(case, signal, directory),
            on_event=recorder.record_event,
            report=False,
        )

    def pair_figures(row):
        truths = list(map(recorder.compute_truth, row["captures"]))
        figures = _average_true_figures(_restore_stimulus(case, signal, row, run.path), truths)
        return {(key, None): row[key] for key in figures}, {(key, None): value for key, value in figures.items()}

    return collect_outcome(case, run, pair_figures)


def select_preset(case):
    return "realistic" if case.impairment == "realistic" else "classj"


def read_tuning_offset_hz(capture_path, carrier_hz):
    """Return the offset from `carrier_hz` to which the instruments were tuned during a capture."""
    with np.load(capture_path) as arrays:
        return float(arrays["carrier_hz"]) - carrier_hz


def collect_outcome(case, run, pair_figures):
    """Return the outcome of a run. `pair_figures(row)` returns the reported and the true figures by key and offset."""
    faults = [f"{run.error_code}: {run.error}"] if run.error_code else []
    comparisons = []
    for row in run.rows:
        selection, marks = row["selection"], [*row["near_floor"], *row["near_floor_emissions"]]
        if not row["captures"]:
            faults.append(f"Row {selection} has no captures: {row['reason']}")
            continue
        reported, true = pair_figures(row)
        faults += [f"{_format_figure(selection, *figure)} is unexpected." for figure in reported.keys() - true.keys()]
        for (key, offset_hz), true_value in true.items():
            if reported.get((key, offset_hz)) is None:
                faults.append(f"{_format_figure(selection, key, offset_hz)} is missing.")
                continue
            comparisons.append(
                Comparison(
                    selection=selection,
                    key=key,
                    reported=reported[key, offset_hz],
                    true=true_value,
                    is_marked=FIGURE_CHECKS[key][1] in marks,
                    offset_hz=offset_hz,
                )
            )
    diagnostics = [*run.diagnostics, *(diagnostic for row in run.result_rows for diagnostic in row.diagnostics)]
    return Outcome(
        case=case,
        faults=faults,
        comparisons=comparisons,
        codes={diagnostic.code for diagnostic in diagnostics},
        warnings={diagnostic.code: diagnostic.message for diagnostic in diagnostics if diagnostic.severity != "info"},
    )


def check_outcome(outcome):
    """Return the result of every check that applies to `outcome`."""
    case = outcome.case
    results = [CheckResult("completion", not outcome.faults, " ".join(outcome.faults))]
    for comparison in outcome.comparisons:
        error_db, description = comparison.error_db, str(comparison)
        check, _ = FIGURE_CHECKS[comparison.key]
        if check == "power":
            results.append(CheckResult(check, abs(error_db) <= MAX_POWER_ERROR_DB, description))
        elif check == "offset":
            if not comparison.is_marked:
                results.append(CheckResult(check, error_db >= -MAX_OFFSET_LEVEL_ERROR_DB, description))
        else:
            tolerance_db = MAX_ACPR_UNDERESTIMATE_DB if check == "acpr" else MAX_ERROR_UNDERESTIMATE_DB
            results.append(CheckResult(check, error_db >= -tolerance_db, description))
            if error_db > MAX_UNMARKED_OVERESTIMATE_DB:
                results.append(CheckResult("floor", comparison.is_marked, description))
    for code in sorted(case.expected_codes):
        results.append(CheckResult("cause", code in outcome.codes, f"{code} is not among {sorted(outcome.codes)}"))
    true_codes = {*case.expected_codes, *case.optional_codes, *EMISSION_CODES}
    messages = [f"{code}: {message}" for code, message in outcome.warnings.items() if code not in true_codes]
    results.append(
        CheckResult("clean" if case.impairment == "clean" else "false-cause", not messages, " ".join(messages))
    )
    return results


def _format_figure(selection, key, offset_hz):
    return f"{key}{'' if offset_hz is None else f' at {offset_hz / 1e6:+g} MHz'} of row {selection}"


def _build_overrides(case, signal, directory):
    overrides = {
        "simulation.amplifier": case.amplifier,
        "simulation.seed": case.seed,
        "amplifier.output_power": f"{OUTPUT_POWERS_DBM[case.amplifier]} dBm",
        "limits": None,  # an exceeded limit would be an error that describes the amplifier, not the measurement
        "signal.bandwidth": f"{case.bandwidth_hz} Hz",
        "signal.sample_rate": f"{case.sample_rate_hz} Hz",
        **build_impairment_overrides(case),
    }
    if signal is None:
        return overrides | {"signal.seed": case.seed}
    path = directory / "waveform.npy"
    np.save(path, signal.samples)
    return overrides | {"signal.file": str(path)} | {f"signal.{key}": None for key in NR_KEYS}


def _restore_stimulus(case, signal, row, run_path):
    """Return the signal of a row, with 0 Hz at the frequency to which the instruments were tuned."""
    if signal is None:
        with np.load(run_path / row["payload"]) as arrays:
            samples = arrays["samples"]
        return KnownSignal(
            samples=samples,
            active_mask=np.ones(len(samples), bool),
            sample_rate_hz=case.sample_rate_hz,
            bandwidth_hz=case.bandwidth_hz,
            occupied_hz=SUBCARRIER_COUNTS[case.bandwidth_hz] * SUBCARRIER_SPACING_HZ,
            is_nr=True,
        )
    tuning_offset_hz = read_tuning_offset_hz(run_path / row["captures"][0], CARRIER_HZ)
    time_s = np.arange(len(signal.samples)) / signal.sample_rate_hz
    samples, mask = signal.samples * np.exp(-2j * np.pi * tuning_offset_hz * time_s), signal.active_mask
    if row["selection"] == "none":  # the baseline is measured on the training stimulus
        samples, mask = samples[::-1].conj(), mask[::-1]
    return replace(signal, samples=samples, active_mask=mask, center_hz=signal.center_hz - tuning_offset_hz)


def _average_true_figures(stimulus, truths):
    """Return the mean of each figure over the captures of a row."""
    outputs = [truth.output_samples for truth in truths]
    if all(np.array_equal(output, outputs[0]) for output in outputs):
        outputs = outputs[:1]
    figures = [compute_true_figures(stimulus, output) for output in outputs]
    return {key: float(np.mean([values[key] for values in figures])) for key in figures[0]}
