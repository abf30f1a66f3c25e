"""The RF drivers on units that reject the optional commands with the weakest sources, and never answer such a query."""

import re
from contextlib import closing

import pytest

from labdpd_instruments.registry import ANALYZERS, GENERATORS, POWER_SENSORS
from labdpd_sim.scpi.device import ScpiDevice
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from tests.support.driver_benches import (
    CARRIER_HZ,
    SAMPLE_RATE_HZ,
    TONE,
    compute_power_dbm,
    compute_received_dbm,
    create_bench,
    create_connection,
    play_waveform,
)

pytestmark = pytest.mark.slow

TIMEOUT_S = 1.0
LEVEL_DBM = -20.0
MAX_TIMEOUT_COUNT = 2
ANALOG_MODULATION = "(AM|FM|PM|PULM):STAT"
# Regular expressions for a whole header, including any question mark.
ROHDE_SCHWARZ_GENERATOR_HEADERS = rf"UNIT:POW|SOUR1:({ANALOG_MODULATION}|AWGN:STAT|FSIM:STAT)"
KEYSIGHT_GENERATOR_HEADERS = (
    rf"UNIT:POW|{ANALOG_MODULATION}|FREQ:(OFFS|MULT|REF:STAT)|POW:REF:STAT|CORR:STAT|RAD:ARB:NOIS|OUTP:STAT\??"
    r"|MMEM:CAT\?|RAD:ARB:HEAD:RMS\?"
)
ANALYZER_HEADERS = r"SYST:SEQ|INP:IMP|FREQ:OFFS|CORR:FRES:USER:STAT|FORM\?|STAT:QUES:COND\?"
SENSOR_HEADERS = r"CALC:.*|SENS:CORR:CSET2:STAT"


@pytest.fixture
def reject_commands(monkeypatch):
    """Return a function that makes all devices reject `headers` and `? MAX`, and returns the rejected queries."""

    def install_filter(headers):
        execute_command, rejected_queries = ScpiDevice._execute_command, []

        def execute_filtered_command(device, command):
            is_limit_query = command.is_query and command.parameters == ["MAX"]
            if not (is_limit_query or re.fullmatch(headers, command.header)):
                return execute_command(device, command)
            if command.is_query:
                rejected_queries.append(command.header)
            raise ScpiError(ErrorCode.ILLEGAL_PARAMETER_VALUE if is_limit_query else ErrorCode.UNDEFINED_HEADER)

        monkeypatch.setattr(ScpiDevice, "_execute_command", execute_filtered_command)
        return rejected_queries

    return install_filter


@pytest.mark.parametrize(
    ("model", "options", "headers"),
    [("smw200a", ["B10"], ROHDE_SCHWARZ_GENERATOR_HEADERS), ("n5182b", None, KEYSIGHT_GENERATOR_HEADERS)],
    ids=["smw200a", "n5182b"],
)
def test_generator_has_correct_level(model, options, headers, reject_commands):
    rejected_queries = reject_commands(headers)
    with (
        create_bench("generator", model, generator_options=options) as bench,
        closing(GENERATORS[model](create_connection(bench, "generator", TIMEOUT_S))) as generator,
    ):
        generator.connect()
        generator.prepare(0.0)
        generator.tune(CARRIER_HZ)
        for _ in range(2):
            generator.load(TONE, SAMPLE_RATE_HZ)
            generator.set_level(LEVEL_DBM)
            generator.set_rf(on=True)
            assert compute_power_dbm(bench.compute_truth().input_samples) == pytest.approx(LEVEL_DBM, abs=0.02)
            generator.set_rf(on=False)
        assert generator.pop_warnings() == []
    assert 0 < len(rejected_queries) <= MAX_TIMEOUT_COUNT


def test_analyzer_has_correct_power(reject_commands):
    rejected_queries = reject_commands(ANALYZER_HEADERS)
    with (
        create_bench("analyzer", "fsw") as bench,
        play_waveform(bench),
        closing(ANALYZERS["fsw"](create_connection(bench, "analyzer", TIMEOUT_S))) as analyzer,
    ):
        analyzer.connect()
        analyzer.tune(CARRIER_HZ, SAMPLE_RATE_HZ)
        for _ in range(2):
            assert not analyzer.needs_alignment()
            power_dbm = compute_power_dbm(analyzer.capture(len(TONE)).samples)
            assert power_dbm == pytest.approx(compute_received_dbm(bench), abs=0.05)
        assert analyzer.pop_warnings() == []
    assert 0 < len(rejected_queries) <= MAX_TIMEOUT_COUNT


@pytest.mark.parametrize("model", POWER_SENSORS)
def test_sensor_has_correct_power(model, reject_commands):
    rejected_queries = reject_commands(SENSOR_HEADERS)
    with (
        create_bench("power_sensor", model) as bench,
        closing(POWER_SENSORS[model](create_connection(bench, "power_sensor"))) as sensor,
    ):
        sensor.connect()
        sensor.tune(CARRIER_HZ)
        sensor.run_zeroing()
        with play_waveform(bench, level_dbm=-5.0):
            power_mw = sensor.measure_power(len(TONE) / SAMPLE_RATE_HZ).power_mw
            assert power_mw == pytest.approx(10 ** (compute_received_dbm(bench) / 10), rel=0.01)
        assert sensor.pop_warnings() == []
    assert rejected_queries == []
