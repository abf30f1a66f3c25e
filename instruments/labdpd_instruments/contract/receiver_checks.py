"""The checks of an `Analyzer` and of a `PowerSensor`."""

import math

import numpy as np

from labdpd_instruments.contract.session import (
    UNSUPPORTED_FREQUENCY_HZ,
    CheckSkippedError,
    Session,
    assert_raises,
    assert_rule,
)
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Analyzer, Passband, PowerSensor

# Arbitrary. The odd values exercise rounding.
_CAPTURE_LENGTHS = (4096, 1237, 4096)
_REQUESTED_ATTENUATIONS_DB = (10.0, 17.3)
_EXCESSIVE_ATTENUATION_DB = 500.0
_PEAK_POWERS_DBM = (-40.0, -10.0, 5.0, 20.0)
_ATTENUATION_STEP_DB = 10.0
_SIGNAL_PERIOD_S = 1e-3
_READING_COUNT = 5

_MIN_BANDWIDTH_RATIO = 0.9  # of the actual bandwidth to the predicted one
_MIN_TONE_FRACTION = 0.8  # of the power that lies within _TONE_WIDTH of the tone
_TONE_WIDTH = 0.01  # cycles per sample; it covers the error of an unlocked reference
_MAX_NOISE_MARGIN_DB = 10.0  # above `min_power_dbm`, where the bench begins to use a sensor


def _convert_to_dbm(power_mw: float) -> float:
    return 10 * math.log10(power_mw) if power_mw > 0 else -math.inf


def _check_damage_level(session: Session[Analyzer] | Session[PowerSensor]) -> None:
    damage_dbm = getattr(session.create_driver(is_reachable=False), "max_input_dbm", math.nan)
    assert_rule(math.isfinite(damage_dbm), "max_input_dbm must be a finite level before connect.")


def _tune_analyzer(session: Session[Analyzer]) -> tuple[Analyzer, Passband]:
    analyzer, options = session.connect_driver(), session.options
    passband = analyzer.tune(options.carrier_hz, options.sample_rate_hz)
    analyzer.set_attenuation(analyzer.attenuation_for(options.tone_power_dbm or 0.0))
    return analyzer, passband


def _check_passband(session: Session[Analyzer]) -> None:
    analyzer, passband = _tune_analyzer(session)
    with session.assert_no_io("bandwidth_hz"):
        predicted_hz = analyzer.bandwidth_hz(session.options.sample_rate_hz)
    assert_rule(
        0 < _MIN_BANDWIDTH_RATIO * predicted_hz <= passband.bandwidth_hz <= passband.sample_rate_hz,
        f"tune returned {passband}. Its bandwidth must be within the rate, and match bandwidth_hz, {predicted_hz:g}.",
    )
    with assert_raises(InstrumentError, f"tune at {UNSUPPORTED_FREQUENCY_HZ:g} Hz"):
        analyzer.tune(UNSUPPORTED_FREQUENCY_HZ, session.options.sample_rate_hz)


def _check_attenuation(session: Session[Analyzer]) -> None:
    analyzer, _ = _tune_analyzer(session)
    with session.assert_no_io("attenuation_for"):
        attenuations_db = [analyzer.attenuation_for(peak_dbm) for peak_dbm in _PEAK_POWERS_DBM]
    assert_rule(attenuations_db == sorted(attenuations_db), "attenuation_for must not fall as the peak rises.")
    max_db = analyzer.set_attenuation(_EXCESSIVE_ATTENUATION_DB)
    assert_rule(max_db < _EXCESSIVE_ATTENUATION_DB, "set_attenuation must return the applied value, not the request.")
    for requested_db in _REQUESTED_ATTENUATIONS_DB:
        requested_db = max(requested_db, analyzer.attenuation_for(session.options.tone_power_dbm or 0.0))
        applied_db = analyzer.set_attenuation(requested_db)
        assert_rule(
            min(requested_db, max_db) <= applied_db <= max_db,
            f"set_attenuation({requested_db:g}) applied {applied_db:g} dB, but must round up, within {max_db:g} dB.",
        )


