from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.capture import diagnose_capture
from labdpd.metrics.diagnosis.swap import diagnose_swap


def test_diagnose_capture_reports_swapped_pair(x, y):
    assert [diagnostic.code for diagnostic in diagnose_capture(y, x).diagnostics] == [MetricsCode.SWAPPED_INPUT_OUTPUT]


def test_diagnose_swap_accepts_predistorted_input(x):
    assert diagnose_swap(x * (1 + 0.02 * abs(x) ** 2), x) == []


def test_diagnose_swap_accepts_amplifier_with_gain_expansion(x):
    assert diagnose_swap(x, x * (1 + 0.02 * abs(x) ** 2)) == []
