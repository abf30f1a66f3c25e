"""The MATLAB backend: the floating-point model, the tables and the test vectors in one MAT 5 file."""

import io
from collections.abc import Mapping

import numpy as np
lazy from scipy.io import savemat

from labdpd.export.fixed_point import FixedPointModel
from labdpd.export.integer_math import convert_codes_to_complex
from labdpd.export.result import ExportResult
from labdpd.models.terms import FORMULA, Term

_FILE_NAME = "model.mat"


def list_files(table_count: int) -> list[str]:
    """Return the names of this backend's files."""
    return [_FILE_NAME]


def render_files(result: ExportResult) -> dict[str, bytes]:
    """Return the content of each file by its name. Integers are stored as doubles, MATLAB's default type."""
    model, fixed_point_model = result.model, result.fixed_point_model
    variables = {
        "formula": FORMULA,
        "terms": dict(zip(Term._fields, np.array(model.terms, float).T, strict=True)),
        "coefficients": model.coefficients,
        "input_scale": model.input_scale,
        "sample_rate_hz": model.sample_rate_hz or np.nan,
        "max_peak": model.max_peak or np.inf,
        "branches": _build_branch_struct(fixed_point_model),
        "tables": _build_table_struct(fixed_point_model),
        "input_lsb": fixed_point_model.input_lsb,
        "output_lsb": fixed_point_model.output_lsb,
        "vector_input": convert_codes_to_complex(result.vectors.input_codes),
        "vector_output": convert_codes_to_complex(result.vectors.output_codes),
    }
    buffer = io.BytesIO()
    savemat(buffer, variables, oned_as="column")
    return {_FILE_NAME: buffer.getvalue()}


def _build_branch_struct(model: FixedPointModel) -> Mapping[str, object]:
    return {
        "delay": [float(branch.delay) for branch in model.branches],
        "harmonic": [float(branch.harmonic) for branch in model.branches],
        "partner": [float(branch.partner) for branch in model.branches],
        "shift": [float(branch.shift) for branch in model.branches],
        "constant": [convert_codes_to_complex(branch.constant).item() for branch in model.branches],
    }


def _build_table_struct(model: FixedPointModel) -> Mapping[str, object]:
    """Return one column of `gains` per table, and the 1-based index of each table's branch."""
    branch_numbers = [number for number, branch in enumerate(model.branches, start=1) for _ in branch.tables]
    return {
        "branch": np.array(branch_numbers, float),
        "delay": [float(table.delay) for table in model.tables],
        "window": [float(table.window) for table in model.tables],
        "gains": np.array([convert_codes_to_complex(table.gains) for table in model.tables]).T,
    }
