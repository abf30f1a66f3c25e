"""The BLAS thread limit. On labdpd's small matrices, a second thread costs more time than it saves."""

import functools
from collections.abc import Callable

lazy from scipy.linalg import blas
lazy from threadpoolctl import ThreadpoolController


def limit_blas_threads[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` to run with one BLAS thread, which also makes its sums reproducible."""

    @functools.wraps(function)
    def call_with_limit(*args: P.args, **kwargs: P.kwargs) -> R:
        with _get_thread_controller().limit(limits=1, user_api="blas"):
            return function(*args, **kwargs)

    return call_with_limit


@functools.cache
def _get_thread_controller() -> ThreadpoolController:
    # The controller detects only loaded libraries, and SciPy ships its own BLAS. This resolves the lazy import.
    blas.get_blas_funcs("gemm")
    return ThreadpoolController()
