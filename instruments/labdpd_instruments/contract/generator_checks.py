"""The checks of a `Generator`."""

import numpy as np

from labdpd_instruments.contract.session import (
    UNSUPPORTED_FREQUENCY_HZ,
    CheckSkippedError,
    Session,
    assert_raises,
    assert_rule,
)
from labdpd_instruments.errors import InstrumentError, LinkError
from labdpd_instruments.interfaces import Generator, Samples

_WAVEFORM_LENGTH = 4000
_TONE_SPACING = 0.02  # cycles per sample; the waveform holds whole cycles
_LIMIT_MARGIN_DB = 10.0  # some generators apply their limit to the peak
_LEVEL_STEP_DB = 10.0
# The number of tones, and the amplitude of each. The crest factors are 0, 6 and 3 dB.
_WAVEFORM_SHAPES = ((1, 1.0), (4, 30.0), (2, 1e-3))


def _generate_tones(tone_count: int = 1, amplitude: float = 1.0) -> Samples:
    cycles = _TONE_SPACING * np.outer(np.arange(_WAVEFORM_LENGTH), np.arange(1, tone_count + 1))
    return np.asarray(amplitude * np.exp(2j * np.pi * cycles).sum(axis=1), np.complex128)


def _prepare_playback(session: Session[Generator]) -> Generator:
    generator, options = session.connect_driver(), session.options
    generator.prepare(options.level_dbm + _LIMIT_MARGIN_DB)
    generator.tune(options.carrier_hz)
    generator.load(_generate_tones(), options.sample_rate_hz)
    generator.set_level(options.level_dbm)
    return generator


def _check_bandwidth(session: Session[Generator]) -> None:
    rate_hz = session.options.sample_rate_hz
    generator = session.create_driver(is_reachable=False)  # a setup is validated before any connection
    with session.assert_no_io("bandwidth_hz"):
        bandwidth_hz = generator.bandwidth_hz(rate_hz)
    assert_rule(0 < bandwidth_hz <= rate_hz, f"bandwidth_hz({rate_hz:g}) is {bandwidth_hz:g}, not within the rate.")
    assert_rule(generator.bandwidth_hz(UNSUPPORTED_FREQUENCY_HZ) == 0, "bandwidth_hz must be 0 at an unsupported rate.")


def _check_state_query(session: Session[Generator]) -> None:
    with assert_raises(LinkError, "rf_is_on with an invalid address"):
        session.create_driver(is_reachable=False).rf_is_on()


def _check_configuration(session: Session[Generator]) -> None:
    assert_rule(_prepare_playback(session).rf_is_on() is False, "rf_is_on must be False before set_rf(True).")


def _check_rejected_settings(session: Session[Generator]) -> None:
    generator = _prepare_playback(session)
    with assert_raises(InstrumentError, f"tune({UNSUPPORTED_FREQUENCY_HZ:g})"):
        generator.tune(UNSUPPORTED_FREQUENCY_HZ)
    generator.tune(session.options.carrier_hz)
    with assert_raises(InstrumentError, "load at an unsupported sample rate"):
        generator.load(_generate_tones(), UNSUPPORTED_FREQUENCY_HZ)


def _check_shutdown(session: Session[Generator]) -> None:
    session.require_consent()
    generator = _prepare_playback(session)
    generator.set_rf(True)
    assert_rule(generator.rf_is_on() is True, "rf_is_on must be True after set_rf(True).")
    generator.close()
    assert_rule(generator.rf_is_on(), "close must leave RF unchanged, and rf_is_on must then reconnect.")
    assert_rule(session.connect_driver().rf_is_on(), "connect must leave RF unchanged.")
    session.create_driver().set_rf(False)
    assert_rule(not session.connect_driver().rf_is_on(), "set_rf(False) must switch RF off, also before connect.")


def _check_output_level(session: Session[Generator]) -> None:
    options = session.options
    if options.measure_output_dbm is None:
        raise CheckSkippedError("It needs measure_output_dbm.")
    session.require_consent()
    generator = _prepare_playback(session)
    for tone_count, amplitude in _WAVEFORM_SHAPES:
        generator.load(_generate_tones(tone_count, amplitude), options.sample_rate_hz)
        generator.set_level(options.level_dbm - _LEVEL_STEP_DB)
        generator.set_rf(True)
        description = f"The average output of {tone_count} tone(s) of amplitude {amplitude:g}"
        session.assert_power(options.measure_output_dbm(), options.level_dbm - _LEVEL_STEP_DB, description)
        generator.set_level(options.level_dbm)
        session.assert_power(
            options.measure_output_dbm(), options.level_dbm, f"{description}, after a step with RF on,"
        )
        generator.set_rf(False)


CHECKS = (
    _check_bandwidth,
    _check_state_query,
    _check_configuration,
    _check_rejected_settings,
    _check_shutdown,
    _check_output_level,
)
