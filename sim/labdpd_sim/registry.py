"""The simulated instrument models, by name."""

from collections.abc import Callable

from labdpd_sim.devices.keysight.mxg import N5172B, N5182B
from labdpd_sim.devices.keysight.power_sensors import N1911A, U2000A
from labdpd_sim.devices.keysight.supplies import E3631A, E3632A, E3634A, E36312A, N6705
from labdpd_sim.devices.keysight.x_series import N9020B, N9030A, N9030B, N9040B
from labdpd_sim.devices.power_sensor import PowerSensor
from labdpd_sim.devices.rigol.supplies import DP832
from labdpd_sim.devices.rohde_schwarz.iq_analyzer import FSVA3000, FSW
from labdpd_sim.devices.rohde_schwarz.ngp_models import NGP802, NGP814, NGP822, NGP824
from labdpd_sim.devices.rohde_schwarz.nrp import NRP18S
from labdpd_sim.devices.rohde_schwarz.smu200a import SMU200A
from labdpd_sim.devices.rohde_schwarz.smw import SMBV100B, SMW200A
from labdpd_sim.devices.rohde_schwarz.supplies import HMP4040, NGP
from labdpd_sim.devices.signal_analyzer import SignalAnalyzer
from labdpd_sim.devices.signal_generator import SignalGenerator
from labdpd_sim.devices.supply import Supply

GENERATORS: dict[str, Callable[..., SignalGenerator]] = {
    "smu200a": SMU200A,
    "smw200a": SMW200A,
    "smbv100b": SMBV100B,
    "n5182b": N5182B,
    "n5172b": N5172B,
}

ANALYZERS: dict[str, type[SignalAnalyzer]] = {
    "n9030a": N9030A,
    "n9020b": N9020B,
    "n9030b": N9030B,
    "n9040b": N9040B,
    "fsw": FSW,
    "fsva3000": FSVA3000,
}

POWER_SENSORS: dict[str, type[PowerSensor]] = {"nrp": NRP18S, "u2000": U2000A, "n1911a": N1911A}

SUPPLIES: dict[str, type[Supply]] = {
    "e3631a": E3631A,
    "e3632a": E3632A,
    "e3634a": E3634A,
    "e36312a": E36312A,
    "n6705": N6705,
    "hmp4040": HMP4040,
    "ngp": NGP,
    "ngp802": NGP802,
    "ngp814": NGP814,
    "ngp822": NGP822,
    "ngp824": NGP824,
    "dp832": DP832,
}
