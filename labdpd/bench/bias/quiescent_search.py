"""The search for the gate voltage that gives the quiescent drain current."""

import math
from statistics import fmean, stdev

from labdpd.bench.bias.meter import wait_for_change
from labdpd.bench.bias.rails import BiasRails
from labdpd.bench.codes import BenchCode
from labdpd.core.clock import poll_with_backoff
from labdpd.core.errors import BenchFault

# Engineering estimates for GaN and LDMOS devices. They are verified on the simulator only.
FINE_STEP_RATIO = 0.4  # of `bench.bias.gate_step`, above the threshold voltage
MIN_STEP_V = 0.001  # the programming resolution of the supplies
COARSE_TOLERANCE = 0.05  # relative to the target current
MAX_FINE_ATTEMPTS = 8  # the coarse tolerance applies afterwards
MAX_ATTEMPTS = 30
STEADY_STATE_INTERVAL_S = 0.04
CURRENT_LIMIT_PROXIMITY = 0.98
# Readings are averaged until the fine tolerance spans this many standard errors, up to the maximum count.
TOLERANCE_IN_STANDARD_ERRORS = 3
MAX_AVERAGED_READINGS = 16
SIGNIFICANT_CHANGE_IN_DEVIATIONS = 5  # 3.5 standard deviations of the difference of two readings
# At room temperature, a transistor's current rises by at most one decade per kT/q ln(10) of gate voltage.
MIN_SUBTHRESHOLD_SWING_V = 0.0595
AMMETER_RESOLUTION_A = 0.001  # the coarsest of the supported supplies


def find_quiescent_point(rails: BiasRails, start_v: float) -> tuple[float, float]:
    """Step the gate until the drain current equals `amplifier.drain.quiescent_current`.

    Args:
        rails: The rails, with the drain at its voltage and RF off.
        start_v: The present gate voltage.

    Returns:
        The gate voltage in V, and the drain current there in A.

    Raises:
        BenchFault: If the gate reaches `amplifier.gate.max`, the current does not converge, or the drain is in
            current limit.
    """
    return _QuiescentSearch(rails, start_v).run_search()


