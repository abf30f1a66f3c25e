"""`generate`: the stimulus of a setup as a waveform file."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from labdpd.bench.factory import create_instruments
from labdpd.config.issues import ValidationIssue, build_validation_error
from labdpd.config.merge import Overrides
from labdpd.config.signal_setup import load_signal_setup
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import InputError
from labdpd.core.output_paths import validate_output_file
from labdpd.formats.writer import find_file_writer, write
from labdpd.procedures.planning import load_bench_setup
from labdpd.procedures.playback_limits import PlaybackLimits
from labdpd.procedures.stimulus_factory import build_stimulus
from labdpd.signals.stimulus import Stimulus
from labdpd.signals.waveform import Waveform


@dataclass(frozen=True, eq=False, kw_only=True)
class GenerateResult:
    """The result of `generate`.

    Attributes:
        output_path: The file that was written.
        stimulus: The signal, at unit RMS over its on-period.
        carrier_hz: The setup's carrier frequency, or None if it has none.
        full_scale: For an integer format, the magnitude of `stimulus.samples` that code 32767 represents. Otherwise
            None.
        diagnostics: The processing steps that changed the signal.
    """

    output_path: Path
    stimulus: Stimulus
    carrier_hz: float | None
    full_scale: float | None
    diagnostics: tuple[Diagnostic, ...]

    def to_dict(self) -> dict[str, object]:
        """Return the keys of `labdpd generate --json`."""
        stimulus = self.stimulus
        return {
            "file": str(self.output_path),
            "samples": len(stimulus.samples),
            "sample_rate_hz": stimulus.sample_rate_hz,
            "duration_s": stimulus.duration_s,
            "carrier_hz": self.carrier_hz,
            "modulation": stimulus.modulation,
            "papr_db": stimulus.papr_db,
            "duty_cycle": stimulus.duty_cycle,
            "channel_plan": stimulus.channel_plan.to_dict(),
            "full_scale": self.full_scale,
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
        }


def generate(setup: str | PathLike[str], out: str | PathLike[str], *, overrides: Overrides = ()) -> GenerateResult:
    """Write one period of a setup's signal, as `labdpd generate` does. No instrument is contacted.

    Args:
        setup: A setup file or the name of a preset. Only its `signal` section is required, and a sweep is ignored.
        out: The output file. Its extension selects the format.
        overrides: Values by dotted key, or "KEY=VALUE" strings.

    Raises:
        InputError: If the setup is invalid, or `out` cannot be written.
    """
    setup_name, output_path = setup if isinstance(setup, str) else Path(setup), Path(out)
    loaded = load_signal_setup(setup_name, overrides)
    settings = loaded.signal
    find_file_writer(output_path)  # refuses an unknown extension before the signal is generated
    validate_output_file(output_path, [settings.file] if settings.file else [])
    limits = PlaybackLimits()
    if loaded.is_complete:
        # The generator sets only the default sample rate. The file may be for another bench, so no limit applies.
        bench_setup = load_bench_setup(setup_name, overrides, requires_addresses=False).setup
        limits = PlaybackLimits(create_instruments(bench_setup).generator.bandwidth_hz)
    try:
        stimulus, diagnostics = build_stimulus(settings, limits)
    except InputError as error:
        raise build_validation_error([ValidationIssue("signal", str(error), error.code)], loaded.locations) from None
    return GenerateResult(
        output_path=output_path,
        stimulus=stimulus,
        carrier_hz=loaded.carrier_hz,
        full_scale=write(output_path, Waveform(stimulus.samples, stimulus.sample_rate_hz, loaded.carrier_hz)),
        diagnostics=diagnostics,
    )
