"""Mean power and peak statistics, over the on-period of a burst signal."""

from numpy.typing import ArrayLike

from labdpd.core.errors import InputError
from labdpd.dsp import power as dsp_power
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.bursts import select_active
from labdpd.metrics.validation import resolve_active_mask, validate_signal


def compute_mean_power_dbm(samples: ArrayLike, *, active_mask: ArrayLike | None = None) -> float:
    """Compute the mean power.

        P = 10 log10(mean |x|^2)

    Args:
        samples: The signal x in sqrt(mW), shape (N,), as `Bench.amplify` returns it. For another unit, the result is
            in dB relative to the square of that unit.
        active_mask: The on-period of a burst signal, shape (N,). By default it is detected in `samples`.

    Returns:
        The mean power in dBm.

    Raises:
        InputError: If `samples` is not a finite, nonzero vector.
    """
    return dsp_power.compute_power_db(_select_on_period(samples, active_mask))


def compute_papr_db(samples: ArrayLike, *, active_mask: ArrayLike | None = None) -> float:
    """Compute the peak-to-average power ratio (PAPR).

        PAPR = 10 log10(max |x|^2 / mean |x|^2)

    Peaks between samples are not included, so the result is too low for a signal with little oversampling.

    Args:
        samples: The signal x, shape (N,).
        active_mask: The on-period of a burst signal, shape (N,). By default it is detected in `samples`.

    Returns:
        The PAPR in dB.

    Raises:
        InputError: If `samples` is not a finite, nonzero vector.
    """
    return dsp_power.compute_papr_db(_select_on_period(samples, active_mask))


def compute_ccdf(
    samples: ArrayLike, point_count: int = 200, *, active_mask: ArrayLike | None = None
) -> tuple[RealArray, RealArray]:
    """Compute the complementary cumulative distribution function (CCDF) of the instantaneous power.

        CCDF(L) = fraction of samples with 10 log10(|x|^2 / mean |x|^2) >= L

    Args:
        samples: The signal x, shape (N,).
        point_count: The number of levels L, at least 2.
        active_mask: The on-period of a burst signal, shape (N,). By default it is detected in `samples`.

    Returns:
        The levels in dB, equally spaced from 0 to the PAPR, and the CCDF at each. Both have shape (point_count,).

    Raises:
        InputError: If `samples` is not a finite, nonzero vector, or `point_count` is below 2.
    """
    if point_count < 2:
        raise InputError(f"`point_count` is {point_count}. Use at least 2.")
    return dsp_power.compute_ccdf(_select_on_period(samples, active_mask), point_count)


def _select_on_period(values: ArrayLike, active_mask: ArrayLike | None) -> Samples:
    samples = validate_signal(values, "samples")
    return select_active(samples, resolve_active_mask(samples, active_mask))
