import numpy as np
import pytest

from labdpd.metrics.emissions import Emission
from labdpd.results.floors import estimate_floors
from labdpd.results.records import RetunedCaptureRecord
from labdpd.signals.channel_plan import Band
from tests.results.builders import build_row


def estimate(stimulus, outputs, filters=(), **attributes):
    figures = {"nmse_db": -30, "acpr_lower_dbc": -40, "acpr_upper_dbc": -40, "evm_percent": 3}
    row = build_row(output_power_dbm=0, noise_dbm=-70, **figures | attributes)
    return estimate_floors(row, stimulus, outputs, filters=filters)


@pytest.mark.parametrize("capture_count", [1, 3])
@pytest.mark.parametrize(("offset_hz", "expected"), [(12.3456e6, ["acpr"]), (31.2345e6, [])])
def test_floors_include_spur_that_repeats_between_captures(
    capture_count, offset_hz, expected, stimulus, generate_noise
):
    count = len(stimulus.samples)
    spur = 10 ** (-43 / 20) * np.exp(2j * np.pi * offset_hz / stimulus.sample_rate_hz * np.arange(count))
    outputs = [stimulus.samples + spur + 10 ** (-70 / 20) * generate_noise(count) for _ in range(capture_count)]

    floors = estimate(stimulus, outputs)

    assert floors.nmse_db == pytest.approx(-43, abs=0.5)
    assert floors.near_floor == expected


@pytest.mark.parametrize(("retuning_hz", "expected"), [(30e6, ["sem"]), (28e6, [])])
def test_floors_include_spur_that_recurs_in_retuned_capture(retuning_hz, expected, stimulus, generate_noise):
    count = len(stimulus.samples)
    spur = 10 ** (-60 / 20) * np.exp(2j * np.pi * 17.3e6 / stimulus.sample_rate_hz * np.arange(count))
    outputs = [stimulus.samples + spur + 10 ** (-70 / 20) * generate_noise(count)]
    filters = [("sem", Emission(Band.from_center(47.3e6, 100e3), power_dbm=-58, level_dbc=-5))]
    records = [RetunedCaptureRecord(capture_file="retuned.npz", offset_hz=retuning_hz)]

    floors = estimate(stimulus, outputs, filters, capture_bandwidth_hz=70e6, retuned_captures=records)

    assert floors.near_floor_emissions == expected
    assert floors.nmse_db == pytest.approx(-59.6, abs=0.5)


@pytest.mark.parametrize("capture_count", [1, 3])
def test_floors_include_phase_noise(capture_count, stimulus, generate_noise):
    count = len(stimulus.samples)
    phases_rad = [0.02 * np.sqrt(2) * generate_noise(count, 0.003).real for _ in range(capture_count)]
    outputs = [stimulus.samples * np.exp(1j * phase) + 3e-4 * generate_noise(count) for phase in phases_rad]

    floors = estimate(stimulus, outputs)

    assert floors.evm_percent == pytest.approx(2, rel=0.3)
    assert floors.near_floor == ["nmse", "evm"]


def test_floors_include_error_of_analyzer_calibration(stimulus):
    attributes = {"analyzer_response_file": "calibrations/0.s2p", "analyzer_response_error_db": -55, "nmse_db": -50}

    floors = estimate(stimulus, [stimulus.samples] * 2, **attributes)

    assert floors.nmse_db == pytest.approx(-55, abs=0.1)
    assert floors.near_floor == ["nmse"]


@pytest.mark.parametrize(("response_file", "expected"), [(None, ["nmse"]), ("calibrations/0.s2p", [])])
def test_floors_suspect_linear_response_only_without_calibration(response_file, expected, stimulus):
    output = stimulus.samples + 0.1 * np.roll(stimulus.samples, 4)

    floors = estimate(stimulus, [output] * 2, analyzer_response_file=response_file, nmse_db=-20, evm_percent=50)

    assert floors.near_floor == expected


def test_floors_give_worst_case_of_figure_below_analyzer_intermodulation(stimulus):
    # The distortion of a Gaussian signal is 2 (P / TOI)^2, or -47 dB. It can add in amplitude to an NMSE of -47 dB.
    floors = estimate(stimulus, [stimulus.samples], analyzer_intercept_dbm=25, nmse_db=-47, evm_percent=30)

    assert floors.nmse_db == pytest.approx(-47, abs=1)
    assert floors.worst_cases["nmse"] == pytest.approx(-41, abs=0.5)
    assert list(floors.worst_cases) == floors.near_floor == ["nmse", "acpr"]


@pytest.mark.parametrize(
    ("nmse_db", "evm_percent", "expected"), [(-39, 1.1, ["nmse", "evm"]), (-15, 1.1, ["evm"]), (-34, 2, [])]
)
def test_floors_mark_figure_dominated_by_linear_response(nmse_db, evm_percent, expected, stimulus):
    samples = stimulus.samples
    slope = np.roll(samples, 2) - np.roll(samples, -2)
    output = samples + 0.01 * slope * np.linalg.norm(samples) / np.linalg.norm(slope)

    floors = estimate(stimulus, [output], nmse_db=nmse_db, evm_percent=evm_percent)

    assert floors.near_floor == expected
    assert floors.nmse_db < -60


def test_floors_omit_unobserved_adjacent_channels(stimulus):
    floors = estimate(stimulus, [stimulus.samples], acpr_lower_dbc=None, acpr_upper_dbc=None)

    assert (floors.acpr_dbc, floors.near_floor) == (None, [])
