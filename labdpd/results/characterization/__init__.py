"""The records of `labdpd characterize`, their scoring and their summaries."""
