format: 1
name: Format 1 fixture
carrier: 850 MHz
signal:
  standard: nr
  bandwidth: 3 MHz
  sample_rate: 13.44 MHz
  subcarrier_spacing: 15 kHz
  modulation: 64qam
  duration: 500 us
  max_papr: 11 dB
  seed: 1
  crest_factor: 9 dB
bench:
  generator:
    model: smu200a
    timeout: 5 s
    path: A
  analyzer:
    model: n9030a
    timeout: 5 s
  supply:
    model: hmp4040
    timeout: 5 s
  input_loss: 0 dB
  output_loss: 40 dB
  averages: 1
  settling: 0 s
  visa_library: '@py'
amplifier:
  output_power: 31.00370545117563 dBm
  gain: 51 dB
  gain_tolerance: 6 dB
  max_input_peak: 0 dBm
  saturated_power: 45 dBm
  bias: automatic
  gate:
    channel: 1
    reversed: true
    pinch_off: -5 V
    max: -2.4 V
    current_limit: 10 mA
  drain:
    channel: 2
    voltage: 28 V
    current_limit: 2 A
    quiescent_current: 50 mA
dpd:
  selection:
  - domp
  learning: ila
  iterations: 2
  max_coefficients: 10
  terms: auto
  stop: bic
  refine: true
  estimator: ls
  warm_start: true
  frozen: false
limits:
  acpr: -50 dBc
  evm: 4 %
measurement:
  repeats: 1
  reference_every: 2
  max_gain_drift: 0.1 dB
  max_acpr_drift: 1 dB
tracking:
  steps: 20
  rules:
  - nlms
  - rls
  interval: 0 s
sweep:
  amplifier.output_power:
  - 44 dBm
  - 36 dBm
  - 30 dBm
simulation:
  amplifier: classj
  seed: 1
  faults: []
