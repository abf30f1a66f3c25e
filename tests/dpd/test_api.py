from dataclasses import replace

import numpy as np
import pytest

import labdpd
from labdpd import InputError, Term
from labdpd.core.codes import CoreCode
from labdpd.dpd.codes import DpdCode
from labdpd.dpd.result import LoopStopReason
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.metrics.nmse import compute_nmse_db
from labdpd_sim.direct import DirectBench
from tests.support.amplifiers import (
    LINEARIZE_OPTIONS,
    SAMPLE_RATE_HZ,
    generate_nr_signal,
    linearize_simulated_amplifier,
    measure_linearity,
    scale_to_output_power,
)
from tests.support.opendpd import ARENA_GAIN, ARENA_SAMPLE_RATE_HZ, Arena

CHANNEL_OPTIONS = {"sample_rate_hz": 100e6, "bandwidth_hz": 20e6}
# Fixed terms skip the search, which most of these tests do not concern.
FAST_OPTIONS = {**CHANNEL_OPTIONS, "terms": labdpd.gmp(6, 0), "selection": "ls", "periodic": True}


def get_codes(result):
    return [diagnostic.code for diagnostic in result.diagnostics]


def test_linearize_reaches_target_gain_through_unaligned_amplifier(compress, generate_noise):
    x, validation = generate_noise(12_000, 0.18), generate_noise(12_000, 0.18)

    result = labdpd.linearize(
        lambda drive: 1j * np.append(np.zeros(37), compress(drive)), x, gain=9.0, **CHANNEL_OPTIONS
    )

    output = compress(result.model(validation))
    assert compute_nmse_db(validation, output) < -50
    assert abs(estimate_complex_gain(validation, output)) == pytest.approx(9.0, rel=0.01)


def test_linearize_rolls_back_worse_update(compress, generate_noise):
    x = generate_noise(8000, 0.18)
    drives = []

    def amplify(drive):
        drives.append(drive)
        noise_rms = 1.0 if len(drives) == 3 else 0.0
        return compress(drive) + noise_rms * generate_noise(len(x))

    result = labdpd.linearize(amplify, x, **CHANNEL_OPTIONS)

    assert [iteration.is_best for iteration in result.history[:4]] == [True, True, False, True]
    best_update = [iteration.update for iteration in result.history if iteration.is_best][-1]
    np.testing.assert_array_equal(result.model(x), drives[best_update])


def test_linearize_returns_identity_for_linear_amplifier(generate_noise):
    x = generate_noise(8000, 0.18)

    result = labdpd.linearize(lambda drive: drive + 1e-3 * generate_noise(len(drive)), x, **CHANNEL_OPTIONS)

    assert result.model.terms == (Term(),)
    assert result.updates == 1


@pytest.mark.parametrize("noise_rms", [pytest.param(0, marks=pytest.mark.slow), 1e-3])
def test_linearize_equalizes_linear_memory(noise_rms, generate_noise):
    x = generate_noise(8000, 0.18)

    def add_echo(drive):
        return drive + 0.3j * np.roll(drive, 3)

    result = labdpd.linearize(
        lambda drive: add_echo(drive) + noise_rms * generate_noise(len(drive)), x, periodic=True, **CHANNEL_OPTIONS
    )

    output = add_echo(result.model(x, periodic=True))
    assert compute_nmse_db(x, labdpd.align(x, output).samples) < -50


@pytest.mark.parametrize("learning", ["ila", "ila-plain", "ilc"])
def test_linearize_improves_nmse_with_every_rule(learning, compress, x):
    result = labdpd.linearize(compress, x, learning=learning, **FAST_OPTIONS)

    assert compute_nmse_db(x, compress(result.drive)) < compute_nmse_db(x, compress(x)) - 20
    assert (result.model is None) == (learning == "ilc")
    assert (result.post_inverse_dataset is not None) == (learning == "ila-plain")


@pytest.mark.parametrize("learning", ["ila", "ila-plain", "ilc"])
def test_linearize_never_exceeds_max_peak(learning, compress, x):
    max_peak = 0.9 * abs(x).max()
    peaks = []

    def amplify(drive):
        peaks.append(abs(drive).max())
        return compress(drive)

    result = labdpd.linearize(amplify, x, learning=learning, max_peak=max_peak, iterations=2, **FAST_OPTIONS)

    assert max(peaks) <= max_peak
    assert DpdCode.TRAINING_PEAKS_LIMITED in get_codes(result)


def test_linearize_reports_peaks_beyond_saturation(x):
    saturation_amplitude = 0.5 * abs(x).max()

    def amplify(drive):
        return drive / (1 + abs(drive / saturation_amplitude) ** 8) ** (1 / 8)

    result = labdpd.linearize(amplify, x, gain=1.0, iterations=2, **FAST_OPTIONS)

    assert result.beyond_saturation
    assert result.shortfall_db == pytest.approx(6.02, abs=0.1)
    assert DpdCode.BEYOND_SATURATION in get_codes(result)
    assert result.findings == [diagnostic.message for diagnostic in result.diagnostics]


def test_linearize_does_not_report_saturation_for_uncorrected_compression(compress, x):
    result = labdpd.linearize(compress, x, gain=10.0, iterations=0, **FAST_OPTIONS)

    assert not result.beyond_saturation


