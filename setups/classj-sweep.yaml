# Sweep output power and quiescent current to find the highest power and efficiency within `limits`.
#
#   labdpd run classj-sweep --simulate --out sweep
#   labdpd resume sweep                 continue after an interruption
format: 1
extends: classj.yaml
name: Class J, power against quiescent current

sweep:                           # dotted numeric keys; the last changes fastest
  amplifier.drain.quiescent_current: [30 mA, 50 mA, 80 mA]
  amplifier.output_power: [27 dBm, 29 dBm, 31 dBm]      # or {from: 27 dBm, to: 31 dBm, step: 2 dB}

dpd:
  warm_start: true               # retrain at each point, starting from the model of the nearest point
  # frozen: true                 # or reuse the first point's model, to measure its range of validity

measurement:
  repeats: 3                     # captures per result row, from which the spread is computed
  reference_every: 10            # points between drift checks, which measure the first point again
