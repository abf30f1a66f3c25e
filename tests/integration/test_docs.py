"""The manual's examples run, its links resolve, and its reference pages match the code.

Every `sh` and `python` block of a page is executed. A `text` block that shares a page with `sh` blocks in
`PAGES_WITH_OUTPUT` is an excerpt of their output.
"""

import dataclasses
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import labdpd
from docs import generate
from labdpd.cli.exit_codes import ExitCode
from labdpd.cli.main import COMMANDS
from labdpd.core.events import Event
from labdpd.results.records import DriftCheck, HardwareStateRecord, IterationRecord, SpreadRecord
from labdpd.results.summary import build_result_document
from labdpd_instruments.registry import ANALYZERS, GENERATORS, SUPPLIES, find_supply_driver

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGE_NAMES = sorted(path.relative_to(DOCS).as_posix() for path in DOCS.rglob("*.md"))
ALL_PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(DOCS / name for name in PAGE_NAMES)]
PAGES_WITH_OUTPUT = ["tutorial.md", "characterization.md", "sweeps.md", "tracking.md"]
PYTHON_PAGES = ["adaptive-filters.md", "custom-algorithm.md", "emissions.md", "python.md", "simulator.md"]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

for_each_page = pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def read_page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def read_prose(name):
    return CODE_BLOCK.sub("", read_page(name))


def read_code(name, language):
    return "".join(code for block_language, code in CODE_BLOCK.findall(read_page(name)) if block_language == language)


def find_code_spans(name):
    return set(re.findall(r"`([^`]+)`", read_prose(name)))


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_commands(name, run_cli):
    """Run the page's commands, each of which must exit with 0, and return their output."""
    results = [run_cli(*shlex.split(line)[1:]) for line in read_code(name, "sh").splitlines()]
    return "".join(result.stderr + result.stdout for result in results)


def mask_numbers(text):
    """Return the lines without values and column widths, whose last digits depend on the BLAS library."""
    return {" ".join(re.sub(r"[-+]?\d[\d.]*\*?|─+", "#", line).split()) for line in text.splitlines()} - {""}


def list_navigation_pages(entry):
    if isinstance(entry, str):
        return [entry]
    children = entry.values() if isinstance(entry, dict) else entry
    return [page for child in children for page in list_navigation_pages(child)]


@pytest.mark.slow
@pytest.mark.parametrize("name", PAGES_WITH_OUTPUT)
def test_commands_print_documented_output(name, run_cli):
    output = run_commands(name, run_cli)
    assert mask_numbers(read_code(name, "text")) - mask_numbers(output) == set()


@pytest.mark.slow
def test_ci_command_writes_junit_file(run_cli, tmp_path, no_report):
    run_commands("ci.md", run_cli)
    assert (tmp_path / "junit.xml").exists()


def test_ci_example_test_passes(start_simulated_bench, no_report):
    namespace = {}
    exec(read_code("ci.md", "python"), namespace)
    (example_test,) = (value for name, value in namespace.items() if name.startswith("test_"))
    example_test(start_simulated_bench)


@pytest.mark.slow
def test_recordings_commands_write_waveform_and_tables(run_cli, data_directory, tmp_path):
    for name in ("train_input.csv", "train_output.csv", "test_input.csv"):
        shutil.copy(data_directory / "opendpd/APA_200MHz" / name, tmp_path)
    run_commands("recordings.md", run_cli)
    assert labdpd.read(tmp_path / "predistorted.wv").sample_rate_hz == 983.04e6
    assert (tmp_path / "fpga/tables/000.coe").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", PYTHON_PAGES)
def test_python_examples_pass_their_assertions(name, tmp_path, monkeypatch, no_report):
    monkeypatch.chdir(tmp_path)
    exec(compile(read_code(name, "python"), name, "exec"), {})


def test_entry_point_example_registers_driver(tmp_path, monkeypatch):
    ((group, entries),) = tomllib.loads(read_code("drivers.md", "toml"))["project"]["entry-points"].items()
    ((model, reference),) = entries.items()
    for directory_name in ("my_package", "my_package-1.dist-info"):
        (tmp_path / directory_name).mkdir()
    shutil.copy(ROOT / "examples/my_supply.py", tmp_path / "my_package/supply.py")
    (tmp_path / "my_package-1.dist-info/entry_points.txt").write_text(f"[{group}]\n{model} = {reference}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert find_supply_driver(model).__name__ == "MySupply"


@pytest.mark.parametrize(
    ("language", "expected_names"),
    [("sh", [*PAGES_WITH_OUTPUT, "ci.md", "recordings.md"]), ("python", [*PYTHON_PAGES, "ci.md"])],
)
def test_every_page_with_examples_is_executed(language, expected_names):
    names = {name for name in PAGE_NAMES if read_code(name, language)}
    assert names - {"benchmarks.md"} == set(expected_names)


@for_each_page
def test_links_resolve(page):
    broken_links = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append((path, anchor))
    assert broken_links == []


@for_each_page
def test_repository_paths_exist(page):
    paths = [span for span in find_code_spans(page) if re.fullmatch(r"(labdpd|instruments|sim|examples)/[\w/.]*", span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_navigation_lists_every_page_once():
    configuration = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))
    assert sorted(list_navigation_pages(configuration["project"]["nav"])) == PAGE_NAMES


def test_api_reference_lists_every_public_name():
    text = "".join(read_page(name) for name in PAGE_NAMES if name.startswith("api/"))
    assert set(labdpd.__all__) - set(re.findall(r"^::: labdpd\.(\w+)$", text, re.MULTILINE)) == {"__version__"}


def test_commands_page_lists_every_command():
    assert set(COMMANDS) - {span.split()[0] for span in find_code_spans("commands.md")} == set()


def test_commands_page_lists_every_exit_status():
    rows = re.findall(r"^\| (\d+) \| `(\w+)`", read_page("commands.md"), re.MULTILINE)
    assert rows == [(str(code.value), code.status) for code in ExitCode]


def test_instruments_page_lists_every_driver():
    assert {*GENERATORS, *ANALYZERS, *SUPPLIES} - find_code_spans("instruments.md") == set()


def test_results_page_lists_every_stored_key():
    document = build_result_document(labdpd.load_run(ROOT / "tests/compatibility/format_1/tracking-run"))
    keys = {*document, *document["rows"][0], *document["steps"][0], *document["cost"]}
    for schema in (DriftCheck, HardwareStateRecord, IterationRecord, SpreadRecord):
        keys.update(field.alias for field in schema.model_fields.values())
    assert keys - find_code_spans("results.md") == set()


@pytest.mark.parametrize(
    "event_class",
    [cls for cls in Event.__subclasses__() if cls.__module__ == Event.__module__],
    ids=lambda cls: cls.name,
)
def test_results_page_lists_event_fields(event_class):
    (row,) = re.findall(rf"^\| `{event_class.name}` \|(.*)", read_page("results.md"), re.MULTILINE)
    assert re.findall(r"`(\w+)`", row) == [field.name for field in dataclasses.fields(event_class)]


def test_troubleshooting_page_is_current():
    assert read_page("troubleshooting.md") == generate.render_troubleshooting_page(), "Run `python -m docs.generate`."
