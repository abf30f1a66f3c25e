import pytest

from labdpd_sim.devices.rohde_schwarz.wv_parser import parse_wv
from labdpd_sim.scpi.errors import ScpiError

# The samples are (32767, 0) and (0, -32767), so the checksum is 0xA50F74FF ^ 0x00007FFF ^ 0x80010000 = 0x250E0B00.
WAVEFORM_TAG = b"{WAVEFORM-9:#\xff\x7f\0\0\0\0\x01\x80}"
CHECKSUM = b"%d" % 0x250E0B00
FILE = b"{TYPE: SMU-WV," + CHECKSUM + b"}{CLOCK:1e6}{SAMPLES:2}{LEVEL OFFS:3,1}" + WAVEFORM_TAG


@pytest.mark.parametrize("checksum", [CHECKSUM, b"0", b"none"])
def test_parse_wv_reads_samples_and_tags(checksum):
    file = parse_wv(FILE.replace(CHECKSUM, checksum))
    assert file.samples.tolist() == [1, -1j]
    assert (file.clock_hz, file.rms_offset_db, file.peak_offset_db) == (1e6, 3, 1)


def test_parse_wv_ignores_data_beyond_samples_tag():
    assert parse_wv(FILE.replace(b"SAMPLES:2", b"SAMPLES:1")).samples.tolist() == [1]


@pytest.mark.parametrize(
    ("original", "replacement", "expected"),
    [
        (b"{TYPE", b"{COMMENT:a}{TYPE", -250),
        (b"SMU-WV", b"SMU-MWV", -250),
        (CHECKSUM, b"1", -250),
        (WAVEFORM_TAG, b"", -250),
        (WAVEFORM_TAG, b"{WAVEFORM-6:#abcde}", -250),
        (b"WAVEFORM-9", b"WAVEFORM-8", -250),
        (b"{CLOCK:1e6}", b"", -250),
        (b"1e6", b"nan", -250),
        (b"1e6", b"101e6", -222),
        (b"3,1", b"3", -250),
        (b"3,1", b"101,1", -222),
        (b"SAMPLES:2", b"SAMPLES:3", -250),
    ],
)
def test_parse_wv_rejects_invalid_file(original, replacement, expected):
    with pytest.raises(ScpiError) as error:
        parse_wv(FILE.replace(original, replacement))
    assert error.value.code == expected
