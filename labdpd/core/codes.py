"""Diagnostic codes that any package may use."""

from labdpd.core.diagnostics import DiagnosticCode


class CoreCode(DiagnosticCode):
    """General."""

    INVALID_ARGUMENT = "invalid_argument", "An option or argument is out of range. The message gives the valid values."
    USAGE_ERROR = "usage_error", "The command line cannot be parsed. See `labdpd COMMAND --help`."
    FILE_NOT_READABLE = "file_not_readable", "A file is missing or cannot be opened. Check its path and permissions."
    FILE_NOT_WRITABLE = "file_not_writable", "A file cannot be written. Check its directory and the free disk space."
    OUTPUT_EXISTS = "output_exists", "The output would overwrite an input or an earlier result. Choose another path."
    UNSUPPORTED_FORMAT_VERSION = "unsupported_format_version", "A newer labdpd wrote the file. Upgrade labdpd."
    BENCH_FAULT = "bench_fault", "A bench operation failed. The message gives the cause and the hardware state."
    POWER_UNREACHABLE = (
        "power_unreachable",
        "The amplifier saturates, or the drive reaches `amplifier.max_input_peak`, below the target power. Lower "
        "`amplifier.output_power`, and check `bench.output_loss`.",
    )
    INTERRUPTED = "interrupted", "A signal or a cancellation token stopped the run. Continue with `labdpd resume`."
    OS_ERROR = "os_error", "The operating system rejected an operation. The message names the path and the cause."
    INTERNAL_ERROR = "internal_error", "A bug in labdpd. Report it with the traceback."
