"""Test signals and their metadata: 5G NR carriers, channel plans and crest factor reduction."""
