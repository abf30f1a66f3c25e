"""The base of all simulated signal analyzers."""

from collections.abc import Callable
from typing import ClassVar

from labdpd_sim.devices.digitizer import Digitizer
from labdpd_sim.rf_behavior import AnalyzerBehavior
from labdpd_sim.scpi.device import ScpiDevice
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Choice
from labdpd_sim.scpi.parser import Command


class SignalAnalyzer(ScpiDevice):
    """An analyzer with options, a digitizer and an alignment that expires.

    Args:
        options: The installed options, such as `B40`. They determine the bandwidth and the optional commands.
        digitizer: The acquisition hardware.
        on_change: Called after each command that is not a query.
        behavior: The stored data, the alignment interval and the firmware variant. None uses the defaults.

    Attributes:
        default_options: The options of a unit whose configuration names none.
    """

    default_options: ClassVar[tuple[str, ...]]
    _identity: ClassVar[str]
    _ascii_format: ClassVar[str]  # the response to `FORM?` after `FORM ASC`

    def __init__(
        self,
        options: tuple[str, ...],
        digitizer: Digitizer,
        on_change: Callable[[], None],
        behavior: AnalyzerBehavior | None = None,
    ) -> None:
        super().__init__(self._identity, self._format_options(options), on_change)
        self._options = options
        self._digitizer = digitizer
        self._behavior = behavior or AnalyzerBehavior()
        self._unaligned_capture_count = 0

    def _format_options(self, options: tuple[str, ...]) -> str:
        """Return the response to `*OPT?`."""
        return ",".join(options) or "0"

    def _require_option(self, option: str | None) -> None:
        if option and option not in self._options:
            raise ScpiError(ErrorCode.HARDWARE_MISSING)

    def _parse_data_format(self, command: Command) -> str:
        """Return the response to `FORM?` after the `FORM` command `command`."""
        data_type = Choice("ASCii", "REAL").parse_token(command.pop_token())
        bit_count = command.pop_token() if command.parameters else "32"
        return self._ascii_format if data_type == "ASC" else f"REAL,{Choice('32', '64').parse_token(bit_count)}"

    def _is_alignment_expired(self) -> bool:
        interval = self._behavior.alignment_interval
        return interval is not None and self._unaligned_capture_count >= interval

    def _run_alignment(self, _: Command) -> str:
        """Return 0 on success. A signal at the input makes the alignment fail."""
        if self._digitizer.has_input_signal:
            return "1"
        self._unaligned_capture_count = 0
        return "0"
