import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest

from labdpd.metrics.codes import MetricsCode
from labdpd.procedures.signal_limits import diagnose_signal_limits
from labdpd.report.run_report import write_run_report
from labdpd.report.tables import build_carrier_table, build_emission_table, build_linearity_table
from labdpd.results import scoring
from labdpd.results.codes import ResultCode
from labdpd.results.records import ResultRow, RetunedCaptureRecord
from labdpd.results.run_directory import RunDirectory
from labdpd.results.summary import format_status_message, list_row_messages
from labdpd.results.writers import write_junit, write_results
from labdpd.signals.channel_plan import ChannelPlan
from labdpd.signals.stimulus import Stimulus
from tests.results.builders import build_manifest, build_point, build_run

SAMPLE_RATE_HZ = 120e6
SAMPLE_COUNT = 12_000
PLAN = ChannelPlan(5e6, 4.5e6, carrier_offsets_hz=(-10e6, 10e6))
CARRIER_DBM = 40.0
# The levels in dBc by offset in MHz: clean adjacent channels, and a fifth-order product at five times the offset.
HIDDEN_IM5_LEVELS = {-15: -57, 15: -57, 50: -47}


def generate_blocks(levels_db, seed, width_hz=4.4e6):
    """Return one period with a flat block of exactly each level, by its offset in MHz."""
    frequency_hz = np.fft.fftfreq(SAMPLE_COUNT, 1 / SAMPLE_RATE_HZ)
    power = np.zeros(SAMPLE_COUNT)
    for offset_mhz, level_db in levels_db.items():
        is_inside = np.abs(frequency_hz - offset_mhz * 1e6) < width_hz / 2
        power[is_inside] += 10 ** (level_db / 10) / is_inside.sum()
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(SAMPLE_COUNT))
    return np.fft.ifft(np.sqrt(power) * phases, norm="forward")


def build_stimulus(samples, shift_hz=0.0):
    return Stimulus(
        samples=samples,
        reference=samples,
        sample_rate_hz=SAMPLE_RATE_HZ,
        channel_plan=PLAN,
        active_mask=np.ones(SAMPLE_COUNT, bool),
        frequency_offset_hz=shift_hz,
    )


@pytest.fixture
def measure(tmp_path, generate_noise):
    """Return a function that scores two carriers with the given distortion, and returns the run."""

    def measure_run(
        levels_dbc, limits=None, *, upper_gain=1.0, carrier_dbm=CARRIER_DBM, retuned_mhz=(), shift_hz=0.0, **attributes
    ):
        lower, upper = (generate_blocks({offset_mhz: 0}, 0) for offset_mhz in (-10, 10))
        output = lower + upper_gain * upper + generate_blocks(levels_dbc, 1)
        overrides = {"signal.bandwidth": "5 MHz", "limits.acpr": None, "limits.evm": None} | (limits or {})
        with RunDirectory.create(tmp_path / "run", build_manifest(overrides)) as directory:

            def save_capture(offset_mhz=0):
                tuned = output * np.exp(-2j * np.pi * offset_mhz * 1e6 / SAMPLE_RATE_HZ * np.arange(SAMPLE_COUNT))
                capture = np.resize(tuned, SAMPLE_COUNT + 1024) + 10 ** (-70 / 20) * generate_noise(SAMPLE_COUNT + 1024)
                return directory.save_capture(10 ** (carrier_dbm / 20) * capture, SAMPLE_RATE_HZ, 850e6)

            row = ResultRow(
                point_index=0,
                selection="domp",
                stimulus_file=directory.save_stimulus(build_stimulus((lower + upper) / np.sqrt(2), shift_hz)),
                capture_files=[save_capture() for _ in range(3)],
                retuned_captures=[
                    RetunedCaptureRecord(capture_file=save_capture(offset_mhz), offset_hz=offset_mhz * 1e6)
                    for offset_mhz in retuned_mhz
                ],
                noise_dbm=carrier_dbm - 70,
                **attributes,
            )
            directory.save_point(build_point(0, [row]))
            directory.update_manifest(status="passed")
            return scoring.recompute_run(directory)

    return measure_run


def list_violation_codes(run):
    return [violation.code for violation in run.result_rows[0].limit_violations]


def test_fifth_order_product_is_shown_although_acpr_passes(measure, tmp_path):
    run = measure(HIDDEN_IM5_LEVELS, {"limits.acpr": "-50 dBc"}, generator_bandwidth_hz=80e6)

    (row,) = run.result_rows
    assert (row.acpr_dbc, row.worst_emission_dbc) == pytest.approx((-57, -47), abs=0.05)
    assert row.worst_emission_offset_hz == pytest.approx(50e6, abs=0.1e6)
    assert row.emission_diagnostic.code == ResultCode.EMISSION_OUTSIDE_GENERATOR_BANDWIDTH
    write_junit(run, tmp_path / "junit.xml")
    texts = [
        format_status_message(run),
        " ".join(list_row_messages(run)),
        " ".join(build_emission_table(run).rows[0]),
        ElementTree.parse(tmp_path / "junit.xml").find(".//system-err").text,
        write_run_report([run]).read_text(encoding="utf-8"),
    ]
    assert all("-47.0" in text for text in texts)


