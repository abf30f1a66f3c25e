"""The bias state of an open bench, automatic or manual, from one operating point to the next."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from statistics import fmean

from labdpd.bench.bias.rails import BiasRails
from labdpd.bench.bias.sequence import BiasPoint, adjust_quiescent_current, power_up, requires_power_cycle
from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.safety.shutdown import run_shutdown_sequence
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import BenchFault, InputError
from labdpd.core.events import BiasApplied, Event, ManualBiasConfirmed

type ConfirmCallback = Callable[[str], bool]

CURRENT_READING_COUNT = 3
MANUAL_BIAS_QUESTION = "Is the amplifier biased manually (gate first, then drain) and at its quiescent current?"


@dataclass(frozen=True, kw_only=True)
class DcPower:
    """A measurement at the terminals of the drain supply.

    Attributes:
        drain_v: The drain voltage.
        drain_a: The drain current, averaged over three readings by default.
    """

    drain_v: float
    drain_a: float

    @property
    def power_w(self) -> float:
        """The DC power."""
        return self.drain_v * self.drain_a


class BiasController:
    """Applies the target bias on demand.

    Args:
        instruments: The drivers.
        rails: The initial target, or None for manual bias.
        confirm: Receives a question, and returns whether the manual bias is applied.
        report_diagnostic: Receives a warning for each safety command that a supply did not apply.

    Attributes:
        rails: The rails applied last, which a shutdown must switch off.
        target_rails: The rails that `apply_bias` will apply.
        point: The present quiescent point, or None if unbiased or biased manually.
        confirmations: The time and text of each confirmation of a manual bias.

    Raises:
        InputError: If the bias is manual and `confirm` is None.
    """

    def __init__(
        self,
        instruments: InstrumentSet,
        rails: BiasRails | None,
        confirm: ConfirmCallback | None,
        report_diagnostic: Callable[[Diagnostic], object] = lambda diagnostic: None,
    ) -> None:
        if rails is None and confirm is None:
            raise _build_confirmation_error("Run from a terminal, or pass `confirm` in Python.")
        self.rails = self.target_rails = rails
        self.point: BiasPoint | None = None
        self.confirmations: list[str] = []
        self._instruments = instruments
        self._confirm = confirm
        self._report_diagnostic = report_diagnostic

    @property
    def is_applied(self) -> bool:
        """Whether the hardware is at the target bias."""
        is_biased = self.point is not None if self.rails else bool(self.confirmations)
        return is_biased and self.target_rails == self.rails

    def apply_bias(self) -> Event:
        """Reach the target bias, and return the event that describes it. RF must be off.

        Raises:
            BenchFault: If the sequence fails.
            InputError: If a manual bias is not confirmed.
        """
        target, previous_point = self.target_rails, self.point
        self.point = None
        if previous_point and self.rails and target and not requires_power_cycle(self.rails, target):
            # The present rails equal the target's, and also hold the profiles of their meters.
            self.rails = replace(target, gate=self.rails.gate, drain=self.rails.drain)
            self.point = adjust_quiescent_current(self.rails, previous_point.gate_v)
            return BiasApplied(**asdict(self.point))
        if previous_point:
            self._power_down()
        if self.rails and target and not self.rails.drain.meter.is_ammeter_untimed:
            # Timing a constant ammeter is slow, and the drain stays on the same supply.
            target.drain.meter.ammeter_period_s = self.rails.drain.meter.ammeter_period_s
        self.rails = target
        if target is None:
            self._confirm_manual_bias()
            return ManualBiasConfirmed()
        self.point = power_up(target, self._report_diagnostic)
        self.report_supply_warnings()
        return BiasApplied(**asdict(self.point))

    def report_supply_warnings(self) -> None:
        """Report the supplies' pending warnings, as one diagnostic per code. It does no I/O."""
        messages_by_code: dict[str, list[str]] = {}
        for supply in self._instruments.supplies.values():
            for warning in supply.pop_warnings():
                messages_by_code.setdefault(warning.code, []).append(str(warning))
        for code, messages in messages_by_code.items():
            self._report_diagnostic(Diagnostic(code, "\n".join(dict.fromkeys(messages))))

    def check_regulation(self) -> None:
        """Raise `BenchFault` if either rail is in current limit or has tripped."""
        if self.rails:
            self.rails.drain.check_regulation()
            self.rails.gate.check_regulation()

    def measure_dc_power(self, reading_count: int = CURRENT_READING_COUNT) -> DcPower | None:
        """Return the drain's voltage and current, converted after this call, or None with manual bias."""
        if self.rails is None:
            return None
        drain = self.rails.drain
        drain.wait_for_meter()
        drain_v = drain.measure_voltage()
        readings_a = [drain.measure_current()]
        readings_a += [drain.measure_fresh_current() for _ in range(reading_count - 1)]
        return DcPower(drain_v=drain_v, drain_a=fmean(readings_a))

    def _power_down(self) -> None:
        state = run_shutdown_sequence(self._instruments, self.rails)
        if not state.is_safe:
            raise BenchFault(f"The bias cannot be changed. {state.message}", code=BenchCode.SHUTDOWN_INCOMPLETE)

    def _confirm_manual_bias(self) -> None:
        if not (self._confirm and self._confirm(MANUAL_BIAS_QUESTION)):
            raise _build_confirmation_error("Apply the bias, and run again.")
        self.confirmations.append(f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}: {MANUAL_BIAS_QUESTION} Yes.")


def select_confirm_callback(confirm: ConfirmCallback | None, *, simulate: bool) -> ConfirmCallback | None:
    """Return `confirm`, or a callback that always confirms for a simulated bench, which is biased from the start."""
    return (lambda question: True) if simulate else confirm


def _build_confirmation_error(remedy: str) -> InputError:
    return InputError(
        f"amplifier.bias is manual and the bias was not confirmed, so RF was not switched on. {remedy}",
        code=BenchCode.MANUAL_BIAS_NOT_CONFIRMED,
    )
