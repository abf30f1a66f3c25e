"""Repetition of a measurement after a fault that leaves an instrument's state in doubt."""

from collections.abc import Callable

from labdpd.bench.recovery import RESTARTABLE_CODES
from labdpd.procedures.procedure import ProcedureContext
from labdpd_instruments.errors import InstrumentError

# Each repeat costs a power cycle, whose own exchanges can fail. With a fault every 500 exchanges, an estimated
# one repeat in ten needs another.
MAX_REPEAT_COUNT = 4


def run_with_restarts[Result](
    context: ProcedureContext, measure: Callable[[], Result], max_repeat_count: int = MAX_REPEAT_COUNT
) -> Result:
    """Call `measure`. After such a fault, restart the bench and call it again, so it must configure its point."""
    for _ in range(max_repeat_count):
        try:
            return measure()
        except InstrumentError as error:
            if error.code not in RESTARTABLE_CODES:
                raise
            context.bench.restart_after_fault(error)
            context.save_checkpoint()
    return measure()
