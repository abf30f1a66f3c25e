"""Tuning for a tone signal, and its readings as stored records."""

from collections.abc import Callable, Sequence

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import TUNING_REJECTION_CODES
from labdpd.bench.rf.gain_check import MAX_DRIVE_STEP_DB, PowerReading, check_gain
from labdpd.bench.rf.signal_chain import MIN_COLD_START_BACKOFF_DB
from labdpd.config.schema.setup import Setup
from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.core.errors import BenchFault, InputError
from labdpd.procedures.characterization.tone_plan import ToneSignal, list_sample_rates_hz
from labdpd.procedures.procedure import ProcedureContext
from labdpd.results.characterization.records import ToneReading
from labdpd_instruments.errors import InstrumentError

# Heuristic. This far below saturation, RF adds little to the quiescent dissipation. Above, RF stays off for a multiple
# of its on-time, which is higher for the pulses that wait for the meters.
COOLING_BACKOFF_DB = 30.0
COOLING_RATIO = 1.0
METERED_COOLING_RATIO = 3.0


class TuningError(InputError):
    """A loss file or an instrument does not support a tuning. RF is off, and the bench remains usable."""


class ToneMeter:
    """Takes the readings of one operating point.

    Attributes:
        context: The procedure's resources.
        setup: The setup of the point.
        rf_on_durations_s: The duration of each reading so far.
        min_attenuation_db: The lowest attenuation that `tune_signal` sets, or None for the driver's choice.
    """

    def __init__(self, context: ProcedureContext, setup: Setup) -> None:
        self.context = context
        self.setup = setup
        self.rf_on_durations_s: list[float] = []
        self.min_attenuation_db: float | None = None
        self._cooling_end_s = 0.0

    @property
    def max_unverified_drive_dbm(self) -> float:
        """The drive at which `labdpd run` starts on a bench whose gain it has not seen."""
        amplifier = self.setup.amplifier
        return amplifier.output_power_dbm - MIN_COLD_START_BACKOFF_DB - amplifier.gain_db

    def tune_signal(self, signal: ToneSignal, setup: Setup | None = None) -> None:
        """Tune the bench, apply any pending bias, and range the analyzer for the saturated power.

        That attenuation serves a whole sweep, so that the errors of the attenuator's steps are not read as compression.

        Raises:
            TuningError: If the tuning is not supported.
        """
        bench = self.context.bench
        try:
            bench.configure_point(setup or self.setup, signal.tuning)
        except (InputError, InstrumentError) as error:
            if isinstance(error, InstrumentError) and error.code not in TUNING_REJECTION_CODES:
                raise
            raise TuningError(str(error), code=error.code) from error
        saturated_power_dbm = self.setup.amplifier.saturated_power_dbm
        bench.prepare_output(saturated_power_dbm, 0.0)
        if self.min_attenuation_db is not None:
            bench.tone_pulser.acquisition.set_range(saturated_power_dbm, self.min_attenuation_db)

    def tune_best_rate(self, build_signal: Callable[[float], ToneSignal], spacing_hz: float) -> ToneSignal:
        """Tune to the first rate of `list_sample_rates_hz` that the bench accepts, and return its signal.

        Raises:
            TuningError: With the cause at the most preferred rate, if the bench accepts none.
        """
        bench, errors = self.context.bench, []
        for rate_hz in list_sample_rates_hz(self.setup, bench.instruments, spacing_hz):
            signal = build_signal(rate_hz)
            try:
                self.tune_signal(signal)
            except TuningError as error:
                errors.append(error)
            else:
                return signal
        message = f"The generator cannot play tones {spacing_hz / 1e6:g} MHz apart at any of its sample rates."
        raise errors[0] if errors else TuningError(message, code=BenchCode.GENERATOR_BANDWIDTH_TOO_LOW)

    def acquire_reading[Reading: ToneReading](
        self,
        schema: type[Reading],
        signal: ToneSignal,
        drive_dbm: float,
        *,
        reads_meters: bool = False,
        offsets_hz: Sequence[float] = (),
        **attributes: object,
    ) -> Reading:
        """Measure one pulse of the tuned `signal`, and return it unscored, with any further `attributes`.

        After a strong pulse, RF stays off for at least as long as it was on.
        """
        context, amplifier = self.context, self.setup.amplifier
        clock = context.bench.instruments.clock
        context.cancellation.sleep(max(self._cooling_end_s - clock.get_time_s(), 0.0), clock)
        pulse = context.bench.tone_pulser.measure_pulse(
            signal.samples * convert_db_to_amplitude(drive_dbm),
            self.setup.bench.settling_s,
            reads_meters=reads_meters,
            offsets_hz=offsets_hz,
        )
        if drive_dbm + amplifier.gain_db > amplifier.saturated_power_dbm - COOLING_BACKOFF_DB:
            self._cooling_end_s = clock.get_time_s() + pulse.rf_on_s * (
                METERED_COOLING_RATIO if reads_meters else COOLING_RATIO
            )
        if pulse.dc_power:
            attributes |= {"drain_v": pulse.dc_power.drain_v, "drain_a": pulse.dc_power.drain_a}
        self.rf_on_durations_s.append(pulse.rf_on_s)
        return schema.model_validate(
            {
                "frequency_hz": signal.frequency_hz,
                "input_power_dbm": drive_dbm,
                "rf_on_s": pulse.rf_on_s,
                "sequence_index": len(self.rf_on_durations_s) - 1,
                "tone_offset_hz": signal.tone_offset_hz,
                "sample_rate_hz": signal.tuning.sample_rate_hz,
                "capture_files": [context.capture_files[capture] for capture in pulse.captures],
                "capture_offsets_hz": [capture.offset_hz for capture in pulse.captures],
                "attenuation_db": pulse.captures[0].attenuation_db,
                **attributes,
            }
        )

    def check_reading(self, reading: ToneReading, previous: ToneReading | None) -> None:
        """Check the gain of a scored reading at the carrier, as `labdpd run` checks that of a capture.

        `amplifier.gain` describes the operating power. Below `max_unverified_drive_dbm`, the gain may therefore exceed
        its tolerance by one step, and a first reading may be arbitrarily weak.

        Args:
            reading: The new reading.
            previous: An earlier reading with a known gain, or None.

        Raises:
            BenchFault: If the gain is implausible or has jumped, or the tone is missing.
        """
        amplifier = self.setup.amplifier
        is_weak = reading.input_power_dbm < self.max_unverified_drive_dbm
        if reading.output_power_dbm is None:
            if is_weak and previous is None:
                return
            raise BenchFault(
                f"The output has no tone at a drive of {reading.input_power_dbm:+.1f} dBm, but amplifier.gain is "
                f"{amplifier.gain_db:g} dB. Check for a disconnected cable, an extra attenuator, a preamplifier that "
                "is off or an unlocked reference.",
                code=BenchCode.GAIN_TOO_LOW,
            )
        power = PowerReading(reading.input_power_dbm, reading.output_power_dbm)
        previous_power = None
        if previous and previous.output_power_dbm is not None:
            previous_power = PowerReading(previous.input_power_dbm, previous.output_power_dbm)
        try:
            check_gain(amplifier, power, previous_power)
        except BenchFault as fault:
            max_gain_db = amplifier.gain_db + amplifier.gain_tolerance_db + MAX_DRIVE_STEP_DB
            if not is_weak or fault.code == BenchCode.GAIN_JUMP or power.gain_db > max_gain_db:
                raise
