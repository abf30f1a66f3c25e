"""The R&S SMW200A and SMBV100B vector signal generators."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import override

from labdpd_sim.devices.rohde_schwarz.mass_storage import LinuxMassStorage
from labdpd_sim.devices.rohde_schwarz.vector_generator import ARB_HEADER, POWER_HEADER, Hardware, VectorGenerator
from labdpd_sim.devices.signal_generator import strip_model_prefixes
from labdpd_sim.physics.rf_source import SourceState
from labdpd_sim.rf_behavior import GeneratorBehavior
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Choice
from labdpd_sim.scpi.parser import Command

# Assumed values. Each option maps to its highest clock and RF bandwidth.
_BASE_RATES_HZ = (150e6, 120e6)
_SMW_STANDARD_RATES_HZ = {"K522": (200e6, 160e6)}
_SMW_WIDEBAND_RATES_HZ = {"B9": (600e6, 500e6), "K525": (1200e6, 1000e6), "K527": (2400e6, 2000e6)}
_SMBV_RATES_HZ = {"K523": (300e6, 240e6), "K524": (600e6, 500e6), "K525": (1200e6, 1000e6)}
_BASE_MEMORY_SAMPLES = 64 * 2**20
_MEMORY_SAMPLES_BY_OPTION = {"B9": 256 * 2**20, "K511": 512 * 2**20, "K512": 2**30}
_PASSBAND_RATIO = 0.8

_READABLE_TAGS = frozenset({"COMMENT", "COPYRIGHT", "DATE", "LACPFILTER", "MARKER NAME", "POWEROFFSET", "SAMPLES"})


class _LinuxGenerator(VectorGenerator):
    """The commands that the successors of the SMU200A add."""

    def __init__(self, hardware: Hardware, on_change: Callable[[], None], behavior: GeneratorBehavior | None) -> None:
        super().__init__(hardware, LinuxMassStorage(), on_change, behavior)
        self.connected_path.is_protection_tripped = self._behavior.is_protection_tripped
        self._level_unit = "DBM"
        self._register_device_setting("UNIT:POWer", "_level_unit", Choice("DBM"))
        self._register_path_query("OUTPut#:PROTection:TRIPped", lambda path: path.is_protection_tripped)
        self._register_path_event(
            "OUTPut#:PROTection:CLEar", lambda path: setattr(path, "is_protection_tripped", False)
        )
        self._commands.register(
            f"{ARB_HEADER}:TRIGger:RMODe",
            query=lambda command: "RUN" if self._resolve_path(command).is_arb_running else "STOP",
        )
        if self._behavior.has_table_leveling:
            register = self._register_path_setting
            alc_modes = Choice("ON", "OFF", "AUTO", "1", "0", "OFFTable", "ONSample", "ONTable")
            register(f"{POWER_HEADER}:ALC[:STATe]", "alc_mode", alc_modes)
            register(f"{POWER_HEADER}:ALC:SLEVel", "leveling_pulse_level", Choice("FULL", "MINimum", "ATTenuated"))

    @override
    def get_source_state(self) -> SourceState:
        state = super().get_source_state()
        return replace(state, passband_ratio=min(_PASSBAND_RATIO, self._hardware.max_bandwidth_hz / state.clock_hz))

    @override
    def _query_tag(self, command: Command) -> str:
        if command.parameters and str(command.parameters[0]).strip("'\"").upper() not in _READABLE_TAGS:
            raise ScpiError(ErrorCode.ILLEGAL_PARAMETER_VALUE)
        return super()._query_tag(command)


class SMW200A(_LinuxGenerator):
    """The SMW200A, by default with the wideband baseband B9. The arguments are those of `SMU200A`."""

    def __init__(
        self,
        path_count: int,
        on_change: Callable[[], None],
        behavior: GeneratorBehavior | None = None,
        options: Sequence[str] | None = None,
    ) -> None:
        if options is None:
            options = ("B9", "B13XT", "B1006", "K525", "K527", *(("B9", "B2006") if path_count > 1 else ()))
        names = strip_model_prefixes(options)
        rates_hz = _SMW_WIDEBAND_RATES_HZ if "B9" in names else _SMW_STANDARD_RATES_HZ
        hardware = _build_hardware("SMW200A,1412.0000K02", "SMW", names, rates_hz)
        super().__init__(replace(hardware, path_count=path_count, max_path_count=2), on_change, behavior)


class SMBV100B(_LinuxGenerator):
    """The SMBV100B. The arguments are those of `SMU200A`, but it always has one path."""

    def __init__(
        self,
        path_count: int,
        on_change: Callable[[], None],
        behavior: GeneratorBehavior | None = None,
        options: Sequence[str] | None = None,
    ) -> None:
        names = strip_model_prefixes(("B103", "KB106", *_SMBV_RATES_HZ) if options is None else options)
        super().__init__(_build_hardware("SMBV100B,1423.1003K02", "SMBVB", names, _SMBV_RATES_HZ), on_change, behavior)


def _build_hardware(
    model: str, option_prefix: str, option_names: Sequence[str], rates_hz: dict[str, tuple[float, float]]
) -> Hardware:
    """Return a unit with one path. `model` is the second field of `*IDN?` and the part number."""
    max_clock_hz, max_bandwidth_hz = max([_BASE_RATES_HZ, *(rates_hz[name] for name in rates_hz.keys() & option_names)])
    return Hardware(
        identity=f"Rohde&Schwarz,{model}/000000,5.30.047.29",
        options=[f"{option_prefix}-{name}" for name in option_names],
        path_count=1,
        max_path_count=1,
        max_clock_hz=max_clock_hz,
        max_bandwidth_hz=max_bandwidth_hz,
        memory_samples=max([_BASE_MEMORY_SAMPLES, *(_MEMORY_SAMPLES_BY_OPTION.get(name, 0) for name in option_names)]),
    )
