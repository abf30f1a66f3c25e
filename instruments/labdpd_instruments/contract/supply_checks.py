"""The checks of a `Supply`. Nothing may be connected to its outputs."""

import math
import time

from labdpd_instruments.contract.session import ContractOptions, Session, assert_raises, assert_rule
from labdpd_instruments.errors import InstrumentError, LinkError
from labdpd_instruments.interfaces import Supply

_TEST_VOLTAGE_V = 1.0
_TEST_CURRENT_LIMIT_A = 0.01
_UNSUPPORTED_CURRENT_A = 1e6
# Design margins, not verified on hardware.
_VOLTAGE_TOLERANCE_V = 0.1
_POLL_INTERVAL_S = 0.02


def list_channels(supply: Supply, options: ContractOptions) -> list[int]:
    """Return the channels to test."""
    return list(options.channels or supply.ratings)


def _get_test_voltage_v(supply: Supply, channel: int) -> float:
    return _TEST_VOLTAGE_V if supply.ratings[channel].max_v > 0 else -_TEST_VOLTAGE_V


def _prepare_channels(session: Session[Supply]) -> tuple[Supply, list[int]]:
    """Return a supply whose tested channels are set to 0 V. With a shared switch, those are all of its channels."""
    supply = session.connect_driver()
    channels = list(supply.ratings) if supply.shared_output else list_channels(supply, session.options)
    supply.prepare_channels({channel: _get_test_voltage_v(supply, channel) for channel in channels})
    for channel in channels:
        supply.set_voltage(channel, 0.0)
        supply.set_current_limit(channel, _TEST_CURRENT_LIMIT_A)
    return supply, channels


def _assert_voltage(supply: Supply, channel: int, expected_v: float) -> None:
    deadline_s = time.monotonic() + supply.connection.timeout_s
    while not abs((voltage_v := supply.measure_voltage(channel)) - expected_v) <= _VOLTAGE_TOLERANCE_V:
        assert_rule(time.monotonic() < deadline_s, f"Channel {channel} measures {voltage_v:g} V, not {expected_v:g} V.")
        time.sleep(_POLL_INTERVAL_S)


def _check_ratings(session: Session[Supply]) -> None:
    supply = session.create_driver(is_reachable=False)
    with session.assert_no_io("ratings and get_max_current_a"):
        assert_rule(supply.ratings and min(supply.ratings) >= 1, "ratings must number its channels from 1.")
        for channel, rating in supply.ratings.items():
            assert_rule(
                rating.min_v <= 0 <= rating.max_v and rating.min_v < rating.max_v and rating.max_w > 0,
                f"The {rating} of channel {channel} must include 0 V, and permit some power.",
            )
            max_a = supply.get_max_current_a(channel, _get_test_voltage_v(supply, channel))
            assert_rule(0 < max_a <= rating.max_a, f"get_max_current_a is {max_a:g} A, outside {rating}.")


def _check_state_query(session: Session[Supply]) -> None:
    supply = session.create_driver(is_reachable=False)
    with assert_raises(LinkError, "output_is_on with an invalid address"):
        supply.output_is_on(min(supply.ratings))


def _check_configuration(session: Session[Supply]) -> None:
    supply, channels = _prepare_channels(session)
    for channel in channels:
        assert_rule(supply.output_is_on(channel) is False, "output_is_on must be False before set_output(True).")
        assert_rule(supply.state(channel) == "ok", f'state({channel}) must be "ok" with the output off.')
        assert_rule(0 <= supply.measure_current(channel) < math.inf, "measure_current must return a magnitude.")
    supply.restore_settings()
    assert_rule(not any("*RST" in command.upper() for command in session.commands), "A supply must never be reset.")


def _check_rejected_settings(session: Session[Supply]) -> None:
    supply, channels = _prepare_channels(session)
    channel = channels[0]
    # The current, not the voltage: a supply that clamps the request must never be set to a high voltage.
    try:
        with assert_raises(InstrumentError, f"set_current_limit({channel}, {_UNSUPPORTED_CURRENT_A:g})"):
            supply.set_current_limit(channel, _UNSUPPORTED_CURRENT_A)
    finally:
        supply.set_current_limit(channel, _TEST_CURRENT_LIMIT_A)
        supply.restore_settings()


def _check_outputs(session: Session[Supply]) -> None:
    session.require_consent()
    supply, channels = _prepare_channels(session)
    for channel in channels:
        voltage_v = _get_test_voltage_v(supply, channel)
        supply.set_voltage(channel, voltage_v)
        supply.set_output(channel, True)  # noqa: FBT003
        enabled_channels = [other for other in channels if supply.output_is_on(other)]
        assert_rule(
            enabled_channels == (channels if supply.shared_output else [channel]),
            f"set_output({channel}, True) enabled the channels {enabled_channels}. Check shared_output.",
        )
        _assert_voltage(supply, channel, voltage_v)
        assert_rule(supply.state(channel) == "ok", f'state({channel}) must be "ok" without a load.')
        supply.set_voltage(channel, 0.0)
        _assert_voltage(supply, channel, 0.0)
        supply.set_output(channel, False)  # noqa: FBT003
        assert_rule(not supply.output_is_on(channel), f"set_output({channel}, False) left the output on.")
    supply.restore_settings()


def _check_shutdown(session: Session[Supply]) -> None:
    session.require_consent()
    supply, channels = _prepare_channels(session)
    for channel in channels:
        supply.set_output(channel, True)  # noqa: FBT003
    supply.close()
    assert_rule(all(map(supply.output_is_on, channels)), "close must leave the outputs on, and a query reconnect.")
    assert_rule(all(map(session.connect_driver().output_is_on, channels)), "connect must leave the outputs on.")
    # As a drain is switched off while its gate stays on.
    session.create_driver().set_output(channels[-1], False)  # noqa: FBT003
    enabled_channels = list(filter(session.connect_driver().output_is_on, channels))
    assert_rule(
        enabled_channels == ([] if supply.shared_output else channels[:-1]),
        f"set_output({channels[-1]}, False) before connect left the channels {enabled_channels} of {channels} on.",
    )


CHECKS = (
    _check_ratings,
    _check_state_query,
    _check_configuration,
    _check_rejected_settings,
    _check_outputs,
    _check_shutdown,
)
