"""The installed version of labdpd."""

from importlib.metadata import version

__version__ = version("labdpd")
