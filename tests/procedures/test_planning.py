import re
from dataclasses import replace

import pytest

import labdpd
from labdpd.bench.codes import BenchCode
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import SetupError
from labdpd.config.presets import list_presets
from labdpd.core.codes import CoreCode
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.planning import build_plan, load_plan
from labdpd.signals.codes import SignalsCode
from labdpd_instruments.codes import InstrumentCode
from tests.support.runs import RELEASED_RUNS_DIRECTORY
from tests.support.setups import FAST_RUN_OVERRIDES

CLASS_J_TEXT = list_presets()["classj"].read_text(encoding="utf-8")
RATING_EXCEEDED = BenchCode.SUPPLY_RATING_EXCEEDED
BANDWIDTH_TOO_LOW = BenchCode.GENERATOR_BANDWIDTH_TOO_LOW


def list_issues(overrides, setup="classj"):
    with pytest.raises(SetupError) as error:
        load_plan(setup, overrides, simulate=True)
    return error.value.issues


@pytest.mark.parametrize(
    ("overrides", "key", "code", "value"),
    [
        ({"bench.output_loss": "10 dB"}, "amplifier.saturated_power", BenchCode.ANALYZER_DAMAGE_MARGIN, "15.0 dB"),
        ({"bench.supply.model": "hmp404"}, "bench.supply.model", InstrumentCode.DRIVER_NOT_FOUND, "hmp4040"),
        ({"bench.supply.model": "e36312a"}, "amplifier.drain.voltage", RATING_EXCEEDED, "28 V"),
        ({"amplifier.gate.reversed": False}, "amplifier.gate.pinch_off", RATING_EXCEEDED, "reversed: true"),
        ({"signal.bandwidth": "40 MHz"}, "signal.sample_rate", BANDWIDTH_TOO_LOW, "62.7 MHz"),
        ({"signal.bandwidth": "21 MHz"}, "signal", SignalsCode.UNDEFINED_NR_CARRIER, "21 MHz"),
        ({"dpd.estimator": "kalman"}, "dpd", CoreCode.INVALID_ARGUMENT, "kalman"),
        ({"simulation.faults": ["puled_cable"]}, "simulation.faults", BenchCode.INVALID_SIMULATION, "pulled_cable"),
        ({"simulation.amplifier": "dohety"}, "simulation.amplifier", BenchCode.INVALID_SIMULATION, "doherty"),
        ({"sweep.signal.bandwidth": ["20 MHz", "25 MHz"]}, "signal.sample_rate", BANDWIDTH_TOO_LOW, "73.9 MHz"),
        ({"tracking.rules": ["rsl"]}, "tracking.rules", ConfigCode.INVALID_VALUE, "rls"),
    ],
)
def test_load_plan_reports_key_code_and_value_of_invalid_setting(overrides, key, code, value):
    issue = list_issues(overrides)[0]

    assert (issue.key, issue.code) == (key, code)
    assert value in issue.message


def test_load_plan_reports_file_and_line_of_issue(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(CLASS_J_TEXT.replace("output_loss: 40 dB", "output_loss: 10 dB"), encoding="utf-8")
    [issue] = list_issues({}, path)

    line_number = int(re.findall(r"\d+", issue.location)[-1])
    assert str(path) in issue.location
    assert CLASS_J_TEXT.splitlines()[line_number - 1].lstrip().startswith("saturated_power")


def test_build_plan_returns_points_with_every_issue():
    overrides = {"sweep.carrier": ["800 MHz", "900 MHz"], "bench.output_loss": "10 dB", "dpd.estimator": "kalman"}
    plan = build_plan("classj", FAST_RUN_OVERRIDES | overrides, simulate=True)

    assert len(plan.points) == 2
    assert {issue.key for issue in plan.error.issues} == {"amplifier.saturated_power", "dpd"}


@pytest.mark.parametrize("changes", [{"role": "pa", "sample_rate_hz": 23.04e6}, {"role": "dpd", "sample_rate_hz": 1e6}])
def test_load_plan_rejects_frozen_model_of_other_role_or_rate(changes, tmp_path):
    replace(labdpd.load_model(RELEASED_RUNS_DIRECTORY / "model.json"), **changes).save(tmp_path / "model.json")
    [issue] = list_issues(FAST_RUN_OVERRIDES | {"dpd.frozen": str(tmp_path / "model.json")})

    assert (issue.key, issue.code) == ("dpd.frozen", ProcedureCode.INVALID_FROZEN_MODEL)


def test_load_plan_rejects_corrupt_frozen_model(tmp_path):
    (tmp_path / "model.json").write_text("{")
    [issue] = list_issues(FAST_RUN_OVERRIDES | {"dpd.frozen": str(tmp_path / "model.json")})

    assert issue.key == "dpd.frozen"


def test_load_plan_rejects_frozen_model_across_sample_rates():
    overrides = {"dpd.frozen": True, "sweep.signal.sample_rate": ["23.04 MHz", "30.72 MHz"]}
    [issue] = list_issues(FAST_RUN_OVERRIDES | overrides)

    assert issue.code == ProcedureCode.INVALID_FROZEN_MODEL
