"""One module per command. A command parses its options, calls one Python function and prints the result.

Every import outside `labdpd.cli` and `labdpd.core` is lazy, so that `labdpd --help` does not load NumPy.
"""
