"""The Keysight N9030A PXA signal analyzer."""

from labdpd_instruments.drivers.keysight.x_series import MAX_WAVEFORM_CAPTURE_LENGTH, XSeriesAnalyzer


class N9030a(XSeriesAnalyzer):
    """The N9030A. It does not use the fast capture, which early firmware lacks."""

    max_capture_length = MAX_WAVEFORM_CAPTURE_LENGTH
    max_model_bandwidth_hz = 160e6  # with option B1X
    _model_pattern = "N9030"
