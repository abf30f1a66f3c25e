from unittest.mock import Mock

import pytest

import labdpd
from labdpd.procedures.codes import ProcedureCode
from tests.support.runs import POWER_SWEEP_KEY, list_codes


def test_ilc_row_has_no_model_and_names_training_signal(start_fast_bench):
    baseline, row = start_fast_bench({"dpd.learning": "ilc", "dpd.iterations": 5}).run().result_rows

    assert (row.selection, row.model_file, row.stimulus_file) == ("ilc", None, baseline.stimulus_file)
    assert row.acpr_dbc < -58
    assert ProcedureCode.SCORED_ON_TRAINING_SIGNAL in list_codes(row.diagnostics)


def test_plain_ila_fits_later_selection_on_first_capture(start_fast_bench):
    overrides = {"dpd.learning": "ila-plain", "dpd.selection": ["domp", "hc"], "limits": None}
    baseline, first, second = start_fast_bench(overrides).run().result_rows

    assert first.history
    assert (second.history, second.update_count) == ([], first.update_count)
    assert second.acpr_dbc < baseline.acpr_dbc - 15


@pytest.mark.parametrize(("warm_start", "expected_mode"), [(True, "warm start"), (False, "retrained")])
def test_second_point_starts_from_first_model_only_with_warm_start(
    warm_start, expected_mode, start_fast_bench, monkeypatch
):
    linearize = Mock(wraps=labdpd.linearize)
    monkeypatch.setattr("labdpd.procedures.training.linearize", linearize)
    overrides = {POWER_SWEEP_KEY: ["29 dBm", "30 dBm"], "dpd.warm_start": warm_start, "measurement.reference_every": 0}
    run = start_fast_bench(overrides).run()

    first_row, second_row = run.result_rows[1::2]
    first_model, initial_model = labdpd.load_model(run.path / first_row.model_file), linearize.call_args.kwargs["start"]
    assert second_row.mode == expected_mode
    assert (initial_model and initial_model.terms) == (first_model.terms if warm_start else None)
    assert second_row.history[1].acpr_dbc < -50
    assert run.manifest.drift_checks == []
