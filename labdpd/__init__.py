"""Sparse digital predistortion of RF power amplifiers, on a real bench or from recordings."""

# Every import is lazy, so that the command line starts without NumPy.
lazy from labdpd import adaptive, metrics
lazy from labdpd.api.bench import open_bench, serve_simulator, shut_down_bench
lazy from labdpd.api.checks import check_bench
lazy from labdpd.api.reports import load_run, write_report
lazy from labdpd.api.runs import characterize, optimize, resume, run, track_drift
lazy from labdpd.api.signals import generate
lazy from labdpd.bench.bench import Bench
lazy from labdpd.bench.rf.drive_limiter import DriveLimitError
lazy from labdpd.config.template import create_setup
lazy from labdpd.core import events
lazy from labdpd.core.cancellation import CancellationToken
lazy from labdpd.core.diagnostics import Diagnostic, Severity
lazy from labdpd.core.errors import BenchFault, CancelledError, InputError, LabdpdError, PowerUnreachableError
lazy from labdpd.core.version import __version__
lazy from labdpd.dpd.api import linearize
lazy from labdpd.dpd.limits import TrainingLimits
lazy from labdpd.dsp.sync.alignment import align
lazy from labdpd.export.api import export_model
lazy from labdpd.formats.reader import read
lazy from labdpd.formats.writer import write
lazy from labdpd.identification.api import fit
lazy from labdpd.models.joint_model import JointModel
lazy from labdpd.models.model import Model
lazy from labdpd.models.serialization import load_model
lazy from labdpd.models.terms import Term, gmp
lazy from labdpd.offline.analyze import analyze_qam_capture, analyze_recordings
lazy from labdpd.offline.apply import apply_model
lazy from labdpd.offline.capture_analysis import analyze_capture
lazy from labdpd.offline.fit import fit_recordings
lazy from labdpd.results.run import Run
lazy from labdpd.signals.waveform import Waveform

__all__ = [
    "Bench",
    "BenchFault",
    "CancellationToken",
    "CancelledError",
    "Diagnostic",
    "DriveLimitError",
    "InputError",
    "JointModel",
    "LabdpdError",
    "Model",
    "PowerUnreachableError",
    "Run",
    "Severity",
    "Term",
    "TrainingLimits",
    "Waveform",
    "__version__",
    "adaptive",
    "align",
    "analyze_capture",
    "analyze_qam_capture",
    "analyze_recordings",
    "apply_model",
    "characterize",
    "check_bench",
    "create_setup",
    "events",
    "export_model",
    "fit",
    "fit_recordings",
    "generate",
    "gmp",
    "linearize",
    "load_model",
    "load_run",
    "metrics",
    "open_bench",
    "optimize",
    "read",
    "resume",
    "run",
    "serve_simulator",
    "shut_down_bench",
    "track_drift",
    "write",
    "write_report",
]
