import numpy as np
import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.safety.oscillation import check_oscillation
from labdpd.core.errors import BenchFault

OUTPUT_POWER_DBM = 31.0
RATE_HZ = 80e6


def check_tones(tone_powers_dbm, noise_dbm, rng, offset_hz=5e6):
    """Run the check on one capture per tone power."""
    powers_dbm = iter(tone_powers_dbm)

    def acquire_samples(count):
        noise = rng.standard_normal(2 * count).view(complex) * 10 ** (noise_dbm / 20) / np.sqrt(2)
        return 10 ** (next(powers_dbm) / 20) * np.exp(2j * np.pi * np.arange(count) * offset_hz / RATE_HZ) + noise

    return check_oscillation(acquire_samples, RATE_HZ, OUTPUT_POWER_DBM)


def test_check_oscillation_reports_power_of_persistent_tone(rng):
    with pytest.raises(BenchFault) as raised:
        check_tones([2.0, 2.0], -50, rng)
    assert raised.value.code == BenchCode.OSCILLATION
    assert "+2.0 dBm" in str(raised.value)


@pytest.mark.parametrize(
    ("tone_powers_dbm", "noise_dbm"),
    [([20.0, -200.0], -50), ([-30.0], -50), ([-200.0], 40)],
    ids=["transient", "spur below -60 dBc", "strong noise"],
)
def test_check_oscillation_ignores_other_signals(tone_powers_dbm, noise_dbm, rng):
    assert check_tones(tone_powers_dbm, noise_dbm, rng) == []


@pytest.mark.parametrize(("power_dbm", "offset_hz"), [(0.0, 5e6), (-28.0, -12.334e6), (-10.0, 0.0)])
def test_check_oscillation_names_weak_tone_with_level_and_offset(power_dbm, offset_hz, rng):
    (diagnostic,) = check_tones([power_dbm], -50, rng, offset_hz)
    assert diagnostic.code == BenchCode.RF_OFF_TONE
    assert f"({power_dbm - OUTPUT_POWER_DBM:.1f} dBc)" in diagnostic.message
    assert f"{offset_hz / 1e6:+.2f} MHz" in diagnostic.message
