import pytest

import labdpd
from labdpd.core.codes import CoreCode
from tests.offline.nr_captures import modulate_test_model, record

CAPTURE = ("analyze", "capture.iq.tar", "--bandwidth", "5MHz")


@pytest.fixture
def _write_capture(tmp_path):
    samples = record(modulate_test_model(), 1e-3, 1e-3, 25e6, frequency_hz=-8e6, noise_density=1e-10)
    labdpd.write(tmp_path / "capture.iq.tar", labdpd.Waveform(samples, 25e6))


@pytest.mark.usefixtures("_write_capture")
def test_analyze_demodulates_one_recording_and_writes_report(run_cli, tmp_path):
    options = ("--test-model", "tm3.1a", "--carrier-offsets", "-8MHz", "--subcarrier-spacing", "30kHz")
    output = run_cli(*CAPTURE, *options, "--report", "report.html", "--json").json
    assert output["evm_percent"] == pytest.approx(2, abs=0.1)
    assert (output["carriers"][0]["offset_hz"], output["acpr_lower_dbc"]) == (-8e6, None)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"Power {output['power_dbm']:.2f} dBm, ACPR not observed, EVM {output['evm_percent']:.2f} %" in report
    assert "Constellation" in report


@pytest.mark.parametrize("options", ["--qam 4 --test-model tm1.1", "--output-rate 1MHz", "--duplex tdd"])
def test_analyze_rejects_option_of_other_form(options, run_cli):
    assert run_cli(*CAPTURE, *options.split(), "--json", status=2).json["error_code"] == CoreCode.USAGE_ERROR
