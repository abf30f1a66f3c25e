"""Calibration of a simulated analyzer, in runs and on an open bench."""

import numpy as np
import pytest

import labdpd
from labdpd.bench.calibration import calibrator
from labdpd.bench.codes import BenchCode
from labdpd.config.issues import SetupError
from labdpd.core.events import CaptureAcquired
from labdpd.formats.touchstone import read_s21
from labdpd.metrics import compute_nmse_db
from tests.support.retuned_captures import create_sinusoid, write_response_file
from tests.support.runs import BASELINE_ONLY, POWER_SWEEP_KEY, copy_released_run, list_codes
from tests.support.setups import FAST_RUN_OVERRIDES

RIPPLE = {"gain": "0.5 dB", "group_delay": "8 ns", "period": "7.5 MHz"}
compute_ripple = create_sinusoid(7.5e6, amplitude=0.25 * np.log(10) / 20 - 0.03j)
FLAT_OVERRIDES = FAST_RUN_OVERRIDES | BASELINE_ONLY | {"simulation.amplifier": "nearly-linear"}
RIPPLE_OVERRIDES = FLAT_OVERRIDES | {"simulation.impairments.analyzer_ripple": RIPPLE}


@pytest.fixture
def run_bench(tmp_path_factory):
    """Return a function that runs the preset with overrides."""
    return lambda overrides: labdpd.run(
        "classj", simulate=True, out=tmp_path_factory.mktemp("run"), overrides=overrides, report=False
    )


@pytest.fixture
def estimates(monkeypatch):
    """Return the list of the estimator's results."""
    results, estimate_response = [], calibrator.estimate_response

    def record_estimate(*arguments):
        results.append(estimate_response(*arguments))
        return results[-1]

    monkeypatch.setattr(calibrator, "estimate_response", record_estimate)
    return results


def amplify_stimulus(overrides, *output_powers_dbm):
    """Return the last output of an open bench, and the codes of its diagnostics."""
    with labdpd.open_bench("classj", simulate=True, overrides=overrides) as bench:
        for power_dbm in output_powers_dbm:
            output = bench.amplify(bench.stimulus.samples * 10 ** ((power_dbm - bench.setup.amplifier.gain_db) / 20))
        return output, list_codes(bench.diagnostics)


def test_amplify_removes_ripple_by_default_and_with_file(tmp_path):
    offsets_hz = np.linspace(-10e6, 10e6, 41)
    path = write_response_file(tmp_path / "if.s2p", 850e6 + offsets_hz, compute_ripple(offsets_hz))
    expected, flat_codes = amplify_stimulus(FLAT_OVERRIDES, 28)

    calibrated, codes = amplify_stimulus(RIPPLE_OVERRIDES, 28)
    from_file, file_codes = amplify_stimulus(RIPPLE_OVERRIDES | {"bench.analyzer_response": path}, 28)
    uncorrected, _ = amplify_stimulus(RIPPLE_OVERRIDES | {"bench.analyzer_response": "flat"}, 28)

    assert (flat_codes, codes, file_codes) == ([], [BenchCode.ANALYZER_RIPPLE_CORRECTED], [])
    assert compute_nmse_db(expected, calibrated) < -48
    assert compute_nmse_db(expected, from_file) < -48
    assert compute_nmse_db(expected, uncorrected) > -35


@pytest.mark.slow
def test_amplify_repeats_only_calibration_that_was_noisy(estimates):
    amplify_stimulus(RIPPLE_OVERRIDES | {"bench.analyzer.attenuation": "30 dB"}, 15, 20, 28, 31)

    assert len(estimates) == 2
    assert estimates[0].error_db > calibrator.MAX_FINAL_ERROR_DB > estimates[1].error_db


@pytest.mark.slow
def test_amplify_warns_and_continues_after_failed_calibration(monkeypatch):
    monkeypatch.setattr(calibrator, "estimate_response", lambda *arguments: None)

    assert amplify_stimulus(FLAT_OVERRIDES, 28)[1] == [BenchCode.ANALYZER_CALIBRATION_FAILED]


@pytest.mark.slow
def test_run_calibrates_once_per_carrier_and_stores_response(run_bench, estimates):
    sweep = {"sweep.carrier": ["850 MHz", "860 MHz"], POWER_SWEEP_KEY: ["28 dBm", "30 dBm"]}

    run = run_bench(RIPPLE_OVERRIDES | sweep)

    assert len(estimates) == len({row.analyzer_response_file for row in run.result_rows}) == 2
    offsets_hz, s21 = read_s21(run.path / run.result_rows[0].analyzer_response_file)
    is_inside = np.abs(offsets_hz) < 7e6
    assert np.log(np.abs(s21[is_inside])) == pytest.approx(compute_ripple(offsets_hz[is_inside]).real, abs=0.002)
    assert run.result_rows[0].analyzer_response_error_db < -65


@pytest.mark.slow
def test_run_does_not_attribute_rf_ripple_to_analyzer(run_bench, estimates, tmp_path):
    offsets_hz = np.linspace(-12e6, 12e6, 97)  # narrower than the retuned captures
    path = write_response_file(tmp_path / "path.s2p", 850e6 + offsets_hz, compute_ripple(offsets_hz) - np.log(100))

    run_bench(FLAT_OVERRIDES | {"bench.output_loss": path, "simulation.impairments.generator_ripple": RIPPLE})

    assert [response.is_flat for response in estimates] == [True]


@pytest.mark.slow
def test_run_keeps_calibration_when_point_is_repeated(start_fast_bench, estimates):
    bench, faults = start_fast_bench(RIPPLE_OVERRIDES | {"bench.reconnect_timeout": "30 s"}), 8 * ["analyzer"]

    def drop_link_after_calibration(event):
        while estimates and isinstance(event, CaptureAcquired) and faults:
            bench.simulator.inject({"dropped_link": {"instrument": faults.pop()}})

    run = bench.run(on_event=drop_link_after_calibration)

    assert (run.status, run.manifest.usage_counts["point_repeats"], len(estimates)) == ("passed", 1, 1)
    assert run.result_rows[0].analyzer_response_file


def test_run_rejects_response_file_before_connecting(run_bench, tmp_path):
    path = write_response_file(tmp_path / "if.s2p", np.array([200e6, 300e6]), 0j)

    with pytest.raises(SetupError) as caught:
        run_bench(FLAT_OVERRIDES | {"bench.analyzer_response": path})

    assert list_codes(caught.value.issues) == [BenchCode.INVALID_ANALYZER_RESPONSE]


@pytest.mark.slow
def test_resume_does_not_calibrate_released_run(estimates, no_report, tmp_path):
    run = labdpd.resume(copy_released_run("interrupted-sweep", tmp_path))

    assert len(run.points) == 3
    assert estimates == []