@pytest.mark.parametrize(
    ("levels_dbc", "expected_codes"), [(HIDDEN_IM5_LEVELS, [ResultCode.EMISSION_ABOVE_ACPR]), ({15: -47, 50: -57}, [])]
)
def test_emission_within_generator_bandwidth_is_diagnosed_only_above_acpr(levels_dbc, expected_codes, measure):
    (row,) = measure(levels_dbc, generator_bandwidth_hz=110e6).result_rows

    assert [diagnostic.code for diagnostic in row.diagnostics] == expected_codes


def test_carriers_have_own_power_and_error(measure):
    run = measure({-10: -40, 10: -36}, {"limits.evm": "2 %"}, upper_gain=0.5j)

    (row,) = run.result_rows
    assert [carrier.offset_hz for carrier in row.carriers] == [-10e6, 10e6]
    assert [carrier.power_dbm for carrier in row.carriers] == pytest.approx([40, 33.98], abs=0.03)
    assert row.evm_percent == row.carriers[1].evm_percent
    assert list_violation_codes(run) == [ResultCode.EVM_LIMIT_EXCEEDED]
    assert len(build_carrier_table(run).rows[0]) == 3


def test_frequencies_of_centered_signal_refer_to_setup_carrier(measure):
    (row,) = measure(HIDDEN_IM5_LEVELS, {"limits.preset": "nr-wide-area-a"}, shift_hz=10e6).result_rows

    assert [carrier.offset_hz for carrier in row.carriers] == [0, 20e6]
    assert (row.gaps[0].low_hz, row.gaps[0].caclr[0].offset_hz, row.emission_band_hz) == (2.5e6, 10e6, (-50e6, 70e6))
    assert (row.worst_emission_offset_hz, row.sem_offset_hz) == pytest.approx((60e6, 60e6), abs=2.3e6)


def test_carrier_errors_equal_known_distortion(measure):
    (row,) = measure({-10: -40, 10: -36}, upper_gain=0.5).result_rows

    assert [carrier.evm_percent for carrier in row.carriers] == pytest.approx([1, 3.17], rel=0.02)


@pytest.mark.parametrize(
    ("levels_dbc", "limits", "expected_codes"),
    [
        ({0: -47}, {"limits.acpr": "-50 dBc"}, [ResultCode.GAP_LIMIT_EXCEEDED]),
        ({2.5: -49}, {"limits.acpr": "-50 dBc"}, [ResultCode.GAP_LIMIT_EXCEEDED]),
        ({0: -51, 20: -47}, {"limits.acpr": "-50 dBc"}, []),
        ({-20: -47}, {"limits.acpr2": "-50 dBc"}, [ResultCode.ACPR2_LIMIT_EXCEEDED]),
        ({-15: -44.9}, {"limits.preset": "nr-wide-area-a"}, [ResultCode.ACPR_LIMIT_EXCEEDED]),
        ({-15: -44.9}, {"limits.preset": "nr-wide-area-a", "limits.acpr": "-40 dBc"}, []),
        ({20: -44.9}, {"limits.preset": "nr-wide-area-b"}, [ResultCode.ACPR2_LIMIT_EXCEEDED]),
        ({5: -44.9}, {"limits.preset": "nr-wide-area-a"}, [ResultCode.GAP_LIMIT_EXCEEDED]),
        # The reference of the CACLR is 3 dB higher.
        ({0: -42.1}, {"limits.preset": "nr-wide-area-a"}, []),
        ({0: -41.9}, {"limits.preset": "nr-wide-area-a"}, [ResultCode.GAP_LIMIT_EXCEEDED]),
        # -14.4 dBm in 100 kHz lie between the limits of the two categories.
        ({40: -38}, {"limits.preset": "nr-wide-area-a"}, []),
        ({40: -38}, {"limits.preset": "nr-wide-area-b"}, [ResultCode.MASK_EXCEEDED]),
        ({10: -31}, {"limits.preset": "nr-wide-area-a"}, [ResultCode.EVM_LIMIT_EXCEEDED]),
        ({10: -31}, {"limits.preset": "nr-wide-area-a", "limits.evm": "8 %"}, []),
    ],
)
def test_limits_apply_to_each_emission(levels_dbc, limits, expected_codes, measure):
    assert list_violation_codes(measure(levels_dbc, limits)) == expected_codes


