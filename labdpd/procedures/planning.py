"""Validation of a whole setup against its drivers, stimuli and model files, before any instrument is contacted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from labdpd.bench.bias.rails import build_rails
from labdpd.bench.calibration.response_file import validate_response_file
from labdpd.bench.factory import create_instruments, validate_instruments
from labdpd.bench.playback import SignalTuning, WaveformTooLongError, validate_playback
from labdpd.bench.safety.validation import validate_bias, validate_peak_drive, validate_rf_path
from labdpd.bench.simulation import validate_simulation
from labdpd.bench.tuning import Tuning
from labdpd.config.issues import SetupError, ValidationIssue, build_validation_error, suggest_choice
from labdpd.config.loader import LoadedSetup, load_setup
from labdpd.config.merge import Overrides
from labdpd.config.schema.dpd import DpdSettings
from labdpd.config.schema.setup import Setup
from labdpd.config.schema.signal import SignalSettings
from labdpd.config.sweep import OperatingPoint, expand_sweep
from labdpd.core.errors import InputError
from labdpd.dpd.tracker import TRACKING_RULES
from labdpd.dsp.resampling import is_same_rate
from labdpd.identification.options import FitOptions
from labdpd.models.serialization import load_reference_model
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.joint_planning import validate_joint_sweep
from labdpd.procedures.stimulus_factory import StimulusFactory
from labdpd.results.records import CURRENT_CONVENTIONS

type PointLister = Callable[[Setup], tuple[list[OperatingPoint], list[ValidationIssue]]]


class PointValidator:
    """Validates operating points of one setup, whether they come from a grid or are proposed during a run.

    Attributes:
        stimuli: The stimulus factory for the setup's instruments.
        tunings: The distinct tunings of the points validated so far.
    """

    def __init__(
        self, setup: Setup, conventions: int = CURRENT_CONVENTIONS, *, allows_unmodulated: bool = False
    ) -> None:
        self._instruments = create_instruments(setup)
        self._tuning_and_papr_by_signal: dict[SignalSettings, tuple[Tuning, float]] = {}
        self._issues_by_dpd: dict[tuple[DpdSettings, float], list[ValidationIssue]] = {}
        self.stimuli = StimulusFactory(self._instruments, conventions, allows_unmodulated=allows_unmodulated)
        self.tunings: dict[Tuning, None] = {}

    def validate_point(self, setup: Setup) -> list[ValidationIssue]:
        """Return every reason not to measure the point whose setup is `setup`."""
        issues = validate_bias(build_rails(setup.bench, setup.amplifier, self._instruments))
        try:
            tuning, papr_db = self._analyze_signal(setup)
        except WaveformTooLongError as error:
            return issues + validate_playback(self._instruments, error.tuning)
        except InputError as error:
            return [*issues, ValidationIssue("signal", str(error), error.code)]
        self.tunings[tuning] = None
        issues += validate_rf_path(setup.bench, setup.amplifier, self._instruments, tuning)
        dpd_key = setup.dpd, tuning.sample_rate_hz
        if dpd_key not in self._issues_by_dpd:
            self._issues_by_dpd[dpd_key] = _validate_dpd(*dpd_key)
        return issues + validate_peak_drive(setup.amplifier, papr_db) + self._issues_by_dpd[dpd_key]

    def _analyze_signal(self, setup: Setup) -> tuple[Tuning, float]:
        if setup.signal not in self._tuning_and_papr_by_signal:
            pair = self.stimuli.build_pair(setup.signal)
            signal_tuning = SignalTuning.from_settings(setup.signal, pair.validation)
            self._tuning_and_papr_by_signal[setup.signal] = signal_tuning, pair.training.papr_db
        tuning, papr_db = self._tuning_and_papr_by_signal[setup.signal]
        return replace(tuning, carrier_hz=tuning.carrier_hz + setup.carrier_hz), papr_db


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """A setup and its operating points.

    Attributes:
        setup: The setup, including its sweep.
        points: The grid points in the order of measurement.
        validator: The validator that checked the points.
        error: Every issue of the setup, or None if it is valid.
    """

    setup: Setup
    points: list[OperatingPoint]
    validator: PointValidator
    error: SetupError | None


@dataclass(frozen=True, kw_only=True)
class PlanRules:
    """What a procedure requires of a setup. The defaults are those of `labdpd run`.

    Attributes:
        reduce_setup: Returns the setup without the settings that the procedure does not use.
        list_points: Returns the points to validate, and the issues of those that cannot be built.
        validate_setup: Returns the settings that the procedure does not support.
        allows_unmodulated: Accept generated tones, and a signal that has a constant envelope.
    """

    reduce_setup: Callable[[Setup], Setup] = lambda setup: setup
    list_points: PointLister = expand_sweep
    validate_setup: Callable[[Setup], list[ValidationIssue]] = lambda setup: []
    allows_unmodulated: bool = False


DEFAULT_PLAN_RULES = PlanRules()


def load_bench_setup(name: str | Path, overrides: Overrides = (), *, requires_addresses: bool) -> LoadedSetup:
    """Read a setup, and check that its drivers exist and, if `requires_addresses`, that its addresses are valid."""
    return load_setup(name, overrides, validate=partial(validate_instruments, requires_addresses=requires_addresses))


def build_plan(
    name: str | Path,
    overrides: Overrides = (),
    *,
    simulate: bool,
    rules: PlanRules = DEFAULT_PLAN_RULES,
    conventions: int = CURRENT_CONVENTIONS,
) -> Plan:
    """Read a setup and validate each of its points. The issues of the points are returned in `Plan.error`.

    Args:
        name: A setup file or preset.
        overrides: Values by dotted key.
        simulate: Validate the `simulation` section instead of the addresses.
        rules: The requirements of a procedure.
        conventions: The measurement conventions, which differ from the current ones when an old run resumes.

    Raises:
        InputError: If the file itself is invalid, or names an unknown driver.
    """
    loaded = load_bench_setup(name, overrides, requires_addresses=not simulate)
    setup = rules.reduce_setup(loaded.setup)
    points, issues = rules.list_points(setup)
    validator = PointValidator(setup, conventions, allows_unmodulated=rules.allows_unmodulated)
    for point in points:
        issues += validator.validate_point(point.setup)
    if isinstance(setup.bench.analyzer_response, Path):
        issues += validate_response_file(setup.bench.analyzer_response, validator.tunings)
    sample_rates_hz = {tuning.sample_rate_hz for tuning in validator.tunings}
    issues += validate_joint_sweep(setup, sample_rates_hz)
    if setup.dpd.frozen is True and len(sample_rates_hz) > 1:
        message = "a model is valid at one sample rate only. Do not sweep the sample rate."
        issues.append(ValidationIssue("dpd.frozen", message, ProcedureCode.INVALID_FROZEN_MODEL))
    for rule in setup.tracking.rules:
        if rule not in TRACKING_RULES:
            message = f"there is no rule {rule!r}. {suggest_choice(rule, TRACKING_RULES)}"
            issues.append(ValidationIssue("tracking.rules", message))
    issues += rules.validate_setup(setup)
    if simulate and not issues:
        issues += validate_simulation(setup)
    error = build_validation_error(issues, loaded.locations) if issues else None
    return Plan(setup=setup, points=points, validator=validator, error=error)


def load_plan(
    name: str | Path,
    overrides: Overrides = (),
    *,
    simulate: bool,
    rules: PlanRules = DEFAULT_PLAN_RULES,
    conventions: int = CURRENT_CONVENTIONS,
) -> Plan:
    """Return the result of `build_plan`, or raise one `SetupError` that lists every issue."""
    plan = build_plan(name, overrides, simulate=simulate, rules=rules, conventions=conventions)
    if plan.error:
        raise plan.error
    return plan


def _validate_dpd(dpd: DpdSettings, sample_rate_hz: float) -> list[ValidationIssue]:
    if isinstance(dpd.frozen, Path):
        return _validate_frozen_model(dpd.frozen, sample_rate_hz)
    issues = []
    for selection in dpd.selection:
        if selection == "none":
            continue
        try:
            FitOptions(selection=selection, **dpd.get_fit_arguments())
        except InputError as error:
            issues.append(ValidationIssue("dpd", str(error), error.code))
    return issues


def _validate_frozen_model(path: Path, sample_rate_hz: float) -> list[ValidationIssue]:
    try:
        model = load_reference_model(path)
    except InputError as error:
        return [ValidationIssue("dpd.frozen", str(error), error.code)]
    messages = []
    if model.role == "pa":
        messages.append(f"{path} models an amplifier. Give a predistorter.")
    if model.sample_rate_hz and not is_same_rate(model.sample_rate_hz, sample_rate_hz):
        messages.append(
            f"the model is for {model.sample_rate_hz / 1e6:g} MS/s, but the signal plays at "
            f"{sample_rate_hz / 1e6:g} MS/s. Play it at the model's sample rate."
        )
    return [ValidationIssue("dpd.frozen", message, ProcedureCode.INVALID_FROZEN_MODEL) for message in messages]
