# The experiment of Becerra, Madero-Ayora, Noguer and Crespo-Cadenas, "On the Optimum Number of Coefficients of
# Sparse Digital Predistorters: A Bayesian Approach", IEEE Microwave and Wireless Components Letters, 2020.
#
#   labdpd run classj-paper --simulate
#
# Every algorithm option is explicit, so that a change of labdpd's defaults does not affect this setup.
format: 1
extends: classj.yaml
name: Class J at 850 MHz, by the paper's method

signal:
  adjacent_bandwidth: 18.36 MHz  # the paper's ACPR filter; 3GPP's is 19.08 MHz

dpd:
  selection: [hc, domp]          # DOMP searches hill climbing's largest neighbor, on the same capture
  learning: ila-plain            # fit the post-inverse and use it as the predistorter
  iterations: 5
  samples: 5500                  # M in the paper
  terms: gmp                     # causal GMP terms only
  stop: bic
  refine: false                  # no term exchange, pruning or frequency weighting
  estimator: ls
  max_coefficients: null         # removes any limit that classj.yaml sets
