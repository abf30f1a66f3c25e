"""The entry point of `python -m labdpd`."""

from labdpd.cli.main import main

main()