def test_linearize_measures_warm_start_as_first_update(compress, x):
    trained = labdpd.linearize(compress, x, **FAST_OPTIONS)

    result = labdpd.linearize(compress, x, start=trained.model, iterations=1, **FAST_OPTIONS)

    np.testing.assert_array_equal(result.drive, trained.drive)


def test_linearize_uses_first_capture_in_place_of_amplifier(compress, x):
    result = labdpd.linearize(pytest.fail, x, first_capture=compress(x), iterations=0, **FAST_OPTIONS)

    assert result.history[0].nmse_db == pytest.approx(compute_nmse_db(x, compress(x)), abs=0.01)


def test_linearize_reports_every_iteration_to_callback(compress, x):
    iterations = []

    result = labdpd.linearize(compress, x, iterations=2, on_update=iterations.append, **FAST_OPTIONS)

    assert iterations == result.history
    assert [iteration.coefficients for iteration in iterations] == [0, 7, 7]
    assert iterations[0].acpr_dbc == max(iterations[0].acpr_lower_dbc, iterations[0].acpr_upper_dbc)


def test_linearize_tolerates_amplifier_that_modifies_drive(compress, x):
    def amplify(drive):
        drive[:] = compress(drive)
        return drive

    result = labdpd.linearize(amplify, x, iterations=1, **FAST_OPTIONS)

    np.testing.assert_array_equal(result.drive, labdpd.linearize(compress, x, iterations=1, **FAST_OPTIONS).drive)


# Results store this text, so this is a format test.
def test_linearization_has_stored_stop_text(compress, x):
    result = labdpd.linearize(compress, x, iterations=1, **FAST_OPTIONS)
    converged = replace(result, stop_reason=LoopStopReason.SMALL_PREDICTED_IMPROVEMENT)

    assert result.stopped == "Made the 1 updates that were allowed."
    assert converged.stopped == "Converged: another update promised under 0.7 dB."


@pytest.mark.parametrize(
    "options",
    [
        {"learning": "dla"},
        {"iterations": -1},
        {"samples": 255},
        {"gain": -1},
        {"gain": 1j},
        {"max_peak": 0},
        {"occupied_hz": -18e6},
        {"passband_hz": 0},
        {"selection": "x"},
    ],
    ids=str,
)
def test_linearize_rejects_invalid_option_before_driving_amplifier(options, x):
    with pytest.raises(InputError) as raised:
        labdpd.linearize(pytest.fail, x, **CHANNEL_OPTIONS, **options)

    assert raised.value.code == CoreCode.INVALID_ARGUMENT
    assert next(iter(options)) in str(raised.value)


def test_linearize_rejects_low_sample_rate_before_driving_amplifier(x):
    with pytest.raises(InputError):
        labdpd.linearize(pytest.fail, x, sample_rate_hz=100e6, bandwidth_hz=60e6)


def test_linearize_names_unknown_keyword(x):
    with pytest.raises(TypeError, match="iteratons"):
        labdpd.linearize(pytest.fail, x, iteratons=3, **CHANNEL_OPTIONS)


def test_ilc_approaches_noise_floor_of_simulated_amplifier():
    signal = generate_nr_signal(3)
    bench = DirectBench("classj", SAMPLE_RATE_HZ)
    x = scale_to_output_power(bench, signal.samples, 31)

    result = labdpd.linearize(bench, x, learning="ilc", **LINEARIZE_OPTIONS)

    _, acpr_dbc = measure_linearity(signal, bench(result.drive))
    assert acpr_dbc < -60


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "seed", "power_dbm", "is_saturated"),
    [
        ("doherty", 1, 31, False),
        ("doherty", 2, 38, True),
        ("strong-memory", 3, 27, False),
        ("strong-memory", 4, 38, True),
        ("nearly-linear", 5, 19, False),
    ],
)
def test_linearize_never_degrades_simulated_amplifier(name, seed, power_dbm, is_saturated):
    result, max_peak_ratio, (baseline_nmse_db, baseline_acpr_dbc), (nmse_db, acpr_dbc) = linearize_simulated_amplifier(
        name, seed, power_dbm, max_coefficients=40
    )

    assert max_peak_ratio <= 1
    assert nmse_db <= baseline_nmse_db
    assert acpr_dbc <= (baseline_acpr_dbc if is_saturated else -58)
    assert result.beyond_saturation == is_saturated
    assert (DpdCode.BEYOND_SATURATION in get_codes(result)) == is_saturated


@pytest.mark.slow
def test_arena_reproduces_published_nmse(data_directory):
    arena = Arena()
    measured = arena.y_test[200:-200]
    error = arena(arena.x_test)[200:-200] - measured

    assert 20 * np.log10(np.linalg.norm(error) / np.linalg.norm(measured)) == pytest.approx(-39.72, abs=0.02)


@pytest.mark.slow
def test_linearize_reaches_published_aclr_on_arena(data_directory):
    arena = Arena()

    result = labdpd.linearize(
        arena,
        arena.x_train,
        sample_rate_hz=ARENA_SAMPLE_RATE_HZ,
        bandwidth_hz=200e6,
        gain=ARENA_GAIN,
        max_peak=1.0,
        max_coefficients=100,
    )

    aclr_dbc, level_error_db = arena.score(result.model)
    assert aclr_dbc <= -52
    assert abs(level_error_db) < 0.5
