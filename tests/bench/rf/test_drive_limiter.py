from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf import drive_limiter
from labdpd.bench.rf.drive_limiter import DriveLimiter, DriveLimitError
from labdpd.bench.rf.path_loss import PathLoss
from labdpd.core.errors import BenchFault
from labdpd_instruments.errors import LinkError
from tests.support.fake_instruments import (
    MANUAL_BIAS_OVERRIDES,
    MAX_INPUT_PEAK_DBM,
    TUNING,
    FakeBench,
    generate_waveform,
    load_test_setup,
    measure_analog_peak_dbm,
    measure_power_dbm,
)

FLAT_PATH = PathLoss(0.0)
# A path whose S21 is 6 dB lower at the band edges and at every frequency between them.
ATTENUATING_PATH = PathLoss(0.0, np.array([-0.5, 0.5]), np.full(2, np.log(0.5), complex))


@pytest.fixture
def fake(create_fake_bench):
    return create_fake_bench(MANUAL_BIAS_OVERRIDES)


@pytest.fixture
def limiter(fake):
    return create_limiter(fake)


def create_limiter(fake):
    limiter = DriveLimiter(fake.generator, fake.setup.amplifier)
    limiter.tune_generator(TUNING, PathLoss(fake.input_loss_db))
    fake.commands.clear()
    return limiter


def list_calls(fake):
    return [(command.method, command.args[0]) for command in fake.commands]


@st.composite
def generate_drives(draw):
    """Noise, clipped noise, BPSK at the sample rate, tones and pulses, from far below to far above the limit."""
    length = draw(st.integers(64, 400))
    noise = generate_waveform(seed=draw(st.integers(0, 2**16)), length=length, bandwidth=draw(st.floats(0.05, 1.0)))
    indices = np.arange(length)
    shapes = [
        noise,
        noise / np.abs(noise),
        np.sign(noise.real) + 0j,
        np.exp(2j * np.pi * indices * draw(st.floats(-0.5, 0.5))),
        0.02 * noise + (indices < draw(st.integers(1, 4))),
    ]
    shape = shapes[draw(st.integers(0, len(shapes) - 1))]
    return shape / np.abs(shape).max() * 10 ** (draw(st.floats(-12, 12) | st.floats(-3, 0.1)) / 20)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(drives=st.lists(generate_drives(), min_size=1, max_size=3), input_loss_db=st.sampled_from([0.0, 3.337]))
def test_play_drive_never_exceeds_analog_peak_limit(drives, input_loss_db):
    fake = FakeBench(MANUAL_BIAS_OVERRIDES | {"bench.input_loss": f"{input_loss_db} dB"})
    limiter = create_limiter(fake)
    for drive in drives:
        command_count = len(fake.commands)
        try:
            limiter.play_drive(drive)
        except DriveLimitError:
            assert len(fake.commands) == command_count
        limiter.play_drive(limiter.limit_peaks(drive))
        assert measure_analog_peak_dbm(fake.get_drive()) <= MAX_INPUT_PEAK_DBM
    assert fake.violations == []


@settings(derandomize=True, deadline=None, max_examples=50)
@given(drive=generate_drives())
def test_play_drive_accepts_drive_raised_by_its_headroom(drive):
    fake = FakeBench(MANUAL_BIAS_OVERRIDES)
    limiter = create_limiter(fake)
    raised_drive = drive * 10 ** (limiter.compute_headroom_db(drive) / 20)
    limiter.play_drive(raised_drive)
    assert fake.violations == []
    with pytest.raises(DriveLimitError):
        limiter.check_drive(1.01 * raised_drive)


def test_check_drive_rejects_peak_between_samples(limiter):
    drive = np.full(4096, 0.05, complex)
    drive[100:102] = 0.95
    with pytest.raises(DriveLimitError) as raised:
        limiter.check_drive(drive)
    assert raised.value.code == BenchCode.PEAK_DRIVE_LIMIT
    assert 20 * np.log10(0.8) < measure_analog_peak_dbm(limiter.limit_peaks(drive)) <= MAX_INPUT_PEAK_DBM


def test_check_drive_rejects_average_that_saturates_continuously(limiter):
    limiter.amplifier = load_test_setup({"amplifier.max_input_peak": "20 dBm"}).amplifier
    limiter.check_drive(generate_waveform(0.0))  # 45 dBm saturated - 51 dB gain + 6 dB tolerance
    assert limiter.compute_headroom_db(generate_waveform(-2.0)) == pytest.approx(2.0)
    with pytest.raises(DriveLimitError) as raised:
        limiter.check_drive(generate_waveform(0.05))
    assert raised.value.code == BenchCode.AVERAGE_DRIVE_LIMIT


def test_play_drive_rejects_nan(limiter, fake):
    with np.errstate(invalid="ignore"), pytest.raises(DriveLimitError):
        limiter.play_drive(np.full(64, np.nan, complex))
    assert fake.commands == []


