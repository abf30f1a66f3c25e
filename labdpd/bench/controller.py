"""The state of an open bench: its tuning, its bias and its RF path."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from labdpd.bench.bias.controller import BiasController, ConfirmCallback
from labdpd.bench.bias.rails import build_rails
from labdpd.bench.calibration.calibrator import AnalyzerCalibrator
from labdpd.bench.calibration.response import AnalyzerResponse
from labdpd.bench.calibration.response_file import load_response
from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.recovery import BenchRecovery
from labdpd.bench.rf.acquisition import CalibratedCapture, CaptureController
from labdpd.bench.rf.analyzer_linearity import TEST_STEP_DB, AnalyzerLinearity, evaluate_attenuation_step
from labdpd.bench.rf.averaging import MIN_OUTLIER_TEST_COUNT, average_captures
from labdpd.bench.rf.drive_limiter import DriveLimiter
from labdpd.bench.rf.gain_check import MAX_DRIVE_STEP_DB
from labdpd.bench.rf.path_loss import PathLoss, compute_path_loss
from labdpd.bench.rf.power_servo import PowerServo, Predistorter, ServoResult
from labdpd.bench.rf.signal_chain import MIN_SNR_DB, SignalChain
from labdpd.bench.rf.tone_pulse import TonePulser
from labdpd.bench.safety.hardware_state import HardwareState
from labdpd.bench.safety.oscillation import check_oscillation
from labdpd.bench.safety.shutdown import run_shutdown_sequence
from labdpd.bench.safety.validation import (
    raise_if_invalid,
    validate_bias,
    validate_rf_path,
)
from labdpd.bench.tuning import Tuning
from labdpd.config.schema.setup import Setup
from labdpd.core.cancellation import CancellationToken
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import InputError, PowerUnreachableError
from labdpd.core.events import EventBus
from labdpd.dsp.arrays import BoolArray, Samples, validate_samples
from labdpd.dsp.bursts import detect_active_mask
from labdpd.dsp.power import compute_peak
from labdpd.signals.channel_plan import ChannelPlan
from labdpd_instruments.errors import InstrumentError

PEAK_ROUNDING_TOLERANCE = 1e-6  # lets a drive through that was clipped to `max_peak` in single precision
# Strong intermodulation has higher orders, so one attenuation step can underestimate it.
MAX_ATTENUATION_TEST_COUNT = 3


@dataclass(frozen=True, kw_only=True)
class BenchCallbacks:
    """The connections from a bench to its caller.

    Attributes:
        events: Receives bias events and diagnostics.
        cancellation: Stops the present operation.
        confirm: Confirms a manual bias.
        on_capture: Receives every valid capture.
    """

    events: EventBus = field(default_factory=EventBus)
    cancellation: CancellationToken = field(default_factory=CancellationToken)
    confirm: ConfirmCallback | None = None
    on_capture: Callable[[CalibratedCapture], object] = lambda capture: None


class BenchController:
    """Operates the instruments within `lifecycle.activate_bench`. Samples are in sqrt(mW) at the amplifier's ports.

    Creating it does no I/O. The bias is applied just before the first waveform plays.

    Attributes:
        instruments: The drivers.
        events: Receives bias events and diagnostics.
        bias: The bias controller.
        power_reference: The absolute scale of the captures.
        tone_pulser: Measures tones with RF on only briefly.
        tuning: The present tuning, or None before `configure_point`.
        passband_hz: The bandwidth that both the generator and the analyzer pass at the present tuning.
        hardware_state: The result of the shutdown, or None before it.
        coordinate_shutdown: Calls the shutdown sequence that it receives, when no other process is running one.

    Raises:
        InputError: If the bias exceeds a supply's rating, or is manual and cannot be confirmed.
    """

    def __init__(self, setup: Setup, instruments: InstrumentSet, callbacks: BenchCallbacks) -> None:
        rails = build_rails(setup.bench, setup.amplifier, instruments)
        raise_if_invalid(validate_bias(rails))
        self.instruments = instruments
        self.events = callbacks.events
        self.bias = BiasController(instruments, rails, callbacks.confirm, self.events.report_diagnostic)
        self.passband_hz = 0.0
        self.hardware_state: HardwareState | None = None
        self.coordinate_shutdown: Callable[[Callable[[], HardwareState]], HardwareState] = lambda run: run()
        self._setup = setup
        self._cancellation = callbacks.cancellation
        self._on_capture = callbacks.on_capture
        self._recovery = BenchRecovery(instruments, self.events, callbacks.cancellation)
        self._limiter = DriveLimiter(instruments.generator, setup.amplifier)
        self._acquisition = CaptureController(instruments.analyzer, self.events.report_diagnostic)
        self._chain = SignalChain(
            instruments, self._limiter, self._acquisition, self.bias, callbacks.cancellation, callbacks.on_capture
        )
        self.power_reference = self._chain.power_reference
        self._servo = PowerServo(self._chain, setup.bench.power_tolerance_db)
        self._calibrator = AnalyzerCalibrator(self._chain, self._acquisition, self._capture_probe)
        self.tone_pulser = TonePulser(
            limiter=self._limiter,
            acquisition=self._acquisition,
            bias=self.bias,
            power_reference=self.power_reference,
            clock=instruments.clock,
            cancellation=callbacks.cancellation,
            on_capture=callbacks.on_capture,
            capture_retuned=self.capture_retuned,
        )
        self.tuning: Tuning | None = None
        self._rf_configuration: object = None
        self._ranged_output_dbm = math.inf
        self._analyzer_intercept_dbm: float | None = None  # at 0 dB of attenuation
        self._max_linear_level_dbm = math.inf  # of the output power minus the attenuation

    @property
    def max_peak(self) -> float:
        """The largest permitted amplitude of a drive."""
        return self._limiter.max_peak

    @property
    def capture_bandwidth_hz(self) -> float:
        """The flat bandwidth of one capture at the present tuning."""
        return self._acquisition.bandwidth_hz

    @property
    def analyzer_response(self) -> AnalyzerResponse | None:
        """The analyzer's IF response that is removed from every capture, or None if it is unknown."""
        return self._acquisition.response

    @property
    def usage_counts(self) -> dict[str, int]:
        """The numbers of uploads, captures, servo steps and recoveries, by their stored keys."""
        return {
            "uploads": self._limiter.upload_count,
            "captures": self._acquisition.capture_count,
            "servo_steps": self._servo.step_count,
            "link_recoveries": self._recovery.link_recovery_count,
            "point_repeats": self._recovery.restart_count,
        }

    def configure_point(self, setup: Setup, tuning: Tuning) -> None:
        """Adopt the settings of an operating point. If they change the RF path, switch RF off and retune.

        Raises:
            SetupError: If the point exceeds an instrument's ratings. The previous settings then remain.
        """
        settings, amplifier = setup.bench, setup.amplifier
        rails = build_rails(settings, amplifier, self.instruments)
        raise_if_invalid(validate_bias(rails) + validate_rf_path(settings, amplifier, self.instruments, tuning))
        self._setup = setup
        self._limiter.amplifier = amplifier
        self._chain.settling_s = settings.settling_s
        self._servo.tolerance_db = settings.power_tolerance_db
        self.bias.target_rails = rails
        rf_configuration = (
            tuning,
            amplifier.max_input_peak_dbm,
            amplifier.saturated_power_dbm,
            settings.input_loss,
            settings.output_loss,
            settings.analyzer_response,
            settings.analyzer.attenuation_db,
        )
        if rf_configuration != self._rf_configuration:
            self.tuning = self._rf_configuration = self._chain.last_reading = None
            self._analyzer_intercept_dbm, self._max_linear_level_dbm = None, math.inf
            self._tune_instruments(tuning)
            self.tuning, self._rf_configuration = tuning, rf_configuration
        self._align_analyzer()
        self._report_rf_warnings()

    def prepare_output(self, output_power_dbm: float, papr_db: float) -> None:
        """Range the analyzer for this output power and PAPR, and apply any pending bias with RF off."""
        self.raise_if_shut_down()
        if self.tuning is None:
            raise InputError("The bench is not tuned. Call configure_point before playing a waveform.")
        # A predistorter restores the peaks that the amplifier compresses, but only up to saturation.
        peak_dbm = min(output_power_dbm + papr_db, self._setup.amplifier.saturated_power_dbm)
        self._acquisition.set_range(peak_dbm, output_power_dbm - self._max_linear_level_dbm)
        self._ranged_output_dbm = output_power_dbm
        if self.bias.is_applied:
            return
        self._cancellation.raise_if_cancelled()
        self._limiter.disable_rf()
        self._chain.last_reading = None
        self.events.emit(self.bias.apply_bias())
        acquisition, reference_dbm = self._acquisition, self._setup.amplifier.output_power_dbm
        for diagnostic in check_oscillation(acquisition.acquire_raw, acquisition.analyzer_rate_hz, reference_dbm):
            self.events.report_diagnostic(diagnostic)

    def level_output_power(
        self,
        waveform: Samples,
        target_power_dbm: float,
        predistorter: Predistorter | None = None,
        *,
        active_mask: BoolArray | None = None,
    ) -> ServoResult:
        """Scale `waveform`, before any `predistorter`, until the average output power equals the target.

        The average is that of the on-period `active_mask`, which is detected in `waveform` by default.

        Raises:
            PowerUnreachableError: If the amplifier cannot deliver the target. RF is then off.
            BenchFault: If a safety check fails.
        """
        signal = validate_samples(waveform, "The waveform")
        self._select_on_period(signal, active_mask)
        self.prepare_output(target_power_dbm, self._chain.compute_drive_papr_db(signal))
        self._calibrate_analyzer(signal, target_power_dbm)
        try:
            if predistorter:
                return self._servo.level_predistorted(signal, target_power_dbm, predistorter)
            return self._servo.level_waveform(signal, target_power_dbm)
        except PowerUnreachableError as error:
            self._limiter.disable_rf()
            raise PowerUnreachableError(f"{error} RF was switched off.") from None

    def play_waveform(self, drive: Samples, *, active_mask: BoolArray | None = None) -> Samples:
        """Loop `drive`, and return it as played: peaks that exceed the limit only between samples are reduced.

        Raises:
            DriveLimitError: If a sample or the average power exceeds its limit. No command is sent then.
        """
        drive = validate_samples(drive, "The drive").copy()
        if compute_peak(drive) <= self.max_peak * (1 + PEAK_ROUNDING_TOLERANCE):
            drive = self._limiter.limit_peaks(drive)
        self._limiter.check_drive(drive)
        self._select_on_period(drive, active_mask)
        expected_output_dbm = self._chain.predict_output_dbm(drive)
        # Drives near one level share an attenuation, so that their captures are comparable.
        is_in_range = abs(expected_output_dbm - self._ranged_output_dbm) <= MAX_DRIVE_STEP_DB
        if not (is_in_range and self._chain.last_reading and self.bias.is_applied):
            self.prepare_output(expected_output_dbm, self._chain.compute_drive_papr_db(drive))
            self._calibrate_analyzer(drive, expected_output_dbm)
        self._chain.ramp_to_drive(drive, expected_output_dbm)
        return drive

    def capture_output(self, average_count: int = 1) -> CalibratedCapture:
        """Capture the response to the drive that is playing, as the coherent mean of `average_count` captures."""
        drive = self._get_active_drive()
        self._report_rf_warnings()
        # With enough captures, the outlier test detects a noise burst without the second period.
        capture_two_periods = average_count < MIN_OUTLIER_TEST_COUNT

        def acquire_capture() -> CalibratedCapture:
            return self._chain.measure_output(drive, capture_two_periods=capture_two_periods)

        if average_count == 1:
            return acquire_capture()
        return average_captures(
            drive, acquire_capture, average_count, self.events.report_diagnostic, self._chain.active_mask
        )

    def capture_retuned(self, offset_hz: float) -> CalibratedCapture:
        """Capture the response to the drive that is playing, with the analyzer tuned about `offset_hz` higher.

        The offset is rounded to whole cycles per period, so that the capture is periodic. Its `power_dbm` is the mean
        over the whole period. The next ordinary capture tunes the analyzer back.

        Raises:
            InputError: If the analyzer, or the file of `bench.output_loss`, does not cover the retuned band.
        """
        offset_hz = self._round_offset_hz(offset_hz)
        assert self.tuning
        tuning = replace(self.tuning, carrier_hz=self.tuning.carrier_hz + offset_hz)
        capture = self._acquire_retuned(offset_hz, compute_path_loss(self._setup.bench.output_loss, tuning))
        self._on_capture(capture)
        return capture

    def measure_response(self, drive: Samples, *, active_mask: BoolArray | None = None) -> CalibratedCapture:
        """Play `drive`, and capture the response with the setup's `bench.averages`."""
        self.play_waveform(drive, active_mask=active_mask)
        return self.capture_output(self._setup.bench.averages)

    def adjust_attenuation(self, channel_plan: ChannelPlan, captures: Sequence[CalibratedCapture]) -> bool:
        """Measure the analyzer's intermodulation by an attenuation step, and raise the attenuation if it matters.

        A predistorter would learn that intermodulation, and the ACPR would then read better than it is.

        Args:
            channel_plan: The adjacent channels of the drive that is playing.
            captures: Its latest captures. The test takes one more, or two if there is only one.

        Returns:
            Whether the attenuation was raised, so that `captures` must be repeated.
        """
        earlier, capture = captures[-2:] if len(captures) > 1 else (captures[0], self.capture_output())
        linearity = self._measure_analyzer_linearity(channel_plan, earlier, capture)
        if linearity is None:
            return False
        self._analyzer_intercept_dbm = linearity.intercept_dbm
        self._max_linear_level_dbm = self._ranged_output_dbm - linearity.min_attenuation_db
        tested_db = applied_db = capture.attenuation_db
        if linearity.min_attenuation_db <= tested_db:
            return False
        if self._setup.bench.analyzer.attenuation_db is None:
            applied_db = self._acquisition.set_attenuation(linearity.min_attenuation_db)
        remedy = (
            f"The attenuation was raised to {applied_db:g} dB, which may raise the noise floor."
            if applied_db > tested_db
            else f"It needs {linearity.min_attenuation_db:g} dB. Raise or remove bench.analyzer.attenuation, or add an "
            "attenuator to the output path."
        )
        message = (
            f"The analyzer's intermodulation is {linearity.distortion_dbc:.1f} dBc at {tested_db:g} dB of attenuation, "
            f"which can make a figure read better than it is. {remedy}"
        )
        self.events.report_diagnostic(Diagnostic(BenchCode.ANALYZER_INTERMODULATION, message))
        return applied_db > tested_db

    def get_analyzer_intercept_dbm(self, capture: CalibratedCapture) -> float | None:
        """Return the analyzer's third-order intercept in `capture`, or None if `adjust_attenuation` found none."""
        return None if self._analyzer_intercept_dbm is None else self._analyzer_intercept_dbm + capture.attenuation_db

    def disable_rf(self) -> None:
        """Switch RF off, and keep the bias."""
        self._limiter.disable_rf()

    def restart_after_fault(self, fault: InstrumentError) -> None:
        """Shut down, reconnect, and discard the cached state of the instruments. Call `configure_point` next.

        Raises:
            InstrumentError: `fault`, if the bench is not reachable and off within `bench.reconnect_timeout`.
        """
        self._recovery.restart_instruments(self.bias.rails, fault, self._setup.bench.reconnect_timeout_s)
        self._limiter.reset_state()
        self._chain.discard_readings()
        self.tuning = self._rf_configuration = self.bias.point = None

    def shut_down(self, *, is_urgent: bool = False) -> HardwareState:
        """Run the shutdown sequence, unless it has already succeeded. No output can be switched on afterwards."""
        self._limiter.lock_output()
        if not (self.hardware_state and self.hardware_state.is_safe):
            self.hardware_state = self.coordinate_shutdown(
                lambda: run_shutdown_sequence(self.instruments, self.bias.rails, is_urgent=is_urgent)
            )
            self.bias.report_supply_warnings()
            self._recovery.report_shutdown_faults()
            self._report_rf_warnings()
        return self.hardware_state

    def raise_if_shut_down(self) -> None:
        """Raise `BenchFault` if a shutdown has begun."""
        self._limiter.raise_if_locked()

    def _get_active_drive(self) -> Samples:
        if self._limiter.active_drive is None:
            raise InputError("No waveform is playing. Call level_output_power or play_waveform first.")
        return self._limiter.active_drive

    def _calibrate_analyzer(self, waveform: Samples, target_power_dbm: float) -> None:
        assert self.tuning
        if self._setup.bench.analyzer_response is None:
            max_length = self.instruments.max_period_length
            self._calibrator.ensure_calibration(self.tuning, waveform, target_power_dbm, max_length)

    def _capture_probe(self, offset_hz: float) -> CalibratedCapture:
        """Capture retuned. The probe lies within the carriers, so the output path need not be known further out."""
        offset_hz = self._round_offset_hz(offset_hz)
        assert self.tuning
        output_loss = self._acquisition.output_loss.shift_center(offset_hz / self.tuning.sample_rate_hz)
        return self._acquire_retuned(offset_hz, output_loss)

    def _round_offset_hz(self, offset_hz: float) -> float:
        period_length = len(self._get_active_drive())
        assert self.tuning
        bin_hz = self.tuning.sample_rate_hz / period_length
        return bin_hz * round(offset_hz / bin_hz)

    def _acquire_retuned(self, offset_hz: float, output_loss: PathLoss) -> CalibratedCapture:
        self._cancellation.raise_if_cancelled()
        capture = self._acquisition.acquire_retuned(len(self._get_active_drive()), offset_hz, output_loss)
        capture = self.power_reference.apply_correction(capture)
        self.bias.check_regulation()
        return capture

    def _align_analyzer(self) -> None:
        """Repeat an expired alignment. RF is off, because the analyzer skips its RF alignment with an input signal."""
        analyzer = self.instruments.analyzer
        if not analyzer.needs_alignment():
            return
        self._limiter.disable_rf()
        self._chain.last_reading = None
        if analyzer.run_alignment():
            message = "The analyzer's alignment had expired, and was repeated with RF off."
            self.events.report_diagnostic(Diagnostic(BenchCode.ANALYZER_ALIGNED, message, Severity.INFO))
        else:
            code = BenchCode.ANALYZER_ALIGNMENT_FAILED
            self.events.report_diagnostic(Diagnostic(code, code.description))

    def _report_rf_warnings(self) -> None:
        for diagnostic in self.instruments.pop_rf_diagnostics():
            self.events.report_diagnostic(diagnostic)

    def _measure_analyzer_linearity(
        self, channel_plan: ChannelPlan, earlier: CalibratedCapture, capture: CalibratedCapture
    ) -> AnalyzerLinearity | None:
        # The step raises the noise, and must not fail the SNR check.
        if -capture.noise_dbc < MIN_SNR_DB + 2 * TEST_STEP_DB:
            return None
        if self._acquisition.set_attenuation(capture.attenuation_db + TEST_STEP_DB) <= capture.attenuation_db:
            return None
        attenuated = self.capture_output()
        self._acquisition.set_attenuation(capture.attenuation_db)
        assert self.tuning
        period_length = len(self._chain.active_mask)
        return evaluate_attenuation_step(
            (earlier, capture, attenuated), period_length, self.tuning.sample_rate_hz, channel_plan
        )

    def _select_on_period(self, waveform: Samples, active_mask: BoolArray | None) -> None:
        self._chain.active_mask = detect_active_mask(waveform) if active_mask is None else active_mask

    def _tune_instruments(self, tuning: Tuning) -> None:
        settings = self._setup.bench
        self._limiter.tune_generator(tuning, compute_path_loss(settings.input_loss, tuning))
        output_loss = compute_path_loss(settings.output_loss, tuning)
        self._acquisition.tune_analyzer(tuning, output_loss, settings.analyzer.attenuation_db)
        self.power_reference.tune_sensor(settings.power_sensor, tuning)
        if isinstance(settings.analyzer_response, Path):
            self._acquisition.response = load_response(settings.analyzer_response, tuning, self.capture_bandwidth_hz)
        generator_bandwidth_hz = self.instruments.generator.bandwidth_hz(tuning.sample_rate_hz)
        self.passband_hz = min(generator_bandwidth_hz, self._acquisition.bandwidth_hz)
