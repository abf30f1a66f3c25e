# The class J amplifier on a simulated bench with the imperfections of real instruments and of a real GaN device.
#
#   labdpd run realistic --simulate
#
# Every level is an assumption: a typical data-sheet figure for this class of equipment, not checked against the data
# sheet of one model. Replace them with those of your own bench. docs/simulator.md gives the models.
extends: classj
name: Class J on a realistic bench

limits:                          # the same as on the ideal bench
  acpr: -50 dBc
  evm: 2 %
  nmse: -40 dB

simulation:
  impairments:
    phase_noise:                 # two synthesizers together: a pedestal of -98 dBc/Hz
      rms: 0.15 deg
      corner: 10 kHz
    iq_imbalance:                # an image at -52 dBc, as after a vector generator's internal adjustment
      gain: 0.03 dB
      phase: 0.2 deg
    lo_leakage: -55 dBc          # the same adjustment
    generator_ripple:            # a flatness of +-0.1 dB, with the generator's wideband correction
      gain: 0.2 dB
      group_delay: 1 ns
      period: 47 MHz
    analyzer_ripple:             # a calibrated wideband IF: +-0.05 dB and +-0.3 degrees
      gain: 0.1 dB
      group_delay: 0.35 ns
      period: 29 MHz
    analyzer_toi: 20 dBm         # a high-end analyzer below 3.6 GHz
    spur:                        # the spurious-free range of a wideband digitizer
      offset: 17.3 MHz
      level: -70 dBc
    residual_spur:               # a residual response of -90 dBm, behind 10 dB of attenuation
      offset: -23.1 MHz
      level: -80 dBm
    gain_drift: -0.001 dB        # per capture; preamplifiers that are still warming up
    trapping:                    # a mild current collapse
      depth: 0.5 dB
      emission_time: 100 us
    self_heating:                # a flange on a fan-cooled heat sink: about 10 K at this output power
      thermal_resistance: 1.5 K/W
      time_constants: [2 s, 30 s]
    supply_meters:               # a bench supply that answers with its displayed values
      refresh_rate: 4 Hz
      voltage_noise: 2 mV
      current_noise: 0.3 mA
