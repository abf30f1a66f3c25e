import pytest

from labdpd_instruments.codes import InstrumentCode


@pytest.mark.parametrize(
    ("waveform_length", "capture_length", "expected"),
    [(None, None, None), (9000, None, 9000), (None, 9000, 4500), (4000, 9000, 4000), (5000, 9000, 4500)],
)
def test_max_period_length_is_lowest_stated_limit(waveform_length, capture_length, expected, fake):
    fake.generator.max_waveform_length, fake.analyzer.max_capture_length = waveform_length, capture_length
    assert fake.instruments.max_period_length == expected


def test_connect_all_continues_after_failure(fake):
    fake.inject_failure("generator")
    assert [failure.code for failure in fake.instruments.connect_all()] == [InstrumentCode.LINK_ERROR]
    assert list(fake.instruments.identities) == ["analyzer", "supply"]


def test_ensure_connected_identifies_once_per_connection(fake):
    fake.instruments.ensure_connected("supply")
    fake.instruments.ensure_connected("supply")
    assert len(fake.commands) == 1
    fake.instruments.close()
    fake.instruments.ensure_connected("supply")
    assert len(fake.commands) == 2
