"""The CW power sweep."""

import math
from dataclasses import dataclass

import numpy as np

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.drive_limiter import LEVEL_RESOLUTION_DB
from labdpd.bench.rf.path_loss import compute_path_loss
from labdpd.core.errors import BenchFault
from labdpd.procedures.characterization.drive_steps import SweepLimits, SweepSample, choose_drive_step
from labdpd.procedures.characterization.tone_meter import ToneMeter
from labdpd.procedures.characterization.tone_plan import ToneSignal
from labdpd.results.characterization.records import CwReading, StopLimit, ToneReading
from labdpd.results.characterization.scoring import (
    MIN_ACCURATE_GAIN_SNR_DB,
    compute_sweep_compression_db,
    score_tone_reading,
)

# Below saturation. On the simulator's amplifiers, the gain there is within 0.01 dB of its small-signal limit.
START_BACKOFF_DB = 50.0
# Heuristic. A sweep whose readings are still noisy this far below saturation, and near the operating power, ends.
MIN_NOISY_BACKOFF_DB = 25.0
MIN_NOISY_OPERATING_BACKOFF_DB = 6.0
# The first reading is repeated once P1dB is passed, and once this far before the end of the sweep.
FINAL_DRIFT_CHECK_MARGIN_DB = 0.4
MAX_READING_COUNT = 300  # `max_compression` at its minimum takes about 90
SENSOR_RANGE_MARGIN_DB = 1.0  # covers an error of the sensor's loss
_ANALYZER_LEVELS_DBM = np.arange(-60.0, 40.0, 0.25)

_LIMIT_DESCRIPTIONS: dict[StopLimit, str] = {
    "max_compression": "characterization.max_compression",
    "max_input_peak": "amplifier.max_input_peak",
    "average_drive": "the average drive limit that amplifier.saturated_power, gain and gain_tolerance imply",
    "drain_current": "95 % of amplifier.drain.current_limit",
    "saturated_power": "amplifier.saturated_power",
    "analyzer_range": "the analyzer's linear range at bench.analyzer.attenuation",
    "sensor_range": "the upper end of the power sensor's range",
    "reading_count": f"the maximum of {MAX_READING_COUNT} readings",
}


@dataclass(frozen=True, kw_only=True)
class PowerSweep:
    """The result of a CW sweep.

    Attributes:
        readings: The readings from the first accurate one on. Their figures do not yet include the level correction.
        drift_readings: The repetitions of the first.
        stop_limit: The limit that ended the sweep.
        stop_message: That limit and the last reading, as a sentence.
        level_correction_db: The sensor's power minus the analyzer's in the last usable reading, or None.
    """

    readings: list[CwReading]
    drift_readings: list[ToneReading]
    stop_limit: StopLimit
    stop_message: str
    level_correction_db: float | None


def find_small_signal_drive_dbm(meter: ToneMeter, signal: ToneSignal) -> float:
    """Return the weakest drive of the tuned `signal` whose reading is accurate, or else the last that a limit allows.

    Raises:
        BenchFault: As `measure_power_sweep` does.
    """
    return _PowerSweeper(meter, signal).find_small_signal_drive_dbm()


def measure_power_sweep(meter: ToneMeter, signal: ToneSignal, start_dbm: float) -> PowerSweep:
    """Raise the drive of the tuned `signal` from `start_dbm` until a limit allows no further step.

    The analyzer gives the shape of the curve. A sensor gives one level correction for all readings, because its noise
    at a low power would read as compression.

    Raises:
        BenchFault: If a reading is implausible, or noise hides the compression.
    """
    return _PowerSweeper(meter, signal).measure_sweep(start_dbm)


