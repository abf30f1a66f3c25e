"""Whole runs in which the absolute power rests on a power sensor."""

import numpy as np
import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.config.issues import SetupError
from labdpd.core.errors import BenchFault
from labdpd.core.events import PointCompleted
from labdpd.results.run_directory import RunDirectory
from labdpd_instruments.codes import InstrumentCode
from tests.support.driver_benches import compute_power_dbm
from tests.support.runs import BASELINE_ONLY, is_powered_off, list_codes, read_result
from tests.support.setups import FAST_RUN_OVERRIDES

TARGET_DBM = 31.0
SENSOR_KEY = "bench.power_sensor"

pytestmark = pytest.mark.slow


def select_sensor(model="nrp", loss="40 dB", analyzer_error_db=0.0, sensor_error_db=0.0):
    return {
        f"{SENSOR_KEY}.model": model,
        f"{SENSOR_KEY}.loss": loss,
        "simulation.output_loss_error": f"{analyzer_error_db} dB",
        "simulation.sensor_loss_error": f"{sensor_error_db} dB",
    }


def run_with_truth(bench):
    """Return the run, and the true output and DC power in W at the end of each point."""
    truths = []

    def record_truth(event):
        if isinstance(event, PointCompleted):
            state = bench.simulator.state
            truths.append((bench.simulator.compute_truth().output_samples, state.drain_v * state.drain_a))

    return bench.run(on_event=record_truth), truths


def assert_true_power(row, output, dc_power_w, mask=slice(None)):
    assert row["power_reference"] == "power_sensor"
    assert row["output_power_dbm"] == pytest.approx(compute_power_dbm(output[mask]), abs=0.05)
    assert compute_power_dbm(output[mask]) == pytest.approx(TARGET_DBM, abs=0.1)
    true_efficiency_percent = np.mean(np.abs(output) ** 2) / 10 / dc_power_w
    assert 10 * np.log10(row["drain_efficiency_percent"] / true_efficiency_percent) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(("model", "error_db"), [("nrp", 1.5), ("u2000", -2.0), ("n1911a", 0.2)])
def test_run_rests_on_sensor_despite_analyzer_error(model, error_db, start_fast_bench):
    bench = start_fast_bench(select_sensor(model, analyzer_error_db=error_db))
    run, [truth] = run_with_truth(bench)
    assert_true_power(run.rows[-1], *truth)
    for row in run.rows:
        assert row["sensor_power_dbm"] - row["analyzer_power_dbm"] == pytest.approx(error_db, abs=0.05)
        assert (BenchCode.SENSOR_DISAGREEMENT in list_codes(row["diagnostics"])) == (abs(error_db) > 0.3)
    assert run.manifest.instruments["power_sensor"].serial
    recomputed_row = labdpd.load_run(run.path, recompute=True).rows[-1]
    assert recomputed_row["output_power_dbm"] == pytest.approx(run.rows[-1]["output_power_dbm"])


def test_run_scales_retuned_captures(start_fast_bench):
    powers_dbm = []
    for error_db in (0.0, 2.0):
        run = start_fast_bench(BASELINE_ONLY | select_sensor(analyzer_error_db=error_db)).run()
        record = run.points[0].rows[0].retuned_captures[0]
        powers_dbm.append(compute_power_dbm(RunDirectory.load(run.path).load_capture(record.capture_file)))
    assert powers_dbm[1] == pytest.approx(powers_dbm[0], abs=0.1)


