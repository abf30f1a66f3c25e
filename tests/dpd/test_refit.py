import pytest

import labdpd
from labdpd import InputError, gmp
from labdpd.core.codes import CoreCode
from labdpd.dpd.refit import refit_post_inverse
from labdpd.dpd.result import LoopStopReason
from labdpd.identification.options import FitOptions

OPTIONS = {"sample_rate_hz": 100e6, "bandwidth_hz": 20e6, "selection": "ls", "iterations": 1}


def test_refit_equals_loop_with_same_capture_and_terms(compress, x):
    result = labdpd.linearize(compress, x, learning="ila-plain", terms=gmp(2, 0), **OPTIONS)
    expected = labdpd.linearize(compress, x, learning="ila-plain", terms=gmp(4, 0), **OPTIONS)

    refitted = refit_post_inverse(result, FitOptions("ls", terms=gmp(4, 0)))

    assert refitted.model(x) == pytest.approx(expected.model(x))
    assert refitted.stop_reason is LoopStopReason.REFITTED


def test_refit_rejects_result_of_other_rule(compress, x):
    result = labdpd.linearize(compress, x, terms=gmp(2, 0), **OPTIONS)

    with pytest.raises(InputError) as raised:
        refit_post_inverse(result, FitOptions())

    assert raised.value.code == CoreCode.INVALID_ARGUMENT
