"""Diagnostic codes of setup files."""

from labdpd.core.diagnostics import DiagnosticCode


class ConfigCode(DiagnosticCode):
    """Setup files."""

    INVALID_SETUP = "invalid_setup", "The setup has one or more errors. The message lists each with its line."

    SETUP_NOT_FOUND = (
        "setup_not_found",
        "No file or preset has that name. Check the path; the message lists the presets.",
    )
    NOT_A_SETUP = "not_a_setup", "The file has no `key: value` lines. `labdpd init` writes a setup to edit."
    SETUP_TOO_LARGE = (
        "setup_too_large",
        "The file exceeds the limit on size, value count or nesting depth. Check the path, brackets and YAML aliases.",
    )
    SETUP_ENCODING = "setup_encoding", "The file is not UTF-8 or UTF-16 text. Save it as UTF-8."
    YAML_SYNTAX = "yaml_syntax", "The text is not valid YAML. Check indentation, quotes and brackets at the given line."
    YAML_TAB = "yaml_tab", "YAML does not accept a tab as indentation or as a separator. Use spaces."
    YAML_NO_BREAK_SPACE = (
        "yaml_no_break_space",
        "Text copied from a web page has no-break spaces (U+00A0), which YAML does not treat as spaces. Replace them.",
    )
    YAML_ESCAPE = (
        "yaml_escape",
        "A backslash in double quotes starts an escape sequence. Write a Windows path in single quotes or unquoted.",
    )
    YAML_MULTIPLE_DOCUMENTS = "yaml_multiple_documents", "The file has several YAML documents. Remove the second `---`."
    CIRCULAR_EXTENDS = "circular_extends", "Setups extend each other in a cycle. Remove one `extends`."
    INVALID_OVERRIDE = "invalid_override", "An override is malformed. Write `--set KEY=VALUE` with a dotted key."

    UNKNOWN_KEY = "unknown_key", "A key is misspelled or in the wrong section. The message suggests the closest key."
    DUPLICATE_KEY = "duplicate_key", "A key occurs twice in one section. Remove one of the two lines."
    MISSING_KEY = "missing_key", "A required key is missing. Add it; the setup reference describes every key."
    CONFLICTING_KEYS = "conflicting_keys", "Two keys contradict or exclude each other. Change or remove one of them."
    INVALID_VALUE = "invalid_value", "A key has a value that it does not accept. The message gives the valid values."
    INVALID_QUANTITY = (
        "invalid_quantity",
        "A quantity is not a number, or its unit is wrong or missing. Write a decimal point and a unit: `0.5 ms`.",
    )
    VALUE_OUT_OF_RANGE = "value_out_of_range", "A value is outside the range of its key. Check its sign and its unit."
    INVALID_GATE_RANGE = (
        "invalid_gate_range",
        "`amplifier.gate.pinch_off` must be below `amplifier.gate.max`, and both must have the same sign, which is "
        "negative for a reversed channel. Give both as measured at the gate.",
    )
    INVALID_WIRING = "invalid_wiring", "The gate or the drain has no supply channel of its own. Assign one to each."

    KEY_NOT_SWEEPABLE = (
        "key_not_sweepable",
        "The key is not numeric, describes the wiring or a limit, or is read only once per run. Make one run for each "
        "value, and compare the reports.",
    )
    INVALID_SWEEP_AXIS = (
        "invalid_sweep_axis",
        "A swept key needs a nonempty list, or a range `{from, to, step}` with a nonzero step.",
    )
    AMBIGUOUS_COMMA = (
        "ambiguous_comma",
        "A sweep list such as `[27,5 dBm]` may mean one value or two. Write a decimal point, or a space "
        "after the comma.",
    )
    SWEEP_TOO_LARGE = (
        "sweep_too_large",
        "The sweep has too many points. Increase the step, or split it into several runs.",
    )
