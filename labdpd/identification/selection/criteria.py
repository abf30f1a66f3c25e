"""Stopping criteria, each expressed as the NMSE reduction required per coefficient."""

import math
from typing import Literal

from labdpd.core.errors import InputError

type Stop = Literal["bic", "aic"] | float | None


def compute_tolerance_db(stop: Stop, sample_count: int) -> float:
    """Return the minimum NMSE reduction in dB required to add one complex coefficient.

    For n complex coefficients, M complex samples and the residual r (Becerra et al., 2020):

        BIC = 2M ln(|r|^2 / M) + 2n ln(2M)    falls if the NMSE falls by over (10 / M) log10(2M) dB,
        AIC = 2M ln(|r|^2 / M) + 4n           falls if the NMSE falls by over (20 / M) log10(e) dB.

    Args:
        stop: "bic", "aic", a threshold in dB, or None to disable the criterion.
        sample_count: The number of samples M in the fit.

    Returns:
        The threshold, or minus infinity if `stop` is None.

    Raises:
        InputError: If `stop` is an unknown name, or a negative or infinite number.
    """
    match stop:
        case "bic":
            return 10 / sample_count * math.log10(2 * sample_count)
        case "aic":
            return 20 / sample_count * math.log10(math.e)
        case None:
            return -math.inf
        case float() | int() if 0 <= stop < math.inf:
            return float(stop)
    raise InputError(f"`stop` is {stop!r}. Use 'bic', 'aic', None, or a non-negative threshold in dB per coefficient.")
