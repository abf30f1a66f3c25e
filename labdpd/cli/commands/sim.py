"""The `labdpd sim` command."""

import contextlib
import time

import typer

from labdpd.cli.options import SetOption, SetupArgument
from labdpd.cli.output import print_status
lazy from labdpd.api.bench import serve_simulator
lazy from labdpd.bench.safety.signal_handlers import SignalHandler

VIOLATION_POLL_INTERVAL_S = 0.2


def execute_sim(setup: SetupArgument, overrides: SetOption = None) -> None:
    """Serve the simulated instruments to other programs until Ctrl-C.

    Prints the VISA addresses. The servers listen on loopback only, and use the ports and protocols of any 127.0.0.1
    addresses in SETUP.

    \b
    Example:
      labdpd sim classj --set "simulation.faults=[drift]"
    """
    with (
        SignalHandler().install_handlers(),
        serve_simulator(setup, overrides=overrides or ()) as simulator,
        contextlib.suppress(KeyboardInterrupt),
    ):
        typer.echo("\n".join(f"{role} {address}" for role, address in simulator.addresses.items()))
        print_status("Serving the simulated bench. Stop it with Ctrl-C.")
        printed_count = 0
        while True:
            time.sleep(VIOLATION_POLL_INTERVAL_S)
            for violation in simulator.safety_violations[printed_count:]:
                print_status(violation.message)
                printed_count += 1
