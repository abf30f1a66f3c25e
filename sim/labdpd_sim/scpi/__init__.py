"""SCPI parsing, command dispatch and the LAN servers, independent of any instrument model."""
