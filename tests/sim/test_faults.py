import pytest
from pydantic import ValidationError

from labdpd_sim.faults import Fault, FaultSchedule


def create_schedule(*faults):
    return FaultSchedule(Fault.model_validate(fault) for fault in faults)


def list_triggering_captures(schedule, fault_type):
    captures = []
    for capture in range(1, 6):
        if schedule.trigger_fault(fault_type):
            captures.append(capture)
        schedule.capture_count += 1
    return captures


@pytest.mark.parametrize(
    "value", ["pulled_cable", " Pulled cable", "pulled-cable", {"pulled_cable": None}, {"kind": "pulled_cable"}]
)
def test_fault_accepts_short_forms(value):
    assert Fault.model_validate(value) == Fault(kind="pulled_cable")


@pytest.mark.parametrize(
    "value",
    [
        7,
        "unknown",
        {"drift": 2},
        {"drift": {"exchange": 2}},
        {"drift": {"size": 0}},
        {"hang": {"exchange": 2, "capture": 2}},
        {"hang": {"size": 2}},
        {"pulled_cable": {"instrument": "supply"}},
    ],
    ids=str,
)
def test_fault_rejects_invalid_fields(value):
    with pytest.raises(ValidationError):
        Fault.model_validate(value)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"kind": "overload"}, [3]),
        ({"kind": "overload", "capture": 2}, [2]),
        ({"kind": "overload", "permanent": True}, [3, 4, 5]),
        ({"kind": "oscillation"}, [1, 2, 3, 4, 5]),
        ({"kind": "drift", "capture": 4}, [4, 5]),
    ],
    ids=str,
)
def test_trigger_fault_follows_capture_count(fields, expected):
    assert list_triggering_captures(create_schedule(fields), fields["kind"]) == expected


def test_trigger_fault_matches_role_and_exchange():
    schedule = create_schedule({"hang": {"instrument": "supply", "exchange": 4}})
    assert not schedule.trigger_fault("hang", "analyzer", 4)
    assert not schedule.trigger_fault("hang", "supply", 3)
    assert schedule.trigger_fault("hang", "supply", 4)


def test_trigger_fault_size_returns_size_default_or_zero():
    schedule = create_schedule({"missing_pad": {"size": 3}}, "pulled_cable")
    assert [schedule.trigger_fault_size(name) for name in ("missing_pad", "pulled_cable", "drift")] == [3, 80, 0]


@pytest.mark.parametrize("permanent", [False, True])
def test_is_unreachable_only_after_permanent_link_fault(permanent):
    schedule = create_schedule({"dropped_link": {"exchange": 1, "permanent": permanent}})
    assert not schedule.is_unreachable("analyzer")
    schedule.trigger_fault("dropped_link", "analyzer", 1)
    assert schedule.is_unreachable("analyzer") == permanent


def list_random_faults(role, **fields):
    schedule = create_schedule({"random_link_faults": fields})
    return [
        (exchange, fault_type)
        for exchange in range(1, 3001)
        for fault_type in ("dropped_link", "late_reply", "truncated_block")
        if schedule.trigger_fault(fault_type, role, exchange)
    ]


def test_random_link_faults_have_mean_interval_and_depend_only_on_seed():
    faults = list_random_faults("analyzer", size=20)
    assert len(faults) == pytest.approx(3000 / 20, rel=0.25)  # three standard deviations
    assert {fault_type for _, fault_type in faults} == {"dropped_link", "late_reply", "truncated_block"}
    assert faults == list_random_faults("analyzer", size=20)
    assert faults != list_random_faults("analyzer", size=20, seed=1)


def test_random_link_faults_truncate_no_block_of_supply():
    assert {fault_type for _, fault_type in list_random_faults("supply", size=20)} == {"dropped_link", "late_reply"}
