"""Helpers for tests of `labdpd characterize`."""

import numpy as np

# A short run: one frequency, and no two-tone sweep.
CW_ONLY = {
    "characterization.tone_spacings": [],
    "characterization.frequencies": {"from": "850 MHz", "to": "850 MHz", "step": "1 MHz"},
}


def write_loss_file(path, low_mhz, high_mhz, loss_db):
    """Write a Touchstone file whose loss rises by 1 dB from `low_mhz` to `high_mhz`, and return its name."""
    rows = zip(np.linspace(low_mhz, high_mhz, 21), np.linspace(loss_db, loss_db + 1, 21), strict=True)
    path.write_text("# MHZ S DB R 50\n" + "".join(f"{mhz} -40 0 {-db} 0 -40 0 -40 0\n" for mhz, db in rows))
    return str(path)
