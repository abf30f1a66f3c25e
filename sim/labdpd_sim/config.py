"""The configuration of a simulated bench: its amplifier, instruments, wiring and faults."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from labdpd_sim.faults import Fault
from labdpd_sim.impairments import Impairments
from labdpd_sim.physics.arrays import Samples
from labdpd_sim.physics.cable import FrequencyResponse
from labdpd_sim.registry import SUPPLIES
from labdpd_sim.rf_behavior import AnalyzerBehavior, GeneratorBehavior
from labdpd_sim.scpi.protocols import ProtocolName
from labdpd_sim.supply_state import SupplyState

# Not `type` statements, so that `typing.get_args` returns the names.
AmplifierName = Literal["classj", "doherty", "strong-memory", "nearly-linear", "doherty-3500", "classab-2140"]
PowerSensorModel = Literal["nrp", "u2000", "n1911a"]
SupplyModel = Literal[
    "e3631a", "e3632a", "e3634a", "e36312a", "n6705", "hmp4040", "ngp", "ngp802", "ngp814", "ngp822", "ngp824", "dp832"
]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SupplyConnection(_StrictModel):
    """The supply channel that feeds the gate or the drain."""

    supply: str = Field(default="supply", description="The role of the supply.")
    channel: int = Field(ge=1, description="The channel number, counted from 1.")
    reversed: bool = Field(default=False, description="Whether the leads are swapped, which inverts the voltage.")


class BehavioralAmplifierConfig(_StrictModel):
    """An amplifier whose RF behavior is a function of the complex envelope.

    A drive of `output_power_dbm - gain_db` reaches the function with an RMS value of `input_rms`. The output is scaled
    to about `output_power_dbm` at that drive, so the gain of the function itself has no effect.
    """

    function: Callable[[Samples], Samples] = Field(description="Returns one output sample for each input sample.")
    sample_rate_hz: float | None = Field(
        default=None, gt=0, description="The sample rate of the function. None uses the generator's clock."
    )
    input_rms: float = Field(default=1.0, gt=0)
    output_power_dbm: float = 31.0
    gain_db: float = 51.0
    saturated_power_dbm: float = 45.0
    max_input_peak_dbm: float = 0.0


class BenchConfig(_StrictModel):
    """A simulated bench. The default is the class J amplifier on an HMP4040, with the gate reversed on channel 1."""

    amplifier: AmplifierName | BehavioralAmplifierConfig = "classj"
    device: Literal["gan", "ldmos"] = Field(default="gan", description="The transistor technology.")
    quiescent_gate_v: float | None = Field(
        default=None, description="The gate voltage that gives 50 mA. By default -2.9 V for GaN and +2.0 V for LDMOS."
    )
    seed: int = Field(default=1, ge=0, description="The seed of all noise, delays and phases.")
    supplies: dict[str, Annotated[SupplyModel, BeforeValidator(str.lower)]] = Field(
        default={"supply": "hmp4040"}, description="The model of each supply, by role."
    )
    supply_states: dict[str, SupplyState] = Field(default={}, description="The initial settings of supplies, by role.")
    gate: SupplyConnection | None = Field(
        default=SupplyConnection(channel=1, reversed=True), description="None for manual bias."
    )
    drain: SupplyConnection | None = Field(default=SupplyConnection(channel=2), description="None for manual bias.")
    generator_path: Literal["A", "B"] = Field(default="A", description="The RF path that drives the amplifier.")
    input_loss_db: float = Field(default=0.0, description="The loss from the generator to the amplifier.")
    output_loss_db: float = Field(default=40.0, description="The loss from the amplifier to the analyzer.")
    input_response: FrequencyResponse | None = Field(
        default=None, description="Complex transmission as a function of RF frequency in Hz, in addition to the loss."
    )
    output_response: FrequencyResponse | None = Field(default=None, description="The same for the output path.")
    sensor_model: PowerSensorModel | None = Field(default=None, description="The power sensor, if there is one.")
    sensor_loss_db: float = Field(default=40.0, description="The loss from the amplifier to the power sensor.")
    sensor_response: FrequencyResponse | None = Field(default=None, description="As `input_response`, for that path.")
    generator_model: str = Field(default="smu200a", description="A key of `registry.GENERATORS`.")
    generator_options: tuple[str, ...] | None = Field(
        default=None, description="The generator's installed options. None selects the model's default ones."
    )
    analyzer_model: str = Field(default="n9030a", description="A key of `registry.ANALYZERS`.")
    analyzer_options: tuple[str, ...] | None = Field(
        default=None, description="The analyzer's installed options. None selects the model's default ones."
    )
    analyzer_rates_hz: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(), description="If not empty, the only sample rates that the analyzer uses, whatever it reads back."
    )
    generator_behavior: GeneratorBehavior = GeneratorBehavior()
    analyzer_behavior: AnalyzerBehavior = AnalyzerBehavior()
    live: bool = Field(default=False, description="Whether to start with bias and RF on, as after a killed process.")
    faults: tuple[Fault, ...] = ()
    impairments: Impairments = Impairments()
    has_virtual_time: bool = Field(
        default=False, description="Whether only messages and `SimulatedBench.advance_time` advance the time."
    )
    truth_capacity: int = Field(default=1, ge=0, description="The number of latest captures whose truth is retained.")
    ports: dict[str, Annotated[int, Field(ge=0, le=65535)]] = Field(
        default={}, description="Fixed TCP ports by role. Other roles get an ephemeral port."
    )
    protocols: dict[str, ProtocolName] = Field(default={}, description="Protocols by role. The default is `socket`.")
    has_session_error_queues: bool = Field(
        default=False, description="Whether each connection has its own error queue, which is lost when it closes."
    )

    @property
    def roles(self) -> list[str]:
        """The roles of all instruments."""
        return ["generator", "analyzer", *self.supplies, *(["power_sensor"] if self.sensor_model else [])]

    def require_role(self, role: str) -> None:
        """Raise `ValueError` if no instrument has this role."""
        if role not in self.roles:
            raise ValueError(f"Unknown instrument {role!r}. Use one of: {', '.join(self.roles)}.")

    @model_validator(mode="after")
    def _validate_wiring(self) -> Self:
        if (self.gate is None) != (self.drain is None):
            raise ValueError("Only one of `gate` and `drain` is set. Set both, or neither for manual bias.")
        if self.gate and self.drain:
            self._validate_connection(self.gate)
            self._validate_connection(self.drain)
            if (self.gate.supply, self.gate.channel) == (self.drain.supply, self.drain.channel):
                raise ValueError(f"`gate` and `drain` both use channel {self.gate.channel}. Use separate channels.")
        if unknown_roles := self.supply_states.keys() - self.supplies.keys():
            raise ValueError(f"`supply_states` names {sorted(unknown_roles)}. Use one of: {', '.join(self.supplies)}.")
        for role in [*self.ports, *self.protocols, *(fault.instrument for fault in self.faults)]:
            self.require_role(role)
        return self

    def _validate_connection(self, connection: SupplyConnection) -> None:
        if connection.supply not in self.supplies:
            raise ValueError(f"Unknown supply {connection.supply!r}. Use one of: {', '.join(self.supplies)}.")
        model = self.supplies[connection.supply]
        channel_count = len(SUPPLIES[model].ratings)
        if connection.channel > channel_count:
            raise ValueError(f"The {model} has no channel {connection.channel}. Its last channel is {channel_count}.")
