import numpy as np
import pytest

from labdpd.core.clock import MAX_POLL_INTERVAL_S, Clock, poll_with_backoff
from tests.support.fake_instruments import FakeClock


def test_clock_advances_during_sleep():
    clock = Clock()
    start_s = clock.get_time_s()
    clock.sleep(0.03)
    assert clock.get_time_s() - start_s >= 0.01  # the timer resolution of Windows is 16 ms


def test_poll_yields_immediately_and_backs_off_to_maximum_interval():
    times_s = list(poll_with_backoff(FakeClock(), 3.0))
    assert times_s[:4] == pytest.approx([0.0, 0.005, 0.0125, 0.02375])
    assert np.diff(times_s).max() == pytest.approx(MAX_POLL_INTERVAL_S)
    assert times_s[-2] < 3.0 <= times_s[-1]


def test_poll_yields_once_with_zero_timeout():
    assert list(poll_with_backoff(FakeClock(), 0.0)) == [0.0]


def test_poll_yields_once_more_after_slow_iteration():
    clock, times_s = FakeClock(), []
    for elapsed_s in poll_with_backoff(clock, 1.0):
        times_s.append(elapsed_s)
        clock.sleep(5.0)
    assert times_s == pytest.approx([0.0, 5.005])
