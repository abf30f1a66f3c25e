import csv
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest

import labdpd
from labdpd.config.issues import SetupError
from labdpd.core.cancellation import CancellationToken
from labdpd.core.errors import InputError
from labdpd.core.events import PointCompleted
from labdpd.procedures.codes import ProcedureCode
from labdpd.procedures.planning import load_plan
from labdpd.procedures.stimulus_factory import CACHE_SIZE, StimulusFactory
from labdpd.results.writers import write_junit
from labdpd.signals import nr
from tests.support.runs import BASELINE_ONLY
from tests.support.setups import FAST_RUN_OVERRIDES

FILE_SWEEP_KEY = "sweep.signal.file"


def generate_samples(seed):
    return nr.generate(5e6, 30e3, "64qam", 23.04e6, seed=seed).samples


@pytest.fixture
def paths(tmp_path):
    paths = [tmp_path / name / "signal.npy" for name in ("lte", "nr")]
    for seed, path in enumerate(paths):
        path.parent.mkdir()
        np.save(path, generate_samples(seed))
    return paths


@pytest.mark.slow
def test_file_sweep_resumes_only_with_unchanged_files_and_labels_every_output(start_fast_bench, paths, tmp_path):
    cancellation = CancellationToken()
    run = start_fast_bench({FILE_SWEEP_KEY: paths}).run(
        cancellation=cancellation, on_event=lambda event: isinstance(event, PointCompleted) and cancellation.cancel()
    )
    np.save(paths[1], generate_samples(5))
    with pytest.raises(InputError) as caught:
        labdpd.resume(run.path)
    assert caught.value.code == ProcedureCode.SETUP_CHANGED
    np.save(paths[1], generate_samples(1))

    run = labdpd.resume(run.path)

    assert run.status == "passed"
    assert [row.mode for row in run.evaluated_rows] == ["retrained", "warm start"]
    assert [check.exceeds_threshold for check in run.manifest.drift_checks] == [False, False]
    assert labdpd.load_run(run.path, recompute=True).rows == run.rows
    with (run.path / "results.csv").open(newline="") as file:
        assert [row["signal.file"] for row in csv.DictReader(file)][1::2] == list(map(str, paths))
    write_junit(run, tmp_path / "junit.xml")
    names = [case.get("name") for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")]
    assert names == ["domp at file lte/signal.npy", "domp at file nr/signal.npy"]


def test_variable_sweep_measures_each_array_and_keeps_its_name_as_text(start_fast_bench, tmp_path):
    np.savez(tmp_path / "signals.npz", **{"007": generate_samples(0), "=1+1": generate_samples(1)})
    overrides = {"signal.file": tmp_path / "signals.npz", "sweep.signal.variable": ["007", "=1+1"]}
    run = start_fast_bench(BASELINE_ONLY | overrides | {"measurement.reference_every": 0}).run()

    assert len({row.stimulus_file for row in run.result_rows}) == 2
    with (run.path / "results.csv").open(newline="") as file:
        assert [row["signal.variable"] for row in csv.DictReader(file)] == ["007", "'=1+1"]


def test_plan_rejects_missing_last_file(paths):
    paths[-1].unlink()
    with pytest.raises(SetupError) as caught:
        load_plan("classj", FAST_RUN_OVERRIDES | {FILE_SWEEP_KEY: paths}, simulate=True)
    (issue,) = caught.value.issues
    assert str(paths[-1]) in issue.message


def test_plan_holds_no_more_stimuli_than_its_cache(monkeypatch):
    live_stimuli, live_counts, build_pair = weakref.WeakSet(), [], StimulusFactory._build_uncached_pair

    def record_pair(factory, settings):
        pair = build_pair(factory, settings)
        live_stimuli.add(pair.validation)
        live_counts.append(len(live_stimuli))
        return pair

    monkeypatch.setattr(StimulusFactory, "_build_uncached_pair", record_pair)
    overrides = {"sweep.signal.modulation": ["qpsk", "16qam", "64qam", "256qam"]}
    load_plan("classj", FAST_RUN_OVERRIDES | overrides, simulate=True)
    assert (len(live_counts), max(live_counts)) == (4, CACHE_SIZE)
