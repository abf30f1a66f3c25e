import math
from dataclasses import replace

import pytest

from labdpd import InputError, export_model
from labdpd.core.codes import CoreCode
from labdpd.dsp.spectrum import compute_band_spectrum
from labdpd.export import api
from labdpd.export.codes import ExportCode
from labdpd.export.word_length import generate_test_signal
from labdpd.metrics.acpr import compute_outer_carrier_powers
from labdpd.signals.channel_plan import ChannelPlan


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def list_codes(result):
    return [diagnostic.code for diagnostic in result.diagnostics]


def test_export_model_writes_released_file_names(model, tmp_path):
    result = export_model(model, tmp_path, coefficient_bits=18)
    expected = ["README.txt", "export.json", "model.h", "model.mat", "reference.c"]
    expected += [f"tables/00{index}.{suffix}" for index in range(4) for suffix in ("coe", "hex")]
    expected += [f"vectors/{name}.{suffix}" for name in ("input", "output") for suffix in ("hex", "txt")]
    assert list(result.files) == list_files(tmp_path) == expected


def test_export_model_counts_resources(model, tmp_path):
    result = export_model(model, tmp_path, coefficient_bits=18)
    # The carriers need 1 + 1 + 1 + 3 (partner) + 3 (harmonic -3) + 2 (harmonic 2) + 0 (harmonic 0) multipliers.
    assert (result.complex_multiplier_count, result.real_multiplier_count) == (11, 4 * 11 + 2 * 4)
    assert (result.table_count, result.table_bits, result.latency_samples) == (4, 4 * 256 * 36, 3)


def test_export_model_reads_model_file(model, tmp_path):
    model.save(tmp_path / "model.json")
    result = export_model(str(tmp_path / "model.json"), str(tmp_path / "fpga"), coefficient_bits=18)
    assert result.model.terms == model.terms


def test_export_model_selects_shortest_passing_width(model, tmp_path):
    result = export_model(model, tmp_path / "shortest")
    bits = result.fixed_point_model.coefficient_bits
    assert result.cost_db_by_coefficient_bits[bits] == result.predicted_acpr_cost_db <= 0.5
    with pytest.raises(InputError, match=f"--coefficient-bits {bits} ") as error:
        export_model(model, tmp_path / "shorter", coefficient_bits=bits - 1)
    assert error.value.code == ExportCode.COEFFICIENT_BITS_INSUFFICIENT
    assert not (tmp_path / "shorter").exists()


def test_export_model_cost_follows_power_sum(model, tmp_path):
    costs_db = [
        export_model(model, tmp_path, coefficient_bits=10, acpr_dbc=acpr_dbc, max_cost_db=30).predicted_acpr_cost_db
        for acpr_dbc in (-60, -70)
    ]
    assert 10 ** (costs_db[1] / 10) - 1 == pytest.approx(10 * (10 ** (costs_db[0] / 10) - 1))


def test_export_model_enlarges_coarse_tables(model, tmp_path):
    result = export_model(model, tmp_path, data_bits=20, entry_count=16, acpr_dbc=-75)
    assert result.fixed_point_model.entry_count > 16
    assert list_codes(result) == [ExportCode.TABLE_SIZE_INCREASED]


def test_export_model_rejects_insufficient_data_width(model, tmp_path):
    with pytest.raises(InputError) as error:
        export_model(model, tmp_path, data_bits=8, entry_count=32)
    assert error.value.code == ExportCode.DATA_BITS_INSUFFICIENT
    assert list_files(tmp_path) == []


def test_export_model_reports_assumed_conditions(model, tmp_path):
    result = export_model(replace(model, channel_plan=None, sample_rate_hz=None), tmp_path, coefficient_bits=18)
    assert list_codes(result) == [ExportCode.EXPORT_CHANNEL_ASSUMED, ExportCode.EXPORT_ACPR_ASSUMED]
    assert result.acpr_dbc == -60


@pytest.mark.parametrize(
    ("stored_dbc", "option_dbc", "expected_dbc"), [(-52.0, None, -52), (-90.0, None, -65), (-52.0, -70, -70)]
)
def test_export_model_selects_reference_acpr(stored_dbc, option_dbc, expected_dbc, model, tmp_path):
    model = replace(model, origin={"acpr_dbc": stored_dbc})
    result = export_model(model, tmp_path, coefficient_bits=18, acpr_dbc=option_dbc)
    assert (result.acpr_dbc, result.diagnostics) == (expected_dbc, ())


