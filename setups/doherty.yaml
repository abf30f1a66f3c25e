# A Doherty amplifier with a 20 MHz 256QAM carrier. Crest factor reduction keeps the peaks below saturation.
#
#   labdpd run doherty --simulate
#
# The losses, limits and bias below are those of the simulated amplifier. Replace all of them for a real bench.
format: 1
name: Doherty, 20 MHz
carrier: 850 MHz

signal:
  standard: nr
  bandwidth: 20 MHz
  subcarrier_spacing: 30 kHz
  modulation: 256qam
  sample_rate: 92.16 MHz
  crest_factor: 9 dB             # target PAPR; the run reports the resulting EVM

bench:
  generator:
    model: smu200a
    # address: TCPIP::GENERATOR-HOST::5025::SOCKET
  analyzer:
    model: n9030a
    # address: TCPIP::ANALYZER-HOST::5025::SOCKET
  supply:
    model: hmp4040
    # address: TCPIP::SUPPLY-HOST::5025::SOCKET
  input_loss: 0 dB               # generator to amplifier input
  output_loss: 40 dB             # amplifier output to analyzer

amplifier:                       # including its preamplifiers
  output_power: 31 dBm           # average; the target of the power servo
  gain: 51 dB                    # expected; detects a disconnected cable or a missing attenuator
  max_input_peak: 0 dBm          # limit on the peak envelope power at the amplifier input
  saturated_power: 45 dBm        # the analyzer must withstand this, less output_loss
  gate: {channel: 1, reversed: true, pinch_off: -5 V, max: -2.4 V, current_limit: 10 mA}
  drain: {channel: 2, voltage: 28 V, current_limit: 2 A, quiescent_current: 50 mA}

limits:                          # the base station ACLR of 45 dB plus a 5 dB margin, and the 256QAM EVM limit
  acpr: -50 dBc
  evm: 3.5 %

simulation:                      # ignored on hardware
  amplifier: doherty
  seed: 1
