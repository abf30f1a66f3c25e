import numpy as np
import pytest

from labdpd.core.errors import PowerUnreachableError
from tests.support.fake_instruments import measure_power_dbm

CW = np.ones(4096, complex)
TWO_TONES = CW * np.cos(2 * np.pi * np.arange(len(CW)) / 64)
# Without the bound, this tolerance lets the servo compress the gain by more than 10 dB.
WIDE_TOLERANCE = {"amplifier.gain_tolerance": "12 dB"}


def amplify_softly(drive, expansion_db=0.0):
    """Return the output of an amplifier that saturates at 45 dBm too gradually for the servo's test of the slope."""
    linear = drive * 10 ** (51 / 20)
    level = np.abs(linear) / 10 ** (45 / 20)
    return linear / (1 + level) * 10 ** (expansion_db / 20 * level**2 / (level**2 + 0.01))


@pytest.fixture
def create_soft_bench(create_fake_bench):
    def create(overrides=None, expansion_db=0.0):
        fake = create_fake_bench(WIDE_TOLERANCE | (overrides or {}))
        fake.amplifier.amplify = lambda drive: amplify_softly(drive, expansion_db)
        return fake, fake.create_tuned_controller()

    return create


def compute_true_compression_db(fake, waveform):
    """Return the compression at the highest drive that was played."""
    drives_dbm = np.linspace(-60, max(fake.played_powers_dbm), 60)
    unit = waveform / np.sqrt(np.mean(np.abs(waveform) ** 2))
    gains_db = [measure_power_dbm(fake.amplifier.amplify(unit * 10 ** (level / 20))) - level for level in drives_dbm]
    return max(gains_db) - gains_db[-1]


@pytest.mark.parametrize(
    ("waveform", "bound_db", "expansion_db", "predistorter"),
    [(CW, 6, 0, None), (TWO_TONES, 6, 0, None), (CW, 3, 4, None), (CW, 3, 0, None), (CW, 6, 0, np.copy)],
    ids=["cw", "two tones", "expanding", "lower bound", "predistorted"],
)
def test_servo_stops_at_compression_bound(waveform, bound_db, expansion_db, predistorter, create_soft_bench):
    fake, controller = create_soft_bench({"amplifier.max_compression": f"{bound_db} dB"}, expansion_db)
    start = controller.level_output_power(waveform, 38.0).signal if predistorter else waveform
    with pytest.raises(PowerUnreachableError):
        controller.level_output_power(start, 40.5 if predistorter else 44.9, predistorter)
    assert bound_db <= compute_true_compression_db(fake, waveform) < bound_db + 0.7
    assert not fake.generator.is_rf_on


def test_servo_keeps_bound_when_target_rises_in_small_steps(create_soft_bench):
    fake, controller = create_soft_bench()
    with pytest.raises(PowerUnreachableError):  # noqa: PT012
        for target_dbm in np.arange(37.0, 44.0, 0.25):
            controller.level_output_power(CW, target_dbm)
    assert 6 <= compute_true_compression_db(fake, CW) < 6.7


def test_servo_does_not_repeat_unreachable_power_but_reaches_lower_one(create_soft_bench):
    fake, controller = create_soft_bench()
    with pytest.raises(PowerUnreachableError):
        controller.level_output_power(CW, 44.0)
    fake.played_powers_dbm.clear()
    for waveform, target_dbm in [(CW, 44.0), (CW, 41.0), (TWO_TONES, 44.5)]:
        with pytest.raises(PowerUnreachableError):
            controller.level_output_power(waveform, target_dbm)
    assert fake.played_powers_dbm == []
    assert controller.level_output_power(CW, 38.5).capture.power_dbm == pytest.approx(38.5, abs=0.05)


def test_servo_retries_unreachable_power_with_lower_papr(create_soft_bench):
    _, controller = create_soft_bench()
    with pytest.raises(PowerUnreachableError):
        controller.level_output_power(TWO_TONES, 38.8)
    assert controller.level_output_power(CW, 38.8).capture.power_dbm == pytest.approx(38.8, abs=0.05)


def test_servo_retries_unreachable_power_at_another_bias(create_soft_bench):
    fake, controller = create_soft_bench()
    with pytest.raises(PowerUnreachableError):
        controller.level_output_power(CW, 41.0)
    amplifier = fake.setup.amplifier
    amplifier = amplifier.model_copy(update={"drain": amplifier.drain.model_copy(update={"voltage_v": 30.0})})
    controller.configure_point(fake.setup.model_copy(update={"amplifier": amplifier}), controller.tuning)
    del fake.amplifier.amplify
    assert controller.level_output_power(CW, 41.0).capture.power_dbm == pytest.approx(41.0, abs=0.05)


def test_servo_measures_highest_gain_again_after_gain_has_drifted(create_soft_bench):
    fake, controller = create_soft_bench()
    controller.level_output_power(CW, 38.0)
    fake.output_loss_db += 1.5
    assert controller.level_output_power(CW, 37.2).capture.power_dbm == pytest.approx(37.2, abs=0.05)
