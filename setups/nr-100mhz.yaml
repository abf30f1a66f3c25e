# A GaN Doherty amplifier at 3.5 GHz, linearized for the 100 MHz test model TM3.1a in TDD, with a 3GPP verdict.
#
#   labdpd run nr-100mhz --simulate     run on the simulated bench
#   labdpd check nr-100mhz.yaml         check the instruments, with RF off and the bias unchanged
#   labdpd run nr-100mhz.yaml           run on hardware
#
# Training uses a short signal. Both rows are measured on the whole frame of 9.8 million samples.
# The losses, limits and bias below are those of the simulated amplifier. Replace all of them for a real bench.
# docs/setup.md lists all keys.
format: 1
name: Doherty at 3.5 GHz, 100 MHz TM3.1a
carrier: 3.5 GHz

signal:
  standard: nr
  test_model: tm3.1a             # 256QAM; or tm1.1, tm3.1, tm3.1b
  duplex: tdd                    # powers and emissions are those of the on-period
  bandwidth: 100 MHz
  subcarrier_spacing: 30 kHz
  sample_rate: 491.52 MHz
  crest_factor: 9 dB             # target PAPR; the run reports the resulting EVM

bench:
  generator:
    model: smw200a               # needs the wideband baseband, B9
    # address: TCPIP::GENERATOR-HOST::5025::SOCKET
  analyzer:
    model: fsw                   # needs at least 320 MHz of analysis bandwidth
    # address: TCPIP::ANALYZER-HOST::5025::SOCKET
  supply:
    model: hmp4040
    # address: TCPIP::SUPPLY-HOST::5025::SOCKET
  input_loss: 0 dB               # generator to amplifier input; a value or a Touchstone file
  output_loss: 40 dB             # amplifier output to analyzer

amplifier:                       # including its preamplifiers
  output_power: 33 dBm           # average over the on-period; the target of the power servo
  gain: 50.5 dB                  # expected; detects a disconnected cable or a missing attenuator
  max_input_peak: 0 dBm          # limit on the peak envelope power at the amplifier input
  saturated_power: 45 dBm        # the analyzer must withstand this, less output_loss
  gate: {channel: 1, reversed: true, pinch_off: -5 V, max: -2.4 V, current_limit: 10 mA}
  drain: {channel: 2, voltage: 28 V, current_limit: 2 A, quiescent_current: 50 mA}

limits:                          # a violation in a predistorted row sets the exit status to 1
  preset: nr-wide-area-a         # ACLR, the emission mask and EVM of a wide area base station
  acpr: -50 dBc                  # overrides the preset's 45 dB, for a margin of 5 dB

simulation:                      # ignored on hardware
  amplifier: doherty-3500
  seed: 1
