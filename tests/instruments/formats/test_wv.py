import functools
import math
import operator
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labdpd_instruments.formats import wv

MANUAL_SEED = 0xA50F74FF
TYPE_TAG = b"{TYPE: SMU-WV,0}"
CLOCK_TAG = b"{CLOCK:1e+008}"
SAMPLE_BYTES = struct.pack("<4h", 1, 2, 0x7D7B, -1)  # the third value is the bytes "{}"
WAVEFORM_TAG = b"{WAVEFORM-9:#" + SAMPLE_BYTES + b"}"

# Each component is at most 23169, so that no magnitude exceeds full scale.
code_arrays = arrays(np.int16, st.tuples(st.integers(1, 64), st.just(2)), elements=st.integers(-23169, 23169)).filter(
    np.any
)


def verify_checksum(type_value, sample_bytes=SAMPLE_BYTES, block_count=1):
    data = b"{TYPE: %s}%s{WAVEFORM-%d:#%s}" % (type_value.encode(), CLOCK_TAG, len(sample_bytes) + 1, sample_bytes)
    return wv.checksum_matches(wv.parse(data), np.array_split(np.frombuffer(sample_bytes, "<u4"), block_count))


def test_encode_matches_known_file():
    assert wv.encode(np.array([1, -1j, 0, 0]), 92.16e6, comment="test") == (
        b"{TYPE: SMU-WV,0}{COMMENT:test}{CLOCK:92160000}{LEVEL OFFS:3.010300,0.000000}{SAMPLES:4}{WAVEFORM-17:#"
        + struct.pack("<8h", 32767, 0, 0, -32767, 0, 0, 0, 0)
        + b"}"
    )


def test_encode_writes_level_offsets_relative_to_full_scale():
    tags = wv.parse(wv.encode(np.array([1j, 0, 0, 0]), 1e6, full_scale=10)).tags
    assert [float(text) for text in tags["LEVEL OFFS"].split(",")] == pytest.approx([26.02, 20], abs=0.01)


def test_encode_replaces_invalid_comment_characters():
    assert wv.parse(wv.encode(np.array([1j]), 1e6, comment="a}{b\n\u00b5")).tags["COMMENT"] == "a??b??"


@pytest.mark.parametrize(("samples", "full_scale"), [([], None), ([0, 0], None), ([1e-9], 1), ([math.nan], None)])
def test_encode_rejects_waveform_with_undefined_level(samples, full_scale):
    with pytest.raises(ValueError):  # noqa: PT011
        wv.encode(np.array(samples, complex), 1e6, full_scale=full_scale)


@pytest.mark.parametrize("clock_hz", [0, -1, math.inf, math.nan])
def test_encode_rejects_invalid_clock(clock_hz):
    with pytest.raises(ValueError, match="clock_hz"):
        wv.encode(np.array([1j]), clock_hz)


@settings(derandomize=True, deadline=None)
@given(code_arrays, st.floats(400, 1e10), st.text())
def test_decode_inverts_encode(codes, clock_hz, comment):
    samples = (codes / 32767).view(complex).ravel()
    decoded, layout = wv.decode(wv.encode(samples, clock_hz, full_scale=1, comment=comment))
    np.testing.assert_array_equal(decoded, samples)
    assert layout.clock_hz == pytest.approx(clock_hz, rel=1e-14)


@settings(derandomize=True, deadline=None)
@given(code_arrays, st.integers(1, 8))
def test_encode_blocks_is_independent_of_block_split(codes, block_count):
    split_file = b"".join(wv.encode_blocks(lambda: np.array_split(codes, block_count), 1e6))
    assert split_file == b"".join(wv.encode_blocks(lambda: [codes], 1e6))


