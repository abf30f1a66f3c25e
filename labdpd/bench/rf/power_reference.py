"""The absolute power scale of the captures: a level correction that makes the analyzer agree with a power sensor."""

from dataclasses import dataclass, replace
from typing import Literal

from labdpd.bench.codes import BenchCode
from labdpd.bench.rf.acquisition import CalibratedCapture
from labdpd.bench.rf.path_loss import PathLoss, compute_path_loss
from labdpd.bench.tuning import Tuning
from labdpd.config.schema.bench import PowerSensorSettings
from labdpd.core.decibels import convert_db_to_amplitude, convert_db_to_power, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import BenchFault
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_power_db
from labdpd_instruments.interfaces import PowerSensor

MIN_REPORTED_DIFFERENCE_DB = 0.3  # 7 % of an efficiency
MAX_DIFFERENCE_DB = 2.5  # below the 3 dB of the smallest common attenuator or splitter
MAX_DIFFERENCE_CHANGE_DB = 1.0  # at one tuning; a heuristic above the drift and the attenuator error of an analyzer
# Above the lower end of the sensor's range, which bounds its noise and zero error. They are then 0.4 and 0.04 dB.
MIN_USABLE_MARGIN_DB = 10.0
MIN_ACCURATE_MARGIN_DB = 20.0
MIN_COMPARISON_SNR_DB = 10.0  # at this SNR, noise adds 0.4 dB to the analyzer's reading
MIN_ACCURATE_SNR_DB = 20.0
MIN_CORRECTION_STEP_DB = 0.02  # the servo's fine tolerance; a smaller step would only add the sensor's noise


@dataclass(frozen=True, kw_only=True)
class PowerComparison:
    """Two readings of one drive, as on-period averages at the amplifier's output.

    Attributes:
        sensor_dbm: The sensor's reading.
        analyzer_dbm: The analyzer's reading, without the correction.
        margin_db: How far the higher reading lies above the lower end of the sensor's range, as a mean at its input.
        initial_difference_db: The first accurate difference at this tuning, or None before it.
    """

    sensor_dbm: float
    analyzer_dbm: float
    margin_db: float
    initial_difference_db: float | None

    @property
    def difference_db(self) -> float:
        """The sensor's reading minus the analyzer's."""
        return self.sensor_dbm - self.analyzer_dbm

    @property
    def uncertainty_db(self) -> float:
        """The largest error from the sensor's noise and zero: 10 log10(1 + 10^(-margin / 10))."""
        return convert_power_to_db(1 + convert_db_to_power(-self.margin_db))

    @property
    def is_usable(self) -> bool:
        """Whether the signal is strong enough for the sensor."""
        return self.margin_db >= MIN_USABLE_MARGIN_DB

    @property
    def change_db(self) -> float:
        """The change of the difference at this tuning, or 0 if it is unknown."""
        return 0.0 if self.initial_difference_db is None else self.difference_db - self.initial_difference_db

    @property
    def is_implausible(self) -> bool:
        """Whether the difference indicates a wrong or broken path."""
        has_changed = abs(self.change_db) > MAX_DIFFERENCE_CHANGE_DB
        return self.is_usable and (abs(self.difference_db) > MAX_DIFFERENCE_DB or has_changed)


