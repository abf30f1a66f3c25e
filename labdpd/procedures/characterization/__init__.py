"""The procedure of `labdpd characterize`."""
