# A setup in format 1, with a value in each notation that the format accepts.
format: 1
extends: classj
name: Format 1 fixture
carrier: 0.85 GHz
signal:
  bandwidth: 3 MHz
  subcarrier_spacing: 15 kHz
  modulation: 64-QAM
  sample_rate: 13.44e6
  crest_factor: 9 dB
amplifier:
  output_power: 1.26 W
  drain: {quiescent_current: 50mA}
dpd:
  selection: [DOMP]
  iterations: 2
  max_coefficients: 10
limits:
  evm: 4 %
  nmse: null
measurement:
  repeats: 1
