"""The training and validation stimuli of one operating point."""

from dataclasses import dataclass

from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.signals.stimulus import Stimulus

MIN_PERIOD_LENGTH = 4096  # enough samples for alignment and for a spectrum that resolves the adjacent channels
# The longest waveform of release 0.1.0. Up to it, the signals of that release keep their exact samples.
MAX_BASIC_LENGTH = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class StimulusPair:
    """Two signals with the same statistics.

    Attributes:
        training: The signal that a predistorter is trained on. It is shorter if `validation` is long.
        validation: The signal that it is scored on, which training never sees.
        diagnostics: The processing steps that changed the signals.
    """

    training: Stimulus
    validation: Stimulus
    diagnostics: tuple[Diagnostic, ...] = ()


def check_period_length(sample_count: int, max_length: int | None, remedy: str) -> None:
    """Raise `InputError`, with `remedy`, unless MIN_PERIOD_LENGTH <= sample_count <= max_length."""
    if sample_count < MIN_PERIOD_LENGTH:
        raise InputError(
            f"The waveform has {sample_count:,} samples, and needs at least {MIN_PERIOD_LENGTH:,}. {remedy}"
        )
    if max_length is not None and sample_count > max_length:
        raise InputError(
            f"The waveform has {sample_count:,} samples, and the instruments allow {max_length:,}. {remedy}"
        )
