import numpy as np
import pytest

from labdpd.procedures.optimization.payload import select_confirmation_payload
from labdpd.procedures.planning import load_plan
from tests.support.setups import FAST_RUN_OVERRIDES


@pytest.fixture(scope="module")
def plan():
    return load_plan("classj", FAST_RUN_OVERRIDES, simulate=True)


def test_confirmation_payload_has_new_data_and_closest_papr(plan):
    stimuli, settings = plan.validator.stimuli, plan.setup.signal
    pair = stimuli.build_pair(settings)

    payload = select_confirmation_payload(stimuli, settings)

    other_paprs_db = np.array([stimuli.build_other_payload(settings, index).papr_db for index in range(8)])
    assert abs(payload.papr_db - pair.validation.papr_db) <= np.abs(other_paprs_db - pair.validation.papr_db).min()
    assert np.ptp(other_paprs_db) > 0.5
    for other in (pair.training, pair.validation):
        assert abs(np.vdot(other.samples, payload.samples)) / len(payload.samples) < 0.2
    replaced = stimuli.replace_validation(settings, payload).build_pair(settings)
    assert replaced.validation is payload
    assert replaced.training is pair.training
    assert stimuli.build_pair(settings).validation is pair.validation


def test_confirmation_payload_is_none_for_test_model(plan):
    settings = plan.setup.signal.model_copy(update={"test_model": "tm3.1"})

    assert select_confirmation_payload(plan.validator.stimuli, settings) is None
