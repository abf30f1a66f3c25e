# Find the output power, the bias and the crest factor that give the best drain efficiency within `limits`.
#
#   labdpd optimize classj-optimize --simulate --out optimum
#   labdpd resume optimum               continue after an interruption
#
# The search may apply any combination within the bounds. Take them from the datasheet of your amplifier.
format: 1
extends: classj.yaml
name: Class J, best efficiency within the limits

optimize:
  objective: drain_efficiency    # or output_power, pae
  variables:                     # sweepable dotted keys; each starts at its value in the setup
    amplifier.output_power: {min: 27 dBm, max: 38 dBm}
    amplifier.drain.voltage: {min: 20 V, max: 28 V}
    amplifier.drain.quiescent_current: {min: 20 mA, max: 100 mA}
    signal.crest_factor: {min: 5 dB, max: 9 dB}
  max_points: 30                 # including those that confirm the optimum
