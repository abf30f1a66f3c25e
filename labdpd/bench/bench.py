"""The public bench, for users' own algorithms under the protections of `labdpd run`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from numpy.typing import ArrayLike

from labdpd.bench.bias.controller import DcPower
from labdpd.bench.bias.sequence import BiasPoint
from labdpd.bench.codes import BenchCode
from labdpd.bench.controller import MAX_ATTENUATION_TEST_COUNT, BenchController
from labdpd.bench.rf.drive_limiter import DriveLimitError
from labdpd.bench.rf.power_servo import Predistorter, ServoResult
from labdpd.bench.safety.hardware_state import HardwareState
from labdpd.bench.safety.shutdown import requires_urgent_shutdown
from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.config.schema.setup import Setup
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import BenchFault, InputError, PowerUnreachableError
from labdpd.dsp.arrays import Samples, validate_samples
from labdpd.dsp.bursts import detect_active_mask, scale_to_active_power
from labdpd.metrics.diagnosis.periodic_capture import align_periodic_capture
from labdpd.signals.stimulus_set import StimulusPair, check_period_length
from labdpd_instruments.errors import InstrumentError


class Bench:
    """A biased and tuned bench. Create it with `labdpd.open_bench`.

    Samples are complex envelopes in sqrt(mW), so the mean of |x|^2 is the power in mW. Drives are referred to the
    amplifier's input, and outputs to its output. Every waveform is played as a loop. The power of a burst signal is
    the average over its on-period.

    After `InputError`, `PowerUnreachableError` or `DriveLimitError` the bench remains usable. Any other exception in
    a method shuts the bench down before it propagates.

    Attributes:
        setup: The validated setup.
        stimulus: The setup's training signal, at unit RMS.
        validation_stimulus: A signal with the same statistics and other data, to score a predistorter on.
    """

    def __init__(
        self, controller: BenchController, setup: Setup, stimuli: StimulusPair, signal_handler: SignalHandler
    ) -> None:
        self.setup = setup
        self.stimulus = stimuli.training
        self.validation_stimulus = stimuli.validation
        self._controller = controller
        self._signal_handler = signal_handler
        self._has_tested_analyzer = False

    @property
    def max_peak(self) -> float:
        """The largest permitted amplitude of a drive, in sqrt(mW)."""
        return self._controller.max_peak

    @property
    def passband_hz(self) -> float:
        """The bandwidth that both the generator and the analyzer pass."""
        return self._controller.passband_hz

    @property
    def bias_point(self) -> BiasPoint | None:
        """The quiescent point, or None with manual bias."""
        return self._controller.bias.point

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The first diagnostic of each code since the bench was opened."""
        return list(self._controller.events.diagnostics)

    @property
    def hardware_state(self) -> HardwareState | None:
        """The result of the shutdown, or None while the bench is open."""
        return self._controller.hardware_state

    def level_output_power(
        self, waveform: ArrayLike, output_power_dbm: float, *, predistorter: Predistorter | None = None
    ) -> ServoResult:
        """Scale a waveform until the average output power is within `bench.power_tolerance` of a target.

        RF stays on. If the power scatters between captures, the tolerance follows the scatter, up to 0.2 dB.
        The first drive after opening is at least 15 dB below the target. Each step raises the drive by at most 3 dB.
        The first call also tests the analyzer's intermodulation, and raises the attenuation if necessary.

        Args:
            waveform: One period, shape (N,), at any scale and at `stimulus.sample_rate_hz`.
            output_power_dbm: The target, below `amplifier.saturated_power`.
            predistorter: Maps the scaled waveform to the drive, both in sqrt(mW). Peaks above `max_peak` are reduced.

        Returns:
            The scaled waveform, the drive and the last capture.

        Raises:
            InputError: If an argument is invalid.
            PowerUnreachableError: If the amplifier cannot deliver the target. RF is then off.
            BenchFault: If an instrument or a safety check fails.
        """
        saturated_power_dbm = self.setup.amplifier.saturated_power_dbm
        with self._shut_down_on_failure():
            if not (math.isfinite(output_power_dbm) and output_power_dbm < saturated_power_dbm):
                raise InputError(
                    f"output_power_dbm is {output_power_dbm}. Give a finite value below amplifier.saturated_power "
                    f"({saturated_power_dbm:g} dBm)."
                )
            signal = self._validate_waveform(waveform, "`waveform`")
            result = self._controller.level_output_power(signal, output_power_dbm, predistorter)
            for _ in range(0 if self._has_tested_analyzer else MAX_ATTENUATION_TEST_COUNT):
                if not self._controller.adjust_attenuation(self.stimulus.channel_plan, [result.capture]):
                    break
                result = self._controller.level_output_power(result.signal, output_power_dbm, predistorter)
            self._has_tested_analyzer = True
            return result

    def amplify(self, drive: ArrayLike) -> Samples:
        """Play a drive, and return the amplifier's output. RF stays on.

        A drive more than 3 dB above the previous one is approached in checked steps. Peaks that exceed `max_peak`
        only between samples are reduced. `bench.averages` captures are averaged.

        Args:
            drive: One period in sqrt(mW), shape (N,), at `stimulus.sample_rate_hz`.

        Returns:
            The output in sqrt(mW), shape (N,), aligned to `drive` in delay and phase.

        Raises:
            InputError: If `drive` is invalid, or the output cannot be aligned to it.
            DriveLimitError: If a sample exceeds `max_peak`, or the average would saturate the amplifier continuously.
            BenchFault: If an instrument or a safety check fails.
        """
        with self._shut_down_on_failure():
            samples = self._validate_waveform(drive, "`drive`")
            capture = self._controller.measure_response(samples)
            output, diagnostics = align_periodic_capture(samples, capture.samples, self.stimulus.sample_rate_hz)
            for diagnostic in diagnostics:
                self._controller.events.report_diagnostic(diagnostic)
            return scale_to_active_power(output, detect_active_mask(samples), capture.power_dbm)

    def measure_dc_power(self) -> DcPower | None:
        """Return the drain's present voltage, current and power, or None with manual bias."""
        with self._shut_down_on_failure():
            return self._controller.bias.measure_dc_power()

    def disable_rf(self) -> None:
        """Switch RF off and keep the bias, for example during a long computation."""
        with self._shut_down_on_failure():
            self._controller.disable_rf()

    def _validate_waveform(self, waveform: ArrayLike, name: str) -> Samples:
        samples = validate_samples(waveform, name)
        max_length = self._controller.instruments.max_period_length
        check_period_length(len(samples), max_length, f"Repeat or shorten {name}.")
        return samples

    @contextmanager
    def _shut_down_on_failure(self) -> Iterator[None]:
        """Shut down at once, because the caller may catch the exception and stay in the `with` block."""
        self._controller.raise_if_shut_down()
        try:
            yield
        except InputError, PowerUnreachableError, DriveLimitError:
            raise
        except BaseException as error:
            with self._signal_handler.defer_signals_temporarily():
                state = self._controller.shut_down(is_urgent=requires_urgent_shutdown(error))
            if not state.is_safe:
                diagnostic = Diagnostic(BenchCode.SHUTDOWN_INCOMPLETE, state.message, Severity.ERROR)
                self._controller.events.report_diagnostic(diagnostic)
            if isinstance(error, InstrumentError):
                raise BenchFault(str(error), code=error.code) from error
            raise
