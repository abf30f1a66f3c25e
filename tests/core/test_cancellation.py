import threading

import pytest

from labdpd.core.cancellation import CANCELLATION_POLL_INTERVAL_S, CancellationToken
from labdpd.core.clock import Clock
from labdpd.core.codes import CoreCode
from labdpd.core.errors import CancelledError
from tests.support.fake_instruments import FakeClock


def test_token_raises_only_after_cancel():
    token = CancellationToken()
    token.raise_if_cancelled()
    assert not token.is_cancelled
    token.cancel()
    assert token.is_cancelled
    with pytest.raises(CancelledError) as raised:
        token.raise_if_cancelled()
    assert raised.value.code == CoreCode.INTERRUPTED


@pytest.mark.parametrize("duration_s", [0.0, 0.01, 1.234])
def test_sleep_lasts_requested_duration(duration_s):
    clock = FakeClock()
    CancellationToken().sleep(duration_s, clock)
    assert clock.time_s == pytest.approx(duration_s)


def test_sleep_raises_for_zero_duration_when_cancelled():
    token = CancellationToken()
    token.cancel()
    with pytest.raises(CancelledError):
        token.sleep(0.0, FakeClock())


def test_sleep_ends_within_one_poll_interval_of_cancel():
    token = CancellationToken()

    class CancellingClock(FakeClock):
        def sleep(self, duration_s):
            super().sleep(duration_s)
            if self.time_s >= 1.0:
                token.cancel()

    clock = CancellingClock()
    with pytest.raises(CancelledError):
        token.sleep(600.0, clock)
    assert clock.time_s <= 1.0 + CANCELLATION_POLL_INTERVAL_S


def test_sleep_is_cancelled_from_other_thread():
    token = CancellationToken()
    timer = threading.Timer(0.02, token.cancel)
    timer.start()
    with pytest.raises(CancelledError):
        token.sleep(30.0, Clock())
    timer.join()
