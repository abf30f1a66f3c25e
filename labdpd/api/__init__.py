"""The Python function of each bench command. `labdpd` exports them."""
