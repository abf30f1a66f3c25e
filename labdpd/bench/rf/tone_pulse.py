"""Readings of a tone signal, with RF on only for their duration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from labdpd.bench.bias.controller import BiasController, DcPower
from labdpd.bench.rf.acquisition import CalibratedCapture, CaptureController
from labdpd.bench.rf.drive_limiter import DriveLimiter
from labdpd.bench.rf.power_reference import PowerReference
from labdpd.core.cancellation import CancellationToken
from labdpd.core.clock import Clock
from labdpd.dsp.arrays import Samples


@dataclass(frozen=True, eq=False, kw_only=True)
class TonePulse:
    """What was measured during one interval with RF on.

    Attributes:
        captures: The capture at the generator's frequency, then the retuned ones. No sensor correction is applied.
        dc_power: The drain's supply, or None if it was not read or the bias is manual.
        rf_on_s: The time from the confirmation of RF on to that of RF off.
    """

    captures: list[CalibratedCapture]
    dc_power: DcPower | None
    rf_on_s: float


@dataclass(frozen=True, eq=False, kw_only=True)
class TonePulser:
    """Plays one drive at a time, on a bench that is tuned, ranged and biased.

    It checks the drive limits, the supplies and the sensor. The caller chooses the steps and checks the gain, because
    the wideband power and SNR on which `SignalChain` relies do not describe a weak tone.

    Attributes:
        limiter: The drive limiter.
        acquisition: The capture controller.
        bias: The bias controller.
        power_reference: Compares the analyzer with the sensor.
        clock: The bench's time source.
        cancellation: Checked before each pulse.
        on_capture: Receives each capture at the generator's frequency, after RF is off.
        capture_retuned: Captures with the analyzer tuned higher by an offset in Hz.
    """

    limiter: DriveLimiter
    acquisition: CaptureController
    bias: BiasController
    power_reference: PowerReference
    clock: Clock
    cancellation: CancellationToken
    on_capture: Callable[[CalibratedCapture], object]
    capture_retuned: Callable[[float], CalibratedCapture]

    def measure_pulse(
        self, drive: Samples, settling_s: float, *, reads_meters: bool = False, offsets_hz: Sequence[float] = ()
    ) -> TonePulse:
        """Switch RF on, measure, and switch RF off. After an exception, RF may still be on.

        Args:
            drive: One period in sqrt(mW) at the amplifier's input, shape (N,).
            settling_s: The delay before the first measurement.
            reads_meters: Whether to read the power sensor and the drain's supply.
            offsets_hz: The offsets of further captures, for which the analyzer is retuned.

        Raises:
            BenchFault: If the drive exceeds a limit, a supply is not regulating, or the sensor is implausible.
            InputError: If the analyzer or the output path does not reach one of `offsets_hz`.
        """
        self.cancellation.raise_if_cancelled()
        self.limiter.play_drive(drive)
        start_s = self.clock.get_time_s()
        self.cancellation.sleep(settling_s, self.clock)
        capture = self.acquisition.acquire_capture(len(drive), capture_two_periods=True)
        if reads_meters:
            self._compare_with_sensor(capture, len(drive))
        self.bias.check_regulation()
        # Each further reading of a slow meter would keep RF on for another refresh period.
        dc_power = self.bias.measure_dc_power(reading_count=1) if reads_meters else None
        retuned_captures = [self.capture_retuned(offset_hz) for offset_hz in offsets_hz]
        self.limiter.disable_rf()
        rf_on_s = self.clock.get_time_s() - start_s
        self.on_capture(capture)
        return TonePulse(captures=[capture, *retuned_captures], dc_power=dc_power, rf_on_s=rf_on_s)

    def _compare_with_sensor(self, capture: CalibratedCapture, period_length: int) -> None:
        reference = self.power_reference
        reference.request_reading()
        if (sensor_mw := reference.measure_if_due(period_length)) is not None:
            reference.update_correction(sensor_mw, capture, period_length, 0.0)
        reference.raise_if_implausible()
