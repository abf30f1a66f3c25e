"""The refresh delay and the noise of a supply's meters, estimated from the readings of the drain ramp.

Many supplies answer a query with their latest conversion, which they refresh a few times a second. No command reports
that rate. During the ramp, each step waits for a new conversion, so the steps lock to the refresh period.
An ammeter that stays constant during the ramp counts as the slowest supported one, until the quiescent search times it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean, stdev

from labdpd.core.clock import Clock, poll_with_backoff

CHANGE_POLL_INTERVAL_S = 0.02  # a few SCPI round trips
# Polling detects a refresh up to half a period late, so the mean of two steps can be a quarter of a period too short.
DELAY_MARGIN_FACTOR = 1.35
# The drivers return the magnitude of the current. Near 0 A, its deviation is sqrt(1 - 2 / pi) times that of the noise.
FOLDED_NOISE_RATIO = 0.6


@dataclass(kw_only=True)
class MeterProfile:
    """The observed behavior of the meters of one channel. The defaults describe ideal meters.

    Attributes:
        is_voltage_held: Whether the voltmeter has stayed at a reading that was far from the setpoint.
        ramp_delay_s: The refresh delay that the ramp revealed.
        is_ammeter_untimed: Whether the ammeter stayed constant during the ramp, and has not been timed since.
        ammeter_period_s: An upper bound of the refresh period of such an ammeter, or None for any other.
        noise_a: The standard deviation of a current reading.
    """

    is_voltage_held: bool = False
    ramp_delay_s: float = 0.0
    is_ammeter_untimed: bool = False
    ammeter_period_s: float | None = None
    noise_a: float = 0.0

    @property
    def delay_s(self) -> float:
        """The time after which a reading reflects a change of the load."""
        return max(self.ramp_delay_s, self.ammeter_period_s or 0.0)


def wait_for_change(measure: Callable[[], float], reading: float, clock: Clock, timeout_s: float) -> float | None:
    """Poll a meter until it differs from `reading`, which proves a later conversion.

    Returns:
        The time for which the reading certainly stayed unchanged, or None if it has not changed after `timeout_s`.
    """
    start_s, unchanged_s = clock.get_time_s(), 0.0
    while True:
        elapsed_s = clock.get_time_s() - start_s
        if measure() != reading:
            return unchanged_s
        if elapsed_s >= timeout_s:
            return None
        unchanged_s = elapsed_s
        clock.sleep(min(CHANGE_POLL_INTERVAL_S, timeout_s))


class MeterObserver:
    """Reads the current during a voltage ramp, and derives a profile. A fast, noisy meter costs no extra query.

    Create it before the first step, because it takes the reading that the first step must change.

    Args:
        profile: The profile to update.
        measure_current: Queries the ammeter.
        clock: The time source.
        max_period_s: The longest refresh period that a meter may have.
    """

    def __init__(
        self, profile: MeterProfile, measure_current: Callable[[], float], clock: Clock, max_period_s: float
    ) -> None:
        self._profile = profile
        self._measure_current = measure_current
        self._clock = clock
        self._max_period_s = max_period_s
        self._latest_a = measure_current()
        self._is_current_held = False
        self._constant_a: float | None = None
        self._has_step_timed_out = False
        self._step_currents_a: list[float] = []
        self._step_start_s: float | None = None
        self._step_durations_s: list[float] = []

    def read_new_current(self) -> float:
        """Return the first reading that differs from the previous one, or the same after `max_period_s`."""
        for _ in poll_with_backoff(self._clock, self._max_period_s):
            current_a = self._measure_current()
            if current_a != self._latest_a or current_a == self._constant_a:
                break
            self._is_current_held = True
        else:
            self._is_current_held = False
            self._has_step_timed_out = True
            self._constant_a = current_a  # waiting for this value to change would time out again
        self._latest_a = current_a
        return current_a

    def complete_step(self) -> None:
        """Record the end of a ramp step, whose last reading showed the device pinched off."""
        self._step_currents_a.append(self._latest_a)
        # Only a step that starts and ends at a refresh measures the period. A timeout ends at an arbitrary phase.
        end_s = None if self._has_step_timed_out else self._clock.get_time_s()
        if end_s is not None and self._step_start_s is not None:
            self._step_durations_s.append(end_s - self._step_start_s)
        self._step_start_s = end_s
        self._has_step_timed_out = False

    def update_profile(self) -> None:
        """Store the delay and the noise. It requires at least two completed steps."""
        self._profile.noise_a = stdev(self._step_currents_a) / FOLDED_NOISE_RATIO
        self._profile.ramp_delay_s = self._estimate_delay_s()
        if self._constant_a is not None and self._profile.ammeter_period_s is None:
            self._profile.is_ammeter_untimed = True
            self._profile.ammeter_period_s = self._max_period_s

    def _estimate_delay_s(self) -> float:
        if not (self._profile.is_voltage_held or self._is_current_held):
            return 0.0
        if len(self._step_durations_s) <= 1:
            return self._max_period_s
        return DELAY_MARGIN_FACTOR * fmean(self._step_durations_s)
