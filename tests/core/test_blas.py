import inspect

import pytest
import scipy.linalg  # noqa: F401 (loads SciPy's BLAS before the fixture sets the thread count)
from threadpoolctl import threadpool_info, threadpool_limits

from labdpd.core.blas import limit_blas_threads


def get_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    with threadpool_limits(2, user_api="blas"):
        if get_thread_counts() != {2}:
            pytest.skip("The thread count of this BLAS cannot be set.")
        yield


@pytest.mark.usefixtures("two_blas_threads")
def test_limit_blas_threads_uses_one_thread_during_call():
    assert limit_blas_threads(get_thread_counts)() == {1}
    assert get_thread_counts() == {2}


@pytest.mark.usefixtures("two_blas_threads")
def test_limit_blas_threads_restores_count_after_exception():
    with pytest.raises(ZeroDivisionError):
        limit_blas_threads(lambda: 1 / 0)()
    assert get_thread_counts() == {2}


def test_limit_blas_threads_preserves_signature_and_arguments():
    def scale_value(value, *, factor=1):
        return value * factor

    decorated = limit_blas_threads(scale_value)
    assert inspect.signature(decorated) == inspect.signature(scale_value)
    assert decorated(3, factor=2) == 6
