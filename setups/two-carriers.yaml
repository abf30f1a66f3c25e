# A class AB GaN amplifier at 2.14 GHz, linearized for two 10 MHz carriers with a 10 MHz gap, with a 3GPP verdict.
#
#   labdpd run two-carriers --simulate  run on the simulated bench
#   labdpd check two-carriers.yaml      check the instruments, with RF off and the bias unchanged
#   labdpd run two-carriers.yaml        run on hardware
#
# Training uses a short signal. Both rows are measured on the whole frame.
# The losses, limits and bias below are those of the simulated amplifier. Replace all of them for a real bench.
# docs/setup.md lists all keys.
format: 1
name: Class AB at 2.14 GHz, two carriers
carrier: 2.14 GHz

signal:
  standard: nr
  test_model: tm1.1              # QPSK, the test model for emissions
  bandwidth: 10 MHz              # of each carrier
  carrier_offsets: [-10 MHz, 10 MHz]
  subcarrier_spacing: 30 kHz
  sample_rate: 184.32 MHz        # the generator is flat over 147 MHz, which holds the fifth-order products
  crest_factor: 8.5 dB           # target PAPR; the run reports the resulting EVM

bench:
  generator:
    model: n5182b                # needs 160 MHz of bandwidth, option 657
    # address: TCPIP::GENERATOR-HOST::5025::SOCKET
  analyzer:
    model: n9020b                # needs 160 MHz of analysis bandwidth, option B1X
    # address: TCPIP::ANALYZER-HOST::5025::SOCKET
  supply:
    model: hmp4040
    # address: TCPIP::SUPPLY-HOST::5025::SOCKET
  input_loss: 0 dB               # generator to amplifier input; a value or a Touchstone file
  output_loss: 40 dB             # amplifier output to analyzer

amplifier:                       # including its preamplifiers
  output_power: 31 dBm           # average of both carriers together; the target of the power servo
  gain: 51 dB                    # expected; detects a disconnected cable or a missing attenuator
  max_input_peak: 0 dBm          # limit on the peak envelope power at the amplifier input
  saturated_power: 45 dBm        # the analyzer must withstand this, less output_loss
  gate: {channel: 1, reversed: true, pinch_off: -5 V, max: -2.4 V, current_limit: 10 mA}
  drain: {channel: 2, voltage: 28 V, current_limit: 2 A, quiescent_current: 50 mA}

limits:                          # a violation in a predistorted row sets the exit status to 1
  preset: nr-wide-area-a         # ACLR, CACLR in the gap, the emission mask and EVM of a wide area base station
  acpr: -50 dBc                  # overrides the preset's 45 dB, for a margin of 5 dB

simulation:                      # ignored on hardware
  amplifier: classab-2140
  seed: 1
