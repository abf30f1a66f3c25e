"""The result of an export."""

from dataclasses import dataclass, field
from pathlib import Path

from labdpd.core.diagnostics import Diagnostic
from labdpd.export.fixed_point import FixedPointModel
from labdpd.export.vectors import VerificationVectors
from labdpd.models.model import Model

_REAL_MULTIPLIERS_PER_COMPLEX = 4
_REAL_MULTIPLIERS_PER_INTERPOLATION = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class ExportResult:
    """The result of `export_model`.

    Attributes:
        output_directory: The directory that contains the files.
        files: The file names relative to `output_directory`, sorted.
        model: The floating-point model.
        fixed_point_model: The bit-exact model, with the word lengths and the table size. It is callable like `model`.
        vectors: The exported test vectors.
        acpr_dbc: The ACPR of the floating-point model, to which the degradation refers.
        predicted_acpr_cost_db: The predicted ACPR degradation from quantization.
        cost_db_by_coefficient_bits: The degradation of each evaluated coefficient width.
        diagnostics: The assumptions that were made, and any change of the table size.
        points: For a joint model without an operating point, the export of each trained point. The attributes that
            differ between them are then those of the point with the highest degradation.
    """

    output_directory: Path
    files: tuple[str, ...] = field(repr=False)
    model: Model = field(repr=False)
    fixed_point_model: FixedPointModel = field(repr=False)
    vectors: VerificationVectors = field(repr=False)
    acpr_dbc: float
    predicted_acpr_cost_db: float
    cost_db_by_coefficient_bits: dict[int, float]
    diagnostics: tuple[Diagnostic, ...]
    points: tuple[ExportResult, ...] = field(default=(), repr=False)

    @property
    def coefficient_count(self) -> int:
        """The number of complex coefficients of the floating-point model."""
        return len(self.model.terms)

    @property
    def table_count(self) -> int:
        """The number of lookup tables."""
        return len(self.fixed_point_model.tables)

    @property
    def table_bits(self) -> int:
        """The memory of all tables in bits."""
        return self.table_count * self.fixed_point_model.entry_count * 2 * self.fixed_point_model.coefficient_bits

    @property
    def complex_multiplier_count(self) -> int:
        """The complex multipliers of all branches."""
        return sum(branch.complex_multiplier_count for branch in self.fixed_point_model.branches)

    @property
    def real_multiplier_count(self) -> int:
        """The real multipliers, including the interpolation but not the envelope detector and the limiters."""
        return (
            _REAL_MULTIPLIERS_PER_COMPLEX * self.complex_multiplier_count
            + _REAL_MULTIPLIERS_PER_INTERPOLATION * self.table_count
        )

    @property
    def latency_samples(self) -> int:
        """The model's lookahead, which a causal implementation adds to its pipeline delay."""
        return self.model.memory_span[1]

    @property
    def input_rms_codes(self) -> float:
        """The training RMS in input codes."""
        return self.model.input_rms / self.fixed_point_model.input_lsb

    def to_dict(self) -> dict[str, object]:
        """Return the keys of `labdpd export --json`."""
        fixed_point_model = self.fixed_point_model
        return {
            "coefficients": self.coefficient_count,
            "tables": self.table_count,
            "entries": fixed_point_model.entry_count,
            "table_bits": self.table_bits,
            "complex_multipliers": self.complex_multiplier_count,
            "real_multipliers": self.real_multiplier_count,
            "latency_samples": self.latency_samples,
            "history_samples": self.model.memory_span[0],
            "data_bits": fixed_point_model.data_bits,
            "coefficient_bits": fixed_point_model.coefficient_bits,
            "acpr_dbc": self.acpr_dbc,
            "predicted_acpr_cost_db": self.predicted_acpr_cost_db,
            "cost_db_by_coefficient_bits": {
                str(bits): cost_db for bits, cost_db in self.cost_db_by_coefficient_bits.items()
            },
            "sample_rate_hz": self.model.sample_rate_hz,
            "input_rms_codes": self.input_rms_codes,
            "input_lsb": fixed_point_model.input_lsb,
            "output_lsb": fixed_point_model.output_lsb,
            "operating_point": self.model.operating_point,
            "origin": self.model.origin,
            "findings": [diagnostic.message for diagnostic in self.diagnostics],
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
            "files": list(self.files),
        } | ({"points": list(map(self._describe_point, self.points))} if self.points else {})

    def _describe_point(self, point: ExportResult) -> dict[str, object]:
        return {
            "directory": point.output_directory.relative_to(self.output_directory).as_posix(),
            "operating_point": point.model.operating_point,
            "input_rms_codes": point.input_rms_codes,
            "acpr_dbc": point.acpr_dbc,
            "predicted_acpr_cost_db": point.predicted_acpr_cost_db,
        }
