import pickle

import pytest

from labdpd.core.codes import CoreCode
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import BenchFault, CancelledError, InputError, LabdpdError, PowerUnreachableError


@pytest.mark.parametrize(
    ("error_type", "expected_code"),
    [
        (LabdpdError, CoreCode.INTERNAL_ERROR),
        (InputError, CoreCode.INVALID_ARGUMENT),
        (BenchFault, CoreCode.BENCH_FAULT),
        (PowerUnreachableError, CoreCode.POWER_UNREACHABLE),
        (CancelledError, CoreCode.INTERRUPTED),
    ],
)
def test_error_has_default_code_of_its_class(error_type, expected_code):
    error = error_type("message")
    assert isinstance(error, LabdpdError)
    assert error.code == expected_code


def test_error_to_diagnostic_keeps_explicit_code_and_message():
    error = InputError("message", code=CoreCode.OUTPUT_EXISTS)
    assert error.to_diagnostic() == Diagnostic(CoreCode.OUTPUT_EXISTS, "message", Severity.ERROR)


def test_error_keeps_code_when_pickled():
    error = InputError("message", code=CoreCode.OUTPUT_EXISTS)
    assert pickle.loads(pickle.dumps(error)).to_diagnostic() == error.to_diagnostic()


def test_input_error_is_value_error():
    assert issubclass(InputError, ValueError)


def test_power_unreachable_error_is_not_bench_fault():
    assert not issubclass(PowerUnreachableError, BenchFault)