@pytest.mark.parametrize(
    ("origin", "expected_dbc", "expected_codes"),
    [
        ({"acpr_dbc": -52.0, "acpr_tolerance_db": 3.0}, -52, []),
        ({"acpr_dbc": None, "acpr_tolerance_db": 3.0}, -65, [ExportCode.EXPORT_ACPR_ASSUMED]),
        ({"acpr_dbc": -52.0}, -65, [ExportCode.EXPORT_ACPR_ASSUMED]),
    ],
    ids=["predicted", "withheld", "released"],
)
def test_export_model_uses_only_validated_prediction(origin, expected_dbc, expected_codes, model, tmp_path):
    result = export_model(replace(model, origin={"source": "recordings"} | origin), tmp_path, coefficient_bits=18)
    assert (result.acpr_dbc, list_codes(result)) == (expected_dbc, expected_codes)


@pytest.mark.parametrize("offsets_hz", [(-15e6,), (-10e6, 10e6)])
def test_export_model_evaluates_on_carriers_of_channel_plan(offsets_hz, model, tmp_path):
    plan = ChannelPlan(20e6, 18e6, carrier_offsets_hz=offsets_hz)
    spectrum = compute_band_spectrum(generate_test_signal(model, 100e6, plan), 100e6)
    expected_power = model.input_rms**2 / len(offsets_hz)
    assert compute_outer_carrier_powers(spectrum, plan) == pytest.approx((expected_power,) * 2, rel=0.05)
    # The quantization error is nearly white, so the cost scales with the inverse of a carrier's power.
    centered_db, result_db = (
        export_model(item, tmp_path, data_bits=12, coefficient_bits=18, acpr_dbc=-40).predicted_acpr_cost_db
        for item in (model, replace(model, channel_plan=plan))
    )
    assert result_db == pytest.approx(len(offsets_hz) * centered_db, rel=0.2)


@pytest.mark.parametrize(
    "options",
    [
        {"data_bits": 7},
        {"data_bits": 25},
        {"coefficient_bits": 0},
        {"coefficient_bits": 25},
        {"entry_count": 100},
        {"entry_count": 8},
        {"entry_count": 128, "data_bits": 8},
        {"acpr_dbc": 55},
        {"acpr_dbc": -math.inf},
        {"max_cost_db": 0},
        {"max_cost_db": math.nan},
    ],
)
def test_export_model_rejects_invalid_option(options, model, tmp_path):
    with pytest.raises(InputError, match=next(iter(options))) as error:
        export_model(model, tmp_path, **options)
    assert error.value.code == CoreCode.INVALID_ARGUMENT


@pytest.mark.parametrize("name", ["README.txt", "export.json"])
def test_export_model_rejects_foreign_file_before_search(name, model, tmp_path, monkeypatch):
    monkeypatch.delattr(api, "QuantizationEvaluator")
    model.save(tmp_path / name)
    with pytest.raises(InputError, match=name) as error:
        export_model(model, tmp_path)
    assert error.value.code == CoreCode.OUTPUT_EXISTS
    assert list_files(tmp_path) == [name]


def test_export_model_removes_stale_tables_only(model, tmp_path):
    export_model(model, tmp_path, coefficient_bits=18)
    (tmp_path / "tables/notes.hex").touch()
    smaller_model = replace(model, terms=model.terms[:2], coefficients=model.coefficients[:2])
    export_model(smaller_model, tmp_path, coefficient_bits=18)
    assert list_files(tmp_path / "tables") == ["000.coe", "000.hex", "notes.hex"]


def test_export_model_can_be_repeated_after_write_failure(model, tmp_path):
    (tmp_path / "vectors").touch()
    with pytest.raises(InputError) as error:
        export_model(model, tmp_path, coefficient_bits=18)
    assert error.value.code == CoreCode.FILE_NOT_WRITABLE
    (tmp_path / "vectors").unlink()
    assert list(export_model(model, tmp_path, coefficient_bits=18).files) == list_files(tmp_path)
