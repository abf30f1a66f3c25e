"""The R&S SMU200A vector signal generator."""

from collections.abc import Callable, Sequence

from labdpd_sim.devices.rohde_schwarz.mass_storage import MassStorage
from labdpd_sim.devices.rohde_schwarz.vector_generator import Hardware, VectorGenerator
from labdpd_sim.devices.rohde_schwarz.wv_parser import SMU_MEMORY_SAMPLES
from labdpd_sim.devices.signal_generator import strip_model_prefixes
from labdpd_sim.physics.converters import DAC_RATE_HZ
from labdpd_sim.rf_behavior import GeneratorBehavior

_IDENTITY = "Rohde&Schwarz,SMU200A,1141.2005k02/000000,2.1.96.0-02.10.111.189"
_DEFAULT_OPTIONS = ("B11", "B13", "B20", "B106")
_SECOND_PATH_OPTIONS = ("B11", "B13", "B203")
_LARGE_MEMORY_SAMPLES = {"B10": 64 * 2**20, "B9": 128 * 2**20}


class SMU200A(VectorGenerator):
    """The generator.

    Args:
        path_count: The number of installed RF paths, 1 or 2.
        on_change: As for `SignalGenerator`.
        behavior: As for `SignalGenerator`.
        options: The installed options, with or without the prefix `SMU-`. None selects the default ones.
    """

    def __init__(
        self,
        path_count: int,
        on_change: Callable[[], None],
        behavior: GeneratorBehavior | None = None,
        options: Sequence[str] | None = None,
    ) -> None:
        if options is None:
            options = _DEFAULT_OPTIONS + (_SECOND_PATH_OPTIONS if path_count > 1 else ())
        names = strip_model_prefixes(options)
        hardware = Hardware(
            identity=_IDENTITY,
            options=[f"SMU-{name}" for name in names],
            path_count=path_count,
            max_clock_hz=DAC_RATE_HZ,
            max_bandwidth_hz=80e6,
            memory_samples=max([SMU_MEMORY_SAMPLES, *(_LARGE_MEMORY_SAMPLES.get(name, 0) for name in names)]),
        )
        super().__init__(hardware, MassStorage(), on_change, behavior)
