"""Diagnostic codes of the file readers and writers."""

from labdpd.core.diagnostics import DiagnosticCode


class FormatCode(DiagnosticCode):
    """Waveform and Touchstone files."""

    UNKNOWN_FILE_FORMAT = (
        "unknown_file_format",
        "The file extension matches no supported format. Use one of the extensions that the message lists.",
    )
    UNSUPPORTED_FILE_CONTENT = (
        "unsupported_file_content",
        "The file uses a feature that labdpd does not read, such as MATLAB 7.3 or real-valued samples. Export it as "
        "the message says.",
    )
    CORRUPT_FILE = "corrupt_file", "The file is truncated or violates its format. Copy or export it again."
    FILE_CHECKSUM_MISMATCH = (
        "file_checksum_mismatch",
        "The samples do not match the stored checksum. Copy or export the recording again.",
    )
    INVALID_FILE_METADATA = (
        "invalid_file_metadata",
        "A metadata field is missing, malformed or out of range. Correct the field that the message names.",
    )
    EMPTY_FILE = "empty_file", "The file or waveform contains no samples. Export it again."
    RECORDING_TOO_LARGE = (
        "recording_too_large",
        "The recording exceeds the sample limit, the format's limit or the available memory. Split it.",
    )
    NON_FINITE_VALUE = "non_finite_value", "A sample is NaN or infinite. Remove that segment, or record it again."
    FILE_SAMPLE_RATE_MISSING = (
        "file_sample_rate_missing",
        "The file stores no sample rate, or the waveform to be written has none. Specify the rate.",
    )
    FILE_SAMPLE_RATE_MISMATCH = (
        "file_sample_rate_mismatch",
        "The specified sample rate differs from the one in the file. Omit the rate, or check the file.",
    )
    SELECTOR_REQUIRED = (
        "selector_required",
        "The file has several possible variables, column pairs, channels or layouts. Select one with `FILE:SELECTOR`.",
    )
    SELECTOR_NOT_FOUND = "selector_not_found", "The selector matches nothing in the file. Use one that is listed."
    NO_IQ_DATA = "no_iq_data", "The file contains no I/Q signal. Save complex values, or columns named I and Q."
    DUPLICATE_IQ_NAME = "duplicate_iq_name", "Two columns or variables have the same I or Q name. Rename one."
    IQ_LENGTH_MISMATCH = "iq_length_mismatch", "I and Q differ in length. Save both from the same recording."
    INVALID_TEXT_ROW = (
        "invalid_text_row",
        "A line has the wrong number of cells, or a cell that is not a number. Correct or remove that line.",
    )
    AMBIGUOUS_TEXT_HEADER = (
        "ambiguous_text_header",
        "A line above the data may be a sample or a title. Put the line `I,Q` directly above the first sample.",
    )
    AMBIGUOUS_NUMBER_FORMAT = (
        "ambiguous_number_format",
        "Numbers use thousands separators, accounting signs or mixed decimal separators. Export them unformatted.",
    )
    TEXT_ROWS_MISSING = (
        "text_rows_missing",
        "The index or time column skips, repeats or decreases. Export the recording again.",
    )
    OUTPUT_OUT_OF_RANGE = (
        "output_out_of_range",
        "The samples would clip, overflow or round to zero in the output format. Change or omit the full scale.",
    )
    INVALID_ARB_LENGTH = (
        "invalid_arb_length",
        "A Keysight ARB file needs an even number of samples, at least 60. Repeat the waveform.",
    )
    INVALID_WV_FILE = (
        "invalid_wv_file",
        "The .wv file is corrupt, encrypted or multi-segment. Export an unencrypted, single-segment waveform.",
    )
    INVALID_TOUCHSTONE = (
        "invalid_touchstone",
        "The file is not a two-port S-parameter sweep of at least two frequencies. Export it as an .s2p file.",
    )
    TOUCHSTONE_IMPEDANCE = (
        "touchstone_impedance",
        "The reference impedance of the Touchstone file is not 50 ohms. Renormalize it to 50 ohms.",
    )
