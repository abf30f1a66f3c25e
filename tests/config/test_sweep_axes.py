import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.config.codes import ConfigCode
from labdpd.config.sweep_axes import read_axes

POWER = "amplifier.output_power"


def build_range(start, stop, step):
    return {"from": start, "to": stop, "step": step}


@pytest.mark.parametrize(
    ("key", "specification", "expected"),
    [
        (POWER, ["27 dBm", "1 W", 31], [27, 30, 31]),
        (POWER, "27 dBm", [27]),
        (POWER, build_range("27 dBm", "32 dBm", "2 dB"), [27, 29, 31]),
        (POWER, build_range("31 dBm", "27 dBm", "2 dB"), [31, 29, 27]),
        (POWER, build_range("27 dBm", "27 dBm", "2 dB"), [27]),
        (POWER, build_range("-0.3 dBm", "0.1 dBm", "0.1 dB"), [-0.3, -0.2, -0.1, 0, 0.1]),
        ("carrier", build_range("0.8 GHz", "900 MHz", "50 MHz"), [800e6, 850e6, 900e6]),
        ("dpd.max_coefficients", build_range(20, "60", 20), [20, 40, 60]),
    ],
)
def test_read_axes_returns_values_in_base_unit(key, specification, expected):
    assert read_axes({key: specification}) == ({key: expected}, [])


@settings(derandomize=True, deadline=None)
@given(start_mv=st.integers(-5000, 5000), step_mv=st.integers(1, 500), step_count=st.integers(-30, 30))
def test_read_axes_range_has_exact_decimal_values(start_mv, step_mv, step_count):
    stop_mv = start_mv + step_count * step_mv
    signed_step_mv = step_mv if step_count >= 0 else -step_mv
    key = "amplifier.drain.voltage"
    axes, _ = read_axes({key: build_range(f"{start_mv} mV", f"{stop_mv} mV", f"{step_mv} mV")})
    expected_v = [voltage_mv / 1000 for voltage_mv in range(start_mv, stop_mv + signed_step_mv, signed_step_mv)]
    assert axes[key] == expected_v


@pytest.mark.parametrize(
    ("key", "specification", "code"),
    [
        ("xyz", [1], ConfigCode.UNKNOWN_KEY),
        ("dpd.learning", ["ila"], ConfigCode.KEY_NOT_SWEEPABLE),
        ("signal.modulation", build_range(1, 2, 1), ConfigCode.INVALID_SWEEP_AXIS),
        ("signal.file", ["a.wv", None], ConfigCode.INVALID_VALUE),
        ("signal.file", [["a.wv"]], ConfigCode.INVALID_VALUE),
        ("format", [1], ConfigCode.KEY_NOT_SWEEPABLE),
        (POWER, [], ConfigCode.INVALID_SWEEP_AXIS),
        (POWER, {"from": 1, "to": 2}, ConfigCode.INVALID_SWEEP_AXIS),
        (POWER, build_range(1, 2, 0), ConfigCode.INVALID_SWEEP_AXIS),
        (POWER, build_range(1, 2, "1 dBm"), ConfigCode.INVALID_QUANTITY),
        (POWER, ["27 V"], ConfigCode.INVALID_QUANTITY),
        ("carrier", build_range("800 MHz", "900 MHz", "10 Hz"), ConfigCode.SWEEP_TOO_LARGE),
        ("dpd.iterations", ["2.5"], ConfigCode.INVALID_VALUE),
    ],
)
def test_read_axes_reports_invalid_axis_and_keeps_others(key, specification, code):
    axes, issues = read_axes({key: specification, "signal.seed": [1]})
    assert axes == {"signal.seed": [1]}
    assert [(issue.key, issue.code) for issue in issues] == [(f"sweep.{key}", code)]


@pytest.mark.parametrize("key", ["voltage", "amplifier.drain.votlage"])
def test_read_axes_suggests_dotted_key(key):
    _, (issue,) = read_axes({key: [28]})
    assert "amplifier.drain.voltage" in issue.message


def test_read_axes_rejects_oversized_grid():
    axes, issues = read_axes({"signal.seed": list(range(101)), "dpd.samples": list(range(100))})
    assert axes == {}
    assert [(issue.key, issue.code) for issue in issues] == [("sweep", ConfigCode.SWEEP_TOO_LARGE)]
