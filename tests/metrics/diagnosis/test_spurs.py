import numpy as np
import pytest

import labdpd
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.diagnosis.impairments import fit_capture_model
from labdpd.metrics.diagnosis.spurs import find_spurs


def add_tone(y, offset_cycles, level_dbc):
    """Add a tone at a level relative to the on-period of a signal whose gaps are at least 20 dB lower."""
    envelope = np.convolve(abs(y) ** 2, np.ones(512) / 512, "same")
    power = np.mean(abs(y[envelope > 0.1 * envelope.max()]) ** 2)
    return y + np.sqrt(power * 10 ** (level_dbc / 10)) * np.exp(2j * np.pi * offset_cycles * np.arange(len(y)))


@pytest.mark.parametrize("offset_cycles", [0.0359, -0.2311])
@pytest.mark.parametrize("kind", ["continuous", "off_center", "two_tone", "short_period", "burst_5", "burst_75"])
def test_find_spurs_measures_offset_and_level(kind, offset_cycles, generate_stimulus, simulate_capture):
    x = generate_stimulus(kind)
    y = add_tone(simulate_capture(x), offset_cycles, -52)
    (spur,) = find_spurs(fit_capture_model(x, labdpd.align(x, y, periodic=True)), 0)
    assert spur.offset_cycles == pytest.approx(offset_cycles, abs=1 / len(x))
    assert 10 * np.log10(spur.power_ratio) == pytest.approx(-52, abs=1.5)


@pytest.mark.parametrize(("level_dbc", "expected"), [(-61, []), (-59, [MetricsCode.SPUR]), (-20, [MetricsCode.SPUR])])
def test_diagnose_capture_reports_spur_above_threshold(level_dbc, expected, x, y):
    assert [diagnostic.code for diagnostic in diagnose_capture(x, add_tone(y, 0.2, level_dbc)).diagnostics] == expected


def test_spur_diagnostic_lists_offsets_and_levels(x, y):
    capture = add_tone(add_tone(y, 0.25, -50), -0.125, -40)
    (diagnostic,) = diagnose_capture(x, capture, sample_rate_hz=100e6).diagnostics
    assert "-40.0 dBc at -12.500 MHz, -50.0 dBc at +25.000 MHz" in diagnostic.message


def test_diagnose_capture_ignores_tone_that_is_in_the_input(generate_stimulus, simulate_capture):
    x = add_tone(generate_stimulus("continuous"), 0.25, -20)
    assert diagnose_capture(x, simulate_capture(x), periodic=True).diagnostics == []


@pytest.mark.parametrize("kind", ["continuous", "asymmetric_two_tone", "short_period", "burst_25"])
@pytest.mark.parametrize(
    ("impairments", "code"),
    [
        ({"lo_leakage_dbc": -30}, MetricsCode.DC_OFFSET),
        ({"iq_imbalance": {"gain_db": 0.2, "phase_deg": 2}}, MetricsCode.IQ_IMBALANCE),
    ],
    ids=["lo_leakage", "iq_imbalance"],
)
def test_diagnose_capture_does_not_call_modulator_error_a_spur(
    impairments, code, kind, generate_stimulus, simulate_capture
):
    x = generate_stimulus(kind)
    diagnosis = diagnose_capture(x, simulate_capture(x, **impairments), periodic=True)
    assert [diagnostic.code for diagnostic in diagnosis.diagnostics] == [code]
