import pytest

from labdpd.config.issues import SetupError
from labdpd.config.loader import load_setup
from labdpd.config.schema.measurement import LimitSettings
from labdpd.config.sweep import expand_sweep
from labdpd.metrics.codes import MetricsCode
from labdpd.results.limit_presets import get_evm_limit_percent, get_leakage_limit


@pytest.mark.parametrize(
    ("preset", "modulation", "carrier_hz", "expected_percent"),
    [
        ("nr-wide-area-a", "qpsk", 2e9, 17.5),
        ("nr-wide-area-b", "256qam", 2e9, 3.5),
        ("nr-wide-area-a", "1024qam", 4.2e9, 2.5),
        ("nr-wide-area-a", "1024qam", 4.9e9, 2.8),
        ("nr-wide-area-a", None, 2e9, 2.5),
        ("wifi-ax", "64qam", 5e9, 4.467),
        ("wifi-ax", None, 5e9, 1.778),
        (None, "64qam", 2e9, None),
    ],
)
def test_evm_limit_follows_modulation(preset, modulation, carrier_hz, expected_percent):
    assert get_evm_limit_percent(LimitSettings(preset=preset), modulation, carrier_hz) == expected_percent


@pytest.mark.parametrize(
    ("limits", "carrier_dbm", "expected_dbc"),
    [
        ({"preset": "nr-wide-area-a"}, 46, (-45, -45)),
        ({"preset": "nr-wide-area-a"}, 30, (-33, -33)),
        ({"preset": "nr-wide-area-b"}, 30, (-35, -35)),
        ({"preset": "nr-wide-area-b", "acpr2": "-60 dBc"}, 30, (-35, -60)),
    ],
)
def test_leakage_limit_is_looser_of_relative_and_absolute(limits, carrier_dbm, expected_dbc):
    settings = LimitSettings.model_validate(limits)

    limits_dbc = [get_leakage_limit(settings, order).compute_limit_dbc(10e6, carrier_dbm) for order in (1, 2)]

    assert limits_dbc == pytest.approx(expected_dbc)


def test_wifi_preset_has_no_leakage_limit():
    assert get_leakage_limit(LimitSettings(preset="wifi-ax")) is None


@pytest.mark.parametrize(
    "overrides",
    [
        {"limits.preset": "wifi-ax", "signal.bandwidth": "10 MHz"},
        {"limits.preset": "nr-wide-area-a", "carrier": "6.5 GHz"},
        {"limits.preset": "nr-wide-area-a", "signal.standard": "cw"},
    ],
)
def test_setup_rejects_preset_that_cannot_apply(overrides):
    with pytest.raises(SetupError) as error:
        load_setup("classj", overrides)

    assert [(issue.key, issue.code) for issue in error.value.issues] == [
        ("limits.preset", MetricsCode.MASK_NOT_APPLICABLE)
    ]


def test_sweep_rejects_point_to_which_preset_cannot_apply():
    overrides = {"limits.preset": "wifi-ax", "sweep": {"signal.bandwidth": ["20 MHz", "10 MHz"]}}

    _, issues = expand_sweep(load_setup("classj", overrides).setup)

    assert [issue.code for issue in issues] == [MetricsCode.MASK_NOT_APPLICABLE]
