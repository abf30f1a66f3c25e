"""A small predistorter with one term of every type."""

from dataclasses import replace

import numpy as np

from labdpd.models.joint_model import JointModel
from labdpd.models.model import Model
from labdpd.models.terms import Term
from labdpd.signals.channel_plan import ChannelPlan

SAMPLE_RATE_HZ = 100e6
COEFFICIENT_BY_TERM = {
    Term(): 1.0,
    Term(order=2): 0.4 - 0.2j,
    Term(order=1, knot=0.5): 0.1j,
    Term(delay=-2): 0.01,
    Term(delay=1, order=3, lag=-4): -0.05,
    Term(order=2, lag=2, window=300): 0.03,
    Term(delay=1, partner=-2): 0.02j,
    Term(order=1, harmonic=-3): 0.01,
    Term(harmonic=2): 0.01,
    Term(harmonic=0): 0.003,
}


def create_example_model():
    """Return the predistorter. It has 4 lookup tables and a lookahead of 3 samples."""
    return Model(
        terms=tuple(COEFFICIENT_BY_TERM),
        coefficients=np.array(list(COEFFICIENT_BY_TERM.values()), complex),
        input_scale=0.7,
        input_rms=0.2,
        max_peak=1.1,
        role="dpd",
        sample_rate_hz=SAMPLE_RATE_HZ,
        channel_plan=ChannelPlan(20e6, 18e6),
        origin={"unit": ""},
    )


def create_example_point(power_dbm, carrier_hz):
    """Return the predistorter with coefficients that are linear in each coordinate."""
    model = create_example_model()
    factors = 1 + np.arange(len(model.terms)) * (power_dbm - 20) / 10 * (carrier_hz - 700e6) / 400e6
    return replace(
        model,
        coefficients=model.coefficients * factors,
        input_rms=model.input_rms * 10 ** ((power_dbm - 30) / 20),
        operating_point={"output_power_dbm": power_dbm, "carrier_hz": carrier_hz, "drain_v": 28.0, "gain_db": 44.0},
        origin={"unit": "", "acpr_dbc": power_dbm - 80},
    )


def create_example_joint_model():
    """Return the example points at 20 and 30 dBm, and at 800 and 900 MHz."""
    return JointModel(
        tuple(create_example_point(power_dbm, carrier_hz) for power_dbm in (20.0, 30.0) for carrier_hz in (8e8, 9e8))
    )
