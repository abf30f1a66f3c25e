"""The conditions that limit the figures of a characterization."""

from collections.abc import Iterator

from labdpd.bench.codes import BenchCode
from labdpd.config.schema.setup import Setup
from labdpd.core.decibels import convert_db_to_power, convert_nepers_to_db, convert_power_to_db
from labdpd.core.diagnostics import Diagnostic
from labdpd.metrics.codes import MetricsCode
from labdpd.procedures.codes import ProcedureCode
from labdpd.results.characterization.records import Characterization
from labdpd.results.characterization.scoring import MIN_PRODUCT_SNR_DB
from labdpd.results.codes import ResultCode

# Over the first 6 dB of a sweep. For a third-order term, the first gain is then within a third of this of its limit.
# A fall matters more than a rise, because the compression is then counted from the first gain.
MAX_SMALL_SIGNAL_FALL_DB = 0.1
MAX_SMALL_SIGNAL_RISE_DB = 0.3
_SMALL_SIGNAL_RANGE_DB = 6.0
MIN_REFERENCE_SNR_DB = 56.0  # 0.01 dB of noise, which is 0.1 dB of P1dB if the gain falls by 0.1 dB per dB
MAX_ANALYZER_COMPRESSION_DB = 0.05  # half the accuracy of the gain


def estimate_analyzer_compression_db(record: Characterization) -> float:
    """Return the analyzer's own compression of the strongest CW reading, or 0 if its intermodulation is in the noise.

    A tone of power P loses the fraction P / I of its amplitude at the intercept I.
    """
    reading, intercept_dbm = record.attenuated_reading, record.analyzer_intercept_dbm
    if reading is None or reading.output_power_dbm is None or intercept_dbm is None:
        return 0.0
    analyzer_im3_dbc = 2 * (reading.output_power_dbm - convert_power_to_db(2) - intercept_dbm)
    if analyzer_im3_dbc < (reading.noise_floor_dbc or 0.0) + MIN_PRODUCT_SNR_DB:
        return 0.0
    return convert_nepers_to_db(convert_db_to_power((record.max_output_power_dbm or 0.0) - intercept_dbm))


def diagnose_characterization(record: Characterization, setup: Setup) -> Iterator[Diagnostic]:
    """Yield a warning for each condition that may have changed a figure of `record`."""
    sweep = record.power_sweep
    if not sweep:
        message = f"No reading was far enough above the noise. {record.stop_message} Reduce the loss to the analyzer."
        yield Diagnostic(ProcedureCode.SMALL_SIGNAL_GAIN_UNCERTAIN, message)
        return
    first = sweep[0]
    max_drive_dbm = first.input_power_dbm + _SMALL_SIGNAL_RANGE_DB
    gains_db = [reading.gain_db or 0.0 for reading in sweep if reading.input_power_dbm <= max_drive_dbm]
    change_db = gains_db[-1] - gains_db[0]
    if first.snr_db < MIN_REFERENCE_SNR_DB or not -MAX_SMALL_SIGNAL_FALL_DB <= change_db <= MAX_SMALL_SIGNAL_RISE_DB:
        message = (
            f"The first reading, at {first.input_power_dbm:+.1f} dBm, has an SNR of {first.snr_db:.0f} dB, and the "
            f"gain changes by {change_db:+.2f} dB over the next {_SMALL_SIGNAL_RANGE_DB:g} dB. The small-signal gain "
            "and the compression points are therefore uncertain. Reduce the loss to the analyzer and "
            "bench.analyzer.attenuation, or let the amplifier warm up."
        )
        yield Diagnostic(ProcedureCode.SMALL_SIGNAL_GAIN_UNCERTAIN, message)
    if (compression_db := estimate_analyzer_compression_db(record)) > MAX_ANALYZER_COMPRESSION_DB:
        message = (
            f"The analyzer compresses the strongest reading by up to {compression_db:.2f} dB, which lowers the "
            "compression points. Raise or remove bench.analyzer.attenuation, or add an attenuator to the output path."
        )
        yield Diagnostic(BenchCode.ANALYZER_INTERMODULATION, message)
    if record.gain_drift_db is not None and abs(record.gain_drift_db) > setup.measurement.max_gain_drift_db:
        message = (
            f"The small-signal gain changed by {record.gain_drift_db:+.2f} dB during the CW sweep, so the compression "
            "points are uncertain. Let the amplifier and the instruments warm up, and check the cooling."
        )
        yield Diagnostic(BenchCode.GAIN_DRIFT, message)
    if sweep[-1].is_mirrored:
        message = "The captures have I and Q swapped. The lower and upper products assume that the analyzer swaps them."
        yield Diagnostic(MetricsCode.MIRRORED_SPECTRUM, message)
    if any(reading.drain_a is not None and reading.drain_efficiency_percent is None for reading in sweep):
        message = (
            "The output exceeds the drain's DC power, so such readings have no efficiency. Check bench.output_loss."
        )
        yield Diagnostic(ResultCode.EFFICIENCY_IMPOSSIBLE, message)
