"""The true tone response of a simulated amplifier. It comes from the amplifier model alone."""

from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

import labdpd
from labdpd.bench.simulation import create_simulator
from labdpd.core.events import CaptureAcquired
from labdpd_sim.impairments import Trapping
from labdpd_sim.physics.amplifiers import AMPLIFIERS, OperatingConditions
from labdpd_sim.physics.periodic_signal import PeriodicSignal
from labdpd_sim.physics.trapping import apply_trapping

QUIESCENT_GATE_V = -2.9
PRODUCT_BINS = {"im3_lower_dbc": -3, "im3_upper_dbc": 3, "im5_lower_dbc": -5, "im5_upper_dbc": 5}
CW_DRIVES_DBM = np.arange(-75.0, 0.1, 0.25)
TOLERANCES_DB = {"gain": 0.1, "frequency_response": 0.1, "p1db": 0.2, "p3db": 0.2, "im3": 0.5, "im5": 0.5}


@dataclass(frozen=True)
class TrueAmplifier:
    """A simulated amplifier at one bias, with its heat sink at a constant temperature."""

    name: str
    conditions: OperatingConditions
    trapping: Trapping | None = None
    drift_db: float = 0.0

    @classmethod
    def from_run(cls, run, point_index=0):
        simulation, point = run.setup.simulation, run.points[point_index]
        conditions = OperatingConditions(carrier_hz=point.rows[0].sweep_values.get("carrier", run.setup.carrier_hz))
        if point.bias:
            gate_offset_v = point.bias.gate_v - QUIESCENT_GATE_V
            conditions = replace(conditions, gate_offset_v=gate_offset_v, drain_v=point.bias.drain_v)
        trapping = simulation.impairments and simulation.impairments.trapping
        return cls(simulation.amplifier, conditions, Trapping(**dict(trapping)) if trapping else None)

    def compute_bin_powers_dbm(self, drive, period_s, carrier_hz=None):
        amplifier = AMPLIFIERS[self.name]
        conditions = replace(self.conditions, carrier_hz=carrier_hz or self.conditions.carrier_hz)
        output = amplifier.amplify(PeriodicSignal.from_samples(drive.astype(np.complex64), period_s), conditions)
        if self.trapping:
            output = apply_trapping(output, self.trapping, amplifier.saturated_power_dbm)
        samples = output.to_samples().astype(complex)
        return 20 * np.log10(np.abs(np.fft.fft(samples)) / len(samples) + 1e-30) + self.drift_db

    def compute_gain_db(self, drive_dbm, carrier_hz=None):
        return self.compute_bin_powers_dbm(np.full(4, 10 ** (drive_dbm / 20)), 1e-6, carrier_hz)[0] - drive_dbm

    def compute_compression_points_dbm(self, levels_db):
        gains_db = np.array([self.compute_gain_db(drive_dbm) for drive_dbm in CW_DRIVES_DBM])
        compressions_db = np.maximum.accumulate(gains_db) - gains_db
        outputs_dbm, points_dbm = CW_DRIVES_DBM + gains_db, []
        for level_db in levels_db:
            index = np.argmax(compressions_db >= level_db)
            pair = slice(index - 1, index + 1)
            points_dbm.append(np.interp(level_db, compressions_db[pair], outputs_dbm[pair]) if index else np.nan)
        return points_dbm

    def compute_products_dbc(self, drive_dbm, spacing_hz):
        drive = np.sqrt(2) * 10 ** (drive_dbm / 20) * np.cos(2 * np.pi * np.arange(128) / 128)
        powers_dbm = self.compute_bin_powers_dbm(drive, 2 / spacing_hz)
        return {key: powers_dbm[index] - powers_dbm[np.sign(index)] for key, index in PRODUCT_BINS.items()}


def run_characterization(setup, output_directory, overrides):
    """Return a simulated run, and the heat sink's temperature rise and the gain drift at each capture, by file."""
    simulators, states = [], {}

    def create_observed_simulator(*arguments, **options):
        simulators.append(create_simulator(*arguments, **options))
        return simulators[0]

    def record_state(event):
        if isinstance(event, CaptureAcquired):
            (simulator,) = simulators
            drift_db = simulator.config.impairments.gain_drift_db * (simulator.captures - 1)
            states[event.file] = simulator.state.temperature_rise_k, drift_db

    with patch("labdpd.bench.simulation.create_simulator", create_observed_simulator):
        run = labdpd.characterize(
            setup, simulate=True, out=output_directory, overrides=overrides, on_event=record_state, report=False
        )
    return run, states


def compute_errors_db(run, states=None, point_index=0):
    """Return the reported minus the true values by the keys of `TOLERANCES_DB`, except for those near the floor.

    A reading is compared with the amplifier in its state at that time, and a compression point with the amplifier held
    in its state at the start of the sweep. Without `states`, the amplifier is cold and does not drift.
    """
    cold, record = TrueAmplifier.from_run(run, point_index), run.points[point_index].rows[0].characterization

    def get_amplifier(reading):
        rise_k, drift_db = states[reading.capture_files[0]] if states else (0.0, 0.0)
        return replace(cold, conditions=replace(cold.conditions, temperature_rise_k=rise_k), drift_db=drift_db)

    initial = get_amplifier(record.power_sweep[0])
    errors_db = {key: [] for key in TOLERANCES_DB}
    errors_db["gain"].append(record.small_signal_gain_db - initial.compute_gain_db(CW_DRIVES_DBM[0]))
    for key, readings in (("gain", record.power_sweep), ("frequency_response", record.frequency_response)):
        errors_db[key] += [
            reading.gain_db - get_amplifier(reading).compute_gain_db(reading.input_power_dbm, reading.frequency_hz)
            for reading in readings
            if not reading.near_floor
        ]
    for key, true_dbm in zip(("p1db", "p3db"), initial.compute_compression_points_dbm([1, 3]), strict=True):
        if (power_dbm := getattr(record, f"{key}_dbm")) is not None:
            errors_db[key].append(power_dbm - true_dbm)
    for reading in record.two_tone:
        true_products_dbc = get_amplifier(reading).compute_products_dbc(reading.input_power_dbm, reading.spacing_hz)
        for key, true_dbc in true_products_dbc.items():
            if key not in reading.near_floor:
                errors_db[key[:3]].append(getattr(reading, key) - true_dbc)
    return errors_db


def find_worst_errors_db(errors_db):
    return {key: max(values, key=abs) for key, values in errors_db.items() if values}
