from dataclasses import replace

import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import EXTRA_SAMPLE_COUNT, CaptureController
from labdpd.bench.rf.path_loss import PathLoss
from labdpd.core.errors import BenchFault, InputError
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, TUNING, generate_waveform, measure_power_dbm

PERIOD_LENGTH = 4096
OUTPUT_PATH = PathLoss(40.0)


@pytest.fixture
def fake(create_fake_bench):
    """A bench that delivers 11 dBm, with noise of -40 dBm at the amplifier's output."""
    fake = create_fake_bench(MANUAL_BIAS_OVERRIDES)
    fake.generator.waveform, fake.generator.level_dbm = generate_waveform(), -40.0
    fake.generator.is_rf_on = True
    fake.analyzer.noise_dbm = -80.0
    return fake


@pytest.fixture
def codes():
    return []


@pytest.fixture
def acquisition(fake, codes):
    controller = CaptureController(fake.analyzer, lambda diagnostic: codes.append(diagnostic.code))
    controller.tune_analyzer(TUNING, OUTPUT_PATH, None)
    controller.set_range(30.0)
    return controller


def acquire(acquisition):
    return acquisition.acquire_capture(PERIOD_LENGTH, capture_two_periods=True)


def mark_overloaded(capture):
    return replace(capture, overloaded=True)


def insert_nan(capture):
    capture.samples[-1] = np.nan
    return capture


def add_noise_burst(capture):
    capture.samples[2000:2100] += generate_waveform(-30, length=100, bandwidth=1.0)
    return capture


def test_acquire_capture_refers_power_and_noise_to_amplifier_output(acquisition, codes):
    capture = acquire(acquisition)
    assert len(capture.samples) == PERIOD_LENGTH + EXTRA_SAMPLE_COUNT
    assert capture.power_dbm == pytest.approx(11.0, abs=0.01)
    assert (capture.noise_dbm, capture.noise_dbc) == pytest.approx((-40.0, -51.0), abs=0.3)
    assert codes == []


def test_acquire_raw_refers_samples_to_amplifier_output(acquisition):
    assert measure_power_dbm(acquisition.acquire_raw(PERIOD_LENGTH)) == pytest.approx(11.0, abs=0.01)


def test_acquire_capture_resamples_to_generator_rate(acquisition, fake):
    def replace_with_tone(capture):
        time_s = np.arange(len(capture.samples)) / capture.sample_rate_hz
        return replace(capture, samples=0.01 * np.exp(2j * np.pi * 1e6 * time_s))

    fake.analyzer.fixed_rate_hz, fake.analyzer.capture_hooks = 30e6, [replace_with_tone]
    acquisition.tune_analyzer(TUNING, OUTPUT_PATH, None)
    samples = acquire(acquisition).samples
    np.testing.assert_allclose(samples[1:] / samples[:-1], np.exp(2j * np.pi / 23.04), atol=1e-3)
    assert acquisition.bandwidth_hz == pytest.approx(0.9 * TUNING.sample_rate_hz)


def test_tune_analyzer_rejects_narrow_bandwidth_at_actual_rate(acquisition, fake):
    fake.analyzer.fixed_rate_hz = 15e6
    with pytest.raises(InputError) as raised:
        acquisition.tune_analyzer(TUNING, OUTPUT_PATH, None)
    assert raised.value.code == BenchCode.ANALYZER_BANDWIDTH_TOO_LOW


def test_set_range_switches_attenuator_only_when_needed(acquisition, fake):
    for peak_dbm in (30.9, 28.5, 35.0):
        acquisition.set_range(peak_dbm)
    assert fake.list_arguments("analyzer", "set_attenuation") == [(10.0,), (16.0,)]


