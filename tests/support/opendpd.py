"""The measured captures and the arena benchmark of OpenDPD (TU Delft, Apache-2.0).

The data is read from the directory in the environment variable LABDPD_DATA, or else from ../shared/data. The metrics
here do not use `labdpd.metrics`, so that they follow OpenDPD's definitions and check labdpd independently.
"""

import os
from pathlib import Path

import numba
import numpy as np
from scipy.signal import welch

DATA_DIRECTORY = Path(os.environ.get("LABDPD_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
ARENA_SAMPLE_RATE_HZ = 983.04e6
ARENA_GAIN = 0.992225

_MODEL_EDGE_LENGTH = 64
_ARENA_EDGE_LENGTH = 200
_ARENA_PSD_LENGTH = 19662
# Five carriers, and one adjacent channel on each side.
_ARENA_CHANNEL_WIDTH_HZ = 40e6
_ARENA_CHANNEL_STARTS_HZ = np.arange(-140, 140, 40) * 1e6
_CONVOLUTION_DILATION = 16


def load_captures(name, split):
    """Return the measured input and output of the dataset `name`, for a split such as "train" or "test"."""
    directory = DATA_DIRECTORY / "opendpd" / name
    return tuple(
        _convert_to_complex(np.loadtxt(directory / f"{split}_{port}.csv", delimiter=",", skiprows=1))
        for port in ("input", "output")
    )


def compute_test_nmse_db(model, name):
    """Return an amplifier model's NMSE on the test split, excluding 64 samples at each end."""
    x, y = load_captures(name, "test")
    interior = slice(_MODEL_EDGE_LENGTH, -_MODEL_EDGE_LENGTH)
    return 20 * np.log10(np.linalg.norm((model(x) - y)[interior]) / np.linalg.norm(y[interior]))


class Arena:
    """The arena's amplifier: a fixed neural model of a GaN Doherty amplifier, which a predistorter may only call.

    The network is a gated recurrent unit (GRU) with a two-layer convolution as a skip path.

    Attributes:
        x_train: The input of the training split.
        x_test: The input of the test split.
        y_test: The measured output of the test split.
    """

    def __init__(self):
        directory = DATA_DIRECTORY / "opendpd" / "arena"
        with np.load(next(directory.glob("*-pa-v6.npz"))) as arrays:
            self._weights = {name.removeprefix("backbone."): arrays[name].astype(float) for name in arrays}
        with np.load(next(directory.glob("*-measured-v4.npz"))) as arrays:
            self.x_train = _convert_to_complex(arrays["x_train"])
            self.x_test = _convert_to_complex(arrays["x_test"])
            self.y_test = _convert_to_complex(arrays["y_test"])

    def __call__(self, x):
        """Return the amplifier's output for a drive of magnitude at most 1."""
        amplitude = np.abs(x)
        if amplitude.max() > 1 + 1e-6:
            raise ValueError(f"The peak of `x` is {amplitude.max():g}. The arena limits it to 1.")
        iq = np.column_stack([x.real, x.imag])
        features = np.column_stack([iq, amplitude, amplitude**3, np.roll(iq, -1, axis=0)])
        states = _run_gru(features @ self._weights["rnn.weight_ih_l0"].T, self._weights["rnn.weight_hh_l0"])
        return _convert_to_complex(states @ self._weights["fc_out.weight"].T + self._compute_skip_path(iq))

    def score(self, model):
        """Return a predistorter's ACLR in dBc and output level error in dB, by the arena's rules on the test split."""
        interior = slice(_ARENA_EDGE_LENGTH, -_ARENA_EDGE_LENGTH)
        x = self.x_test[interior]
        y = self(model(self.x_test))[interior]
        frequency_hz, psd = welch(
            y, ARENA_SAMPLE_RATE_HZ, "hann", _ARENA_PSD_LENGTH, detrend=False, return_onesided=False
        )
        lower_power, *carrier_powers, upper_power = (
            psd[(frequency_hz >= start_hz) & (frequency_hz < start_hz + _ARENA_CHANNEL_WIDTH_HZ)].sum()
            for start_hz in _ARENA_CHANNEL_STARTS_HZ
        )
        aclr_dbc = 10 * np.log10(max(lower_power, upper_power) / max(carrier_powers))
        level_error_db = 20 * np.log10(np.linalg.norm(y) / np.linalg.norm(ARENA_GAIN * x))
        return aclr_dbc, level_error_db

    def _compute_skip_path(self, iq):
        padded = np.pad(iq, ((_CONVOLUTION_DILATION, _CONVOLUTION_DILATION), (0, 0)))
        kernel = self._weights["tcn.0.weight"]
        hidden = sum(padded[_CONVOLUTION_DILATION * tap :][: len(iq)] @ kernel[:, :, tap].T for tap in range(3))
        return _apply_hard_swish(_apply_hard_swish(hidden) @ self._weights["tcn.2.weight"][:, :, 0].T)


def _convert_to_complex(iq_columns):
    return iq_columns @ [1, 1j]


def _apply_hard_swish(values):
    return values * np.clip(values + 3, 0, 6) / 6


@numba.njit(fastmath=True)
def _run_gru(input_terms, recurrent_weights):
    """Return the hidden states of a GRU without biases. The gate order is reset, update, candidate."""
    unit_count = recurrent_weights.shape[1]
    states = np.empty((len(input_terms), unit_count))
    state = np.zeros(unit_count)
    for step in range(len(input_terms)):
        recurrent_terms = recurrent_weights @ state
        for unit in range(unit_count):
            update_index = unit_count + unit
            candidate_index = 2 * unit_count + unit
            reset_gate = 1 / (1 + np.exp(-input_terms[step, unit] - recurrent_terms[unit]))
            update_gate = 1 / (1 + np.exp(-input_terms[step, update_index] - recurrent_terms[update_index]))
            candidate = np.tanh(input_terms[step, candidate_index] + reset_gate * recurrent_terms[candidate_index])
            state[unit] = (1 - update_gate) * candidate + update_gate * state[unit]
        states[step] = state
    return states
