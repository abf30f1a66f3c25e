import base64
import re
import shutil
from dataclasses import replace

import pytest

import labdpd
from labdpd.report.run_report import write_run_report
from labdpd.results.codes import ResultCode
from tests.report.support import (
    FIXTURE_DIRECTORY,
    MARKUP_TEXT,
    ParsedPage,
    list_plot_names,
    list_svg_texts,
    load_stored_run,
    replace_manifest,
    replace_setup,
)
from tests.support.setups import FAST_RUN_OVERRIDES

SIGNAL_PLOT_NAMES = {"spectra", "emissions", "am-am-pm", "constellation", "ccdf"}
MODEL_PLOT_NAMES = {"coefficients", "tolerance", "history", "terms"}
SWEEP_PLOT_NAMES = {"sweep-acpr", "sweep-evm", "sweep-nmse", "sweep-drain"}


@pytest.fixture(scope="module")
def run_path(tmp_path_factory):
    overrides = FAST_RUN_OVERRIDES | {"name": MARKUP_TEXT}
    return labdpd.run("classj", simulate=True, out=tmp_path_factory.mktemp("report") / "run", overrides=overrides).path


@pytest.fixture(scope="module")
def comparison_path(tmp_path_factory):
    directories = [FIXTURE_DIRECTORY / name for name in ("finished-run", "interrupted-sweep", "tracking-run")]
    return labdpd.write_report(*directories, out=tmp_path_factory.mktemp("comparison") / "all.html")


@pytest.fixture
def empty_run():
    return replace(load_stored_run("finished-run"), points=[])


def read_report_files(run_path):
    return {path.name: path.read_bytes() for path in [run_path / "report.html", *run_path.glob("plots/*")]}


def test_report_writes_released_plot_files(run_path):
    assert list_plot_names(run_path / "plots") == SIGNAL_PLOT_NAMES | MODEL_PLOT_NAMES


def test_report_embeds_every_plot_file(run_path):
    sources = ParsedPage(run_path / "report.html").attributes["src"]
    images = [base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True) for source in sources]
    assert sorted(images) == sorted(path.read_bytes() for path in run_path.glob("plots/*"))


def test_report_references_no_external_resource(run_path):
    for name, content in read_report_files(run_path).items():
        assert not re.search(rb"""(?:src|href)=["'](?!data:|#)|url\((?!#)|@import""", content), name


def test_report_shows_setup_name_as_text(run_path):
    page = ParsedPage(run_path / "report.html")
    assert page.texts["h1"] == page.texts["title"] == [MARKUP_TEXT]
    assert "script" not in page.tags


def test_report_watermarks_every_plot_of_simulated_run(run_path):
    for path in run_path.glob("plots/*"):
        assert "SIMULATED" in list_svg_texts(path.read_bytes()), path.name


def test_report_is_identical_when_rebuilt_from_captures(run_path, tmp_path):
    copy_path = shutil.copytree(run_path, tmp_path / "copy", ignore=shutil.ignore_patterns("report.html", "plots"))
    labdpd.write_report(copy_path)
    assert read_report_files(copy_path) == read_report_files(run_path)


def test_report_rejects_corrupt_capture(tmp_path):
    run = labdpd.load_run(shutil.copytree(FIXTURE_DIRECTORY / "finished-run", tmp_path / "run"))
    capture_path = run.path / run.result_rows[0].capture_files[0]
    capture_path.write_bytes(b"PK")
    with pytest.raises(labdpd.InputError) as raised:
        write_run_report([run])
    assert raised.value.code == ResultCode.RUN_FILE_CORRUPT
    assert str(capture_path) in str(raised.value)
    assert not (run.path / "report.html").exists()


def test_comparison_shows_status_of_each_run(comparison_path):
    classes = ParsedPage(comparison_path).attributes["class"]
    statuses = [name.removeprefix("summary ") for name in classes if name.startswith("summary ")]
    assert statuses == ["passed", "interrupted", load_stored_run("tracking-run").status]


def test_comparison_writes_plots_of_all_procedures(comparison_path):
    expected_names = SIGNAL_PLOT_NAMES | MODEL_PLOT_NAMES | SWEEP_PLOT_NAMES | {"tracking3"}
    assert list_plot_names(comparison_path.with_name("all-plots")) == expected_names


def test_comparison_numbers_runs_in_legends(comparison_path):
    texts = list_svg_texts((comparison_path.with_name("all-plots") / "spectra.svg").read_bytes())
    assert {"1: DOMP", "2: DOMP", "3: RLS"} <= set(texts)


@pytest.mark.parametrize(
    ("simulated_flags", "expected_watermarks"),
    [([True, True], ["SIMULATED"]), ([True, False], ["PARTLY SIMULATED"]), ([False, False], [])],
)
def test_comparison_watermark_follows_simulated_runs(simulated_flags, expected_watermarks, empty_run, tmp_path):
    runs = [replace_manifest(empty_run, simulated=is_simulated) for is_simulated in simulated_flags]
    page = ParsedPage(write_run_report(runs, tmp_path / "report.html"))
    assert [text for text in page.texts["div"] if text.strip()] == expected_watermarks


def test_report_shows_error_and_code_when_fault_precedes_first_point(empty_run, tmp_path):
    run = replace_manifest(empty_run, status="fault", error=MARKUP_TEXT, error_code="example_code", instruments={})
    page = ParsedPage(write_run_report([replace_setup(run, limits={})], tmp_path / "report.html"))
    assert page.texts["br"] == [f"{MARKUP_TEXT} [example_code]"]
    assert not page.tags & {"img", "table", "script"}