@pytest.mark.parametrize(("level_dbc", "is_met"), [(-36.6, True), (-36.3, False)])
def test_absolute_alternative_applies_when_looser(level_dbc, is_met, measure):
    # -13 dBm/MHz in 4.5 MHz are -36.47 dBc of a 30 dBm carrier.
    run = measure({15: level_dbc, 20: level_dbc, -5: level_dbc}, {"limits.preset": "nr-wide-area-a"}, carrier_dbm=30)

    assert len(list_violation_codes(run)) == (0 if is_met else 3)
    assert "indicative" in build_linearity_table(run).note


def test_unobserved_figures_are_null_and_fail(measure):
    run = measure({}, {"limits.preset": "nr-wide-area-a"}, capture_bandwidth_hz=40e6)

    (row,) = run.result_rows
    assert (row.acpr2_lower_dbc, row.acpr2_upper_dbc, row.sem_margin_db) == (None, None, None)
    assert list_violation_codes(run) == [ResultCode.ACPR2_LIMIT_EXCEEDED, ResultCode.MASK_EXCEEDED]


def test_retuned_captures_supply_acpr_beyond_one_capture(measure):
    (row,) = measure({-15: -50, 15: -52, 20: -55}, capture_bandwidth_hz=30e6, retuned_mhz=[20]).result_rows

    assert (row.acpr_upper_dbc, row.acpr2_upper_dbc) == pytest.approx((-52, -55), abs=0.1)
    assert row.acpr_lower_dbc is None
    assert MetricsCode.BAND_NOT_OBSERVED in [diagnostic.code for diagnostic in row.diagnostics]


@pytest.mark.parametrize(
    ("levels_dbc", "expected_names"),
    [
        ({-20: -50, 20: -50, -5: -50, 0: -50, 5: -50}, []),
        ({15: -50, 0: -50}, ["acpr2", "aclr"]),
        ({}, ["acpr2", "aclr", "caclr", "gap_emission", "worst_emission", "sem"]),
    ],
)
def test_emissions_near_noise_floor_are_marked(levels_dbc, expected_names, measure):
    run = measure(levels_dbc, {"limits.preset": "nr-wide-area-a"})

    assert run.result_rows[0].near_floor_emissions == expected_names
    assert "".join(build_emission_table(run).rows[0]).count("*") == len(set(expected_names) - {"gap_emission"})


def test_gap_limit_applies_to_worst_case_of_analyzer_intermodulation(measure):
    run = measure({-5: -52, 0: -52, 5: -52}, {"limits.acpr": "-50 dBc"}, analyzer_intercept_dbm=68)

    assert ResultCode.GAP_LIMIT_EXCEEDED in list_violation_codes(run)


def test_scoring_holds_two_outputs_of_long_period(measure, monkeypatch):
    output_counts = []
    estimate_floors = scoring.estimate_floors

    def record_count(row, stimulus, outputs, *arguments, **options):
        output_counts.append(len(outputs))
        return estimate_floors(row, stimulus, outputs, *arguments, **options)

    monkeypatch.setattr(scoring, "MAX_RETAINED_SAMPLE_COUNT", SAMPLE_COUNT)
    monkeypatch.setattr(scoring, "estimate_floors", record_count)
    (row,) = measure({}).result_rows

    assert output_counts == [2]
    assert row.acpr_floor_dbc == pytest.approx(-70 + 10 * np.log10(4.5 / 120), abs=0.6)


def test_result_files_hold_emissions(measure):
    run = measure(HIDDEN_IM5_LEVELS | {0: -50}, {"limits.preset": "nr-wide-area-a"})
    write_results(run)

    (stored,) = json.loads((run.path / "result.json").read_text(encoding="utf-8"))["rows"]
    (line,) = csv.DictReader((run.path / "results.csv").read_text(encoding="utf-8").splitlines())
    assert ResultRow.model_validate(stored) == run.result_rows[0]
    assert float(line["gap_caclr_dbc"]) == stored["gaps"][0]["caclr"][0]["level_dbc"] == pytest.approx(-53, abs=0.05)
    assert float(line["sem_margin_db"]) == stored["sem_margin_db"]
    assert list(map(float, line["carrier_powers_dbm"].split())) == pytest.approx([40, 40], abs=0.01)


@pytest.mark.parametrize(("offset_mhz", "key"), [(0, "limits.acpr"), (20, "limits.acpr2")])
def test_waveform_that_leaks_is_diagnosed(offset_mhz, key):
    stimulus = build_stimulus(generate_blocks({-10: -3, 10: -3, offset_mhz: -50}, 0))
    limits = build_run([], {key: "-50 dBc"}).setup.limits

    assert [item.code for item in diagnose_signal_limits(stimulus, limits)] == [ResultCode.SIGNAL_EXCEEDS_ACPR_LIMIT]
