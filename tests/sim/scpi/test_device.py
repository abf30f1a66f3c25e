import pytest

from labdpd_sim.scpi.device import ERROR_QUEUE_LENGTH


@pytest.mark.parametrize("role", ["generator", "analyzer", "supply"])
@pytest.mark.parametrize("message", ["NO:SUCH 1", "*IDN", "*RST?"])
def test_device_rejects_undefined_header(bench, role, message):
    assert getattr(bench, role).try_command(message) == -113


def test_device_joins_responses_and_omits_failed_query(bench):
    assert bench.generator.query("FREQ 1.2GHz;FREQ?;NONE?;POW?") == "1200000000;-30"


def test_error_entry_has_standard_text_and_header(bench):
    bench.supply.write('NO"NE')
    assert bench.supply.query("SYST:ERR?") == '-113,"Undefined header;NO\'NE"'


def test_error_queue_ends_with_overflow_when_full(bench):
    bench.supply.write(";".join(["NONE"] * 40))
    codes = [bench.supply.read_error_code() for _ in range(ERROR_QUEUE_LENGTH + 1)]
    assert codes == [-113] * (ERROR_QUEUE_LENGTH - 1) + [-350, 0]


@pytest.mark.parametrize(("message", "expected"), [("*OPC", "1;0"), ("VOLT 99", "16;0"), ("NONE", "32;0")])
def test_event_status_is_set_and_cleared_by_reading(bench, message, expected):
    assert bench.supply.query(f"{message};*ESR?;*ESR?") == expected


def test_status_byte_summarizes_error_queue_and_enabled_events(bench):
    assert bench.supply.query("*STB?;NONE;*STB?;*ESE 32;*STB?;*CLS;*STB?") == "0;4;36;0"


def test_setting_query_returns_limits(bench):
    assert bench.supply.query("VOLT? MIN;VOLT? MAX") == "0;32.05"


@pytest.mark.parametrize("message", ["VOLT? 3", "VOLT 3,4", "*IDN? 1"])
def test_device_rejects_extra_parameter(bench, message):
    assert bench.supply.try_command(message) == -108
    assert bench.supply.query("VOLT?") == "0"
