"""Each trap of the simulated sensors spoils a raw measurement, and the drivers avoid it."""

import math
import re
from contextlib import ExitStack, closing
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.interfaces import Connection
from labdpd_instruments.link import Link
from labdpd_instruments.registry import POWER_SENSORS
from labdpd_instruments.transport.traffic_log import TrafficLog
from labdpd_sim.physics.violations import ViolationCode, drain_violations
from tests.instruments.scripted_server import raises_code
from tests.support.driver_benches import (
    CARRIER_HZ,
    SAMPLE_RATE_HZ,
    TONE,
    compute_received_dbm,
    create_bench,
    create_connection,
    play_waveform,
)

PERIOD_S = len(TONE) / SAMPLE_RATE_HZ
BURST = np.concatenate([np.tile(TONE, 7), np.zeros(23 * len(TONE))])  # 0.7 ms in 3 ms
MANUAL_PATH = Path(__file__).parents[3] / "docs" / "power-sensors.md"


@pytest.fixture
def start_sensor():
    """Return a function that plays a waveform into a simulated sensor, and returns a raw link and a driver for it."""
    with ExitStack() as stack:

        def start(model, samples=TONE, level_dbm=-20.0, **fields):
            bench = stack.enter_context(create_bench("power_sensor", model, **fields))
            generator = stack.enter_context(play_waveform(bench, samples, level_dbm))
            link = stack.enter_context(closing(Link(create_connection(bench, "power_sensor"), "")))
            log = StringIO()
            connection = Connection("sensor", bench.addresses["power_sensor"], transcript=TrafficLog(log))
            driver = stack.enter_context(closing(POWER_SENSORS[model](connection)))
            for command in ("INIT:CONT OFF", "UNIT:POW W", f"SENS:FREQ {CARRIER_HZ}"):
                link.command(command)
            return SimpleNamespace(bench=bench, generator=generator, link=link, driver=driver, log=log)

        yield start


def measure_raw_error_db(sensor):
    sensor.link.command("INIT:IMM")
    return 10 * math.log10(1e3 * abs(sensor.link.ask("FETC?", replies.number))) - compute_received_dbm(sensor.bench)


def measure_driver_error_db(sensor, period_s=PERIOD_S):
    sensor.driver.tune(CARRIER_HZ)
    return 10 * math.log10(sensor.driver.measure_power(period_s).power_mw) - compute_received_dbm(sensor.bench)


@pytest.mark.parametrize(
    ("model", "commands", "expected_error_db"),
    [
        ("nrp", ["SENS:CORR:OFFS 1.5", "SENS:CORR:OFFS:STAT ON"], 1.5),
        ("nrp", ["SENS:CORR:DCYC 50", "SENS:CORR:DCYC:STAT ON"], 3.01),
        ("nrp", ["SENS:CORR:SPD:STAT ON"], 10),
        ("nrp", ["SENS:FREQ 2.85 GHz"], 0.6),
        ("nrp", ["SENS:AVER:TCON MOV"], -6.02),
        ("u2000", ["SENS:CORR:GAIN2 -2", "SENS:CORR:GAIN2:STAT ON"], -2),
        ("u2000", ["SENS:CORR:DCYC 25", "SENS:CORR:DCYC:STAT ON"], 6.02),
        ("n1911a", ["CALC:GAIN 1", "CALC:GAIN:STAT ON"], 1),
        ("n1911a", ["TRIG:DEL:AUTO OFF"], -6.02),
    ],
)
def test_driver_overrides_setting_that_spoils_reading(model, commands, expected_error_db, start_sensor):
    sensor = start_sensor(model)
    for command in commands:
        sensor.link.command(command)
    assert measure_raw_error_db(sensor) == pytest.approx(expected_error_db, abs=0.04)
    assert measure_driver_error_db(sensor) == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize(("model", "expected_unit"), [("nrp", "W"), ("u2000", "DBM")])
