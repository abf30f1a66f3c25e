import errno
from types import SimpleNamespace

import pytest

from labdpd.api.output_refresh import OutputRefresher
from labdpd.core.events import EventBus, PointCompleted, RunFinished, RunStarted, TrackingStepCompleted
from labdpd.results.codes import ResultCode

DIRECTORY = SimpleNamespace(get_run=lambda: None)
RUN_STARTED = RunStarted(point_count=2, completed_point_count=0, simulated=True)
POINT_COMPLETED = PointCompleted(point_index=0, is_last=False)
RUN_FINISHED = RunFinished(status="passed", error_code=None)


@pytest.fixture
def list_write_times(monkeypatch):
    """Return a function that delivers (time_s, event) pairs to a refresher whose writer takes 1 s."""
    clock = SimpleNamespace(time_s=0)
    monkeypatch.setattr("labdpd.api.output_refresh.time", SimpleNamespace(monotonic=lambda: clock.time_s))

    def deliver_events(timed_events, write_at_start=False):
        write_times_s = []

        def write_output(run):
            write_times_s.append(clock.time_s)
            clock.time_s += 1

        refresher = OutputRefresher(write_output, DIRECTORY, EventBus(), write_at_start=write_at_start)
        for time_s, event in timed_events:
            clock.time_s = time_s
            refresher(event)
        return write_times_s

    return deliver_events


@pytest.mark.parametrize("event", [POINT_COMPLETED, TrackingStepCompleted(step_index=0, step_count=1, acpr_dbc={})])
def test_refresher_uses_at_most_one_tenth_of_run_time(event, list_write_times):
    assert list_write_times((time_s, event) for time_s in range(0, 30, 2)) == [0, 10, 20]


def test_refresher_writes_at_finish_despite_time_budget(list_write_times):
    assert list_write_times([(0, POINT_COMPLETED), (2, RUN_FINISHED)]) == [0, 2]


def test_refresher_writes_once_after_last_point(list_write_times):
    assert list_write_times([(0, PointCompleted(point_index=0, is_last=True)), (2, RUN_FINISHED)]) == [2]


@pytest.mark.parametrize(("write_at_start", "expected_times_s"), [(True, [0]), (False, [])])
def test_refresher_writes_at_start_only_if_requested(write_at_start, expected_times_s, list_write_times):
    assert list_write_times([(0, RUN_STARTED)], write_at_start) == expected_times_s


def deliver_to_failing_writer(error_number):
    def write_output(run):
        raise OSError(error_number, "cause", "results.csv")

    events = []
    OutputRefresher(write_output, DIRECTORY, EventBus(events.append), write_at_start=False)(RUN_FINISHED)
    return events


def test_refresher_reports_file_in_use_as_diagnostic():
    [event] = deliver_to_failing_writer(errno.EACCES)

    assert event.diagnostic.code == ResultCode.OUTPUT_FILE_IN_USE
    assert "results.csv" in event.diagnostic.message


def test_refresher_propagates_other_storage_errors():
    with pytest.raises(OSError, match="cause"):
        deliver_to_failing_writer(errno.ENOSPC)
