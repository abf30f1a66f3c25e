"""Instrument interfaces and their SCPI drivers.

To write a driver, subclass a class of `interfaces`, communicate through `link.Link`, and parse responses with
`replies`. `registry` resolves the `model` name of a setup to a driver class.

The package logs to the `labdpd_instruments` logger: SCPI traffic at DEBUG, and rejected optional commands at WARNING.
"""
