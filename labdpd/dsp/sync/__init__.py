"""Time and frequency synchronization of a capture to its reference.

In this package, x is the reference, y is the capture, and the signal model is

    y(n) = g x(n - d) exp(j 2 pi f n)

with the complex gain g, the delay d in samples and the frequency offset f in cycles per sample. A lag is a whole delay.
"""

lazy from labdpd.dsp.sync.alignment import AlignmentResult, align

__all__ = ["AlignmentResult", "align"]
