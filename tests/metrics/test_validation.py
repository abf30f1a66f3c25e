"""The argument checks, through every public function."""

import doctest

import numpy as np
import pytest

from labdpd import InputError, Waveform, metrics
from labdpd.core.codes import CoreCode
from labdpd.dsp.codes import DspCode
from labdpd.metrics.validation import validate_signal
from labdpd.signals import nr

SIGNAL = nr.generate(5e6, 30e3, "qpsk", 15.36e6, seed=0)
SAMPLES = SIGNAL.samples
BAND = (SIGNAL.sample_rate_hz, SIGNAL.channel_plan)

PAIR_METRICS = {
    "nmse": metrics.compute_nmse_db,
    "model_nmse": metrics.compute_model_nmse_db,
    "compression": metrics.compute_compression_db,
    "am_curves": lambda first, second: metrics.compute_am_curves(first, second).gain,
    "in_band_error": lambda first, second: metrics.compute_in_band_error_percent(first, second, *BAND),
}
SINGLE_METRICS = {
    "acpr": lambda samples: metrics.compute_acpr(samples, *BAND).worst_dbc,
    "evm": lambda samples: metrics.compute_evm_percent(SIGNAL, samples),
    "papr": metrics.compute_papr_db,
    "mean_power": metrics.compute_mean_power_dbm,
    "ccdf": metrics.compute_ccdf,
    **{f"{name}_first": lambda samples, f=function: f(samples, SAMPLES) for name, function in PAIR_METRICS.items()},
    **{f"{name}_second": lambda samples, f=function: f(SAMPLES, samples) for name, function in PAIR_METRICS.items()},
}
INVALID_ARRAYS = {
    "iq_columns": (np.column_stack([SAMPLES.real, SAMPLES.imag]), DspCode.INVALID_SAMPLE_SHAPE),
    "scalar": (1.0, DspCode.INVALID_SAMPLE_SHAPE),
    "empty": ([], DspCode.TOO_FEW_SAMPLES),
    "nan": (np.append(SAMPLES[:-1], np.nan), DspCode.NON_FINITE_SAMPLES),
    "infinity": (np.append(SAMPLES[:-1], np.inf), DspCode.NON_FINITE_SAMPLES),
    "zeros": (np.zeros(len(SAMPLES)), DspCode.ZERO_SIGNAL),
    "path": ("capture.npy", CoreCode.INVALID_ARGUMENT),
    "waveform": (Waveform(SAMPLES, 15.36e6), CoreCode.INVALID_ARGUMENT),
}


@pytest.mark.parametrize("case", INVALID_ARRAYS)
@pytest.mark.parametrize("metric", SINGLE_METRICS)
def test_metric_rejects_invalid_array(metric, case):
    values, code = INVALID_ARRAYS[case]
    with pytest.raises(InputError) as raised:
        SINGLE_METRICS[metric](values)
    assert raised.value.code == code


@pytest.mark.parametrize("convert", [list, lambda samples: samples[:, None]], ids=["list", "column"])
@pytest.mark.parametrize("metric", SINGLE_METRICS)
def test_metric_accepts_array_like(metric, convert):
    samples = SAMPLES * (1 - 0.01 * abs(SAMPLES) ** 2)
    np.testing.assert_array_equal(SINGLE_METRICS[metric](convert(samples)), SINGLE_METRICS[metric](samples))


@pytest.mark.parametrize("metric", PAIR_METRICS)
def test_metric_rejects_unequal_lengths(metric):
    with pytest.raises(InputError, match="7,679") as raised:
        PAIR_METRICS[metric](SAMPLES, SAMPLES[1:])
    assert raised.value.code == DspCode.LENGTH_MISMATCH


@pytest.mark.parametrize(
    ("parameter", "call"),
    [
        ("sample_rate_hz", lambda: metrics.compute_acpr(SAMPLES, np.nan, SIGNAL.channel_plan)),
        ("sample_rate_hz", lambda: metrics.compute_in_band_error_percent(SAMPLES, SAMPLES, 0, SIGNAL.channel_plan)),
        ("sample_rate_hz", lambda: metrics.compute_blind_evm(SAMPLES, np.inf, 4)),
        ("active_mask", lambda: metrics.compute_acpr(SAMPLES, *BAND, active_mask=[True])),
        ("bin_count", lambda: metrics.compute_am_curves(SAMPLES, SAMPLES, 0)),
        ("point_count", lambda: metrics.compute_ccdf(SAMPLES, 1)),
    ],
)
def test_metric_names_invalid_parameter(parameter, call):
    with pytest.raises(InputError, match=parameter) as raised:
        call()
    assert raised.value.code == CoreCode.INVALID_ARGUMENT


def test_validate_signal_does_not_copy_complex_vector():
    assert validate_signal(SAMPLES, "samples") is SAMPLES


@pytest.mark.parametrize("name", metrics.__all__)
def test_public_name_resolves(name):
    assert getattr(metrics, name).__name__ == name


def test_package_docstring_example_runs():
    assert doctest.testmod(metrics) == (0, 6)
