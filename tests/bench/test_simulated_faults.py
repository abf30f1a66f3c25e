"""Runs through the real drivers on a simulated bench with faults."""

import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.metrics.codes import MetricsCode
from labdpd_instruments.codes import InstrumentCode
from tests.support.protocols import SOCKET_AND_SLOW_PROTOCOLS

SHORT_TIMEOUTS = {f"bench.{role}.timeout": "1 s" for role in ("generator", "analyzer", "supply")}


@pytest.fixture(params=SOCKET_AND_SLOW_PROTOCOLS)
def start_fast_bench(start_fast_bench, request):
    """Run each test of this module over each protocol."""
    return lambda overrides: start_fast_bench({"simulation.protocol": request.param} | overrides)


def assert_safe_fault(bench, run, expected_code):
    actual, reported = bench.simulator.state, run.manifest.hardware_state
    assert (run.status, run.error_code) == ("fault", expected_code), run.error
    assert (reported.rf, reported.drain, reported.gate) == ("off", "off", "off")
    assert run.manifest.hardware_message in run.error
    assert (actual.rf_on, actual.drain_on, actual.gate_on) == (False, False, False)


def test_run_arms_limits_and_ramps_level_without_reset(start_fast_bench):
    run = start_fast_bench({"dpd.selection": "none", "limits": None}).run()
    messages = [line.split(maxsplit=3)[3] for line in (run.path / "scpi.log").read_text().splitlines()]
    levels_dbm = [float(message.split()[1]) for message in messages if message.startswith("SOUR1:POW ")]
    levels_dbm = levels_dbm[1:-1]  # without the idle level at the start and at the end
    assert levels_dbm[0] <= levels_dbm[-1] - 15
    assert np.diff(levels_dbm).max() <= 3.01
    assert {"SOUR1:POW:LIM 0", "VOLT:PROT:LEV 31.3"} <= set(messages)
    assert "*RST" not in messages


@pytest.mark.parametrize(
    ("fault", "expected_code"),
    [
        ("pulled_cable", BenchCode.GAIN_TOO_LOW),
        ({"pulled_cable": {"instrument": "generator", "capture": 9}}, BenchCode.GAIN_TOO_LOW),
        ({"missing_pad": {"size": 40}}, BenchCode.GAIN_TOO_HIGH),
        ("current_limit", BenchCode.SUPPLY_CURRENT_LIMIT),
        ({"overload": {"permanent": True}}, BenchCode.ANALYZER_OVERLOAD),
        ({"stale_capture": {"permanent": True}}, InstrumentCode.ANALYZER_DATA_STALE),
    ],
    ids=str,
)
def test_run_shuts_down_after_hardware_fault(fault, expected_code, start_fast_bench):
    bench = start_fast_bench({"simulation.faults": [fault]})
    assert_safe_fault(bench, bench.run(), expected_code)


def test_run_uploads_nothing_when_amplifier_oscillates(start_fast_bench):
    bench = start_fast_bench({"simulation.faults": ["oscillation"]})
    assert_safe_fault(bench, bench.run(), BenchCode.OSCILLATION)
    assert bench.simulator.uploads == 0


def test_run_shuts_down_after_permanent_timeout(start_fast_bench):
    bench = start_fast_bench(SHORT_TIMEOUTS | {"simulation.faults": [{"hang": {"permanent": True}}]})
    assert_safe_fault(bench, bench.run(), InstrumentCode.LINK_TIMEOUT)


@pytest.mark.parametrize(
    ("fault", "scpi_error_number"),
    [
        ({"truncated_block": {"instrument": "generator", "exchange": 1, "permanent": True}}, "-250"),
        ({"instrument_error": {"instrument": "generator", "exchange": 52}}, "-240"),  # the first level command
    ],
    ids=str,
)
def test_run_shuts_down_and_quotes_error_queue_after_rejected_command(fault, scpi_error_number, start_fast_bench):
    bench = start_fast_bench({"simulation.faults": [fault]})
    run = bench.run()
    assert_safe_fault(bench, run, InstrumentCode.COMMAND_REJECTED)
    assert scpi_error_number in run.error


@pytest.mark.parametrize(
    ("fault", "expected_code"),
    [
        ("overload", BenchCode.OVERLOADED_CAPTURE_REPEATED),
        ({"stale_capture": {"capture": 6}}, BenchCode.STALE_CAPTURE_REPEATED),
        ({"spoiled_capture": {"capture": 11}}, BenchCode.NOISY_CAPTURE_REPEATED),
        ("unlocked_reference", BenchCode.REFERENCE_UNLOCKED),
        ("mirrored_spectrum", MetricsCode.MIRRORED_SPECTRUM),
    ],
    ids=str,
)
def test_run_reports_recoverable_fault_without_loss_of_acpr(fault, expected_code, start_fast_bench):
    run = start_fast_bench({"simulation.faults": [fault], "bench.averages": 2}).run()
    final_row = run.result_rows[-1]
    assert run.status == "passed"
    assert final_row.acpr_dbc < -57
    assert expected_code in {diagnostic.code for diagnostic in [*run.diagnostics, *final_row.diagnostics]}


def test_run_leaves_gate_at_pinch_off_when_drain_supply_is_unreachable(start_fast_bench):
    fault = {"dropped_link": {"instrument": "drain_supply", "capture": 5, "permanent": True}}
    bench = start_fast_bench({"amplifier.drain.supply.model": "n6705", "simulation.faults": [fault]})
    reported, actual = bench.run().manifest.hardware_state, bench.simulator.state
    assert (reported.rf, reported.drain, reported.gate, reported.is_safe) == ("off", "unknown", "pinch_off", False)
    assert (actual.rf_on, actual.gate_on, actual.gate_v) == (False, True, -5)
