"""Classification of YAML syntax errors by their exception type and the source text at their position."""

from typing import NamedTuple

import yaml
from yaml.composer import ComposerError
from yaml.scanner import ScannerError

from labdpd.config.codes import ConfigCode

NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
NO_BREAK_SPACE_REMEDY = "Replace the no-break spaces (U+00A0) with ordinary spaces."


class YamlSyntaxIssue(NamedTuple):
    """The code, the cause with its remedy, and the one-based line number of a syntax error."""

    code: ConfigCode
    message: str
    line_number: int | None


def convert_syntax_error(error: yaml.MarkedYAMLError) -> YamlSyntaxIssue:
    """Return the probable cause of an error in a document that PyYAML parsed from `str` or `bytes`."""
    # PyYAML detects an unterminated token or bracket only on a later line. Its start is the line to correct.
    is_unterminated = isinstance(error, ScannerError) or _get_text_at(error.context_mark).startswith(("[", "{"))
    mark = error.context_mark if is_unterminated and error.context_mark else error.problem_mark
    code, remedy = _classify_error(error)
    cause = ", ".join(part for part in (error.context, error.problem) if part)
    return YamlSyntaxIssue(code, f"invalid YAML ({cause}). {remedy}", mark.line + 1 if mark else None)


def _classify_error(error: yaml.MarkedYAMLError) -> tuple[ConfigCode, str]:
    context_text, problem_text = _get_text_at(error.context_mark), _get_text_at(error.problem_mark)
    if isinstance(error, ComposerError) and problem_text.startswith("---"):
        return ConfigCode.YAML_MULTIPLE_DOCUMENTS, "Remove the second `---`."
    if error.problem_mark and f":{NO_BREAK_SPACE}" in (error.problem_mark.buffer or ""):
        return ConfigCode.YAML_NO_BREAK_SPACE, NO_BREAK_SPACE_REMEDY
    if not isinstance(error, ScannerError):
        return ConfigCode.YAML_SYNTAX, "Check the indentation, quotes and brackets."
    if problem_text.startswith("```"):
        return ConfigCode.YAML_SYNTAX, "Remove the Markdown code fence."
    if problem_text.startswith("\t"):
        return ConfigCode.YAML_TAB, "Use spaces instead of tabs."
    if context_text.startswith('"') and "\\" in context_text:
        return ConfigCode.YAML_ESCAPE, "Write a Windows path in single quotes, or without quotes."
    if context_text.startswith(('"', "'")):
        return ConfigCode.YAML_SYNTAX, "Add the closing quote."
    if problem_text.startswith(":"):
        remedy = "Check the indentation and the space after the colon here and on the line above. Quote text with ': '."
        return ConfigCode.YAML_SYNTAX, remedy
    return ConfigCode.YAML_SYNTAX, "Write `key: value` with a space after the colon, and quote special characters."


def _get_text_at(mark: yaml.Mark | None) -> str:
    """Return the source text from `mark` to the end of its line."""
    if mark is None or mark.buffer is None:
        return ""
    return mark.buffer[mark.pointer :].partition("\n")[0]
