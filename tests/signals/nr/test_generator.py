import numpy as np
import pytest

from labdpd.core.errors import InputError
from labdpd.dsp.power import compute_papr_db, compute_rms
from labdpd.metrics.acpr import compute_acpr
from labdpd.signals import nr
from labdpd.signals.codes import SignalsCode
from labdpd.signals.nr.constellation import MODULATIONS
from labdpd.signals.resource_blocks import RESOURCE_BLOCK_COUNTS

CARRIERS = [
    (spacing_khz, bandwidth_mhz) for spacing_khz, counts in RESOURCE_BLOCK_COUNTS.items() for bandwidth_mhz in counts
]
NARROW_CARRIER = {
    "bandwidth_hz": 5e6,
    "subcarrier_spacing_hz": 30e3,
    "modulation": "qpsk",
    "sample_rate_hz": 15.36e6,
    "seed": 0,
}


@pytest.fixture(scope="module", params=CARRIERS, ids=lambda carrier: "{}kHz-{}MHz".format(*carrier))
def carrier(request):
    spacing_khz, bandwidth_mhz = request.param
    seed = CARRIERS.index(request.param)
    modulation = MODULATIONS[seed % len(MODULATIONS)]
    return nr.generate(bandwidth_mhz * 1e6, spacing_khz * 1e3, modulation, 3.072e6 * bandwidth_mhz, seed=seed)


def measure_acpr_across_wrap_dbc(samples, signal):
    """Move the wrap point to the center of the record, where the window has unit gain, and return the worse ACPR."""
    centered = np.roll(samples, len(samples) // 2)
    return compute_acpr(centered, signal.sample_rate_hz, signal.channel_plan, periodic=False).worst_dbc


def test_generate_has_low_acpr_for_every_carrier(carrier):
    assert compute_acpr(carrier.samples, carrier.sample_rate_hz, carrier.channel_plan, periodic=True).worst_dbc < -70


def test_generate_is_continuous_at_wrap_for_every_carrier(carrier):
    assert measure_acpr_across_wrap_dbc(carrier.samples, carrier) < -70


def test_wrap_measurement_detects_discontinuity_for_every_carrier(carrier):
    """The control of the previous test: it must fail for a signal that ends on its highest peak."""
    peak_index = np.abs(carrier.samples).argmax()
    truncated = np.roll(carrier.samples, -peak_index - 1)[100:]
    assert measure_acpr_across_wrap_dbc(truncated, carrier) > -65


def test_generate_meets_default_papr_limit_for_every_carrier(carrier):
    assert compute_papr_db(carrier.samples) <= 11


def test_generate_has_low_evm_for_every_carrier(carrier):
    assert nr.demodulate(carrier, carrier.samples).evm_percent < 0.25


def test_generate_repeats_for_equal_seed(signal):
    np.testing.assert_array_equal(nr.generate(20e6, 30e3, "64QAM", 92.16e6, seed=1).samples, signal.samples)


def test_generate_differs_for_other_seed(signal):
    assert not np.allclose(nr.generate(20e6, 30e3, "64qam", 92.16e6, seed=2).samples, signal.samples)


def test_generate_returns_unit_rms(signal):
    assert compute_rms(signal.samples) == pytest.approx(1)


@pytest.mark.parametrize(("modulation", "point_count"), [("qpsk", 4), ("16qam", 16), ("64qam", 64), ("256qam", 256)])
def test_generate_uses_whole_constellation_at_unit_power(modulation, point_count):
    signal = nr.generate(20e6, 30e3, modulation, 30.72e6, seed=0)
    points = np.unique(signal.grid[:, 1::2])
    assert len(points) == point_count
    assert compute_rms(points) == pytest.approx(1)


@pytest.mark.parametrize(("sample_rate_hz", "sample_count"), [(5e6, 5000), (17.3e6, 17_300)])
def test_generate_resamples_to_rate_without_integer_prefix(sample_rate_hz, sample_count):
    signal = nr.generate(**NARROW_CARRIER | {"sample_rate_hz": sample_rate_hz}, duration_s=1e-3)
    assert len(signal.samples) == sample_count
    assert nr.demodulate(signal, signal.samples).evm_percent < 0.25


@pytest.mark.parametrize("seed", range(8))
def test_generate_redraws_symbols_above_papr_limit(seed):
    signal = nr.generate(**NARROW_CARRIER | {"seed": seed}, max_papr_db=8)
    assert compute_papr_db(signal.samples) <= 8


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"bandwidth_hz": 22e6}, SignalsCode.UNDEFINED_NR_CARRIER),
        ({"modulation": "8psk"}, SignalsCode.UNKNOWN_MODULATION),
        ({"sample_rate_hz": 4e6}, SignalsCode.CARRIER_EXCEEDS_SAMPLE_RATE),
        ({"sample_rate_hz": np.nan}, SignalsCode.CARRIER_EXCEEDS_SAMPLE_RATE),
        ({"duration_s": 0.7e-3}, SignalsCode.INVALID_SIGNAL_DURATION),
        ({"duration_s": 0}, SignalsCode.INVALID_SIGNAL_DURATION),
        ({"duration_s": 10}, SignalsCode.INVALID_SIGNAL_DURATION),
        ({"duration_s": -np.inf}, SignalsCode.INVALID_SIGNAL_DURATION),
        ({"max_papr_db": 3}, SignalsCode.PAPR_UNREACHABLE),
    ],
)
def test_generate_rejects_invalid_argument(arguments, code):
    with pytest.raises(InputError) as raised:
        nr.generate(**NARROW_CARRIER | arguments)
    assert raised.value.code == code