def test_limit_peaks_returns_same_array_within_limit(limiter):
    drive = generate_waveform(-20)
    assert limiter.limit_peaks(drive) is drive


def test_play_drive_uploads_and_sets_level_before_rf_is_on(limiter, fake):
    limiter.play_drive(generate_waveform(-20))
    assert list_calls(fake) == [("load", 4096), ("set_level", -20), ("set_rf", True)]
    np.testing.assert_allclose(fake.get_drive(), generate_waveform(-20))


def test_play_drive_sends_only_level_when_shape_is_unchanged(limiter, fake):
    limiter.play_drive(generate_waveform(-20))
    fake.commands.clear()
    limiter.play_drive(generate_waveform(-20))
    limiter.play_drive(generate_waveform(-18))
    assert list_calls(fake) == [("set_level", -18)]
    assert limiter.upload_count == 1


@pytest.mark.parametrize("options", [{"seed": 2}, {"length": 5000}], ids=str)
def test_play_drive_switches_rf_off_to_change_waveform(options, limiter, fake):
    limiter.play_drive(generate_waveform(-20))
    fake.commands.clear()
    drive = generate_waveform(-20, **options)
    limiter.play_drive(drive)
    assert list_calls(fake) == [("set_rf", False), ("load", len(drive)), ("set_level", -20), ("set_rf", True)]


def test_play_drive_uploads_again_after_failed_upload(limiter, fake):
    limiter.play_drive(generate_waveform(-20))
    fake.inject_failure("generator", "load", count=1, is_executed=True)
    with pytest.raises(LinkError):
        limiter.play_drive(generate_waveform(-20, seed=2))
    limiter.play_drive(generate_waveform(-20))
    np.testing.assert_allclose(fake.get_drive(), generate_waveform(-20))


def test_play_drive_compensates_loss_and_ripple(limiter, fake):
    fake.input_loss_db = 9.0
    limiter.tune_generator(TUNING, replace(ATTENUATING_PATH, loss_db=3.0))
    limiter.play_drive(generate_waveform(-20))
    assert fake.list_arguments("generator", "prepare") == [(3.0,)]
    assert fake.generator.level_dbm == -10.98
    assert measure_power_dbm(fake.get_drive()) == pytest.approx(-20, abs=0.03)


@pytest.mark.parametrize(
    ("tuning", "input_loss", "expected_upload_count"),
    [
        (replace(TUNING, carrier_hz=900e6), FLAT_PATH, 1),
        (replace(TUNING, sample_rate_hz=30e6), FLAT_PATH, 2),
        (TUNING, PathLoss(1.0), 2),
        (TUNING, ATTENUATING_PATH, 2),
    ],
    ids=["carrier", "sample rate", "level limit", "ripple"],
)
def test_tune_generator_switches_rf_off_and_invalidates_upload_when_needed(
    tuning, input_loss, expected_upload_count, limiter, fake
):
    limiter.play_drive(generate_waveform(-20))
    limiter.tune_generator(tuning, input_loss)
    assert not fake.generator.is_rf_on
    assert limiter.active_drive is None
    limiter.play_drive(generate_waveform(-20))
    assert limiter.upload_count == expected_upload_count


def test_play_drive_sends_nothing_after_lockout(limiter, fake):
    limiter.lock_output()
    with pytest.raises(BenchFault) as raised:
        limiter.play_drive(generate_waveform(-20))
    assert raised.value.code == BenchCode.BENCH_CLOSED
    assert fake.commands == []


@pytest.mark.parametrize("has_constant_envelope", [False, True])
@pytest.mark.parametrize("edge_loss_db", [-3.0, 0.01, 3.0, 15.0])
@pytest.mark.parametrize("iteration_count", [1, drive_limiter.MAX_RIPPLE_ITERATIONS])
def test_limit_peaks_bounds_equalized_waveform_too(
    iteration_count, edge_loss_db, has_constant_envelope, limiter, monkeypatch
):
    monkeypatch.setattr(drive_limiter, "MAX_RIPPLE_ITERATIONS", iteration_count)
    log_ripple = np.array([1, 0, 1], complex) * -edge_loss_db * np.log(10) / 20
    path = PathLoss(0.0, np.array([-0.1, 0.0, 0.1]), log_ripple)
    limiter.tune_generator(TUNING, path)
    drive = generate_waveform(-6)
    limited = limiter.limit_peaks(np.exp(10j * drive.real) if has_constant_envelope else drive)
    peak_dbm = max(measure_analog_peak_dbm(limited), measure_analog_peak_dbm(path.equalize_ripple(limited)))
    assert MAX_INPUT_PEAK_DBM - 0.5 < peak_dbm <= MAX_INPUT_PEAK_DBM
