"""The policy for repeating a driver operation after a link fault. `Link.run_repeatable` applies it."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Concatenate, Protocol

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError

if TYPE_CHECKING:
    from labdpd_instruments.link import Link

LINK_FAULT_CODES: frozenset[str] = frozenset(
    {
        InstrumentCode.LINK_ERROR,
        InstrumentCode.LINK_OPEN_FAILED,
        InstrumentCode.LINK_TIMEOUT,
        InstrumentCode.LINK_LOST,
        InstrumentCode.MALFORMED_REPLY,
    }
)


@dataclass(eq=False)
class RecoveryPolicy:
    """Lets the owner of a connection enable recovery, and observe it. By default, no operation is repeated.

    Attributes:
        on_recovery: Receives each fault after the link has reconnected and verified the instrument. None disables
            recovery.
        is_suspended: Whether `suspend_recovery` is in effect.
        unreported_faults: The faults that the caller's own retries overcame while recovery was suspended.
    """

    on_recovery: Callable[[InstrumentError], None] | None = None
    is_suspended: bool = False
    unreported_faults: list[InstrumentError] = field(default_factory=list)

    @contextmanager
    def suspend_recovery(self) -> Iterator[None]:
        """Repeat nothing within the block, for a caller that has its own retries and must not be delayed."""
        was_suspended, self.is_suspended = self.is_suspended, True
        try:
            yield
        finally:
            self.is_suspended = was_suspended


class _LinkedDriver(Protocol):
    @property
    def _link(self) -> Link: ...


def repeat_after_fault[Driver: _LinkedDriver, **Parameters, Result](
    method: Callable[Concatenate[Driver, Parameters], Result],
) -> Callable[Concatenate[Driver, Parameters], Result]:
    """Decorate an idempotent method of a driver whose link is `_link`, so that `Link.run_repeatable` runs it."""

    @functools.wraps(method)
    def run_method(self: Driver, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return self._link.run_repeatable(lambda: method(self, *args, **kwargs))

    return run_method
