import errno
import signal
from xml.etree import ElementTree

import pytest

from labdpd.bench.codes import BenchCode
from labdpd.config.codes import ConfigCode
from labdpd.config.presets import list_presets
from labdpd.core.codes import CoreCode
from labdpd.results.codes import ResultCode
from tests.support.runs import BASELINE_ONLY, POWER_SWEEP_KEY, list_codes, read_result
from tests.support.setups import FAST_RUN_OVERRIDES

MANUAL_BIAS = {"bench.supply": None, "amplifier.gate": None, "amplifier.drain": None, "amplifier.bias": "manual"}


@pytest.fixture
def run_simulated(run_cli, to_cli_overrides, no_report):
    def run(command, overrides, *arguments, status=0):
        options = to_cli_overrides(FAST_RUN_OVERRIDES | overrides)
        return run_cli(command, "classj", "--simulate", "--out", "run", *options, *arguments, status=status)

    return run


def test_run_lists_missing_addresses_as_diagnostics_and_writes_nothing(run_cli, tmp_path):
    output = run_cli("run", "classj", "--json", status=2)

    assert (output.json["status"], output.json["error_code"]) == ("invalid", ConfigCode.INVALID_SETUP)
    for role, diagnostic in zip(("generator", "analyzer", "supply"), output.json["diagnostics"], strict=True):
        message = diagnostic.pop("message")
        assert f"bench.{role}.address" in message
        assert message in output.stderr
        assert diagnostic == {"code": BenchCode.ADDRESS_MISSING, "severity": "error"}
    assert list(tmp_path.iterdir()) == []


def test_init_never_overwrites_setup(run_cli, tmp_path):
    run_cli("init", "mine")
    assert (tmp_path / "mine.yaml").read_text() == list_presets()["classj"].read_text()
    (tmp_path / "mine.yaml").write_text("edited")

    assert "mine.yaml" in run_cli("init", "mine", status=2).stderr
    assert (tmp_path / "mine.yaml").read_text() == "edited"


@pytest.mark.parametrize("command", ["run", "track"])
@pytest.mark.parametrize(
    ("junit_path", "expected_code"),
    [
        ("directory", CoreCode.FILE_NOT_WRITABLE),
        ("file/junit.xml", CoreCode.FILE_NOT_WRITABLE),
        ("setup.yaml", CoreCode.INVALID_ARGUMENT),
    ],
)
def test_invalid_junit_path_is_rejected_before_run(command, junit_path, expected_code, run_simulated, tmp_path):
    (tmp_path / "directory").mkdir()
    (tmp_path / "file").touch()
    output = run_simulated(command, {}, "--json", "--junit", junit_path, status=2)

    assert (output.json["status"], output.json["error_code"]) == ("invalid", expected_code)
    assert not (tmp_path / "run").exists()


def test_junit_failure_after_run_prints_one_result_and_exits_with_fault(run_simulated, monkeypatch):
    def raise_disk_full(run, path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("labdpd.cli.run_output.write_junit", raise_disk_full)
    output = run_simulated("run", BASELINE_ONLY, "--json", "--junit", "junit.xml", status=3)

    assert len(output.json["rows"]) == 1
    assert "junit.xml" in output.stderr


@pytest.mark.parametrize(
    ("command", "selections"),
    [("run", ["none", "domp"]), ("track", ["none", "domp", "frozen", "nlms", "rls", "refit"])],
)
def test_unreachable_power_fails_run_without_fault(command, selections, run_simulated):
    result = run_simulated(command, {"amplifier.output_power": "44 dBm"}, "--json", status=1).json

    assert (result["status"], result["error"]) == ("failed", None)
    assert [row["selection"] for row in result["rows"]] == selections
    assert all(list_codes(row["diagnostics"]) == [CoreCode.POWER_UNREACHABLE] for row in result["rows"])


def test_run_prints_reason_of_each_unreachable_power_once(run_simulated, tmp_path):
    output = run_simulated("run", {POWER_SWEEP_KEY: ["44 dBm", "43 dBm"]}, status=1)

    reasons = {row["reason"] for row in read_result(tmp_path / "run")["rows"]}
    assert [output.stdout.count(reason) for reason in reasons] == [1, 1]


def test_run_prints_table_with_stored_metrics(run_simulated, tmp_path):
    output = run_simulated("run", {"limits.acpr": "-80 dBc"}, status=1)

    result = read_result(tmp_path / "run")
    assert list_codes(result["rows"][1]["diagnostics"]) == [
        ResultCode.EMISSION_OUTSIDE_GENERATOR_BANDWIDTH,
        ResultCode.ACPR_LIMIT_EXCEEDED,
    ]
    assert result["rows"][1]["diagnostics"][0]["message"] in output.stdout
    for row in result["rows"]:
        assert f"{row['acpr2_upper_dbc']:.1f}" in output.stdout
        assert f"{row['nmse_db']:.1f}" in output.stdout
    assert result["verdict"] in output.stdout
    assert result["hardware"] in output.stderr


def test_run_exits_with_fault_and_junit_error(run_simulated, tmp_path):
    output = run_simulated("run", {"simulation.faults": ["pulled_cable"]}, "--junit", "junit.xml", status=3)

    assert output.stdout == ""
    assert read_result(tmp_path / "run")["error"] in output.stderr
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("errors") == "1"


def test_interrupted_run_prints_result_and_resume_command(run_simulated, run_cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("labdpd.procedures.point_loop.check_drift", lambda context: signal.raise_signal(signal.SIGINT))
        overrides = {POWER_SWEEP_KEY: ["29 dBm", "30 dBm"], "measurement.reference_every": 1}
        output = run_simulated("run", BASELINE_ONLY | overrides, "--json", status=130)

    assert (output.json["status"], len(output.json["rows"])) == ("interrupted", 1)
    assert "labdpd resume run" in output.stderr
    assert len(run_cli("resume", "run", "--json").json["rows"]) == 2


@pytest.mark.parametrize(("answer", "status", "upload_count"), [("YES\n", 0, 2), ("no\n", 2, 0), ("", 2, 0)])
def test_manual_bias_requires_confirmation_on_standard_input(
    answer, status, upload_count, start_fast_bench, run_cli, to_cli_overrides
):
    bench = start_fast_bench(BASELINE_ONLY | MANUAL_BIAS)
    run_cli("run", "classj", *to_cli_overrides(bench.overrides), stdin=answer, status=status)

    assert bench.simulator.uploads == upload_count
    assert not bench.simulator.state.rf_on


def test_simulated_run_confirms_manual_bias_automatically(run_simulated):
    assert run_simulated("run", BASELINE_ONLY | MANUAL_BIAS, "--json").json["rows"][0]["dc_power_w"] is None