@pytest.mark.parametrize(("overload_count", "expected_attenuation_db"), [(1, 10), (2, 14), (3, 22)])
def test_acquire_capture_increases_attenuation_from_second_overload(
    overload_count, expected_attenuation_db, acquisition, fake, codes
):
    fake.analyzer.capture_hooks = [mark_overloaded] * overload_count
    assert acquire(acquisition).attenuation_db == expected_attenuation_db
    assert codes == [BenchCode.OVERLOADED_CAPTURE_REPEATED] * overload_count
    assert acquisition.capture_count == overload_count + 1


@pytest.mark.parametrize(("fixed_attenuation_db", "expected_attenuation_db"), [(None, 40), (6.0, 6)])
def test_acquire_capture_fails_when_overload_persists(fixed_attenuation_db, expected_attenuation_db, acquisition, fake):
    acquisition.tune_analyzer(TUNING, OUTPUT_PATH, fixed_attenuation_db)
    acquisition.set_range(30.0)
    fake.analyzer.capture_hooks = [mark_overloaded] * 20
    with pytest.raises(BenchFault) as raised:
        acquire(acquisition)
    assert raised.value.code == BenchCode.ANALYZER_OVERLOAD
    assert fake.analyzer.attenuation_db == expected_attenuation_db


def test_acquire_capture_repeats_stale_capture(acquisition, fake, codes):
    stale_capture = fake.analyzer.capture(3 * PERIOD_LENGTH)
    fake.analyzer.capture_hooks = [lambda capture: stale_capture] * 2
    assert not np.array_equal(acquire(acquisition).samples, acquire(acquisition).samples)
    assert codes == [BenchCode.STALE_CAPTURE_REPEATED]


def test_acquire_capture_fails_after_three_non_finite_captures(acquisition, fake):
    fake.analyzer.capture_hooks = [insert_nan] * 2
    assert np.isfinite(acquire(acquisition).samples).all()
    fake.analyzer.capture_hooks = [insert_nan] * 3
    with pytest.raises(BenchFault) as raised:
        acquire(acquisition)
    assert raised.value.code == BenchCode.CAPTURES_INVALID


def test_acquire_capture_repeats_capture_with_noise_burst(acquisition, fake, codes):
    acquire(acquisition)
    fake.analyzer.capture_hooks = [add_noise_burst]
    assert acquire(acquisition).noise_dbm == pytest.approx(-40, abs=0.3)
    assert codes == [BenchCode.NOISY_CAPTURE_REPEATED]


@pytest.mark.parametrize("noise_dbm", [-70.0, -35.0])
def test_acquire_capture_reports_lasting_noise_increase_once(noise_dbm, acquisition, fake, codes):
    acquire(acquisition)
    fake.analyzer.noise_dbm = noise_dbm
    acquire(acquisition)
    acquire(acquisition)
    assert codes == [BenchCode.NOISE_FLOOR_INCREASED]
    assert acquisition.capture_count == 1 + 3 + 1


def test_acquire_capture_does_not_compare_noise_of_burst_with_that_of_gap(acquisition, fake, codes):
    rng, period_length = np.random.default_rng(0), 140_000
    period = 0.01 * np.exp(2j * np.pi * rng.random(period_length)) * (np.arange(period_length) < period_length // 2)

    def start_capture_at(index):
        def replace_samples(capture):
            samples = np.resize(np.roll(period, -index), len(capture.samples))
            noise = rng.standard_normal(2 * len(samples)).view(np.complex128)
            return replace(capture, samples=samples + (1e-5 + 0.01 * np.abs(samples)) * noise)

        return replace_samples

    for index in (0, period_length // 2, 0):
        fake.analyzer.capture_hooks = [start_capture_at(index)]
        acquisition.acquire_capture(period_length, capture_two_periods=True)
    assert (acquisition.capture_count, codes) == (3, [])


def test_acquire_capture_accepts_noise_that_follows_attenuation(acquisition, fake, codes):
    acquire(acquisition)
    acquisition.set_range(40.0)
    fake.analyzer.noise_dbm += 10
    acquire(acquisition)
    assert codes == []
