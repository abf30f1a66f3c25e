from dataclasses import replace

import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.preflight import run_preflight
from labdpd.bench.safety.ownership import own_instruments
from labdpd_instruments.codes import InstrumentCode
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, TUNING, FakeBench


def list_problem_codes(fake, tunings=(TUNING,)):
    diagnostics = run_preflight(fake.setup, fake.instruments, tunings)
    return [diagnostic.code for diagnostic in diagnostics if diagnostic.code != BenchCode.CHECK_PASSED]


@pytest.mark.parametrize("overrides", [{}, MANUAL_BIAS_OVERRIDES], ids=["automatic", "manual"])
def test_preflight_passes_with_one_upload_and_no_other_write(overrides, create_fake_bench):
    fake = create_fake_bench(overrides)
    assert list_problem_codes(fake) == []
    assert [command.method for command in fake.list_writes()] == ["load"]
    assert not fake.generator.is_connected


def test_preflight_switches_rf_off_but_leaves_bias_on(fake):
    fake.force_outputs_on()
    assert list_problem_codes(fake) == [BenchCode.OUTPUT_ALREADY_ON] * 3
    assert (fake.generator.is_rf_on, fake.drain.is_on, fake.gate.is_on) == (False, True, True)


@pytest.mark.parametrize("role", ["generator", "analyzer", "supply"])
def test_preflight_skips_only_unreachable_instrument(role, fake):
    fake.inject_failure(role)
    assert list_problem_codes(fake) == [InstrumentCode.LINK_ERROR]
    tested_roles = {command.role for command in fake.commands if command.method != "connect"}
    assert tested_roles == {"generator", "analyzer", "supply"} - {role}


def test_preflight_lists_every_problem(fake):
    fake.inject_failure("generator", "load")
    fake.analyzer.capture_hooks = [lambda capture: replace(capture, overloaded=True)]
    fake.analyzer.is_reference_locked = False
    fake.drain.forced_state = "tripped"
    assert list_problem_codes(fake) == [
        InstrumentCode.LINK_ERROR,
        BenchCode.ANALYZER_OVERLOAD,
        BenchCode.REFERENCE_UNLOCKED,
        BenchCode.SUPPLY_TRIPPED,
    ]


def test_preflight_does_not_tune_to_unsupported_rate(fake):
    fake.generator.relative_bandwidth = fake.analyzer.relative_bandwidth = 0.0
    assert list_problem_codes(fake) == [BenchCode.GENERATOR_BANDWIDTH_TOO_LOW, BenchCode.ANALYZER_BANDWIDTH_TOO_LOW]
    assert "tune" not in {command.method for command in fake.commands}


def test_preflight_tunes_to_extreme_carriers_and_highest_rate(fake):
    tunings = [replace(TUNING, carrier_hz=carrier_hz) for carrier_hz in (850e6, 900e6, 800e6, 820e6)]
    assert list_problem_codes(fake, [*tunings, replace(TUNING, sample_rate_hz=30e6)]) == []
    assert fake.list_arguments("analyzer", "tune") == [(800e6, 23.04e6), (900e6, 23.04e6), (850e6, 30e6)]


def test_preflight_sends_no_command_when_locked(fake):
    with own_instruments(FakeBench().instruments):
        assert list_problem_codes(fake) == [BenchCode.BENCH_LOCKED]
    assert fake.commands == []
