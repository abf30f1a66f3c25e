"""Signal processing primitives on complex baseband arrays.

The package is internal, except for the names in `labdpd.dsp.sync.__all__`. Import each primitive from its module.
"""

__all__: list[str] = []
