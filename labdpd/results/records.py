"""The stored schemas: `run.json`, `points/*.json`, `steps/*.json` and the rows of `result.json`."""

from collections.abc import Iterable
from typing import Any, Final, Literal

from pydantic import Field, computed_field, model_validator

from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Diagnostic, Severity, deduplicate_diagnostics
from labdpd.metrics.acpr import Acpr
from labdpd.results.characterization.records import Characterization
from labdpd.results.codes import ResultCode
from labdpd.results.stored_record import StoredRecord
from labdpd.signals.channel_plan import Band

FORMAT_VERSION = 1
# What a run's figures mean. Release 0.1.0 averaged over the whole loop, centered the filters on 0 Hz, made the adjacent
# filters as wide as the signal, and applied the limits to a baseline without predistortion. Such a run resumes so.
LEGACY_CONVENTIONS = 1
CURRENT_CONVENTIONS: Final = 2

type RunStatus = Literal["passed", "failed", "fault", "interrupted"]
type ProcedureName = Literal["run", "track", "optimize", "characterize"]
type TrainingMode = Literal["retrained", "warm start", "frozen", "tracked"]

BASELINE_SELECTION = "none"
JOINT_SELECTION = "joint"
JOINT_MODEL_FILE = "models/joint.json"
LIMIT_CODES = frozenset(
    {
        ResultCode.ACPR_LIMIT_EXCEEDED,
        ResultCode.ACPR2_LIMIT_EXCEEDED,
        ResultCode.GAP_LIMIT_EXCEEDED,
        ResultCode.MASK_EXCEEDED,
        ResultCode.EVM_LIMIT_EXCEEDED,
        ResultCode.NMSE_LIMIT_EXCEEDED,
        ResultCode.LIMIT_EXCEEDED,
    }
)
EMISSION_CODES = frozenset({ResultCode.EMISSION_ABOVE_ACPR, ResultCode.EMISSION_OUTSIDE_GENERATOR_BANDWIDTH})


class DiagnosticRecord(StoredRecord):
    """A stored `Diagnostic`."""

    code: str
    severity: Severity
    message: str


def convert_diagnostics(diagnostics: Iterable[Diagnostic | DiagnosticRecord]) -> list[DiagnosticRecord]:
    """Return the first diagnostic of each code as a record. Those stored without a code are compared by message."""
    records = map(DiagnosticRecord.model_validate, diagnostics)
    return deduplicate_diagnostics(records, shared_codes=(ResultCode.UNCLASSIFIED, ResultCode.LIMIT_EXCEEDED))


def _migrate_messages(document: object) -> object:
    """Derive `diagnostics` from the string lists of release 0.1.0. The key of each list gives the code."""
    if not isinstance(document, dict) or "diagnostics" in document:
        return document
    reason = document.get("reason")
    groups = [
        (document.get("findings", []), ResultCode.UNCLASSIFIED, Severity.WARNING),
        (document.get("missed", []), ResultCode.LIMIT_EXCEEDED, Severity.ERROR),
        ([reason] if reason else [], CoreCode.POWER_UNREACHABLE, Severity.ERROR),
    ]
    diagnostics = [Diagnostic(code, message, severity) for messages, code, severity in groups for message in messages]
    return document | {"diagnostics": diagnostics}


class SpreadRecord(StoredRecord):
    """The maximum minus the minimum of each metric over a row's repeated captures."""

    output_power_db: float
    nmse_db: float
    acpr_db: float | None
    evm_percent: float


class ChannelPlanRecord(StoredRecord):
    """The measurement filters of a row. See `ChannelPlan`."""

    bandwidth_hz: float
    occupied_hz: float
    adjacent_hz: float
    carrier_offsets_hz: tuple[float, ...]


class CarrierRecord(StoredRecord):
    """One carrier of a row. `evm_percent` is of the row's `evm_kind`."""

    offset_hz: float
    power_dbm: float
    evm_percent: float


class EmissionRecord(StoredRecord):
    """A stored `Emission`, whose filter is `width_hz` wide and centered on `offset_hz`."""

    offset_hz: float
    width_hz: float
    power_dbm: float
    level_dbc: float


class GapRecord(StoredRecord):
    """A stored `Gap`, from `low_hz` to `high_hz`."""

    low_hz: float
    high_hz: float
    aclr: list[EmissionRecord]
    caclr: list[EmissionRecord]
    worst_emission: EmissionRecord | None


