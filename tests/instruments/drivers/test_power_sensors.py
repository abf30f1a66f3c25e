import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.interfaces import SensorReading
from labdpd_instruments.registry import POWER_SENSORS
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    expect_accepted,
    expect_connection,
    expect_rejected,
    raises_code,
)

IDENTITIES = {
    "nrp": "ROHDE&SCHWARZ,NRP18SN,101,02.40",
    "u2000": "Keysight Technologies,U2001A,MY1,A1.03",
    "n1911a": "Agilent Technologies,N1912A,MY2,A2.05",
}
COMMON_STEPS = [("INIT:CONT?", "0"), *expect_accepted("TRIG:SOUR IMM"), ("UNIT:POW?", "W")]
NRP_STEPS = expect_accepted(
    'SENS:FUNC "POW:AVG"', 'CALC:FEED "POW:AVER"', "FORM ASC", "SENS:POW:AVG:SMO:STAT OFF", "SENS:AVER:STAT ON",
    "SENS:AVER:COUN:AUTO OFF", "SENS:AVER:TCON REP",
)  # fmt: skip
KEYSIGHT_STEPS = [
    *expect_accepted("FORM ASC", "SENS:MRAT NORM", "AVER ON", "AVER:SDET OFF", "TRIG:DEL:AUTO ON"),
    ("SENS:CORR:GAIN2:STAT?", "0"),
    *expect_accepted("SENS:CORR:DCYC:STAT OFF", "CALC:GAIN:STAT OFF"),
    *expect_rejected("CALC:REL:STAT OFF"),
    *expect_accepted("SENS:CORR:CSET2:STAT OFF"),
]
STALE_DATA = ("SYST:ERR?", '-230,"Data corrupt or stale"')


def expect_number(header, value):
    return [f"{header} {value}", NO_ERROR, (f"{header}?", str(value))]


FREQUENCY_STEPS = expect_number("SENS:FREQ", 850000000)
TUNING_STEPS = {
    "nrp": [*NRP_STEPS, *((f"SENS:CORR:{name}:STAT?", "0") for name in ("OFFS", "DCYC", "SPD")), *FREQUENCY_STEPS],
    "u2000": [*KEYSIGHT_STEPS, *expect_accepted("CAL:ZERO:TYPE EXT"), *FREQUENCY_STEPS],
    "n1911a": [
        *KEYSIGHT_STEPS,
        *expect_accepted('CALC:MATH "(SENS1)"', 'CALC:FEED "POW:AVER"'),
        *expect_number("SENS1:FREQ", 850000000),
    ],
}


def expect_nrp_averaging(aperture_s=0.01, average_count=4):
    return [*expect_number("SENS:POW:AVG:APER", aperture_s), *expect_number("SENS:AVER:COUN", average_count)]


def expect_nrp_reading(reply):
    return ["INIT:IMM", OPERATION_COMPLETE, ("FETC?", reply), NO_ERROR]


@pytest.fixture
def start_sensor(start_script):
    """Return a function that connects and tunes the driver `model`, for a server that then expects `steps`."""

    def start(model, *steps):
        script = [*expect_connection(IDENTITIES[model]), *COMMON_STEPS, *TUNING_STEPS[model], *steps]
        sensor, _ = start_script(POWER_SENSORS[model], script)
        sensor.connect()
        sensor.tune(850e6)
        return sensor

    return start


@pytest.mark.parametrize(
    ("period_s", "aperture_s", "average_count"), [(0.5e-3, 0.01, 4), (3e-3, 0.012, 4), (0.02, 0.02, 4), (1, 0.25, 16)]
)
def test_nrp_matches_aperture_to_period_once(period_s, aperture_s, average_count, start_sensor):
    sensor = start_sensor(
        "nrp",
        *expect_nrp_averaging(aperture_s, average_count),
        *expect_nrp_reading("1.25E-04,0,0"),
        *expect_nrp_reading("-2E-11"),
    )
    assert [sensor.measure_power(period_s).power_mw for _ in range(2)] == pytest.approx([0.125, -2e-8])


