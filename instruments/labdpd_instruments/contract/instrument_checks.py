"""The checks that apply to every driver."""

from labdpd_instruments.contract.session import Session, assert_raises, assert_rule
from labdpd_instruments.errors import LinkError
from labdpd_instruments.interfaces import Identity, Instrument

_HARMLESS_COMMANDS = ("*CLS", "SYST:REM")


def _check_construction(session: Session[Instrument]) -> None:
    with session.assert_no_io("The constructor"):
        driver = session.create_driver(is_reachable=False)
    with session.assert_no_io("pop_warnings"):
        assert_rule(driver.pop_warnings() == [], "pop_warnings must return an empty list before connect.")
    driver.close()


def _check_unreachable_instrument(session: Session[Instrument]) -> None:
    driver = session.create_driver(is_reachable=False)
    with assert_raises(LinkError, "connect with an invalid address"):
        driver.connect()
    driver.close()


def _check_identity(session: Session[Instrument]) -> None:
    driver = session.create_driver()
    identity = driver.connect()
    assert_rule(
        isinstance(identity, Identity) and identity.maker and identity.model,
        f"connect must return an Identity with a maker and a model, not {identity!r}.",
    )
    settings = [command for command in session.commands if "?" not in command and command not in _HARMLESS_COMMANDS]
    assert_rule(not settings, f"connect must change no setting, but sent {', '.join(settings)}.")
    assert_rule(driver.connect() == identity, "A repeated connect must return the same identity.")
    driver.close()
    driver.close()
    assert_rule(driver.connect() == identity, "connect after close must return the same identity.")


CHECKS = (_check_construction, _check_unreachable_instrument, _check_identity)