def _check_captures(session: Session[Analyzer]) -> None:
    analyzer, passband = _tune_analyzer(session)
    prefixes = set()
    for count in _CAPTURE_LENGTHS:
        capture = analyzer.capture(count)
        samples = capture.samples
        assert_rule(
            samples.shape == (count,) and samples.dtype == np.complex128 and np.isfinite(samples).all(),
            f"capture({count}) must return {count} finite complex128 samples, not {samples.shape} of {samples.dtype}.",
        )
        assert_rule(capture.sample_rate_hz == passband.sample_rate_hz, "capture must have the rate that tune returned.")
        prefixes.add(samples[: min(_CAPTURE_LENGTHS)].tobytes())
    assert_rule(len(prefixes) == len(_CAPTURE_LENGTHS), "capture returned the samples of an earlier acquisition.")


def _check_captured_tone(session: Session[Analyzer]) -> None:
    tone_dbm, offset_hz = session.require_tone_dbm(), session.options.tone_offset_hz
    analyzer, passband = _tune_analyzer(session)
    for extra_db in (0.0, _ATTENUATION_STEP_DB):
        attenuation_db = analyzer.set_attenuation(analyzer.attenuation_for(tone_dbm) + extra_db)
        capture = analyzer.capture(_CAPTURE_LENGTHS[0])
        assert_rule(not capture.overloaded, f"capture reports an overload at {attenuation_db:g} dB of attenuation.")
        spectrum_mw = np.abs(np.fft.fft(capture.samples, norm="forward")) ** 2
        is_near_tone = np.abs(np.fft.fftfreq(len(spectrum_mw)) - offset_hz / passband.sample_rate_hz) < _TONE_WIDTH
        assert_rule(
            spectrum_mw[is_near_tone].sum() > _MIN_TONE_FRACTION * spectrum_mw.sum(),
            f"The capture has no tone at {offset_hz:+g} Hz. Check the order and the signs of I and Q, and the rate.",
        )
        description = f"At {attenuation_db:g} dB of attenuation, mean(|x|^2)"
        session.assert_power(_convert_to_dbm(spectrum_mw.sum()), tone_dbm, description)


def _tune_sensor(session: Session[PowerSensor]) -> PowerSensor:
    sensor = session.connect_driver()
    sensor.tune(session.options.carrier_hz)
    return sensor


def _check_sensor_range(session: Session[PowerSensor]) -> None:
    sensor = _tune_sensor(session)
    assert_rule(-math.inf < sensor.min_power_dbm < sensor.max_input_dbm, "min_power_dbm must be below max_input_dbm.")
    with assert_raises(InstrumentError, f"tune({UNSUPPORTED_FREQUENCY_HZ:g})"):
        sensor.tune(UNSUPPORTED_FREQUENCY_HZ)


def _check_readings(session: Session[PowerSensor]) -> None:
    sensor = _tune_sensor(session)
    powers_mw = [sensor.measure_power(_SIGNAL_PERIOD_S).power_mw for _ in range(_READING_COUNT)]
    assert_rule(all(map(math.isfinite, powers_mw)), f"measure_power must return finite powers, not {powers_mw}.")
    assert_rule(len(set(powers_mw)) > 1, f"{_READING_COUNT} readings are identical, so they are not new measurements.")


def _check_zeroing(session: Session[PowerSensor]) -> None:
    if session.options.tone_power_dbm is not None:
        raise CheckSkippedError("It needs an input without a tone.")
    sensor = _tune_sensor(session)
    sensor.run_zeroing()
    reading = sensor.measure_power(_SIGNAL_PERIOD_S)
    assert_rule(
        not reading.overloaded and _convert_to_dbm(abs(reading.power_mw)) < sensor.min_power_dbm + _MAX_NOISE_MARGIN_DB,
        f"After run_zeroing, {reading} is far above min_power_dbm, {sensor.min_power_dbm:g} dBm.",
    )


def _check_measured_tone(session: Session[PowerSensor]) -> None:
    tone_dbm = session.require_tone_dbm()
    reading = _tune_sensor(session).measure_power(_SIGNAL_PERIOD_S)
    assert_rule(not reading.overloaded, f"measure_power reports an overload at {tone_dbm:+g} dBm.")
    session.assert_power(_convert_to_dbm(reading.power_mw), tone_dbm, "The reading")


ANALYZER_CHECKS = (_check_damage_level, _check_passband, _check_attenuation, _check_captures, _check_captured_tone)
POWER_SENSOR_CHECKS = (_check_damage_level, _check_sensor_range, _check_readings, _check_zeroing, _check_measured_tone)
