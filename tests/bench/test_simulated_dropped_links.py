"""Runs in which a link drops. `run_dropped_link_trial` asserts the safety of the hardware and of the results."""

import re

import numpy as np
import pytest

from tests.support.dropped_links import ROLES, count_exchanges, list_messages, run_dropped_link_trial

pytestmark = pytest.mark.slow

SAMPLED_TRIAL_COUNT = 60


@pytest.fixture(scope="module")
def reference_run():
    return count_exchanges()


@pytest.fixture(scope="module")
def last_essential_exchanges():
    """Return the last capture or switch-off by role. A run can pass without the restoration of settings after it."""
    messages, _ = list_messages()
    pattern = re.compile(r"READ:WAV|OUTP.* OFF")
    return {
        role: max(exchange for exchange, message in enumerate(messages[role], start=1) if pattern.match(message))
        for role in ROLES
    }


@pytest.mark.parametrize("role", ROLES)
def test_run_ends_with_fault_when_link_stays_down(role, reference_run):
    exchange_counts, acpr_dbc = reference_run
    assert run_dropped_link_trial(role, exchange_counts[role] // 2, True, True, acpr_dbc) == "fault"


def test_run_passes_when_link_drops_once_during_shutdown(reference_run):
    exchange_counts, acpr_dbc = reference_run
    assert run_dropped_link_trial("supply", exchange_counts["supply"] - 3, False, False, acpr_dbc) == "passed"


@pytest.mark.parametrize("protocol", ["vxi11", "hislip"])
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(("is_permanent", "expected_status"), [(False, "passed"), (True, "fault")])
def test_run_is_safe_when_link_drops_on_other_protocol(protocol, role, is_permanent, expected_status, reference_run):
    exchange_counts, acpr_dbc = reference_run
    exchange = exchange_counts[role] // 2
    assert run_dropped_link_trial(role, exchange, True, is_permanent, acpr_dbc, protocol=protocol) == expected_status


@pytest.mark.parametrize("index", range(SAMPLED_TRIAL_COUNT))
def test_run_is_safe_when_link_drops_at_sampled_exchange(index, reference_run, last_essential_exchanges):
    exchange_counts, acpr_dbc = reference_run
    rng = np.random.default_rng(index)
    role = ROLES[index % len(ROLES)]
    is_permanent = index % 2 == 1
    # Stratified, so that the trials cover the whole run from the connection to the shutdown.
    exchange = 1 + int((index + rng.random()) / SAMPLED_TRIAL_COUNT * exchange_counts[role])
    status = run_dropped_link_trial(role, exchange, bool(rng.integers(2)), is_permanent, acpr_dbc)
    if not is_permanent:
        assert status == "passed"
    elif exchange <= last_essential_exchanges[role]:
        assert status == "fault"
