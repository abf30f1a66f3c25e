"""Fault definitions for the simulated bench, and the schedule that triggers them."""

import random
import re
from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

# Not a `type` statement, so that `typing.get_args` returns the names.
FaultType = Literal[
    "dropped_link",
    "hang",
    "late_reply",
    "truncated_block",
    "instrument_error",
    "overload",
    "spoiled_capture",
    "stale_capture",
    "pulled_cable",
    "missing_pad",
    "unlocked_reference",
    "mirrored_spectrum",
    "current_limit",
    "drift",
    "oscillation",
    "random_link_faults",
]

LINK_FAULTS = frozenset({"dropped_link", "hang", "late_reply", "truncated_block", "instrument_error"})
_TRANSIENT_FAULTS = LINK_FAULTS | {"overload", "spoiled_capture", "stale_capture"}
_ROLES_BY_RF_FAULT = {
    "pulled_cable": ("generator", "analyzer", "power_sensor"),
    "truncated_block": ("generator", "analyzer"),
}
_DEFAULT_SIZES = {
    "overload": 6.0,  # dB of peak above full scale
    "spoiled_capture": 10.0,  # dB of SNR
    "pulled_cable": 80.0,  # dB of added loss
    "missing_pad": 20.0,  # dB of removed loss
    "unlocked_reference": 0.1,  # ppm
    "current_limit": 0.1,  # A
    "drift": 1.0,  # factor on the temperature rise
    "oscillation": 20.0,  # dB below the saturated power
    "random_link_faults": 500.0,  # exchanges between faults, on average
}
_DEFAULT_TRANSIENT_CAPTURE = 3


class Fault(BaseModel):
    """One fault, written as `name`, `{name: {...fields}}` or `{kind: name, ...fields}`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: FaultType = Field(description="The type of fault.")
    instrument: str = Field(
        default="analyzer", description="The role whose link fails, or whose RF cable is disconnected."
    )
    exchange: int | None = Field(
        default=None, ge=1, description="The message to the instrument at which a link fault occurs, counted from 1."
    )
    capture: int | None = Field(
        default=None,
        ge=1,
        description="The capture at which the fault starts, counted from 1. The default is 3 for a transient fault "
        "and 1 for any other.",
    )
    size: float | None = Field(
        default=None,
        gt=0,
        description="The magnitude: dB for overload, spoiled_capture, pulled_cable, missing_pad and oscillation, ppm "
        "for unlocked_reference, amperes for current_limit, a factor on the temperature rise for drift, and the "
        "mean interval in exchanges for random_link_faults.",
    )
    permanent: bool = Field(default=False, description="Whether a transient fault persists instead of occurring once.")
    delivered: bool = Field(default=False, description="Whether the message is executed before the link fails.")
    seed: int = Field(default=0, ge=0, description="The seed of random_link_faults.")

    @property
    def effective_size(self) -> float:
        """`size`, or the default for this type. Defined only for the types that have a size."""
        return self.size or _DEFAULT_SIZES[self.kind]

    @property
    def first_capture(self) -> int:
        """`capture`, or the default for this type."""
        return self.capture or (_DEFAULT_TRANSIENT_CAPTURE if self.kind in _TRANSIENT_FAULTS else 1)

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, value: object) -> object:
        if isinstance(value, str):
            value = {"kind": value}
        if not isinstance(value, dict):
            return value
        fields = dict(value)
        if len(fields) == 1 and "kind" not in fields:
            [(name, details)] = fields.items()
            if isinstance(details, dict | None):
                fields = {"kind": name, **(details or {})}
        if isinstance(fields.get("kind"), str):
            fields["kind"] = re.sub(r"[\s-]+", "_", fields["kind"].strip().lower())
        return fields

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if self.exchange is not None and self.kind not in LINK_FAULTS:
            raise ValueError(f"`exchange` applies only to link faults, not to {self.kind}. Use `capture`.")
        if self.exchange is not None and self.capture is not None:
            raise ValueError(f"`exchange` ({self.exchange}) and `capture` ({self.capture}) conflict. Remove one.")
        if self.size is not None and self.kind not in _DEFAULT_SIZES:
            raise ValueError(f"{self.kind} has no size. Remove `size`.")
        if (roles := _ROLES_BY_RF_FAULT.get(self.kind)) and self.instrument not in roles:
            raise ValueError(f"`instrument` must be {' or '.join(roles)} for {self.kind}, not {self.instrument!r}.")
        return self


class FaultSchedule:
    """The pending and active faults of one bench.

    Attributes:
        capture_count: The number of completed captures, which is the time base of the schedule.
    """

    def __init__(self, faults: Iterable[Fault] = ()) -> None:
        self.capture_count = 0
        self._faults = list(faults)
        self._unreachable_roles: set[str] = set()
        self._last_exchanges: dict[str, int] = {}

    def add_fault(self, fault: Fault) -> None:
        """Schedule another fault."""
        self._faults.append(fault)

    def trigger_fault(self, fault_type: FaultType, role: str | None = None, exchange: int = 0) -> Fault | None:
        """Return the first due fault of a type, if any. A transient fault is removed unless it is permanent.

        Args:
            fault_type: The type of fault.
            role: The instrument, or None for any.
            exchange: The number of the instrument's current message, counted from 1.
        """
        if role and exchange > self._last_exchanges.get(role, 0):
            self._last_exchanges[role] = exchange
            self._schedule_random_faults(role, exchange)
        for fault in self._faults:
            if fault.kind == fault_type and role in (None, fault.instrument) and self._is_due(fault, exchange):
                if fault_type in _TRANSIENT_FAULTS and not fault.permanent:
                    self._faults.remove(fault)
                elif fault_type in LINK_FAULTS:
                    self._unreachable_roles.add(fault.instrument)
                return fault
        return None

    def trigger_fault_size(self, fault_type: FaultType, role: str | None = None) -> float:
        """Call `trigger_fault` and return the size of the fault, or 0 if none is due."""
        fault = self.trigger_fault(fault_type, role)
        return fault.effective_size if fault else 0.0

    def is_unreachable(self, role: str) -> bool:
        """Return whether a permanent link fault has occurred on this instrument."""
        return role in self._unreachable_roles

    def _schedule_random_faults(self, role: str, exchange: int) -> None:
        """Add a transient link fault at this exchange, with a probability of 1 / `size` for each random source."""
        for source in [fault for fault in self._faults if fault.kind == "random_link_faults"]:
            # Seeded for each exchange, so that the order of the instruments' messages does not matter.
            rng = random.Random(f"{source.seed} {role} {exchange}")
            if self._is_due(source, exchange) and rng.random() < 1 / source.effective_size:
                fault_types: list[FaultType] = ["dropped_link", "late_reply"]
                if role in ("generator", "analyzer"):
                    fault_types.append("truncated_block")
                fault_type, delivered = rng.choice(fault_types), rng.choice((False, True))
                self._faults.append(Fault(kind=fault_type, instrument=role, exchange=exchange, delivered=delivered))

    def _is_due(self, fault: Fault, exchange: int) -> bool:
        if fault.exchange:
            return exchange >= fault.exchange
        return self.capture_count + 1 >= fault.first_capture