@pytest.mark.parametrize("reply", ["0.25", "9.9E37"])
def test_nrp_reports_reading_above_range_as_overload(reply, start_sensor):
    assert start_sensor("nrp", *expect_nrp_averaging(), *expect_nrp_reading(reply)).measure_power(1e-3).overloaded


def test_nrp_rejects_old_result_after_ignored_initiation(start_sensor):
    steps = [*expect_nrp_reading("1E-4")[:-1], ("SYST:ERR?", '-213,"Init ignored"'), NO_ERROR]
    sensor = start_sensor("nrp", *expect_nrp_averaging(), *steps)
    with raises_code(InstrumentCode.COMMAND_REJECTED):
        sensor.measure_power(1e-3)


@pytest.mark.parametrize(
    ("model", "period_s", "average_count"), [("u2000", 0.5e-3, 4), ("n1911a", 0.01, 64), ("u2000", 1, 1024)]
)
def test_keysight_sensor_averages_many_periods(model, period_s, average_count, start_sensor):
    sensor = start_sensor(model, *expect_number("AVER:COUN", average_count), ("READ?", "+2.0E-03"), NO_ERROR)
    assert sensor.measure_power(period_s) == SensorReading(2.0)
    assert sensor.pop_warnings() == []


def test_keysight_sensor_reports_questionable_data_as_overload(start_sensor):
    overload = ("SYST:ERR?", '-231,"Data questionable;Input Overload"')
    sensor = start_sensor("u2000", *expect_number("AVER:COUN", 4), ("READ?", "0.09"), overload, NO_ERROR)
    assert sensor.measure_power(1e-3).overloaded


def test_measure_power_repeats_stale_and_invalid_readings(start_sensor):
    steps = [("READ?", "1E-3"), STALE_DATA, NO_ERROR, ("READ?", "9.91E37"), NO_ERROR, ("READ?", "2E-3"), NO_ERROR]
    assert start_sensor("u2000", *expect_number("AVER:COUN", 4), *steps).measure_power(1e-3) == SensorReading(2.0)


def test_measure_power_fails_after_three_stale_readings(start_sensor):
    sensor = start_sensor("u2000", *expect_number("AVER:COUN", 4), *[("READ?", "1E-3"), STALE_DATA, NO_ERROR] * 3)
    with raises_code(InstrumentCode.SENSOR_DATA_STALE):
        sensor.measure_power(1e-3)


def test_run_zeroing_waits_and_reports_failure(start_sensor):
    zeroing = ["CAL:ZERO:AUTO ONCE", OPERATION_COMPLETE]
    failure = ("SYST:ERR?", '-231,"Data questionable;ZERO ERROR"')
    sensor = start_sensor("n1911a", *zeroing, NO_ERROR, *zeroing, failure, NO_ERROR)
    sensor.run_zeroing()
    with raises_code(InstrumentCode.SENSOR_ZEROING_FAILED):
        sensor.run_zeroing()


def test_measure_power_requires_tuning(offline_connection):
    with raises_code(InstrumentCode.SENSOR_NOT_TUNED):
        POWER_SENSORS["nrp"](offline_connection).measure_power(1e-3)


@pytest.mark.parametrize("model", ["NRP-Z21", "NRP18T", "NRP18S-10"])
def test_nrp_refuses_sensor_with_other_limits(model, start_script):
    sensor, _ = start_script(POWER_SENSORS["nrp"], [("*IDN?", f"ROHDE&SCHWARZ,{model},1,1")])
    with raises_code(InstrumentCode.INSTRUMENT_MODEL_MISMATCH):
        sensor.connect()


def test_u2000_adopts_range_of_high_power_model(start_script):
    sensor, _ = start_script(POWER_SENSORS["u2000"], expect_connection("Keysight,U2001B,1,1"))
    sensor.connect()
    assert (sensor.min_power_dbm, sensor.max_power_dbm) == (-30, 44)
