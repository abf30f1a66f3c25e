import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.safety.validation import (
    raise_if_invalid,
    validate_bias,
    validate_peak_drive,
    validate_rf_path,
)
from labdpd.config.issues import SetupError
from tests.support.fake_instruments import MANUAL_BIAS_OVERRIDES, TUNING


def summarize_issues(issues):
    return [(issue.key, issue.code) for issue in issues]


def validate_path(fake):
    return summarize_issues(validate_rf_path(fake.setup.bench, fake.setup.amplifier, fake.instruments, TUNING))


@pytest.mark.parametrize(
    ("overrides", "expected_keys"),
    [
        ({}, []),
        (MANUAL_BIAS_OVERRIDES, []),
        ({"amplifier.drain.channel": 3}, ["amplifier.drain.channel"]),
        ({"amplifier.drain.voltage": "48 V"}, ["amplifier.drain.voltage"]),
        ({"amplifier.drain.current_limit": "11 A"}, ["amplifier.drain.current_limit"]),
        ({"amplifier.drain.current_limit": "6 A"}, ["amplifier.drain.current_limit"]),
        ({"amplifier.gate.reversed": False}, ["amplifier.gate.pinch_off"]),
    ],
    ids=str,
)
def test_validate_bias_names_keys_that_exceed_channel_rating(overrides, expected_keys, create_fake_bench):
    issues = validate_bias(create_fake_bench(overrides).rails)
    assert summarize_issues(issues) == [(key, BenchCode.SUPPLY_RATING_EXCEEDED) for key in expected_keys]


@pytest.mark.parametrize("relative_bandwidth", [0.0, 0.6])
def test_validate_rf_path_rejects_narrow_generator(relative_bandwidth, fake):
    fake.generator.relative_bandwidth = relative_bandwidth
    assert validate_path(fake) == [("signal.sample_rate", BenchCode.GENERATOR_BANDWIDTH_TOO_LOW)]


def test_validate_rf_path_requires_10_db_below_analyzer_damage_level(create_fake_bench):
    assert validate_path(create_fake_bench({"bench.output_loss": "25 dB"})) == []
    assert validate_path(create_fake_bench({"bench.output_loss": "24.9 dB"})) == [
        ("amplifier.saturated_power", BenchCode.ANALYZER_DAMAGE_MARGIN)
    ]


def test_validate_rf_path_uses_lowest_loss_in_band(create_fake_bench, tmp_path):
    path = tmp_path / "output.s2p"
    path.write_text("# MHz S DB R 50\n830 -30 0 -22 0 -90 0 -30 0\n870 -30 0 -32 0 -90 0 -30 0\n")
    assert validate_path(create_fake_bench({"bench.output_loss": path})) == [
        ("amplifier.saturated_power", BenchCode.ANALYZER_DAMAGE_MARGIN)
    ]


@pytest.mark.parametrize("key", ["bench.input_loss", "bench.output_loss"])
def test_validate_rf_path_rejects_file_that_does_not_cover_band(key, create_fake_bench, tmp_path):
    path = tmp_path / "path.s2p"
    path.write_text("# MHz S DB R 50\n100 -30 0 -40 0 -90 0 -30 0\n200 -30 0 -40 0 -90 0 -30 0\n")
    assert validate_path(create_fake_bench({key: path})) == [(key, BenchCode.INVALID_PATH_LOSS)]


def test_validate_rf_path_rejects_narrow_analyzer(fake):
    fake.instruments.connect_all()
    assert validate_path(fake) == []
    fake.analyzer.relative_bandwidth = 0.6
    assert validate_path(fake) == [("bench.analyzer", BenchCode.ANALYZER_BANDWIDTH_TOO_LOW)]


def test_validate_peak_drive_rejects_only_peaks_beyond_gain_tolerance(fake):
    assert validate_peak_drive(fake.setup.amplifier, papr_db=26.0) == []
    issues = validate_peak_drive(fake.setup.amplifier, papr_db=26.1)
    assert summarize_issues(issues) == [("amplifier.output_power", BenchCode.DRIVE_INSUFFICIENT)]
    with pytest.raises(SetupError) as raised:
        raise_if_invalid(issues)
    assert raised.value.issues == issues
