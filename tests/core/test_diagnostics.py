import json

from labdpd.core.diagnostics import Diagnostic, DiagnosticCode, Severity, deduplicate_diagnostics


class ExampleCode(DiagnosticCode):
    OVERLOAD = "overload", "The input is overloaded. Add attenuation."


def test_diagnostic_code_separates_value_and_description():
    assert ExampleCode.OVERLOAD == "overload"
    assert ExampleCode.OVERLOAD.description == "The input is overloaded. Add attenuation."


def test_diagnostic_code_is_found_by_stored_value():
    assert ExampleCode("overload") is ExampleCode.OVERLOAD


def test_diagnostic_is_warning_by_default():
    assert Diagnostic(ExampleCode.OVERLOAD, "message").severity is Severity.WARNING


def test_diagnostic_to_dict_returns_json_strings():
    fields = Diagnostic(ExampleCode.OVERLOAD, "message", Severity.INFO).to_dict()
    assert json.loads(json.dumps(fields)) == {"code": "overload", "severity": "info", "message": "message"}
    assert {type(value) for value in fields.values()} == {str}


def test_deduplicate_diagnostics_keeps_first_of_each_code_in_order():
    diagnostics = [Diagnostic("b", "first"), Diagnostic("a", "first"), Diagnostic("b", "second")]
    assert deduplicate_diagnostics(iter(diagnostics)) == diagnostics[:2]


def test_deduplicate_diagnostics_equates_member_and_stored_value():
    diagnostics = [Diagnostic("overload", "stored"), Diagnostic(ExampleCode.OVERLOAD, "new")]
    assert deduplicate_diagnostics(diagnostics) == diagnostics[:1]
