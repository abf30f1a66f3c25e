"""A predistorter from one recording, by iterative learning control on a forward model of the amplifier.

A post-inverse with many candidate terms fits the noise in its input, and then predistorts badly. The input of a
forward model is noise-free.
"""

from dataclasses import replace

from labdpd.dpd.post_inverse import InputOutputPair, compute_drive_correction
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.peak_limiting import clip_magnitude
from labdpd.dsp.power import compute_peak
from labdpd.identification.dataset import RegressionDataset, get_max_tap_offset
from labdpd.identification.options import FitOptions
from labdpd.identification.pipeline import identify_model
from labdpd.metrics.nmse import compute_model_nmse_db
from labdpd.metrics.validation import resolve_active_mask
from labdpd.models.extrapolation import extrapolate_model
from labdpd.models.model import Model

# These constants are heuristic, with no recorded sensitivity study.
MAX_PEAK_EXPANSION = 2.0  # an amplifier that needs over 6 dB more peak drive is treated as saturated
MAX_INVERSION_UPDATES = 12
MAX_WINDOW_RATIO = 4  # of the predistorter's longest envelope window to that of the forward model
INVERSION_MARGIN_DB = 6.0  # further below the forward model's NMSE, updates only cancel that model's own error


def invert_model(
    amplifier_model: Model,
    amplifier_nmse_db: float,
    x: Samples,
    options: FitOptions,
    weighting_taps: Samples | None,
    *,
    active_mask: BoolArray | None = None,
) -> Model:
    """Fit a predistorter D such that amplifier_model(D(x)) approximates x.

    The drive is learned by u <- clip(u + mu (P(x) - P(z))), with z = amplifier_model(u) and P a small post-inverse.
    The step mu starts at 1 and is halved after each update that raises the NMSE. D is then fitted from x to u.
    The drive exceeds the peak that `amplifier_model` was trained on. There the model is extrapolated linearly, because
    its constant gain would undercorrect the peaks, with a kink that takes many coefficients to fit.

    Args:
        amplifier_model: The forward model. Its average gain must be near 1.
        amplifier_nmse_db: The validation NMSE of the forward model, which bounds the useful accuracy.
        x: The training signal, shape (samples,).
        options: How to identify the predistorter.
        weighting_taps: The filter that weights the fit error by frequency, or None.
        active_mask: The on-period of a burst signal, shape (samples,). By default it is detected in `x`.

    Returns:
        The predistorter, limited to `MAX_PEAK_EXPANSION` times the peak of `x`.
    """
    mask = resolve_active_mask(x, active_mask)
    margin = get_max_tap_offset(len(x))
    valid_range = range(margin, len(x) - margin)
    peak_limit = MAX_PEAK_EXPANSION * compute_peak(x)

    def simulate_drive(drive: Samples) -> tuple[InputOutputPair, float]:
        output = extrapolate_model(amplifier_model, drive, degree=1)
        pair = InputOutputPair(drive=drive, output=output, valid_range=valid_range, active_mask=mask)
        return pair, compute_model_nmse_db(pair.select_valid(x), pair.select_valid(pair.output))

    baseline, best_nmse_db = simulate_drive(x)
    best_pair = baseline
    step = 1.0
    for _ in range(MAX_INVERSION_UPDATES):
        correction = compute_drive_correction(x, [baseline, best_pair], best_pair, periodic=False)
        pair, nmse_db = simulate_drive(clip_magnitude(best_pair.drive + step * correction, peak_limit))
        if nmse_db < best_nmse_db:
            best_pair, best_nmse_db = pair, nmse_db
        else:
            step /= 2
        if best_nmse_db < amplifier_nmse_db - INVERSION_MARGIN_DB:
            break
    # A longer window than the forward model has would only tell the few highest peaks apart, and so overfit them.
    max_window = MAX_WINDOW_RATIO * max(term.window for term in amplifier_model.terms)
    dataset = RegressionDataset(
        x=x,
        y=best_pair.drive,
        sample_ranges=(valid_range,),
        scale=compute_peak(x),
        weighting_taps=weighting_taps,
        max_window=max_window,
    ).restrict_to_bursts(mask)
    return replace(identify_model(dataset, options), max_peak=peak_limit)
