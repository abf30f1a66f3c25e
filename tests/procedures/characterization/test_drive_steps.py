"""The steps of a CW sweep, on amplifier curves other than the simulator's."""

import math

import pytest

from labdpd.procedures.characterization.drive_steps import SweepLimits, SweepSample, choose_drive_step

QUIESCENT_A = 0.05
START_PHASES_DB = [0.0, 0.37, 0.74, 1.11]


def create_limiter(smoothness, expansion_db=0.0):
    """Return the gain in dB of a Rapp limiter that saturates at 0 dBm, after an expansion around -20 dBm."""

    def compute_gain_db(drive_dbm):
        gain_db = -expansion_db / (1 + 10 ** ((drive_dbm + 20) / 10))
        return gain_db - 10 / smoothness * math.log10(1 + 10 ** (smoothness * (drive_dbm + gain_db) / 10))

    return compute_gain_db


def run_sweep(compute_gain_db, start_phase_db, compute_current_a=lambda drive_dbm: None, **fields):
    defaults = {"max_compression_db": 3.0, "max_drives_dbm": {}, "max_outputs_dbm": {"saturated_power": 3.0}}
    limits = SweepLimits(quiescent_a=QUIESCENT_A, **defaults | fields)
    samples, drive_dbm, max_gain_db = [], start_phase_db - 50, -math.inf
    while True:
        gain_db = compute_gain_db(drive_dbm)
        max_gain_db = max(max_gain_db, gain_db)
        samples.append(SweepSample(drive_dbm, drive_dbm + gain_db, max_gain_db - gain_db, compute_current_a(drive_dbm)))
        step = choose_drive_step(samples, limits)
        if isinstance(step, str):
            return step, samples
        assert 0 < step <= 3
        assert len(samples) < 200
        drive_dbm += step


@pytest.mark.parametrize("max_compression_db", [0.2, 1.0, 3.0, 10.0])
@pytest.mark.parametrize(("smoothness", "expansion_db"), [(0.7, 0), (2, 0), (2, 6), (10, 0)])
def test_sweep_ends_at_max_compression(smoothness, expansion_db, max_compression_db):
    for phase_db in START_PHASES_DB:
        limiter = create_limiter(smoothness, expansion_db)
        limit, samples = run_sweep(limiter, phase_db, max_compression_db=max_compression_db)
        assert limit == "max_compression"
        assert max_compression_db <= samples[-1].compression_db <= max_compression_db + 0.03


def test_sweep_ends_at_max_compression_if_output_falls():
    limit, samples = run_sweep(lambda drive_dbm: -1.3 * max(drive_dbm, 0), 0.2, max_compression_db=6.0)
    assert limit == "max_compression"
    assert samples[-1].compression_db <= 6.03


@pytest.mark.parametrize("current_limit_a", [0.06, 0.2, 1.0])
@pytest.mark.parametrize(
    "compute_rise_a",
    [
        lambda drive_dbm: 4 * 10 ** (drive_dbm / 20),
        lambda drive_dbm: 4 * 10 ** (drive_dbm / 10),
        lambda drive_dbm: 8 * max(10 ** (drive_dbm / 20) - 0.3, 0) + 10 ** (drive_dbm / 20) / 2,
    ],
    ids=["class-b", "square-law", "doherty"],
)
def test_sweep_ends_below_current_limit(compute_rise_a, current_limit_a):
    for phase_db in START_PHASES_DB:
        limit, samples = run_sweep(
            create_limiter(2),
            phase_db - 20,
            lambda drive_dbm: QUIESCENT_A + compute_rise_a(drive_dbm),
            current_limit_a=current_limit_a,
        )
        assert limit == "drain_current"
        assert 0.9 * current_limit_a < samples[-1].drain_a <= 0.96 * current_limit_a


@pytest.mark.parametrize("max_output_dbm", [-25.0, -18.0, -5.0])
def test_sweep_ends_below_output_limit_during_expansion(max_output_dbm):
    max_outputs_dbm = {"saturated_power": 3.0, "sensor_range": max_output_dbm}
    limit, samples = run_sweep(create_limiter(2, 8), 0.0, max_outputs_dbm=max_outputs_dbm)
    assert limit == "sensor_range"
    assert max_output_dbm - 0.2 < samples[-1].output_dbm <= max_output_dbm


def test_sweep_ends_at_drive_limit():
    limit, samples = run_sweep(create_limiter(2), 0.0, max_drives_dbm={"average_drive": -7.3})
    assert (limit, samples[-1].drive_dbm) == ("average_drive", pytest.approx(-7.3))
