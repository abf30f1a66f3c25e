"""Plausibility checks of the measured gain, which detect open cables and missing attenuators."""

from dataclasses import dataclass

from labdpd.bench.codes import BenchCode
from labdpd.config.schema.amplifier import AmplifierSettings
from labdpd.core.decibels import convert_db_to_power
from labdpd.core.errors import BenchFault

MAX_DRIVE_STEP_DB = 3.0  # the drive at most doubles between two checked captures
MAX_GRADUAL_CHANGE_DB = 1.0  # heuristic: below any attenuator, and above the compression of one drive step
MAX_NOISY_SNR_DB = 10.0  # above it, noise adds under 0.5 dB to a reading
NOISE_ESTIMATE_MARGIN = 1.15  # about four standard deviations of an estimate from 1024 samples


@dataclass(frozen=True)
class PowerReading:
    """The average power at the amplifier's input and output."""

    drive_dbm: float
    output_dbm: float

    @property
    def gain_db(self) -> float:
        """The average gain."""
        return self.output_dbm - self.drive_dbm


def describe_gain_drift(drift_db: float) -> str:
    """Return the cause and the remedy for a gain that has drifted out of its tolerance."""
    return f"It drifts by {drift_db:+.3f} dB per capture. Let the bench warm up, or raise amplifier.gain_tolerance."


def is_gain_inflated_by_noise(amplifier: AmplifierSettings, reading: PowerReading, noise_dbm: float) -> bool:
    """Return whether `reading` exceeds the gain tolerance only by the noise power that it includes."""
    max_output_dbm = reading.drive_dbm + amplifier.gain_db + amplifier.gain_tolerance_db
    excess_mw = convert_db_to_power(reading.output_dbm) - convert_db_to_power(max_output_dbm)
    is_noisy = reading.output_dbm - noise_dbm < MAX_NOISY_SNR_DB
    return is_noisy and 0 < excess_mw < NOISE_ESTIMATE_MARGIN * convert_db_to_power(noise_dbm)


def check_gain(
    amplifier: AmplifierSettings, reading: PowerReading, previous: PowerReading | None, drift_db: float = 0.0
) -> None:
    """Raise `BenchFault` if the gain is outside its tolerance, or has changed abruptly.

    Args:
        amplifier: The expected gain and its tolerance.
        reading: The new reading.
        previous: The last reading at this tuning and bias. After one, compression may lower the gain by one more step.
        drift_db: The measured drift per capture. The message names it if it has led the gain out of the tolerance.
    """
    error_db = reading.gain_db - amplifier.gain_db
    tolerance_db = amplifier.gain_tolerance_db
    actual = (
        f"The gain is {reading.gain_db:.1f} dB ({reading.drive_dbm:+.1f} dBm in, {reading.output_dbm:+.1f} dBm out)"
    )
    mismatch = f"{actual}, but amplifier.gain is {amplifier.gain_db:g} dB with a tolerance of {tolerance_db:g} dB."
    is_gradual = previous is not None and abs(reading.gain_db - previous.gain_db) < MAX_GRADUAL_CHANGE_DB
    drift_cause = describe_gain_drift(drift_db) if is_gradual and drift_db * error_db > 0 else None
    if error_db > tolerance_db:
        cause = drift_cause or "Check for a missing attenuator, and check bench.output_loss and bench.input_loss."
        raise BenchFault(f"{mismatch} {cause}", code=BenchCode.GAIN_TOO_HIGH)
    if error_db < -tolerance_db - (MAX_DRIVE_STEP_DB if previous else 0.0):
        cause = drift_cause or "Check for a disconnected cable, an extra attenuator or a preamplifier that is off."
        raise BenchFault(f"{mismatch} {cause}", code=BenchCode.GAIN_TOO_LOW)
    if previous is None:
        return
    if abs(reading.gain_db - previous.gain_db) > abs(reading.drive_dbm - previous.drive_dbm) + MAX_DRIVE_STEP_DB:
        raise BenchFault(
            f"{actual}, but it was {previous.gain_db:.1f} dB in the previous capture. Check the cables and the device.",
            code=BenchCode.GAIN_JUMP,
        )
