import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.gain_check import PowerReading, check_gain
from labdpd.core.errors import BenchFault
from tests.support.fake_instruments import load_test_setup


def check_gains(gain_db, previous_gain_db, drive_step_db):
    """Check against 51 dB with a tolerance of 6 dB."""
    previous = None if previous_gain_db is None else PowerReading(-30.0, previous_gain_db - 30.0)
    drive_dbm = drive_step_db - 30.0
    check_gain(load_test_setup().amplifier, PowerReading(drive_dbm, drive_dbm + gain_db), previous)


@pytest.mark.parametrize("arguments", [(57, None, 0), (45, None, 0), (42, 45, 0), (48, 51, 0), (45, 51, 3)], ids=str)
def test_check_gain_accepts_gain_at_its_bounds(arguments):
    check_gains(*arguments)


@pytest.mark.parametrize(
    ("arguments", "expected_code"),
    [
        ((57.1, None, 0), BenchCode.GAIN_TOO_HIGH),
        ((57.1, 57, 0), BenchCode.GAIN_TOO_HIGH),
        ((44.9, None, 0), BenchCode.GAIN_TOO_LOW),
        ((41.9, 43, 0), BenchCode.GAIN_TOO_LOW),
        ((47.9, 51, 0), BenchCode.GAIN_JUMP),
        ((54.1, 51, 0), BenchCode.GAIN_JUMP),
        ((44.9, 51, 3), BenchCode.GAIN_JUMP),
    ],
    ids=str,
)
def test_check_gain_rejects_gain_beyond_its_bounds(arguments, expected_code):
    with pytest.raises(BenchFault) as raised:
        check_gains(*arguments)
    assert raised.value.code == expected_code


@pytest.mark.parametrize(("previous_gain_db", "is_drift_named"), [(56.98, True), (51.0, False)])
def test_check_gain_names_drift_only_for_gradual_change(previous_gain_db, is_drift_named, fake):
    with pytest.raises(BenchFault) as raised:
        check_gain(fake.setup.amplifier, PowerReading(-30, 27.03), PowerReading(-30, previous_gain_db - 30), 0.05)
    assert raised.value.code == BenchCode.GAIN_TOO_HIGH
    assert ("+0.050 dB" in str(raised.value)) == is_drift_named
