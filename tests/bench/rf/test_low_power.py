"""Targets whose ramp starts in the analyzer's noise."""

import pytest

from labdpd.bench.codes import BenchCode
from labdpd.core.errors import BenchFault
from tests.support.fake_instruments import generate_waveform

NOISE_DBM = -50.0  # of the fake analyzer, at the amplifier's output


@pytest.fixture
def fake(create_fake_bench):
    fake = create_fake_bench()
    fake.amplifier.gain_db += 2  # as without compression
    return fake


def test_servo_reaches_target_from_start_below_noise(fake):
    result = fake.create_tuned_controller().level_output_power(generate_waveform(), NOISE_DBM + 16)
    assert result.capture.power_dbm == pytest.approx(NOISE_DBM + 16, abs=0.1)


@pytest.mark.parametrize(
    ("snr_db", "output_loss_db", "expected_code"),
    [(10, 40, BenchCode.SNR_TOO_LOW), (-10, 40, BenchCode.SNR_TOO_LOW), (16, 30, BenchCode.GAIN_TOO_HIGH)],
)
def test_servo_distinguishes_noise_from_missing_attenuator(snr_db, output_loss_db, expected_code, fake):
    fake.output_loss_db = output_loss_db
    with pytest.raises(BenchFault) as raised:
        fake.create_tuned_controller().level_output_power(generate_waveform(), NOISE_DBM + snr_db)
    assert raised.value.code == expected_code
    assert len(fake.played_powers_dbm) == 1
