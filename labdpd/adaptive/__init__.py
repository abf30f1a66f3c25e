"""Adaptive filters of the LMS and RLS families, for real and complex data.

The notation follows one convention throughout. At each sample, u is a row vector of K regressors, w is the column
vector of weights, z = u w is the output, d is the desired response, and e = d - z is the a priori error.
"""

from labdpd.adaptive.algorithms import RULES, dispersion
from labdpd.adaptive.batch import least_squares
from labdpd.adaptive.divergence import Divergence
from labdpd.adaptive.filter import Adaptation, adapt
from labdpd.adaptive.state import State

__all__ = ["RULES", "Adaptation", "Divergence", "State", "adapt", "dispersion", "least_squares"]
