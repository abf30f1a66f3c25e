"""`linearize` on unusual signals and imperfect benches, scored at the amplifier's true output."""

import numpy as np
import pytest

import labdpd
from labdpd.metrics import compute_acpr
from labdpd.metrics.codes import MetricsCode
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.codes import SignalsCode
from labdpd_sim.direct import DirectBench
from tests.support.amplifiers import LINEARIZE_OPTIONS, SAMPLE_RATE_HZ, generate_nr_signal

SAMPLE_COUNT = 4608
FREQUENCY_HZ = np.fft.fftfreq(SAMPLE_COUNT, 1 / SAMPLE_RATE_HZ)
DRIVE_RMS = 0.09
OPTIONS = {"sample_rate_hz": SAMPLE_RATE_HZ, "bandwidth_hz": 20e6, "periodic": True, "max_coefficients": 24}
CENTERED_PLAN = ChannelPlan(20e6, 18e6)


def create_tone(frequency_hz):
    return np.exp(2j * np.pi * frequency_hz / SAMPLE_RATE_HZ * np.arange(SAMPLE_COUNT))


def compute_true_acpr_dbc(name, drive, channel_plan=CENTERED_PLAN):
    truth = DirectBench(name, SAMPLE_RATE_HZ).compute_truth(drive)
    return compute_acpr(truth.output_samples, truth.sample_rate_hz, channel_plan, periodic=True).worst_dbc


def get_codes(result):
    return [diagnostic.code for diagnostic in result.diagnostics]


@pytest.fixture
def generate_carrier(generate_noise):
    return lambda width_hz=18e6: DRIVE_RMS * generate_noise(SAMPLE_COUNT, width_hz / SAMPLE_RATE_HZ)


def test_linearize_finds_offset_carrier(generate_carrier):
    x = generate_carrier() * create_tone(8e6)

    result = labdpd.linearize(DirectBench("classj", SAMPLE_RATE_HZ), x, **OPTIONS)

    channel_plan = ChannelPlan(20e6, 18e6, carrier_offsets_hz=(8e6,))
    assert get_codes(result) == [SignalsCode.CARRIER_OFFSET]
    assert result.history[0].acpr_dbc == pytest.approx(compute_true_acpr_dbc("classj", x, channel_plan), abs=0.2)
    assert compute_true_acpr_dbc("classj", result.model(0.95 * np.roll(x, 99), periodic=True), channel_plan) < -55


def test_linearize_keeps_model_if_signal_leakage_dominates_acpr(generate_carrier):
    x = generate_carrier() + 0.1 * generate_carrier(50e6)

    result = labdpd.linearize(DirectBench("nearly-linear", SAMPLE_RATE_HZ), 0.4 * x, **OPTIONS)

    assert result.history[1].acpr_dbc == pytest.approx(result.history[0].acpr_dbc, abs=0.2)
    assert result.history[1].is_best


@pytest.mark.parametrize(("name", "offset_hz"), [("classj", 8e6), ("strong-memory", 4e6)])
def test_two_tone_model_improves_other_levels_and_signals(name, offset_hz, generate_carrier):
    x = DRIVE_RMS * (create_tone(offset_hz) + create_tone(-offset_hz)) / np.sqrt(2)
    modulated = generate_carrier()

    model = labdpd.linearize(DirectBench(name, SAMPLE_RATE_HZ), x, **OPTIONS).model

    for drive, min_improvement_db in ((x, 25), (0.9 * x, 10), (modulated * abs(x).max() / abs(modulated).max(), 3)):
        acpr_dbc = compute_true_acpr_dbc(name, model(drive, periodic=True))
        assert acpr_dbc < compute_true_acpr_dbc(name, drive) - min_improvement_db


@pytest.mark.parametrize(("filter_hz", "passband_hz"), [(40e6, None), (21e6, None), (40e6, 40e6)])
def test_linearize_through_narrow_filter_improves_true_acpr(filter_hz, passband_hz, generate_carrier):
    bench = DirectBench("classj", SAMPLE_RATE_HZ)

    def capture_through_filter(drive):
        return np.fft.ifft(np.fft.fft(bench(drive)) * (abs(FREQUENCY_HZ) < filter_hz / 2))

    result = labdpd.linearize(capture_through_filter, generate_carrier(), passband_hz=passband_hz, **OPTIONS)

    assert {iteration.acpr_dbc for iteration in result.history} == {None}
    assert MetricsCode.BAND_NOT_OBSERVED in get_codes(result)
    assert compute_true_acpr_dbc("classj", result.model(0.9 * generate_carrier(), periodic=True)) < -45


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seed"), [("classj", 4), ("doherty", 5), ("strong-memory", 6)])
def test_linearize_under_interference_is_within_1_db_of_clean_bench(name, seed):
    x, validation = (DRIVE_RMS * generate_nr_signal(seed + offset).samples for offset in (0, 100))

    def train_and_score(impairments):
        bench = DirectBench(name, SAMPLE_RATE_HZ, seed=seed, impairments=impairments)
        model = labdpd.linearize(bench, x, **LINEARIZE_OPTIONS).model
        return compute_true_acpr_dbc(name, model(validation, periodic=True))

    clean_dbc = train_and_score({})

    assert train_and_score({"phase_noise": {"rms_deg": 0.5}}) < clean_dbc + 1
    assert train_and_score({"spur": {"offset_hz": -14.567e6, "level_dbc": -55}}) < clean_dbc + 1
