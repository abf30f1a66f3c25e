import csv
from xml.etree import ElementTree

import pytest

import labdpd
from labdpd.config.search_bounds import POWER_KEY
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.optimization.point_source import OptimumSearch
from labdpd.procedures.planning import load_plan
from labdpd.procedures.registry import PROCEDURES
from labdpd.results.summary import build_result_document
from labdpd.results.writers import write_junit
from tests.support.runs import list_codes
from tests.support.search_setups import FAST_SEARCH_OVERRIDES

POWER_SEARCH = FAST_SEARCH_OVERRIDES | {
    "optimize.objective": "output_power",
    f"optimize.variables.{POWER_KEY}": {"min": "27 dBm", "max": "38 dBm"},
}


def read_junit_counts(path):
    suite = ElementTree.parse(path).find("testsuite")
    return int(suite.get("tests")), int(suite.get("failures"))


@pytest.fixture(scope="module")
def search_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("search")
    return labdpd.optimize("classj", simulate=True, out=path, overrides=POWER_SEARCH, report=False)


@pytest.mark.slow
def test_optimize_confirms_best_model_with_unseen_payload(search_run):
    optimum = search_run.optimum
    search_rows = [row for row in search_run.result_rows if not row.is_confirmation]

    assert search_run.status == "passed"
    assert len(search_run.points) <= 7
    assert optimum.mode == "frozen"
    assert optimum.stimulus_file not in {row.stimulus_file for row in search_rows}
    assert optimum.limit_margins_db["acpr"] == pytest.approx(-50 - optimum.acpr_dbc)
    assert optimum.active_constraints == ["saturation"]
    assert "warm start" in {row.mode for row in search_rows}


@pytest.mark.slow
def test_optimize_does_not_report_missed_limit_as_failure(search_run, tmp_path):
    write_junit(search_run, tmp_path / "junit.xml")

    assert not all(row.has_passed for row in search_run.result_rows)
    assert read_junit_counts(tmp_path / "junit.xml") == (1, 0)
    assert build_result_document(search_run)["optimum"] == search_run.rows[-1]
    with (search_run.path / "results.csv").open() as file:
        last_row = list(csv.DictReader(file))[-1]
    assert (last_row["confirmation"], float(last_row[POWER_KEY])) == (
        "true",
        search_run.optimum.sweep_values[POWER_KEY],
    )


@pytest.mark.slow
def test_optimize_proposes_same_points_from_stored_files(search_run):
    points = labdpd.load_run(search_run.path).points
    source = OptimumSearch(
        load_plan(search_run.path / "setup.yaml", simulate=True, rules=PROCEDURES["optimize"].plan_rules)
    )

    assert [source.propose_point(points[: point.index]).label for point in points] == [point.label for point in points]
    assert source.propose_point(points) is None


def test_optimize_rejects_invalid_corner_before_bias(run_cli, tmp_path):
    override = "optimize.variables.amplifier.drain.voltage.max=40 V"  # above the supply's rating

    run_cli("optimize", "classj-optimize", "--simulate", "--out", "run", "--set", override, status=2)

    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_optimize_is_within_tenth_db_of_highest_passing_power(search_run, tmp_path):
    power = f"{search_run.optimum.sweep_values[POWER_KEY] + 0.1} dBm"

    run = labdpd.run("classj", simulate=True, out=tmp_path, overrides=POWER_SEARCH | {POWER_KEY: power}, report=False)

    assert run.status == "failed"


@pytest.mark.slow
def test_optimize_report_shows_search_without_failed_rows(search_run):
    html = labdpd.write_report(search_run.path).read_text(encoding="utf-8")

    assert 'class="summary passed"' in html
    assert 'class="failed-row"' not in html
    assert (search_run.path / "plots" / "search-tradeoff.svg").exists()


@pytest.mark.slow
def test_optimize_resumes_after_cancellation(search_run, tmp_path):
    cancellation = labdpd.CancellationToken()

    def cancel_after_second_point(event):
        if event.name == "point_completed" and event.point_index == 1:
            cancellation.cancel()

    options = {"overrides": POWER_SEARCH, "on_event": cancel_after_second_point, "cancellation": cancellation}
    interrupted = labdpd.optimize("classj", simulate=True, out=tmp_path, **options)
    resumed = labdpd.resume(tmp_path, report=False)

    assert (interrupted.status, interrupted.optimum) == ("interrupted", None)
    assert resumed.status == "passed"
    assert [point.label for point in resumed.points[:3]] == [point.label for point in search_run.points[:3]]


@pytest.mark.slow
def test_optimize_fails_without_feasible_point(run_cli, to_cli_overrides, tmp_path):
    overrides = to_cli_overrides(POWER_SEARCH | {"limits.acpr": "-80 dBc"})

    result = run_cli("optimize", "classj", "--simulate", "--json", "--junit", "junit.xml", *overrides, status=1)

    assert result.json["optimum"] is None
    assert read_junit_counts(tmp_path / "junit.xml") == (1, 1)


@pytest.mark.slow
def test_optimize_warns_if_max_points_ends_search(tmp_path):
    overrides = POWER_SEARCH | {"optimize.max_points": 3}

    run = labdpd.optimize("classj", simulate=True, out=tmp_path, overrides=overrides, report=False)

    assert (run.status, len(run.points)) == ("passed", 3)
    assert ProcedureCode.SEARCH_NOT_CONVERGED in list_codes(run.diagnostics)