def test_driver_restores_unit_and_offset(model, expected_unit, start_sensor):
    sensor = start_sensor(model)
    header = "SENS:CORR:OFFS:STAT" if model == "nrp" else "SENS:CORR:GAIN2:STAT"
    for command in ("*RST", f"{header} ON"):
        sensor.link.command(command)
    assert measure_driver_error_db(sensor) == pytest.approx(0, abs=0.01)
    sensor.driver.close()
    assert [sensor.link.ask(query, str) for query in ("UNIT:POW?", f"{header}?")] == [expected_unit, "1"]


@pytest.mark.parametrize(
    ("command", "query", "expected_number"),
    [("INIT:CONT ON", "READ?", -213), ("TRIG:SOUR BUS", "READ?", -214), ("*CLS", "FETC?", -230)],
)
def test_keysight_sensor_does_not_reply_in_wrong_trigger_state(command, query, expected_number, start_sensor):
    sensor = start_sensor("n1911a")
    sensor.link.command(command)
    sensor.link.write(query)
    assert [error.number for error in sensor.link.read_error_queue()] == [expected_number]
    assert measure_driver_error_db(sensor) == pytest.approx(0, abs=0.04)


def test_nrp_returns_old_result_without_trigger(start_sensor):
    sensor = start_sensor("nrp")
    measure_raw_error_db(sensor)
    sensor.link.command("TRIG:SOUR HOLD")
    sensor.generator.set_level(-30)
    assert measure_raw_error_db(sensor) > 8
    assert measure_driver_error_db(sensor) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("model", ["nrp", "u2000"])
def test_driver_averages_burst_that_short_window_does_not(model, start_sensor):
    sensor = start_sensor(model, BURST, level_dbm=-28)
    sensor.link.command("SENS:AVER:COUN 1")
    assert np.ptp([measure_raw_error_db(sensor) for _ in range(8)]) > 0.05
    assert max(abs(measure_driver_error_db(sensor, len(BURST) / SAMPLE_RATE_HZ)) for _ in range(8)) < 0.025


@pytest.mark.parametrize("model", POWER_SENSORS)
def test_zeroing_fails_with_rf_on(model, start_sensor):
    sensor = start_sensor(model)
    sensor.driver.tune(CARRIER_HZ)
    with raises_code(InstrumentCode.SENSOR_ZEROING_FAILED):
        sensor.driver.run_zeroing()


def test_zeroing_absorbs_weak_signal(start_sensor):
    sensor = start_sensor("n1911a", level_dbm=-30)
    sensor.link.command("CAL:ZERO:AUTO ONCE")
    assert measure_raw_error_db(sensor) < -15


@pytest.mark.parametrize(("model", "loss_db"), [("nrp", 6), ("u2000", 9)])
def test_driver_reports_overload(model, loss_db, start_sensor):
    sensor = start_sensor(model, sensor_loss_db=loss_db)
    sensor.driver.tune(CARRIER_HZ)
    assert sensor.driver.measure_power(PERIOD_S).overloaded


def test_bench_logs_power_above_damage_level(start_sensor):
    sensor = start_sensor("n1911a", sensor_loss_db=0)
    assert sensor.bench.safety_violations == (violations := drain_violations())
    assert [violation.code for violation in violations] == [ViolationCode.SENSOR_OVERPOWER]


@pytest.mark.parametrize("model", POWER_SENSORS)
def test_manual_lists_exactly_the_commands_of_driver(model, start_sensor):
    sensor = start_sensor(model)
    sensor.generator.set_rf(False)
    sensor.driver.connect()
    sensor.driver.tune(CARRIER_HZ)
    sensor.driver.run_zeroing()
    sensor.driver.measure_power(PERIOD_S)
    sent_headers = set(re.findall(r" > ([^\s?]+)", sensor.log.getvalue()))
    table = MANUAL_PATH.read_text(encoding="utf-8").partition("## Commands")[2]
    rows = [line.split("|")[1:3] for line in table.splitlines() if line.startswith("| `")]
    commands = " ".join(commands for commands, models in rows if models.strip() == "All" or f"`{model}`" in models)
    assert sent_headers == set(re.findall(r"`([^\s?`]+)[^`]*`", commands))
