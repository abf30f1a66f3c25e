"""Diagnostic codes of `export`."""

from labdpd.core.diagnostics import DiagnosticCode


class ExportCode(DiagnosticCode):
    """Fixed-point export."""

    COEFFICIENT_BITS_INSUFFICIENT = (
        "coefficient_bits_insufficient",
        "The requested coefficient width degrades the ACPR by more than `--max-cost`. Increase either one, or omit "
        "`--coefficient-bits`.",
    )
    DATA_BITS_INSUFFICIENT = (
        "data_bits_insufficient",
        "No coefficient width or table size meets `--max-cost`. Increase `--data-bits`, or fit fewer coefficients.",
    )
    TABLE_SIZE_INCREASED = (
        "table_size_increased",
        "The interpolation error of the requested table size exceeded `--max-cost`, so the tables are larger. Increase "
        "`--max-cost` to keep the size.",
    )
    EXPORT_CHANNEL_ASSUMED = (
        "export_channel_assumed",
        "The model stores no channel plan, so the predicted ACPR degradation is for an assumed bandwidth. Fit with "
        "`--bandwidth`, at a sample rate that spans the adjacent channels.",
    )
    EXPORT_ACPR_ASSUMED = (
        "export_acpr_assumed",
        "The model stores no reliable ACPR, so the word length is chosen for an assumed one. Specify `--acpr`.",
    )
