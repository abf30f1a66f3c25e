"""Generation and demodulation of 5G NR FR1 carriers."""

from labdpd.signals.nr.demodulation import Demodulation, demodulate
from labdpd.signals.nr.generator import NrSignal, generate

__all__ = ["Demodulation", "NrSignal", "demodulate", "generate"]