class RetunedCaptureRecord(StoredRecord):
    """A capture with the analyzer centered `offset_hz` above the carrier."""

    capture_file: str
    offset_hz: float


class IterationRecord(StoredRecord):
    """One capture of the training loop."""

    update: int
    nmse_db: float
    acpr_lower_dbc: float | None
    acpr_upper_dbc: float | None
    coefficient_count: int
    peak_db: float
    is_peak_limited: bool
    is_best: bool

    @property
    def acpr_dbc(self) -> float | None:
        """The worse ACPR, or None unless both sides were observed."""
        return Acpr(self.acpr_lower_dbc, self.acpr_upper_dbc).worst_dbc


class ResultRow(StoredRecord):
    """One method at one operating point. A row whose power is unreachable has no metrics.

    The manual's page on results describes each key. `findings`, `missed` and `reason` are views of `diagnostics`.
    """

    point_index: int
    selection: str
    output_power_dbm: float | None = None
    nmse_db: float | None = None
    acpr_lower_dbc: float | None = None
    acpr_upper_dbc: float | None = None
    evm_percent: float | None = None
    coefficient_count: int = 0
    update_count: int = 0
    model_file: str | None = None
    waveform_file: str | None = None

    sweep_values: dict[str, float | str] = {}
    mode: TrainingMode | None = None
    evm_kind: Literal["demodulated", "in-band error"] | None = None
    duty_cycle: float | None = None
    channel_plan: ChannelPlanRecord | None = None
    frequency_offset_hz: float = 0.0
    modulation: str | None = None
    carriers: list[CarrierRecord] = []
    acpr2_lower_dbc: float | None = None
    acpr2_upper_dbc: float | None = None
    gaps: list[GapRecord] = []
    worst_emission_dbc: float | None = None
    worst_emission_offset_hz: float | None = None
    sem_mask: str | None = None
    sem_margin_db: float | None = None
    sem_offset_hz: float | None = None
    emission_band_hz: tuple[float, float] | None = None
    power_reference: Literal["analyzer", "power_sensor"] | None = None
    sensor_power_dbm: float | None = None
    analyzer_power_dbm: float | None = None
    input_power_dbm: float | None = None
    gain_db: float | None = None
    compression_db: float | None = None
    drain_v: float | None = None
    dc_power_w: float | None = None
    drain_efficiency_percent: float | None = None
    pae_percent: float | None = None
    spread: SpreadRecord | None = None
    nmse_floor_db: float | None = None
    acpr_floor_dbc: float | None = None
    evm_floor_percent: float | None = None
    near_floor: list[str] = []
    near_floor_emissions: list[str] = []
    beyond_saturation: bool = False
    peak_shortfall_db: float | None = None
    limit_margins_db: dict[str, float | None] = {}
    is_confirmation: bool = False
    active_constraints: list[str] = []
    has_drift: bool = False
    dominant_error: str | None = None
    stop_reason: str | None = None
    diagnostics: list[DiagnosticRecord] = []
    history: list[IterationRecord] = []
    characterization: Characterization | None = Field(default=None, exclude_if=lambda value: value is None)

    stimulus_file: str | None = None
    capture_files: list[str] = []
    retuned_captures: list[RetunedCaptureRecord] = []
    capture_bandwidth_hz: float | None = None
    generator_bandwidth_hz: float | None = None
    noise_dbm: float | None = None
    passband_hz: float | None = None
    observed_band_hz: tuple[float, float] | None = None
    analyzer_intercept_dbm: float | None = None
    analyzer_response_file: str | None = None
    analyzer_response_error_db: float | None = None

    _migrate = model_validator(mode="before")(_migrate_messages)

    @property
    def acpr_dbc(self) -> float | None:
        """The worse ACPR, or None unless both sides were observed."""
        return Acpr(self.acpr_lower_dbc, self.acpr_upper_dbc).worst_dbc

    @property
    def observed_band(self) -> Band | None:
        """The band that the bench passed at this point, or None if it is unknown."""
        return Band(*self.observed_band_hz) if self.observed_band_hz else None

    @property
    def captured_band(self) -> Band | None:
        """The part of `observed_band` in which the analyzer is flat without retuning, or None if it is unknown."""
        if not self.capture_bandwidth_hz:
            return self.observed_band
        flat_band = Band.from_center(0.0, self.capture_bandwidth_hz)
        return flat_band.intersect_band(self.observed_band or flat_band)

    @property
    def emission_diagnostic(self) -> DiagnosticRecord | None:
        """The diagnostic of an emission that is worse than the ACPR."""
        return next((diagnostic for diagnostic in self.diagnostics if diagnostic.code in EMISSION_CODES), None)

    @property
    def limit_violations(self) -> list[DiagnosticRecord]:
        """The diagnostics of the limits that the row exceeds."""
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.code in LIMIT_CODES]

    @property
    def is_unreachable(self) -> bool:
        """Whether the amplifier could not deliver the target power."""
        return any(diagnostic.code == CoreCode.POWER_UNREACHABLE for diagnostic in self.diagnostics)

    @property
    def has_passed(self) -> bool:
        """Whether the row reached its power, below saturation and within the limits that apply to it."""
        return not (self.limit_violations or self.is_unreachable or self.beyond_saturation)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gap_aclr_dbc(self) -> float | None:
        """The highest level of any gap's ACLR channels, or None without one."""
        return max((channel.level_dbc for gap in self.gaps for channel in gap.aclr), default=None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gap_caclr_dbc(self) -> float | None:
        """The highest level of any gap's CACLR channels, or None without one."""
        return max((channel.level_dbc for gap in self.gaps for channel in gap.caclr), default=None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def missed(self) -> list[str]:
        """The message of each limit violation."""
        return [diagnostic.message for diagnostic in self.limit_violations]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reason(self) -> str | None:
        """The message that explains an unreachable power."""
        messages = (item.message for item in self.diagnostics if item.code == CoreCode.POWER_UNREACHABLE)
        return next(messages, None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def findings(self) -> list[str]:
        """The messages of all other diagnostics."""
        excluded_codes = LIMIT_CODES | {CoreCode.POWER_UNREACHABLE}
        return [diagnostic.message for diagnostic in self.diagnostics if diagnostic.code not in excluded_codes]


class BiasRecord(StoredRecord):
    """The quiescent point."""

    gate_v: float
    drain_v: float
    quiescent_a: float


class PointRecord(StoredRecord):
    """A completed operating point. Its file is written last, so `resume` repeats a point that has none."""

    format: Literal[1] = 1
    index: int
    label: str
    bias: BiasRecord | None
    rows: list[ResultRow]


class DriftCheck(StoredRecord):
    """The change of the first point's baseline, measured again after `completed_point_count` points."""

    completed_point_count: int
    gain_change_db: float
    acpr_change_db: float | None
    exceeds_threshold: bool
    capture_files: list[str]


class TrackingStep(StoredRecord):
    """One capture of `labdpd track`, scored before `rule` learns from it. `is_accepted` is whether it did."""

    step_index: int
    rule: str
    elapsed_s: float
    output_power_dbm: float
    nmse_db: float
    acpr_lower_dbc: float | None
    acpr_upper_dbc: float | None
    is_accepted: bool
    stimulus_file: str
    capture_file: str

    @property
    def acpr_dbc(self) -> float | None:
        """The worse ACPR, or None unless both sides were observed."""
        return Acpr(self.acpr_lower_dbc, self.acpr_upper_dbc).worst_dbc


class IdentityRecord(StoredRecord):
    """An instrument's identification and installed options."""

    maker: str
    model: str
    serial: str
    firmware: str
    options: tuple[str, ...] = ()


class HardwareStateRecord(StoredRecord):
    """The state of each output after the shutdown: "off", "unknown", "pinch_off" or "manual"."""

    rf: str
    drain: str
    gate: str
    is_safe: bool


class Manifest(StoredRecord):
    """The definition and the state of a run. Until it ends its status is "interrupted", which a kill preserves."""

    format: Literal[1] = 1
    procedure: ProcedureName = "run"
    conventions: Literal[1, 2] = 1
    status: RunStatus = "interrupted"
    error: str | None = None
    error_code: str | None = None
    simulated: bool
    starts_simulator: bool
    started: str
    point_count: int
    setup: dict[str, Any]
    input_hashes: dict[str, str]  # SHA-256 by setup key
    versions: dict[str, str]
    instruments: dict[str, IdentityRecord] = {}
    confirmations: list[str] = []
    diagnostics: list[DiagnosticRecord] = []
    drift_checks: list[DriftCheck] = []
    usage_counts: dict[str, int] = {}
    hardware_message: str = ""
    hardware_state: HardwareStateRecord | None = None

    _migrate = model_validator(mode="before")(_migrate_messages)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def findings(self) -> list[str]:
        """The message of each diagnostic."""
        return [diagnostic.message for diagnostic in self.diagnostics]
