"""Signals and assertions that the format tests share."""

import io
import tarfile
from contextlib import contextmanager

import numpy as np
import pytest

from labdpd import Waveform
from labdpd.core.errors import InputError

RATE_HZ = 92.16e6
CARRIER_HZ = 850e6
# Oversampled, with an RMS of 0.2.
SAMPLES = 0.16 * np.exp(0.11j * np.arange(400)) + 0.12 * np.exp(1j * (1 - 0.37 * np.arange(400)))
WAVEFORM = Waveform(SAMPLES, RATE_HZ, CARRIER_HZ)


@contextmanager
def raises_code(code, *fragments):
    """Assert an `InputError` with `code`, whose message includes each of the user's values in `fragments`."""
    with pytest.raises(InputError) as raised:
        yield
    assert raised.value.code == code, str(raised.value)
    for fragment in fragments:
        assert fragment in str(raised.value)


def write_tar(path, members):
    """Write a mapping of names to bytes with the standard library."""
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path
