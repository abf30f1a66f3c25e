import numpy as np
import pytest

from labdpd.metrics.codes import MetricsCode
from labdpd.results.codes import ResultCode
from labdpd.results.records import ResultRow
from labdpd.results.scoring import compute_row_metrics, recompute_run
from tests.results.builders import build_diagnostic, build_point, build_step, build_unreachable_row


@pytest.fixture
def store_row(directory, stimulus, generate_noise):
    """Return a function that stores a linear amplifier's delayed output of 1 W, with white noise, as a row."""

    def store(*, noise_dbc=-60, capture_count=1, is_mirrored=False, **attributes):
        output = np.roll(stimulus.samples.conj() if is_mirrored else stimulus.samples, 100) * np.exp(1j)
        period = np.resize(output, len(output) + 1024)
        captures = [period + 10 ** (noise_dbc / 20) * generate_noise(len(period)) for _ in range(capture_count)]
        defaults = {"selection": "domp", "input_power_dbm": 20, "noise_dbm": 30 + noise_dbc}
        return ResultRow(
            point_index=0,
            stimulus_file=directory.save_stimulus(stimulus),
            capture_files=[directory.save_capture(np.sqrt(1e3) * capture, 80e6, 850e6) for capture in captures],
            **defaults | attributes,
        )

    return store


@pytest.fixture
def score_row(store_row, directory):
    return lambda **arguments: compute_row_metrics(store_row(**arguments), directory, directory.get_run().setup)


def list_codes(row):
    return [diagnostic.code for diagnostic in row.diagnostics]


@pytest.mark.parametrize("capture_count", [1, 3])
def test_row_metrics_and_floors_equal_known_noise(capture_count, score_row):
    row = score_row(capture_count=capture_count)

    in_channel_noise_dbc = -60 + 10 * np.log10(1 / 8)
    assert (row.nmse_db, row.nmse_floor_db) == pytest.approx((-60, -60), abs=0.2)
    assert (row.acpr_dbc, row.acpr_floor_dbc) == pytest.approx((in_channel_noise_dbc,) * 2, abs=0.4)
    assert row.evm_percent == pytest.approx(100 * 10 ** (in_channel_noise_dbc / 20), rel=0.1)
    assert row.evm_floor_percent == pytest.approx(row.evm_percent, rel=0.1)
    assert (row.near_floor, row.evm_kind) == (["nmse", "acpr", "evm"], "in-band error")
    assert (row.spread is not None) == (capture_count > 1)


def test_row_metrics_give_known_gain_and_efficiency(score_row):
    row = score_row(dc_power_w=4)

    assert (row.gain_db, row.drain_efficiency_percent, row.pae_percent) == pytest.approx((10, 25, 22.5), abs=0.01)


def test_row_metrics_omit_efficiency_above_100_percent(score_row):
    row = score_row(dc_power_w=0.9)

    assert (row.drain_efficiency_percent, row.pae_percent) == (None, None)
    assert list_codes(row) == [ResultCode.EFFICIENCY_IMPOSSIBLE]


def test_row_metrics_replace_stored_limit_violations(score_row):
    row = score_row(noise_dbc=-39, diagnostics=[build_diagnostic(ResultCode.LIMIT_EXCEEDED)])

    assert [item.code for item in row.limit_violations] == [
        ResultCode.ACPR_LIMIT_EXCEEDED,
        ResultCode.NMSE_LIMIT_EXCEEDED,
    ]


def test_row_metrics_record_limit_violations_of_frozen_tracking_row(score_row, directory):
    directory.update_manifest(procedure="track")

    assert ResultCode.NMSE_LIMIT_EXCEEDED in list_codes(score_row(noise_dbc=-39, selection="frozen", mode="frozen"))


def test_row_metrics_do_not_duplicate_capture_diagnostics(score_row, directory):
    row = score_row(is_mirrored=True)

    assert list_codes(row) == [MetricsCode.MIRRORED_SPECTRUM]
    assert compute_row_metrics(row, directory, directory.get_run().setup) == row


def test_recompute_run_keeps_stored_values_of_released_run(store_row, directory):
    point = build_point(0, [store_row(noise_dbc=-39)])
    directory.save_point(point)
    directory.update_manifest(conventions=1)

    assert recompute_run(directory).points == [point]


@pytest.mark.parametrize(
    ("stored_status", "noise_dbc", "expected_status"),
    [("passed", -39, "failed"), ("failed", -60, "passed"), ("fault", -60, "fault")],
)
def test_recompute_run_updates_status_only_of_complete_run(
    stored_status, noise_dbc, expected_status, store_row, directory
):
    directory.save_point(build_point(0, [build_unreachable_row(selection="none"), store_row(noise_dbc=noise_dbc)]))
    directory.update_manifest(status=stored_status)

    assert recompute_run(directory).status == expected_status


def test_recompute_run_scores_tracking_steps_from_captures(store_row, directory):
    row = store_row()
    files = {"stimulus_file": row.stimulus_file, "capture_file": row.capture_files[0]}
    directory.save_step(build_step().model_copy(update=files))

    assert recompute_run(directory).steps[0].nmse_db == pytest.approx(-60, abs=0.2)