class _QuiescentSearch:
    """A secant search whose step shrinks by `FINE_STEP_RATIO` once the device conducts."""

    def __init__(self, rails: BiasRails, start_v: float) -> None:
        self._rails = rails
        self._settings = rails.gate.settings
        self._tolerance = self._settings.quiescent_tolerance_percent / 100
        self._coarse_tolerance = max(self._tolerance, COARSE_TOLERANCE)
        self._target_a = rails.drain_settings.quiescent_current_a
        self._gate_v = self._anchor_v = start_v
        self._current_a = self._anchor_a = rails.drain.measure_fresh_current()
        self._transconductance_s = 0.0
        self._attempt_count = 0
        self._was_below_target = self._is_below_target

    @property
    def _is_below_target(self) -> bool:
        return self._current_a < self._target_a

    @property
    def _relative_error(self) -> float:
        return abs(self._current_a / self._target_a - 1)

    @property
    def _noise_threshold_a(self) -> float:
        return SIGNIFICANT_CHANGE_IN_DEVIATIONS * self._rails.drain.meter.noise_a

    def run_search(self) -> tuple[float, float]:
        while not self._check_convergence():
            if self._current_a >= CURRENT_LIMIT_PROXIMITY * self._rails.drain_settings.current_limit_a:
                self._rails.drain.check_regulation()
            self._update_transconductance()
            self._step_gate()
        return self._gate_v, self._current_a

    def _check_convergence(self) -> bool:
        """Near the target or at a gate bound, measure the steady-state current and compare it with the tolerance."""
        gate = self._rails.gate_settings
        is_at_bound = self._gate_v >= gate.max_v if self._is_below_target else self._gate_v <= gate.pinch_off_v
        has_crossed_target = self._was_below_target != self._is_below_target
        if not (is_at_bound or has_crossed_target or self._relative_error <= self._coarse_tolerance):
            return False
        self._current_a = self._measure_steady_current()
        self._attempt_count += 1
        is_relaxed = is_at_bound or self._attempt_count > MAX_FINE_ATTEMPTS
        if self._relative_error <= (self._coarse_tolerance if is_relaxed else self._tolerance):
            return True
        state = (
            f"The drain draws {1e3 * self._current_a:.1f} mA with the gate at {self._gate_v:.3f} V, but "
            f"amplifier.drain.quiescent_current is {1e3 * self._target_a:g} mA."
        )
        if self._gate_v >= gate.max_v and self._is_below_target:
            raise BenchFault(
                f"{state} The gate is at amplifier.gate.max. Check the drain lead, and that limit in the data sheet.",
                code=BenchCode.QUIESCENT_CURRENT_UNREACHABLE,
            )
        if self._attempt_count > MAX_ATTEMPTS:
            raise BenchFault(
                f"{state} The search does not converge. Check for oscillation, and the supply's current resolution.",
                code=BenchCode.QUIESCENT_CURRENT_UNSTABLE,
            )
        return False

    def _measure_steady_current(self) -> float:
        """Wait until two consecutive readings agree or the timeout expires, and average from those two onward."""
        drain = self._rails.drain
        tolerance_a = self._tolerance * self._target_a
        readings_a = [drain.measure_current()]
        for _ in poll_with_backoff(drain.clock, self._settings.steady_current_timeout_s):
            readings_a = [readings_a[-1], self._measure_next_current()]
            if abs(readings_a[1] - readings_a[0]) <= max(tolerance_a, self._noise_threshold_a):
                break
        while len(readings_a) < MAX_AVERAGED_READINGS:
            standard_error_a = max(drain.meter.noise_a, stdev(readings_a)) / math.sqrt(len(readings_a))
            if TOLERANCE_IN_STANDARD_ERRORS * standard_error_a <= tolerance_a:
                break
            readings_a.append(self._measure_next_current())
        return fmean(readings_a)

    def _measure_next_current(self) -> float:
        drain = self._rails.drain
        drain.clock.sleep(max(STEADY_STATE_INTERVAL_S, drain.meter.delay_s))
        return drain.measure_current()

    def _update_transconductance(self) -> None:
        """Estimate dI/dV, but only from a current change that is well above the noise."""
        change_a = self._current_a - self._anchor_a
        min_change_a = max(COARSE_TOLERANCE * self._target_a, self._noise_threshold_a)
        if self._gate_v != self._anchor_v and abs(change_a) > min_change_a:
            self._transconductance_s = change_a / (self._gate_v - self._anchor_v)
            self._anchor_v, self._anchor_a = self._gate_v, self._current_a
        elif not self._transconductance_s:
            self._anchor_v = self._gate_v

    def _step_gate(self) -> None:
        gate, drain = self._rails.gate, self._rails.drain
        previous_v, previous_a = self._gate_v, self._current_a
        self._was_below_target = self._is_below_target
        step_v = self._compute_step_v()
        if drain.meter.delay_s and self._can_skip_conversion(step_v):
            self._move_gate(step_v)
            gate.clock.sleep(self._settings.dwell_s)
            if drain.measure_current() <= previous_a + self._noise_threshold_a:  # a fast ammeter shows this step
                self._move_gate(step_v)
        else:
            self._move_gate(step_v)
        if drain.meter.delay_s:  # first, so that the gate's voltmeter refreshes during the same wait
            gate.clock.sleep(self._settings.dwell_s)
            drain.wait_for_ammeter()
        gate.wait_for_voltage(self._gate_v)
        gate.clock.sleep(self._settings.dwell_s)
        self._current_a = drain.measure_current()
        if drain.meter.is_ammeter_untimed and self._current_a != previous_a and self._gate_v > previous_v:
            self._time_ammeter(previous_v)

    def _compute_step_v(self) -> float:
        """Return the signed step toward the target."""
        error_a = self._target_a - self._current_a
        step_v = self._settings.gate_step_v
        if self._current_a >= COARSE_TOLERANCE * self._target_a:
            step_v *= FINE_STEP_RATIO
        if self._transconductance_s > 0:
            step_v = min(step_v, abs(error_a) / self._transconductance_s)
        else:
            step_v /= 1 + self._attempt_count
        return math.copysign(max(step_v, MIN_STEP_V), error_a)

    def _can_skip_conversion(self, step_v: float) -> bool:
        """Return whether two steps stay below the target even at the steepest possible subthreshold slope."""
        highest_a = max(self._current_a + self._rails.drain.meter.noise_a, AMMETER_RESOLUTION_A)
        return 0 < 2 * step_v <= MIN_SUBTHRESHOLD_SWING_V * math.log10(self._target_a / highest_a)

    def _move_gate(self, step_v: float) -> None:
        limits = self._rails.gate_settings
        self._gate_v = min(max(round(self._gate_v + step_v, 3), limits.pinch_off_v), limits.max_v)
        self._rails.gate.set_voltage(self._gate_v)

    def _time_ammeter(self, lower_v: float) -> None:
        """Step the gate down to `lower_v` and back. The two resulting changes are at least one refresh period apart."""
        gate, drain = self._rails.gate, self._rails.drain
        max_period_s = self._settings.max_meter_period_s

        def step_and_wait(voltage_v: float) -> float | None:
            """Return a time before the conversion that shows the step, or None if no conversion shows it."""
            start_s, reading_a = drain.clock.get_time_s(), drain.measure_current()
            gate.set_voltage(voltage_v)
            unchanged_s = wait_for_change(drain.measure_current, reading_a, drain.clock, max_period_s)
            return None if unchanged_s is None else start_s + unchanged_s

        first_change_s, second_change_s = step_and_wait(lower_v), step_and_wait(self._gate_v)
        if first_change_s is not None and second_change_s is not None:
            drain.meter.ammeter_period_s = min(drain.clock.get_time_s() - first_change_s, max_period_s)
            drain.meter.is_ammeter_untimed = False
