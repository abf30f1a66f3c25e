"""Assignment of DC supplies to the gate and the drain."""

import re
from dataclasses import dataclass

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import build_key_error
from labdpd.config.schema.amplifier import AmplifierSettings
from labdpd.config.schema.bench import BenchSettings, InstrumentSettings


@dataclass(frozen=True)
class Wiring:
    """The DC supplies of a bench.

    Attributes:
        supplies: The supplies in use, by role: "supply", "gate_supply" or "drain_supply". Empty with manual bias.
        gate: The role of the gate's supply, or None with manual bias.
        drain: The role of the drain's supply, or None with manual bias.
    """

    supplies: dict[str, InstrumentSettings]
    gate: str | None = None
    drain: str | None = None


def resolve_wiring(bench: BenchSettings, amplifier: AmplifierSettings) -> Wiring:
    """Return the supplies of the gate and the drain. Two entries with the same address are one supply.

    Raises:
        SetupError: If the gate or the drain has no supply, or if both use the same channel of one supply.
    """
    gate, drain = amplifier.gate, amplifier.drain
    if gate is None or drain is None:
        return Wiring({})
    gate_supply, drain_supply = gate.supply or bench.supply, drain.supply or bench.supply
    if gate_supply is None or drain_supply is None:
        key = "amplifier.drain" if gate_supply else "amplifier.gate"
        raise build_key_error(key, f"has no supply. Add bench.supply or {key}.supply.", ConfigCode.INVALID_WIRING)
    if not _is_same_instrument(gate_supply, drain_supply):
        gate_role = "gate_supply" if gate.supply else "supply"
        drain_role = "drain_supply" if drain.supply else "supply"
        return Wiring({gate_role: gate_supply, drain_role: drain_supply}, gate_role, drain_role)
    if gate.channel == drain.channel:
        message = (
            f"the gate and the drain both use channel {gate.channel} of one supply. Change amplifier.gate.channel or "
            "amplifier.drain.channel, or give one of them a separate `supply`."
        )
        raise build_key_error("amplifier.gate.channel", message, ConfigCode.INVALID_WIRING)
    return Wiring({"supply": drain_supply}, "supply", "supply")


def normalize_address(address: str) -> str:
    """Return a VISA resource name in lowercase, without the optional board number 0, `::inst0` and `::INSTR`."""
    without_board = re.sub(r"^([a-z]+)0::", r"\1::", address.strip().lower())
    return without_board.removesuffix("::instr").removesuffix("::inst0")


def _is_same_instrument(first: InstrumentSettings, second: InstrumentSettings) -> bool:
    if first.address and second.address:
        return normalize_address(first.address) == normalize_address(second.address)
    return first is second
