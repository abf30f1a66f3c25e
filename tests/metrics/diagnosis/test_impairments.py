import numpy as np
import pytest

import labdpd
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.diagnosis.impairments import fit_capture_model


def measure_impairments(x, alignment):
    return fit_capture_model(x, alignment).impairments


def scale_to_unit_rms(samples):
    return samples / np.sqrt(np.mean(abs(samples) ** 2))


ERRORS = {
    "dc_offset": np.ones_like,
    "iq_image": np.conj,
    "iq_clipping": lambda x: scale_to_unit_rms(x.conj() ** 3 * abs(x)),
}
CODES = {
    "dc_offset": MetricsCode.DC_OFFSET,
    "iq_image": MetricsCode.IQ_IMBALANCE,
    "iq_clipping": MetricsCode.CLIPPED_CAPTURE,
}


@pytest.fixture
def x(generate_noise):
    """A signal that is short enough for the regression to use all of it."""
    return generate_noise(16_384, 0.2)


@pytest.mark.parametrize("stage", ["transmitter", "receiver"])
@pytest.mark.parametrize("impairment", ERRORS)
def test_fit_capture_model_measures_injected_level_with_frequency_offset(impairment, stage, x):
    rotation = np.exp(2j * np.pi * 1e-3 * np.arange(len(x)))
    if stage == "transmitter":
        capture = (x + 0.01 * ERRORS[impairment](x)) * rotation
    else:
        capture = x * rotation + 0.01 * ERRORS[impairment](x * rotation)
    impairments = measure_impairments(x, labdpd.align(x, capture, periodic=False))
    # The clipping term has few large samples, so the earlier regressors explain several percent of it by chance.
    tolerance = 0.1 if impairment == "iq_clipping" else 0.05
    assert getattr(impairments, impairment) == pytest.approx(1e-4, rel=tolerance)


def test_fit_capture_model_measures_linear_memory(x):
    echo = np.roll(x, 4) + np.roll(x, -4)
    orthogonal_echo = echo - x * np.vdot(x, echo) / np.vdot(x, x)
    capture = x + 0.1 * scale_to_unit_rms(orthogonal_echo)
    assert measure_impairments(x, labdpd.align(x, capture)).linear_memory == pytest.approx(0.01, rel=0.05)


def test_fit_capture_model_attributes_noise_only_to_residual(x, amplify, generate_noise):
    impairments = measure_impairments(x, labdpd.align(x, amplify(x) + 0.096 * generate_noise(len(x))))
    assert (impairments.linear_memory, impairments.dc_offset, impairments.iq_image, impairments.iq_clipping) == (0,) * 4
    assert impairments.residual == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("level_dbc", [-46, -44])
@pytest.mark.parametrize("impairment", ERRORS)
def test_diagnose_capture_reports_impairment_above_minus_45_dbc(impairment, level_dbc, x):
    diagnosis = diagnose_capture(x, x + 10 ** (level_dbc / 20) * ERRORS[impairment](x))
    expected = [CODES[impairment]] if level_dbc > -45 else []
    assert [diagnostic.code for diagnostic in diagnosis.diagnostics] == expected


@pytest.mark.parametrize(("snr_db", "expected"), [(9, [MetricsCode.NOISY_CAPTURE]), (11, [])])
def test_diagnose_capture_reports_snr_below_10_db(snr_db, expected, x, generate_noise):
    diagnosis = diagnose_capture(x, x + 10 ** (-snr_db / 20) * generate_noise(len(x)))
    assert [diagnostic.code for diagnostic in diagnosis.diagnostics] == expected
