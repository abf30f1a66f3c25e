"""What the B models add to the sequences of `test_n9030a.py`."""

import numpy as np
import pytest

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.keysight import x_series
from labdpd_instruments.drivers.keysight.x_series import N9020b, N9030b, N9040b
from labdpd_instruments.interfaces import Passband
from tests.instruments.drivers.test_n9030a import (
    TUNE_CARRIER,
    expect_acquisition,
    expect_mean_power,
    expect_sample_rate,
    expect_setting,
)
from tests.instruments.scripted_server import (
    NO_ERROR,
    OPERATION_COMPLETE,
    encode_block,
    expect_accepted,
    expect_connection,
    expect_unsupported_query,
    raises_code,
)

FAST_CAPTURE_LENGTH = 1500


def format_identity(driver):
    return f"Keysight Technologies,{driver.__name__.upper()},MY12345678,A.33.03"


def expect_fast_acquisition(block_lengths=(1024, 1024), integrity_status=0):
    return [
        "INIT:FCAP", OPERATION_COMPLETE, NO_ERROR,
        *(("FETC:FCAP?", encode_block([0.1, index] * length, "<f4")) for index, length in enumerate(block_lengths)),
        ("STAT:QUES:INT:COND?", str(integrity_status)), NO_ERROR,
    ]  # fmt: skip


@pytest.fixture
def start_analyzer(start_script):
    def start(driver, options, *steps):
        analyzer, _ = start_script(driver, [*expect_connection(format_identity(driver)), ("*OPT?", options), *steps])
        analyzer.connect()
        return analyzer

    return start


@pytest.fixture
def start_fast_capture(start_analyzer, monkeypatch):
    """Return a function that starts an analyzer which reports RMS volts, and shortens the blocks to 1024 samples."""
    monkeypatch.setattr(x_series, "MAX_WAVEFORM_CAPTURE_LENGTH", 1000)

    def start(*steps):
        analyzer = start_analyzer(
            N9020b, "B1X", *TUNE_CARRIER, *expect_sample_rate(),
            *expect_accepted("WAV:SWE:TIME 1.002e-05"), *expect_acquisition([0.1, 0] * 1003), expect_mean_power(-6.99),
            *expect_accepted("FCAP:BLOC 131072"), ("FCAP:BLOC?", "1024"), *expect_setting("FCAP:LENG", 2048),
            *steps,
        )  # fmt: skip
        analyzer.tune(850e6, 80e6)
        return analyzer

    return start


@pytest.mark.parametrize(
    ("driver", "options", "expected_hz"),
    [(N9020b, "B1A", 125e6), (N9030b, "B40,N9030B-B2X", 255e6), (N9030b, "B5X,H1G", 510e6), (N9040b, "B5X,H1G", 1e9)],
)
def test_bandwidth_depends_on_model_and_options(driver, options, expected_hz, start_analyzer):
    assert start_analyzer(driver, options).bandwidth_hz(2e9) == expected_hz


@pytest.mark.parametrize(
    ("rate_hz", "readback_steps", "expected_hz"),
    [
        (300e6, [("WAV:DIF:BAND?", "2.55E8")], 255e6),
        (300e6, [("WAV:DIF:BAND?", "2.4E8")], 240e6),
        (300e6, expect_unsupported_query("WAV:DIF:BAND?", format_identity(N9030b)), 240e6),
        (318.75e6, [("WAV:DIF:BAND?", "2.55E8")], 255e6),
    ],
)
def test_tune_measures_rate_and_bandwidth_of_wide_option(rate_hz, readback_steps, expected_hz, start_analyzer):
    analyzer = start_analyzer(
        N9030b, "B2X", *TUNE_CARRIER,
        *expect_accepted("WAV:DIF:BAND 255000000", "WAV:SRAT 300000000", "WAV:SWE:TIME 3.34e-06", "FORM REAL,64"),
        "INIT:IMM", OPERATION_COMPLETE, NO_ERROR,
        ("FETC:WAV1?", encode_block([1 / rate_hz, 0, 0, 0, 0, 0, 0], "<f8")),
        *expect_accepted("FORM REAL,32"), *readback_steps,
    )  # fmt: skip
    assert analyzer.tune(850e6, 491.52e6) == Passband(pytest.approx(rate_hz), pytest.approx(expected_hz))


@pytest.mark.parametrize(
    "failed_steps", [[], expect_fast_acquisition(integrity_status=4096), expect_fast_acquisition((1024, 10))]
)
def test_fast_capture_joins_blocks_of_complete_acquisition(failed_steps, start_fast_capture):
    capture = start_fast_capture(*failed_steps, *expect_fast_acquisition()).capture(FAST_CAPTURE_LENGTH)
    expected_v = 0.1 + 1j * (np.arange(FAST_CAPTURE_LENGTH) >= 1024)
    assert capture.samples == pytest.approx(20**0.5 * expected_v)
    assert not capture.overloaded


def test_fast_capture_reports_overload(start_fast_capture):
    assert start_fast_capture(*expect_fast_acquisition(integrity_status=16)).capture(FAST_CAPTURE_LENGTH).overloaded


def test_long_capture_requires_fast_capture_option(start_analyzer):
    analyzer = start_analyzer(N9020b, "B85", *TUNE_CARRIER, *expect_sample_rate())
    analyzer.tune(850e6, 80e6)
    with raises_code(InstrumentCode.ANALYZER_CAPTURE_TOO_LONG):
        analyzer.capture(4_000_000)
