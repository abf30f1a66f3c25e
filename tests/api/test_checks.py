import json

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd_instruments.codes import InstrumentCode
from tests.support.setups import FAST_RUN_OVERRIDES


@pytest.fixture
def log_path(tmp_path):
    return tmp_path / "check.log"


def check_simulated_bench(log_path, overrides=None):
    return labdpd.check_bench("classj", simulate=True, overrides=FAST_RUN_OVERRIDES | (overrides or {}), log=log_path)


def test_check_bench_passes_on_valid_bench(log_path):
    result = check_simulated_bench(log_path)
    assert (result.status, result.simulated, result.problems) == ("passed", True, [])
    assert {diagnostic.code for diagnostic in result.diagnostics} == {BenchCode.CHECK_PASSED}
    assert result.to_dict()["error_code"] is None


def test_check_bench_appends_traffic_and_result_to_log(log_path):
    log_path.write_text("EARLIER\n")
    result = check_simulated_bench(log_path)
    log = result.log_path.read_text()
    assert log.startswith("EARLIER\n")
    assert "*IDN?" in log
    assert log.splitlines()[-len(result.diagnostics) :] == result.format_lines()


def test_check_bench_reports_instrument_problem_as_fault(log_path):
    result = check_simulated_bench(log_path, {"simulation.faults": ["unlocked_reference"]})
    document = json.loads(json.dumps(result.to_dict()))
    assert (document["status"], document["error_code"]) == ("fault", BenchCode.REFERENCE_UNLOCKED)
    assert document["problems"] == [result.problems[0].message]
    assert len(document["facts"]) == len(document["diagnostics"]) - 1
    assert document["log"] == str(log_path)


def test_check_bench_raises_for_invalid_simulated_setup(log_path):
    with pytest.raises(labdpd.InputError) as raised:
        check_simulated_bench(log_path, {"bench.output_loss": "10 dB"})
    assert [issue.code for issue in raised.value.issues] == [BenchCode.ANALYZER_DAMAGE_MARGIN]


def test_check_command_lists_every_problem_and_only_queries_supply(
    start_fast_bench, to_cli_overrides, run_cli, tmp_path
):
    bench = start_fast_bench({"simulation.faults": ["unlocked_reference"], "simulation.analyzer_options": []})
    overrides = bench.overrides | {"bench.generator.address": bench.addresses["supply"], "bench.output_loss": "10 dB"}
    document = run_cli("check", "classj", "--json", *to_cli_overrides(overrides), status=2).json
    assert document["status"] == "invalid"
    assert {diagnostic["code"] for diagnostic in document["diagnostics"]} >= {
        BenchCode.ANALYZER_DAMAGE_MARGIN,
        InstrumentCode.INSTRUMENT_MODEL_MISMATCH,
        BenchCode.ANALYZER_BANDWIDTH_TOO_LOW,
        BenchCode.REFERENCE_UNLOCKED,
    }
    log_lines = (tmp_path / "labdpd-check.log").read_text().splitlines()
    supply_messages = [line for line in log_lines if line.split()[1:3] == ["supply", ">"]]
    assert supply_messages
    assert all("?" in message or "INST:NSEL" in message for message in supply_messages)
    assert not bench.simulator.state.rf_on
