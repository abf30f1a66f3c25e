import re

import numpy as np
import pytest

import labdpd
from labdpd.formats.codes import FormatCode
from tests.formats.support import SAMPLES, WAVEFORM, raises_code


def write_wv(path, type_tag):
    samples = np.array([32767, 0, 0, -32767], "<i2").tobytes()
    path.write_bytes(b"{TYPE: %s}{CLOCK:1e6}{WAVEFORM-9:#%s}" % (type_tag.encode(), samples))
    return path


def test_write_wv_stores_rms_and_peak_offsets(tmp_path):
    labdpd.write(tmp_path / "a.wv", WAVEFORM, full_scale=2)
    offsets_db = re.search(rb"\{LEVEL OFFS:(.*?),(.*?)\}", (tmp_path / "a.wv").read_bytes()).groups()
    levels = np.array([np.sqrt(np.mean(np.abs(SAMPLES) ** 2)), np.abs(SAMPLES).max()])
    assert list(map(float, offsets_db)) == pytest.approx(20 * np.log10(2 / levels), abs=0.001)


@pytest.mark.parametrize(("checksum", "warning_count"), [(0xA50F74FF ^ 0x00007FFF ^ 0x80010000, 0), (12345, 1)])
def test_read_wv_warns_only_on_checksum_mismatch(checksum, warning_count, tmp_path, caplog):
    waveform = labdpd.read(write_wv(tmp_path / "a.wv", f"SMU-WV,{checksum}"))
    assert waveform.samples.tolist() == [1, -1j]
    assert [record.levelname for record in caplog.records] == ["WARNING"] * warning_count


def test_read_wv_rejects_multi_segment_file(tmp_path):
    with raises_code(FormatCode.INVALID_WV_FILE):
        labdpd.read(write_wv(tmp_path / "a.wv", "SMU-MWV,0"))
