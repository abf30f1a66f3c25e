"""`export_model`: word-length selection and output of the FPGA files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from labdpd.core.diagnostics import Diagnostic, Severity, deduplicate_diagnostics
from labdpd.core.errors import InputError
from labdpd.export.codes import ExportCode
from labdpd.export.directory import list_export_files, validate_export_directory, write_export_directory
from labdpd.export.joint_directory import (
    INDEX_FILE,
    format_point_directory,
    validate_joint_directory,
    write_joint_directory,
)
from labdpd.export.lut import count_lookup_tables
from labdpd.export.result import ExportResult
from labdpd.export.vectors import generate_vectors
from labdpd.export.word_length import (
    COEFFICIENT_BIT_WIDTHS,
    QuantizationEvaluator,
    QuantizationResult,
    WordLengthSearch,
    get_max_entry_count,
)
from labdpd.models.joint_model import JointModel, resolve_model
from labdpd.models.model import Model
from labdpd.models.serialization import load_model
from labdpd.signals.channel_plan import Band, ChannelPlan

# The supported ranges are design choices.
_DATA_BIT_WIDTHS = range(8, 25)
_MIN_ENTRY_COUNT = 16
_MIN_ACPR_DBC = -200.0
# Heuristics. The first applies to a model without provenance. The second bounds a stored ACPR and replaces an unknown
# one: a better value exceeds any transmitter's requirement and would demand needlessly long words.
_DEFAULT_ACPR_DBC = -60.0
_BEST_STORED_ACPR_DBC = -65.0
# The rounded ratios of a 20 MHz NR carrier, which occupies 18.36 MHz, at 92.16 MS/s.
_DEFAULT_OVERSAMPLING = 4.6
_DEFAULT_OCCUPIED_FRACTION = 0.92


def export_model(  # noqa: PLR0913
    model: Model | JointModel | str | PathLike[str],
    output_directory: str | PathLike[str],
    *,
    data_bits: int = 16,
    coefficient_bits: int | None = None,
    entry_count: int = 256,
    acpr_dbc: float | None = None,
    max_cost_db: float = 0.5,
    operating_point: Mapping[str, float] | None = None,
) -> ExportResult:
    """Quantize a model and write the files for an FPGA implementation, as `labdpd export` does.

    The directory receives the lookup tables as .coe, hex and a C header, a bit-exact C reference with test vectors,
    a MATLAB file, and a README.txt that defines the formats.

    Args:
        model: A model, or the path of a model file.
        output_directory: The directory to write. An earlier export in it is replaced; no other file is overwritten.
        data_bits: The width of I and of Q, from 8 to 24.
        coefficient_bits: The width of the real and of the imaginary part of a gain, from 6 to 24. By default it is the
            shortest that meets `max_cost_db`.
        entry_count: The entries per table, a power of two from 16 to 4096. Unless `coefficient_bits` is given, it is
            increased if no width meets `max_cost_db`.
        acpr_dbc: The ACPR that the floating-point model achieves. By default it is read from the model.
        max_cost_db: The maximum predicted ACPR degradation from quantization.
        operating_point: The point of a joint model to export; see `JointModel.interpolate`. By default, each trained
            point is exported to a subdirectory of `points/`, with the same structure and word lengths.

    Returns:
        The fixed-point model, its resource counts and the predicted degradation.

    Raises:
        InputError: If an option is out of range, the model cannot be read, the directory cannot be written, the
            model does not cover `operating_point`, or the word lengths cannot meet `max_cost_db`.
    """
    _validate_word_lengths(data_bits, coefficient_bits, entry_count)
    _validate_acpr_options(acpr_dbc, max_cost_db)
    if isinstance(model, str | PathLike):
        model = load_model(model)
    models = (
        model.models
        if isinstance(model, JointModel) and not operating_point
        else [resolve_model(model, operating_point)]
    )
    directory, file_names = Path(output_directory), list_export_files(count_lookup_tables(models[0]))
    if len(models) == 1:
        validate_export_directory(directory, file_names)
    else:
        validate_joint_directory(directory, len(models), file_names)

    results = _quantize_models(
        models,
        directory,
        acpr_dbc,
        entry_count,
        lambda search: _select_word_length(search, data_bits, coefficient_bits, entry_count, max_cost_db),
    )
    if len(results) == 1:
        write_export_directory(results[0])
        return results[0]
    result = _combine_results(results)
    write_joint_directory(result)
    return result


def _quantize_models(
    models: Sequence[Model],
    directory: Path,
    acpr_dbc: float | None,
    requested_entry_count: int,
    select_word_length: Callable[[WordLengthSearch], QuantizationResult],
) -> list[ExportResult]:
    """Return the export of each model, all with the same word lengths, table size and binary points."""
    evaluators, assumptions = zip(*(_create_evaluator(model, acpr_dbc) for model in models), strict=True)
    search = WordLengthSearch(evaluators)
    selected = select_word_length(search)
    word_lengths = selected.fixed_point_model
    size_diagnostics = []
    if word_lengths.entry_count > requested_entry_count:
        message = (
            f"Tables of {requested_entry_count} entries exceed the ACPR degradation limit at every coefficient width, "
            f"so they have {word_lengths.entry_count} entries."
        )
        size_diagnostics.append(Diagnostic(ExportCode.TABLE_SIZE_INCREASED, message))
    quantizations = search.evaluate_models(
        data_bits=word_lengths.data_bits,
        coefficient_bits=word_lengths.coefficient_bits,
        entry_count=word_lengths.entry_count,
    )
    return [
        ExportResult(
            output_directory=directory,
            files=list_export_files(len(word_lengths.tables)),
            model=evaluator.model,
            fixed_point_model=quantization.fixed_point_model,
            vectors=generate_vectors(quantization.fixed_point_model, evaluator.test_signal),
            acpr_dbc=evaluator.acpr_dbc,
            predicted_acpr_cost_db=quantization.cost_db,
            cost_db_by_coefficient_bits=selected.cost_db_by_coefficient_bits,
            diagnostics=(*diagnostics, *size_diagnostics),
        )
        for evaluator, quantization, diagnostics in zip(evaluators, quantizations, assumptions, strict=True)
    ]


def _combine_results(results: Sequence[ExportResult]) -> ExportResult:
    """Return the export of a joint model, in which each of `results` has a subdirectory."""
    worst = max(results, key=lambda result: result.predicted_acpr_cost_db)
    names = [format_point_directory(index) for index in range(len(results))]
    return replace(
        worst,
        files=(INDEX_FILE, *(f"{name}/{file}" for name in names for file in worst.files)),
        diagnostics=tuple(deduplicate_diagnostics(item for result in results for item in result.diagnostics)),
        points=tuple(
            replace(result, output_directory=worst.output_directory / name)
            for result, name in zip(results, names, strict=True)
        ),
    )


def _validate_word_lengths(data_bits: int, coefficient_bits: int | None, entry_count: int) -> None:
    if data_bits not in _DATA_BIT_WIDTHS:
        raise InputError(f"data_bits is {data_bits}. Specify {_DATA_BIT_WIDTHS[0]} to {_DATA_BIT_WIDTHS[-1]} bits.")
    if coefficient_bits is not None and coefficient_bits not in COEFFICIENT_BIT_WIDTHS:
        raise InputError(
            f"coefficient_bits is {coefficient_bits}. Specify {COEFFICIENT_BIT_WIDTHS[0]} to "
            f"{COEFFICIENT_BIT_WIDTHS[-1]} bits."
        )
    max_entry_count = get_max_entry_count(data_bits)
    if entry_count.bit_count() != 1 or not _MIN_ENTRY_COUNT <= entry_count <= max_entry_count:
        raise InputError(
            f"entry_count (--entries) is {entry_count}. With {data_bits}-bit data, specify a power of two from "
            f"{_MIN_ENTRY_COUNT} to {max_entry_count}."
        )


def _validate_acpr_options(acpr_dbc: float | None, max_cost_db: float) -> None:
    if acpr_dbc is not None and not _MIN_ACPR_DBC <= acpr_dbc < 0:
        raise InputError(f"acpr_dbc (--acpr) is {acpr_dbc:g}. Specify {_MIN_ACPR_DBC:g} to below 0 dBc, such as -55.")
    if not max_cost_db > 0:
        raise InputError(f"max_cost_db (--max-cost) is {max_cost_db:g}. Specify a positive value, such as 0.5.")


def _create_evaluator(model: Model, acpr_dbc: float | None) -> tuple[QuantizationEvaluator, list[Diagnostic]]:
    """Return an evaluator for the model's stored conditions, and a diagnostic for each that had to be assumed."""
    diagnostics = []
    sample_rate_hz = model.sample_rate_hz or 1.0  # without a stored rate, frequencies are normalized
    channel_plan = model.channel_plan
    sampled_band = Band.from_center(0.0, sample_rate_hz)
    if channel_plan is None or not any(map(sampled_band.contains_band, channel_plan.adjacent_bands)):
        channel_plan = ChannelPlan(
            sample_rate_hz / _DEFAULT_OVERSAMPLING, _DEFAULT_OCCUPIED_FRACTION * sample_rate_hz / _DEFAULT_OVERSAMPLING
        )
        message = (
            "The model stores no channel plan with an adjacent channel in the sampled band, so a bandwidth of "
            f"sample rate / {_DEFAULT_OVERSAMPLING} is assumed."
        )
        diagnostics.append(Diagnostic(ExportCode.EXPORT_CHANNEL_ASSUMED, message, Severity.INFO))
    if acpr_dbc is None:
        acpr_dbc, assumption = _select_acpr_dbc(model)
        if assumption:
            message = (
                f"{assumption}, so the words are sized for {acpr_dbc:g} dBc. Specify the actual value with --acpr."
            )
            diagnostics.append(Diagnostic(ExportCode.EXPORT_ACPR_ASSUMED, message, Severity.INFO))
    return QuantizationEvaluator(model, sample_rate_hz, channel_plan, acpr_dbc), diagnostics