@pytest.mark.parametrize(
    "data",
    [
        TYPE_TAG + CLOCK_TAG + WAVEFORM_TAG,
        b"\r\n" + TYPE_TAG + b"\n{CLOCK: 100000000.0}\n" + WAVEFORM_TAG + b"\n\0\0",
        TYPE_TAG + CLOCK_TAG + b"{WAVEFORM-9: #" + SAMPLE_BYTES + b"}",
        TYPE_TAG + b"{EMPTYTAG-4:# } }" + WAVEFORM_TAG + CLOCK_TAG,
        TYPE_TAG + CLOCK_TAG + b"{SAMPLES:2}{WAVEFORM-25:#" + SAMPLE_BYTES + bytes(16) + b"}",
    ],
    ids=["minimal", "whitespace", "space_before_hash", "other_binary_tag", "padded_samples"],
)
def test_decode_accepts_format_variants(data):
    samples, layout = wv.decode(data)
    assert samples * 32767 == pytest.approx([1 + 2j, 0x7D7B - 1j])
    assert layout.clock_hz == 100e6


@pytest.mark.parametrize(
    ("data", "expected_token"),
    [
        (CLOCK_TAG + TYPE_TAG + WAVEFORM_TAG, "TYPE"),
        (b"{TYPE: SMU-MWV,0}" + CLOCK_TAG + WAVEFORM_TAG, "MWV"),
        (TYPE_TAG + CLOCK_TAG + b"{WWAVEFORM-2:#a}", "WWAVEFORM"),
        (TYPE_TAG + CLOCK_TAG, "WAVEFORM"),
        (TYPE_TAG + CLOCK_TAG + WAVEFORM_TAG * 2, "WAVEFORM"),
        (TYPE_TAG + CLOCK_TAG + b"{WAVEFORM-0:#}", "WAVEFORM"),
        (TYPE_TAG + CLOCK_TAG + b"{WAVEFORM-4:#abc}", "WAVEFORM"),
        (TYPE_TAG + WAVEFORM_TAG, "CLOCK"),
        (TYPE_TAG + b"{CLOCK:fast}" + WAVEFORM_TAG, "fast"),
        (TYPE_TAG + b"{CLOCK:-5}" + WAVEFORM_TAG, "-5"),
        (TYPE_TAG + CLOCK_TAG + b"{SAMPLES:3}" + WAVEFORM_TAG, "SAMPLES"),
        (TYPE_TAG + CLOCK_TAG + b"{SAMPLES:1.5}" + WAVEFORM_TAG, "SAMPLES"),
        (TYPE_TAG + CLOCK_TAG + b"{SAMPLES:1}{WAVEFORM-25:#" + bytes(24) + b"}", "SAMPLES"),
        (TYPE_TAG + b"garbage", str(len(TYPE_TAG))),
        pytest.param(TYPE_TAG + b"{A:1}" * wv.MAX_TAGS, str(wv.MAX_TAGS), id="too_many_tags"),
    ],
)
def test_parse_rejects_invalid_file(data, expected_token):
    with pytest.raises(ValueError, match=expected_token):
        wv.parse(data)


def test_parse_rejects_every_truncation():
    data = TYPE_TAG + CLOCK_TAG + WAVEFORM_TAG
    for length in range(len(data)):
        with pytest.raises(ValueError):  # noqa: PT011
            wv.parse(data[:length])


@pytest.mark.parametrize("seed", [MANUAL_SEED, MANUAL_SEED + 1])
def test_checksum_matches_with_either_seed(seed):
    assert verify_checksum(f"SMU-WV, {seed ^ 0x00020001 ^ 0xFFFF7D7B}")


@pytest.mark.parametrize("type_value", ["SMU-WV", "SMU-WV,0", "SMU-WV,none"])
def test_checksum_matches_when_verification_is_disabled(type_value):
    assert verify_checksum(type_value)


@settings(derandomize=True, deadline=None)
@given(code_arrays, st.integers(1, 4), st.data())
def test_checksum_detects_single_bit_error(codes, block_count, data):
    sample_bytes = bytearray(codes.astype("<i2").tobytes())
    checksum = functools.reduce(operator.xor, struct.unpack(f"<{len(codes)}I", sample_bytes), MANUAL_SEED)
    assert verify_checksum(f"SMU-WV,{checksum}", sample_bytes, block_count)
    sample_bytes[data.draw(st.integers(0, len(sample_bytes) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    assert not verify_checksum(f"SMU-WV,{checksum}", sample_bytes, block_count)