class PowerReference:
    """Reads the sensor for each new drive, and scales the captures to it. Without a sensor, it changes nothing.

    A reading corrects the captures only if it is usable and plausible, so a sensor that reads far too low never
    raises the drive.

    Args:
        sensor: The power sensor, or None.

    Attributes:
        comparison: The latest readings at the present tuning, or None.
    """

    def __init__(self, sensor: PowerSensor | None) -> None:
        self.comparison: PowerComparison | None = None
        self._sensor = sensor
        self._loss = PathLoss(0.0)
        self._sample_rate_hz = 0.0
        self._correction_db: float | None = None
        self._initial_difference_db: float | None = None
        self._is_zeroed = False
        self._is_reading_due = True

    @property
    def source(self) -> Literal["analyzer", "power_sensor"]:
        """The instrument on which the absolute power of the captures rests."""
        return "analyzer" if self._correction_db is None else "power_sensor"

    @property
    def correction_db(self) -> float:
        """The gain that `apply_correction` applies."""
        return self._correction_db or 0.0

    @property
    def usable_comparison(self) -> PowerComparison | None:
        """The latest readings, unless the signal was too weak for the sensor."""
        return self.comparison if self.comparison and self.comparison.is_usable else None

    def tune_sensor(self, settings: PowerSensorSettings | None, tuning: Tuning) -> None:
        """Tune the sensor, and discard the correction. Call it with RF off: the first call also zeroes the sensor."""
        if not (self._sensor and settings):
            return
        self.comparison = self._correction_db = self._initial_difference_db = None
        self._loss = compute_path_loss(settings.loss, tuning)
        self._sample_rate_hz = tuning.sample_rate_hz
        self._sensor.tune(tuning.carrier_hz)
        # Only once, before the bias: the noise of a biased amplifier can make the zeroing fail.
        if not self._is_zeroed:
            self._sensor.run_zeroing()
            self._is_zeroed = True

    def discard_zero(self) -> None:
        """Make `tune_sensor` zero the sensor again, because it may have restarted."""
        self._is_zeroed = False

    def request_reading(self) -> None:
        """Compare the next capture with the sensor."""
        self._is_reading_due = True

    def measure_if_due(self, period_length: int) -> float | None:
        """Return the mean power in mW at the sensor's input, or None if the next capture needs no reading.

        Raises:
            BenchFault: If the sensor is overloaded.
        """
        if not (self._sensor and self._is_reading_due):
            return None
        reading = self._sensor.measure_power(period_length / self._sample_rate_hz)
        if reading.overloaded:
            raise BenchFault(
                f"The power sensor is overloaded, although bench.power_sensor.loss is {self._loss.loss_db:.1f} dB. "
                "Check its path for a missing attenuator, and the amplifier for oscillation.",
                code=BenchCode.SENSOR_OVERLOAD,
            )
        return reading.power_mw

    def update_correction(
        self, sensor_mw: float, capture: CalibratedCapture, period_length: int, burst_offset_db: float
    ) -> None:
        """Compare a result of `measure_if_due` with a capture, and adopt their difference if it is plausible.

        Args:
            sensor_mw: The mean power at the sensor's input.
            capture: The uncorrected capture, with its mean power over the whole period.
            period_length: The length of the waveform.
            burst_offset_db: The power of the on-period relative to the mean.
        """
        assert self._sensor
        if -capture.noise_dbc < MIN_COMPARISON_SNR_DB:  # as at the start of some ramps
            self.comparison = None
            return
        analyzer_dbm = capture.power_dbm
        loss_db = compute_signal_loss_db(self._loss, capture.samples[:period_length])
        sensor_dbm = convert_power_to_db(sensor_mw) + loss_db
        self.comparison = comparison = PowerComparison(
            sensor_dbm=sensor_dbm + burst_offset_db,
            analyzer_dbm=analyzer_dbm + burst_offset_db,
            margin_db=max(sensor_dbm, analyzer_dbm) - loss_db - self._sensor.min_power_dbm,
            initial_difference_db=self._initial_difference_db,
        )
        is_accurate = comparison.margin_db >= MIN_ACCURATE_MARGIN_DB and -capture.noise_dbc >= MIN_ACCURATE_SNR_DB
        if self._initial_difference_db is None and is_accurate and not comparison.is_implausible:
            self._initial_difference_db = comparison.difference_db
        min_step_db = max(MIN_CORRECTION_STEP_DB, comparison.uncertainty_db)
        # A change is confirmed with the next capture, because a noise burst in this one may have caused it.
        self._is_reading_due = comparison.is_usable and (
            self._correction_db is None or abs(comparison.difference_db - self._correction_db) > min_step_db
        )
        if comparison.is_implausible:
            self._is_reading_due = True
        elif self._is_reading_due:
            self._correction_db = comparison.difference_db

    def apply_correction(self, capture: CalibratedCapture) -> CalibratedCapture:
        """Return `capture` on the sensor's scale."""
        if self._correction_db is None:
            return capture
        return replace(
            capture,
            samples=capture.samples * convert_db_to_amplitude(self._correction_db),
            power_dbm=capture.power_dbm + self._correction_db,
            noise_dbm=capture.noise_dbm + self._correction_db,
        )

    def raise_if_implausible(self) -> None:
        """Raise `BenchFault` if the latest readings differ too much, or their difference has changed too much."""
        comparison = self.comparison
        if not (comparison and comparison.is_implausible):
            return
        if abs(comparison.difference_db) > MAX_DIFFERENCE_DB:
            cause = f"they must agree within {MAX_DIFFERENCE_DB:g} dB"
            is_sensor_low = comparison.difference_db < 0
        else:
            cause = f"their difference was {comparison.initial_difference_db:+z.2f} dB earlier"
            is_sensor_low = comparison.change_db < 0
        raise BenchFault(
            f"{self._describe_readings(comparison)}, but {cause}. Check the connection of the "
            f"{'sensor' if is_sensor_low else 'analyzer'}, and the attenuators of both paths against "
            "bench.power_sensor.loss and bench.output_loss.",
            code=BenchCode.SENSOR_IMPLAUSIBLE,
        )

    def diagnose_comparison(self) -> list[Diagnostic]:
        """Return the warnings about the latest readings."""
        comparison, diagnostics = self.comparison, []
        if comparison is None:
            return []
        if comparison.is_usable and abs(comparison.difference_db) > MIN_REPORTED_DIFFERENCE_DB:
            message = (
                f"{self._describe_readings(comparison)}. The results rest on the sensor. Measure bench.output_loss "
                "and bench.power_sensor.loss again."
            )
            diagnostics.append(Diagnostic(BenchCode.SENSOR_DISAGREEMENT, message))
        if comparison.margin_db < MIN_ACCURATE_MARGIN_DB:
            if comparison.is_usable:
                effect = f"the power is uncertain by {comparison.uncertainty_db:.2f} dB"
            elif self._correction_db is None:
                effect = "the power rests on the analyzer"
            else:
                effect = "the power rests on its reading of a stronger drive"
            message = (
                f"The signal is {comparison.margin_db:+z.1f} dB from the lower end of the power sensor's range, so "
                f"{effect}. Use {MIN_ACCURATE_MARGIN_DB - comparison.margin_db:.1f} dB less loss to the sensor, or a "
                "more sensitive sensor."
            )
            diagnostics.append(Diagnostic(BenchCode.SENSOR_NEAR_FLOOR, message))
        return diagnostics

    def _describe_readings(self, comparison: PowerComparison) -> str:
        assert self._sensor
        floor_dbm = self._sensor.min_power_dbm + self._loss.loss_db
        is_in_range = comparison.sensor_dbm >= floor_dbm
        sensor_reading = f"{comparison.sensor_dbm:+.2f}" if is_in_range else f"under {floor_dbm:+.1f}"
        return (
            f"At the amplifier's output, the power sensor reads {sensor_reading} dBm and the analyzer "
            f"{comparison.analyzer_dbm:+.2f} dBm"
        )


def compute_signal_loss_db(path: PathLoss, period: Samples) -> float:
    """Return the loss of a path for the total power of a signal X: -10 log10(sum |S21 X|^2 / sum |X|^2)."""
    if path.log_ripple is None:
        return path.loss_db
    transmitted = replace(path, log_ripple=-path.log_ripple).equalize_ripple(period)
    return path.loss_db + compute_power_db(period) - compute_power_db(transmitted)