def _select_acpr_dbc(model: Model) -> tuple[float, str | None]:
    """Return the ACPR to size the words for, and the reason if it is not the stored one."""
    if "acpr_dbc" not in model.origin:
        return _DEFAULT_ACPR_DBC, "The model stores no ACPR"
    stored_acpr_dbc = model.origin["acpr_dbc"]
    # Words that are sized for the best ACPR are long enough for any worse one.
    if not isinstance(stored_acpr_dbc, float):
        return _BEST_STORED_ACPR_DBC, "The model's ACPR was neither measured nor predicted"
    if model.origin.get("source") == "recordings" and "acpr_tolerance_db" not in model.origin:
        return _BEST_STORED_ACPR_DBC, "The ACPR that release 0.1.0 predicted omits the amplifier model's error"
    return max(stored_acpr_dbc, _BEST_STORED_ACPR_DBC), None


def _select_word_length(
    search: WordLengthSearch, data_bits: int, coefficient_bits: int | None, entry_count: int, max_cost_db: float
) -> QuantizationResult:
    if coefficient_bits is None:
        return search.find_shortest_word_length(data_bits=data_bits, entry_count=entry_count, max_cost_db=max_cost_db)
    requested = search.evaluate_word_length(
        data_bits=data_bits, coefficient_bits=coefficient_bits, entry_count=entry_count
    )
    if requested.cost_db <= max_cost_db:
        return requested
    shortest = search.find_shortest_word_length(
        data_bits=data_bits, entry_count=entry_count, max_cost_db=max_cost_db
    ).fixed_point_model
    raise InputError(
        f"{coefficient_bits}-bit coefficients degrade the ACPR by {requested.cost_db:.1f} dB; the limit is "
        f"{max_cost_db:g} dB. Specify --coefficient-bits {shortest.coefficient_bits} --entries {shortest.entry_count}, "
        "or increase --max-cost. Nothing was exported.",
        code=ExportCode.COEFFICIENT_BITS_INSUFFICIENT,
    )