class _PowerSweeper:
    def __init__(self, meter: ToneMeter, signal: ToneSignal) -> None:
        self._meter = meter
        self._signal = signal
        self._bench = meter.context.bench
        self._amplifier = meter.setup.amplifier
        self._max_compression_db = meter.setup.characterization.max_compression_db
        self._readings: list[CwReading] = []
        self._drift_readings: list[ToneReading] = []
        self._correction_db: float | None = None
        self._drift_check_levels_db = [1.0, self._max_compression_db - FINAL_DRIFT_CHECK_MARGIN_DB]

    def find_small_signal_drive_dbm(self) -> float:
        amplifier = self._amplifier
        start_dbm = amplifier.saturated_power_dbm - START_BACKOFF_DB - amplifier.gain_db
        start_dbm = min(start_dbm, self._meter.max_unverified_drive_dbm, *self._get_max_drives_dbm().values())
        return self._raise_drive(start_dbm, max_reading_count=1)[1].drive_dbm

    def measure_sweep(self, start_dbm: float) -> PowerSweep:
        stop_limit, last_sample = self._raise_drive(start_dbm, MAX_READING_COUNT)
        return PowerSweep(
            readings=[add_level_correction(item, self._correction_db) for item in self._readings],
            drift_readings=[add_level_correction(item, self._correction_db) for item in self._drift_readings],
            stop_limit=stop_limit,
            stop_message=_describe_stop(stop_limit, last_sample),
            level_correction_db=self._correction_db,
        )

    def _raise_drive(self, drive_dbm: float, max_reading_count: int) -> tuple[StopLimit, SweepSample]:
        """Take readings until a limit is reached, and return it with the last one."""
        samples: list[SweepSample] = []
        while len(self._readings) < max_reading_count:
            reading = self._measure_reading(round_drive_dbm(drive_dbm))
            if self._readings:
                self._check_drift()
                samples = self._list_samples()
            else:
                samples.append(self._build_noisy_sample(reading))
            step = choose_drive_step(samples, self._build_limits(reading.attenuation_db))
            if isinstance(step, str):
                return step, samples[-1]
            drive_dbm = reading.input_power_dbm + max(step, LEVEL_RESOLUTION_DB)
        return "reading_count", samples[-1]

    def _measure_reading(self, drive_dbm: float) -> CwReading:
        """Take and check a reading. Those before the first accurate one only verify the bench."""
        meter, amplifier = self._meter, self._amplifier
        reading = meter.acquire_reading(CwReading, self._signal, drive_dbm, reads_meters=True)
        reading = score_tone_reading(reading, meter.context.directory.load_capture)
        if comparison := self._bench.power_reference.usable_comparison:
            self._correction_db = comparison.difference_db
        meter.check_reading(reading, self._readings[-1] if self._readings else None)
        max_noisy_output_dbm = max(
            amplifier.saturated_power_dbm - MIN_NOISY_BACKOFF_DB,
            amplifier.output_power_dbm - MIN_NOISY_OPERATING_BACKOFF_DB,
        )
        if self._readings or not reading.near_floor:
            self._readings.append(reading)
        elif drive_dbm + amplifier.gain_db > max_noisy_output_dbm:
            raise BenchFault(
                f"The tone's SNR is {reading.snr_db:.1f} dB at a drive of {drive_dbm:+.1f} dBm, and following the "
                f"compression needs {MIN_ACCURATE_GAIN_SNR_DB:g} dB. Check for interference, oscillation or excess "
                "attenuation.",
                code=BenchCode.SNR_TOO_LOW,
            )
        return reading

    def _check_drift(self) -> None:
        """Repeat the first reading if the compression has passed one of the levels for that."""
        compression_db = compute_sweep_compression_db(self._readings, self._drift_readings)[-1]
        pending_levels_db = [level_db for level_db in self._drift_check_levels_db if level_db > compression_db]
        if pending_levels_db == self._drift_check_levels_db or len(self._readings) == 1:
            return
        self._drift_check_levels_db = pending_levels_db
        meter, first = self._meter, self._readings[0]
        reading = meter.acquire_reading(ToneReading, self._signal, first.input_power_dbm)
        reading = score_tone_reading(reading, meter.context.directory.load_capture)
        meter.check_reading(reading, first)
        self._drift_readings.append(reading)

    def _list_samples(self) -> list[SweepSample]:
        compressions_db = compute_sweep_compression_db(self._readings, self._drift_readings)
        return [
            SweepSample(
                reading.input_power_dbm,
                (reading.output_power_dbm or 0.0) + (self._correction_db or 0.0),
                compression_db,
                reading.drain_a,
            )
            for reading, compression_db in zip(self._readings, compressions_db, strict=True)
        ]

    def _build_noisy_sample(self, reading: CwReading) -> SweepSample:
        drive_dbm = reading.input_power_dbm
        return SweepSample(drive_dbm, drive_dbm + self._amplifier.gain_db, 0.0, reading.drain_a)

    def _get_max_drives_dbm(self) -> dict[StopLimit, float]:
        limiter = self._bench.tone_pulser.limiter
        max_drive_dbm = limiter.compute_headroom_db(self._signal.samples)  # the samples have a power of 0 dBm
        is_average_nearer = max_drive_dbm > limiter.max_average_dbm - LEVEL_RESOLUTION_DB
        return {"average_drive" if is_average_nearer else "max_input_peak": max_drive_dbm}

    def _build_limits(self, attenuation_db: float) -> SweepLimits:
        settings, instruments, tuning = self._meter.setup.bench, self._bench.instruments, self._signal.tuning
        max_outputs_dbm: dict[StopLimit, float] = {"saturated_power": self._amplifier.saturated_power_dbm}
        if settings.analyzer.attenuation_db is not None:
            # A driver has a minimum attenuation for automatic ranging. Each dB below it lowers the range by 1 dB.
            required_db = np.array([instruments.analyzer.attenuation_for(level) for level in _ANALYZER_LEVELS_DBM])
            shortfall_db = max(float(required_db[0]) - attenuation_db, 0.0)
            max_level_dbm = float(_ANALYZER_LEVELS_DBM[required_db <= attenuation_db + shortfall_db][-1]) - shortfall_db
            loss_db = compute_path_loss(settings.output_loss, tuning).loss_db
            max_outputs_dbm["analyzer_range"] = max_level_dbm + loss_db + (self._correction_db or 0.0)
        if instruments.power_sensor and settings.power_sensor:
            loss_db = compute_path_loss(settings.power_sensor.loss, tuning).loss_db
            max_outputs_dbm["sensor_range"] = instruments.power_sensor.max_power_dbm + loss_db - SENSOR_RANGE_MARGIN_DB
        drain, bias_point = self._amplifier.drain, self._bench.bias.point
        return SweepLimits(
            max_compression_db=self._max_compression_db,
            max_drives_dbm=self._get_max_drives_dbm(),
            max_outputs_dbm=max_outputs_dbm,
            current_limit_a=drain.current_limit_a if drain else None,
            quiescent_a=bias_point.quiescent_a if bias_point else 0.0,
        )


def add_level_correction[Reading: ToneReading](reading: Reading, correction_db: float | None) -> Reading:
    """Return `reading` with a higher `level_correction_db`. It must be scored again."""
    return reading.model_copy(update={"level_correction_db": reading.level_correction_db + (correction_db or 0.0)})


def round_drive_dbm(drive_dbm: float) -> float:
    """Round a drive down to the generator's resolution, so that all readings of a sweep share one rounding error."""
    return round(LEVEL_RESOLUTION_DB * math.floor(round(drive_dbm / LEVEL_RESOLUTION_DB, 6)), 6)


def _describe_stop(limit: StopLimit, last: SweepSample) -> str:
    current = "" if last.drain_a is None else f", {last.drain_a:.3g} A"
    return (
        f"The CW sweep stopped at {_LIMIT_DESCRIPTIONS[limit]}: {last.drive_dbm:+.2f} dBm in, "
        f"{last.output_dbm:+.2f} dBm out{current}, {last.compression_db:.2f} dB of compression."
    )
