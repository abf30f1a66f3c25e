"""Detection and correction of faults in a capture. `capture.diagnose_capture` runs all detectors.

Unless a comment gives a derivation, the detector thresholds are heuristic. The tests check each detector on an
injected fault, and all of them for false alarms on simulated captures. None was calibrated on a hardware bench.
"""
