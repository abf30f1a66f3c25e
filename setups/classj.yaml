# A class J GaN amplifier at 850 MHz, linearized for a 20 MHz 5G NR carrier.
#
#   labdpd run classj --simulate        run on the simulated bench
#   labdpd check classj.yaml            check the instruments, with RF off and the bias unchanged
#   labdpd run classj.yaml              run on hardware
#
# The losses, limits and bias below are those of the simulated amplifier. Replace all of them for a real bench.
# docs/setup.md lists all keys.
format: 1
name: Class J at 850 MHz
carrier: 850 MHz

signal:                          # or a waveform file: {file: my.wv, bandwidth: 20 MHz}
  standard: nr
  bandwidth: 20 MHz
  subcarrier_spacing: 30 kHz
  modulation: 64qam
  sample_rate: 92.16 MHz
  # crest_factor: 8.5 dB         # target PAPR of crest factor reduction, which increases the EVM

bench:
  generator:
    model: smu200a
    # address: TCPIP::GENERATOR-HOST::5025::SOCKET
  analyzer:
    model: n9030a
    # address: TCPIP::ANALYZER-HOST::5025::SOCKET
  supply:
    model: hmp4040               # or e3631a, e3632a, e3634a, e36312a, n6705, ngp, dp832
    # address: TCPIP::SUPPLY-HOST::5025::SOCKET
  input_loss: 0 dB               # generator to amplifier input; a value or a Touchstone file
  output_loss: 40 dB             # amplifier output to analyzer

amplifier:                       # including its preamplifiers
  output_power: 31 dBm           # average; the target of the power servo
  gain: 51 dB                    # expected; detects a disconnected cable or a missing attenuator
  max_input_peak: 0 dBm          # limit on the peak envelope power at the amplifier input
  saturated_power: 45 dBm        # the analyzer must withstand this, less output_loss
  gate:
    channel: 1
    reversed: true               # a positive channel wired with reversed polarity
    pinch_off: -5 V
    max: -2.4 V                  # upper limit of the quiescent current search
    current_limit: 10 mA
  drain:
    channel: 2
    voltage: 28 V
    current_limit: 2 A
    quiescent_current: 50 mA

dpd:
  selection: domp                # or a list to compare: [domp, hc, ls]
  # max_coefficients: 40         # limits the model size, e.g. for a small FPGA

limits:                          # a violation in a predistorted row sets the exit status to 1
  acpr: -50 dBc
  evm: 8 %                       # 3GPP's limit for 64QAM
  # nmse: -40 dB                 # includes the error of any crest factor reduction

simulation:                      # ignored on hardware
  amplifier: classj
  seed: 1
  # quiescent_gate: -2.9 V       # the simulated device draws 50 mA here; set it within your gate range
