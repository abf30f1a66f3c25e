"""The sizes above which a fault of a capture is reported. docs/method.md lists them.

Each applies to the size that is measured within one capture. A level in dBc is relative to the power of the on-period.
"""

# `dc_offset`, `iq_imbalance` and `clipped_capture`. This is comparable to the NMSE after predistortion.
REPORT_THRESHOLD_DBC = -45
# `noisy_capture`. It is low because nonlinear memory also counts as noise.
MIN_SNR_DB = 10
# `spur`. A weaker tone raises an ACPR of -50 dBc by less than 0.5 dB.
MIN_SPUR_DBC = -60
# `phase_noise`, in degrees RMS: an error of -52 dB. A capture does not contain the variations that are slower than its
# length, so this corresponds to about 0.2 degrees over all offsets.
MIN_PHASE_NOISE_DEG = 0.15
# `gain_step`. In the middle of a capture it causes an error of -39 dB. A phase step of 1.3 degrees is equivalent.
MIN_GAIN_STEP_DB = 0.2
# `capture_gain_drift`, from the first sample to the last: an error of -44 dB.
MIN_GAIN_DRIFT_DB = 0.2
# `frequency_offset`, as the rotation over the capture. Left uncorrected, 1 degree would limit the NMSE to -46 dB.
MIN_ROTATION_DEG = 1.0
# `intermediate_frequency`: 50 ppm, the tolerance of an uncompensated crystal, of a 6 GHz carrier.
MIN_INTERMEDIATE_FREQUENCY_HZ = 300e3
# The same limit in cycles per sample at 30.72 MHz. It applies if the sample rate is unknown.
MIN_INTERMEDIATE_FREQUENCY_CYCLES = 0.01