@pytest.mark.parametrize("model", ["nrp", "u2000"])
def test_run_levels_on_period_of_burst(model, start_fast_bench, generate_noise, tmp_path):
    mask = np.arange(30000) < 9000
    np.save(tmp_path / "burst.npy", generate_noise(len(mask), 0.18) * mask)
    signal = {"signal.file": tmp_path / "burst.npy", "signal.sample_rate": "23.04 MHz"}
    run, [(output, dc_power_w)] = run_with_truth(
        start_fast_bench(BASELINE_ONLY | signal | select_sensor(model, analyzer_error_db=1.0))
    )
    mask = RunDirectory.load(run.path).load_stimulus(run.rows[0]["payload"]).active_mask  # the loop may be rotated
    assert mask.mean() == pytest.approx(0.3, abs=0.002)
    assert_true_power(run.rows[0], output, dc_power_w, np.repeat(mask, len(output) // len(mask)))


def test_run_weights_loss_file_by_spectrum_at_each_carrier(start_fast_bench, tmp_path):
    path = tmp_path / "sensor.s2p"
    frequencies_mhz = np.arange(800, 920, 0.5)
    losses_db = np.interp(frequencies_mhz, [800, 846, 850, 854, 920], [36, 38, 40, 38, 43])
    path.write_text(
        "# MHz S DB R 50\n"
        + "".join(f"{f} -30 0 -{db} 0 -90 0 -30 0\n" for f, db in zip(frequencies_mhz, losses_db, strict=True))
    )
    sweep = {"sweep.carrier": ["850 MHz", "890 MHz"]}
    run, truths = run_with_truth(
        start_fast_bench(BASELINE_ONLY | sweep | select_sensor(loss=path, analyzer_error_db=1))
    )
    for row, truth in zip(run.rows, truths, strict=True):
        assert_true_power(row, *truth)
    log = (run.path / "scpi.log").read_text()
    assert (log.count("CAL:ZERO:AUTO"), "SENS:FREQ 890000000" in log) == (1, True)
    assert f"{SENSOR_KEY}.loss" in run.manifest.input_hashes


@pytest.mark.parametrize(
    "fault_overrides",
    [
        {"simulation.faults": [{"pulled_cable": {"instrument": "power_sensor"}}]},
        {"simulation.sensor_loss_error": "3 dB"},
        {"simulation.sensor_loss_error": "-10 dB"},
    ],
)
def test_run_stops_at_first_drive_if_sensor_is_implausible(fault_overrides, start_fast_bench):
    bench = start_fast_bench(select_sensor() | fault_overrides)
    assert bench.run().manifest.error_code == BenchCode.SENSOR_IMPLAUSIBLE
    assert bench.simulator.state.level_dbm <= TARGET_DBM - 51 - 15
    assert bench.simulator.highest_input_peak_dbm < TARGET_DBM - 51
    assert is_powered_off(bench)


def test_open_bench_does_not_raise_drive_after_sensor_cable_is_pulled(start_fast_bench):
    bench = start_fast_bench(select_sensor())
    with labdpd.open_bench(bench.setup, overrides=bench.overrides) as opened:
        opened.level_output_power(opened.stimulus.samples, TARGET_DBM)
        peak_dbm = bench.simulator.highest_input_peak_dbm
        bench.simulator.inject({"pulled_cable": {"instrument": "power_sensor"}})
        with pytest.raises(BenchFault, check=lambda error: error.code == BenchCode.SENSOR_IMPLAUSIBLE):
            opened.level_output_power(opened.stimulus.samples, TARGET_DBM)
    assert bench.simulator.highest_input_peak_dbm < peak_dbm + 0.05


@pytest.mark.parametrize(
    ("loss_db", "expected_reference"), [(52, "power_sensor"), (55, "power_sensor"), (62, "analyzer")]
)
def test_run_reports_reading_near_floor(loss_db, expected_reference, start_fast_bench):
    overrides = select_sensor("n1911a", f"{loss_db} dB", analyzer_error_db=-2.0)
    [row] = start_fast_bench(BASELINE_ONLY | overrides).run().rows
    assert row["output_power_dbm"] == pytest.approx(TARGET_DBM, abs=0.05)
    assert row["power_reference"] == expected_reference
    assert (row["sensor_power_dbm"] is None) == (expected_reference == "analyzer")
    assert BenchCode.SENSOR_NEAR_FLOOR in list_codes(row["diagnostics"])


@pytest.mark.parametrize("fault", [{"dropped_link": {"instrument": "power_sensor", "capture": 5}}, "spoiled_capture"])
def test_run_recovers_from_transient_fault(fault, start_fast_bench):
    overrides = select_sensor("u2000", analyzer_error_db=1.0) | {"simulation.faults": [fault]}
    run, [truth] = run_with_truth(start_fast_bench(BASELINE_ONLY | overrides))
    assert_true_power(run.rows[0], *truth)
    assert read_result(run.path)["cost"]["link_recoveries"] == (fault != "spoiled_capture")


def test_dead_sensor_does_not_hinder_shutdown(start_fast_bench):
    fault = {"dropped_link": {"instrument": "power_sensor", "permanent": True}}
    bench = start_fast_bench(select_sensor() | {"simulation.faults": [fault]})
    assert bench.run().manifest.error_code == InstrumentCode.LINK_LOST
    assert is_powered_off(bench)
    exchange_count = bench.simulator.traffic["power_sensor"].exchanges
    invalid_sensor = {f"{SENSOR_KEY}.model": "unknown", f"{SENSOR_KEY}.loss": "-1 V", f"{SENSOR_KEY}.address": None}
    assert labdpd.shut_down_bench(bench.setup, overrides=bench.overrides | invalid_sensor).is_safe
    assert bench.simulator.traffic["power_sensor"].exchanges == exchange_count


@pytest.mark.parametrize(
    ("loss", "expected_code"), [("31 dB", BenchCode.SENSOR_DAMAGE_MARGIN), ("missing.s2p", "file_not_readable")]
)
def test_run_refuses_sensor_path_before_connecting(loss, expected_code, tmp_path):
    with pytest.raises(SetupError) as error:
        labdpd.run("classj", simulate=True, out=tmp_path, overrides=FAST_RUN_OVERRIDES | select_sensor("n1911a", loss))
    assert list_codes(error.value.issues) == [expected_code]


@pytest.mark.parametrize("has_link", [True, False])
def test_check_bench_zeroes_sensor_or_reports_it(has_link, tmp_path):
    faults = [] if has_link else [{"dropped_link": {"instrument": "power_sensor", "exchange": 1, "permanent": True}}]
    overrides = FAST_RUN_OVERRIDES | select_sensor() | {"simulation.faults": faults}
    result = labdpd.check_bench("classj", simulate=True, overrides=overrides, log=tmp_path / "check.log")
    assert result.status == ("passed" if has_link else "fault")
    assert ("CAL:ZERO:AUTO" in result.log_path.read_text()) == has_link
