from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from labdpd import analyze_recordings, fit_recordings
from labdpd.metrics.codes import MetricsCode
from labdpd.offline.analyze import QamAnalysisResult
from labdpd.offline.codes import OfflineCode
from labdpd.report.recording_report import write_analysis_report, write_fit_report, write_qam_report
from tests.report.support import ParsedPage, list_plot_names

SIGNAL_PLOT_NAMES = {"spectra", "am-am-pm", "ccdf"}


@pytest.fixture
def recording_paths(generate_noise, tmp_path):
    """Return a white input, which leaves no adjacent channel, and its compressed output."""
    x = 0.3 * generate_noise(4000)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", x * (1 - 0.1 * np.abs(x) ** 2) + 1e-3 * generate_noise(4000))
    return tmp_path / "x.npy", tmp_path / "y.npy"


@pytest.mark.parametrize("role", ["pa", "dpd"])
def test_fit_report_writes_signal_and_model_plots(role, recording_paths, tmp_path):
    result = fit_recordings(*recording_paths, role=role, sample_rate_hz=1e6, max_coefficients=3)
    write_fit_report(tmp_path / "fit.html", result)
    assert list_plot_names(tmp_path / "fit-plots") == SIGNAL_PLOT_NAMES | {"coefficients", "tolerance", "terms"}


def test_analysis_report_shows_diagnostic_codes(recording_paths, tmp_path):
    write_analysis_report(tmp_path / "report.html", analyze_recordings(*recording_paths, sample_rate_hz=1e6))
    assert ParsedPage(tmp_path / "report.html").texts["code"] == [
        MetricsCode.BAND_NOT_OBSERVED,
        OfflineCode.NMSE_BAND_LIMITED,
    ]


def test_analysis_report_shows_file_names_as_text(recording_paths, tmp_path):
    result = analyze_recordings(*recording_paths, sample_rate_hz=1e6)
    recordings = replace(result.recordings, input_path=Path("<b>&amp;.npy"))
    write_analysis_report(tmp_path / "report.html", replace(result, recordings=recordings))
    assert ParsedPage(tmp_path / "report.html").texts["h1"] == ["<b>&amp;.npy and y.npy"]


def test_qam_report_writes_constellation(tmp_path):
    result = QamAnalysisResult(
        path=Path("qam.npy"),
        order=4,
        evm_percent=5.0,
        symbol_rate_hz=10e6,
        frequency_offset_hz=0.0,
        symbols=np.exp(0.25j * np.pi * np.array([1, 3, 5, 7])),
    )
    write_qam_report(tmp_path / "report.html", result)
    assert list_plot_names(tmp_path / "plots") == {"constellation"}
