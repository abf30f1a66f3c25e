"""The sizes above which an imperfection of the bench is reported. docs/method.md lists them."""

# `rf_off_tone`, relative to `amplifier.output_power`. A weaker tone raises an ACPR of -50 dBc by less than 0.5 dB.
MIN_RF_OFF_TONE_DBC = -60.0
# `gain_drift`, per capture. Over the ten captures between two rows, it equals the accuracy of the power, 0.1 dB.
MIN_GAIN_DRIFT_DB = 0.01
# `analyzer_intermodulation`: its power I relative to the noise N in the same band. At any correlation with the
# amplifier's distortion, a figure reads better than the truth by at most 10 log10(1 + I / N), which is 0.27 dB here.
MAX_INTERMODULATION_TO_NOISE_DB = -12.0
# `analyzer_ripple_corrected`: the NMSE that the ripple causes across the carriers. It adds 0.4 dB to an NMSE of -50 dB.
MIN_ANALYZER_RIPPLE_DB = -60.0
