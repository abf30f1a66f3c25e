from pathlib import Path

import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.loader import load_setup
from labdpd.config.schema.setup import Setup
from labdpd.config.sweep import build_point_setup, expand_sweep, find_nearest_point, format_value

FILE = "signal.file"


def expand_points(name, overrides):
    points, issues = expand_sweep(load_setup(name, overrides).setup)
    assert issues == []
    return points


@pytest.mark.parametrize(
    "text",
    [
        "sweep: {signal.file: [a.wv, lte/b.wv]}",
        "sweep: {signal: {file: [a.wv, lte/b.wv]}}",
        "signal: {file: unused.wv}\nsweep: {signal.file: [a.wv, lte/b.wv]}",
        "signal: {standard: nr, modulation: qpsk, sample_rate: 92.16 MHz}\nsweep: {signal.file: [a.wv, lte/b.wv]}",
    ],
)
def test_swept_files_resolve_against_setup_and_replace_generated_signal(tmp_path, text):
    (tmp_path / "setup.yaml").write_text(f"extends: classj\n{text}\n")
    points = expand_points(tmp_path / "setup.yaml", {})
    assert [point.setup.signal.file for point in points] == [tmp_path / "a.wv", tmp_path / "lte/b.wv"]
    assert [point.label for point in points] == ["file a.wv", "file b.wv"]
    assert {(point.setup.signal.standard, point.setup.signal.sample_rate_hz) for point in points} == {(None, None)}


def test_swept_files_of_override_resolve_against_working_directory_and_keep_its_sample_rate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    points = expand_points("classj", {f"sweep.{FILE}": [Path("a.npy"), "b.npy"], "signal.sample_rate": "30.72 MHz"})
    assert [point.values[FILE] for point in points] == [str(tmp_path / "a.npy"), str(tmp_path / "b.npy")]
    assert points[1].setup.signal.sample_rate_hz == 30.72e6


@pytest.mark.parametrize("overrides", [["signal.file=c.wv"], ["signal.standard=nr", "signal.modulation=qpsk"]])
def test_override_of_signal_source_ends_inherited_file_sweep(tmp_path, overrides):
    (tmp_path / "setup.yaml").write_text("extends: classj\nsweep: {signal.file: [a.wv, b.wv]}\n")
    assert load_setup(tmp_path / "setup.yaml", overrides).setup.sweep == {}


def test_swept_test_models_are_normalized_and_survive_storage():
    setup = load_setup("classj", ["sweep.signal.test_model=[1.1, NR-FR1-TM3.1a]"]).setup
    points, _ = expand_sweep(Setup.model_validate(setup.to_document()))
    assert [point.label for point in points] == ["test_model tm1.1", "test_model tm3.1a"]
    assert build_point_setup(setup, points[1].values).signal.test_model == "tm3.1a"


@pytest.mark.parametrize(
    ("overrides", "expected_s"), [({}, [0.5e-3, 5e-3]), ({"signal.duration": "10 ms"}, [0.01] * 2)]
)
def test_swept_duplex_uses_default_duration_of_each_mode(overrides, expected_s):
    points = expand_points("classj", {"sweep.signal.duplex": ["FDD", "tdd"]} | overrides)
    assert [point.setup.signal.duration_s for point in points] == expected_s


def test_invalid_choice_is_reported_at_its_axis():
    points, (issue,) = expand_sweep(load_setup("classj", {"sweep.signal.modulation": ["QPSK", "32qam"]}).setup)
    assert [point.values for point in points] == [{"signal.modulation": "qpsk"}]
    assert issue.key == "sweep.signal.modulation"


def test_swept_choice_that_does_not_apply_to_source_is_reported():
    overrides = {"signal.test_model": "tm3.1", "sweep.signal.modulation": ["qpsk"]}
    _, (issue,) = expand_sweep(load_setup("classj", overrides).setup)
    assert (issue.key, issue.code) == ("sweep.signal.modulation", ConfigCode.CONFLICTING_KEYS)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/x/lte/a.wv", "/x/nr/a.wv", "/x/nr/b.wv"], ["lte/a.wv", "nr/a.wv", "b.wv"]),
        ([r"C:\x\a.wv", r"D:\x\a.wv", r"C:\x\b.wv"], [r"C:\x\a.wv", r"D:\x\a.wv", "b.wv"]),
    ],
)
def test_format_value_distinguishes_files_of_one_name(paths, expected):
    assert [format_value(FILE, path, {FILE: paths}) for path in paths] == expected


def test_find_nearest_point_ignores_order_of_categories():
    axes = {"signal.modulation": ["qpsk", "16qam", "64qam", "256qam"], "signal.seed": [1, 2, 3]}
    points = expand_points("classj", {"sweep": axes})
    assert find_nearest_point(points[11], [points[2], points[9]]) is points[2]
