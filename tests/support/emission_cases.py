"""The matrix of signals, impairments and instruments on which emissions and per-carrier figures are checked."""

import itertools
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from labdpd.results.records import LIMIT_CODES
from tests.support.accuracy_cases import EXPECTED_CODES, OPTIONAL_CODES, build_strong_ripple, generate_gated_noise
from tests.support.true_emissions import KnownCarriers

FILE_LENGTH = 46080
CARRIER_STEP_DB = -3  # between the carriers of a file, so that a wrong reference carrier shows
ANALYZER_ERROR_DB = 1.0  # an undeclared loss, which only a power sensor reveals
# A short training suffices to bring the figures near their floors.
TRAINING_OVERRIDES = {"dpd.iterations": 3, "dpd.max_coefficients": 24}


class SignalSetup(NamedTuple):
    carriers: KnownCarriers
    sample_rate_hz: float
    amplifier: str
    output_power_dbm: float
    crest_factor_db: float | None = None


class Instruments(NamedTuple):
    generator: str
    analyzer: str
    sensor: str | None = None


# They contain each NR mask below and above 1 GHz, and each rule for a gap: the gaps are 3, 5, 11, 16 and 21 MHz wide.
SIGNALS = {
    "fdd": SignalSetup(
        KnownCarriers(carrier_hz=850e6, mask="nr-wide-area-a", test_model="tm1.1"), 23.04e6, "classj", 30
    ),
    "tdd": SignalSetup(
        KnownCarriers(carrier_hz=3.5e9, mask="nr-wide-area-b", test_model="tm3.1a", duplex="tdd"),
        23.04e6,
        "doherty-3500",
        32,
        crest_factor_db=9,
    ),
    "separated": SignalSetup(
        KnownCarriers(offsets_hz=(-8e6, 8e6), carrier_hz=850e6, mask="nr-wide-area-b"), 92.16e6, "classj", 28
    ),
    # The generator passes the fifth-order products, so the predistorter leaves the worst emission beyond them.
    "oversampled": SignalSetup(
        KnownCarriers(offsets_hz=(-5e6, 5e6), carrier_hz=850e6, mask="nr-wide-area-a"), 92.16e6, "classj", 30
    ),
    "contiguous": SignalSetup(
        KnownCarriers(offsets_hz=(-5e6, 0.0, 5e6), carrier_hz=850e6, mask="nr-wide-area-a"),
        46.08e6,
        "strong-memory",
        29,
        crest_factor_db=9,
    ),
    "unequal-gaps": SignalSetup(
        KnownCarriers(offsets_hz=(-10e6, -2e6, 19e6), carrier_hz=2.14e9, mask="nr-wide-area-a"),
        92.16e6,
        "classab-2140",
        28,
    ),
    "file": SignalSetup(
        KnownCarriers(
            offsets_hz=(-15e6, 11e6), occupied_hz=4.5e6, carrier_hz=2.14e9, mask="nr-wide-area-b", is_nr=False
        ),
        92.16e6,
        "classab-2140",
        28,
    ),
    "wifi": SignalSetup(
        KnownCarriers(bandwidth_hz=20e6, occupied_hz=19e6, carrier_hz=2.412e9, mask="wifi-ax", is_nr=False),
        92.16e6,
        "classab-2140",
        30,
    ),
}
IMPAIRMENTS = ("clean", "strong-ripple", "realistic")
BENCHES = {
    "smw200a": Instruments("smw200a", "fsw", "nrp"),
    "n5182b": Instruments("n5182b", "n9020b"),
    "smbv100b": Instruments("smbv100b", "n9040b", "n1911a"),
    "n5172b": Instruments("n5172b", "fsva3000", "u2000"),
    "smu200a": Instruments("smu200a", "n9030b"),
}


@dataclass(frozen=True)
class EmissionCase:
    """One run. `seed` sets the signal's data and the simulator's noise."""

    signal: str
    impairment: str
    bench: str
    seed: int = 0

    def __str__(self):
        return ",".join(map(str, astuple(self)))

    @property
    def expected_codes(self):
        sensor_code = "sensor_disagreement" if BENCHES[self.bench].sensor else None
        return {EXPECTED_CODES[self.impairment], sensor_code} - {None}

    @property
    def optional_codes(self):
        # The preset, which selects the mask, also sets limits.
        return {*LIMIT_CODES, *OPTIONAL_CODES.get(self.impairment, ())}


def parse_emission_case(text):
    """Return the case whose `str` is `text`. The seed may be any nonnegative integer."""
    *names, seed = text.split(",")
    for name, levels in zip(names, (SIGNALS, IMPAIRMENTS, BENCHES), strict=True):
        if name not in levels:
            raise ValueError(f"{name!r} is not one of {tuple(levels)}.")
    return EmissionCase(*names, int(seed))


def list_all_emission_cases(seed=0):
    return [EmissionCase(*names, seed) for names in itertools.product(SIGNALS, IMPAIRMENTS, BENCHES)]


def list_covering_emission_cases(seed=0):
    """Return one case per signal and impairment. The benches rotate, so each occurs with every impairment."""
    benches = itertools.islice(itertools.cycle(BENCHES), seed, None)
    return [EmissionCase(*names, next(benches), seed) for names in itertools.product(SIGNALS, IMPAIRMENTS)]


def build_emission_overrides(case, directory):
    """Return the overrides of the preset `classj` or `realistic`. A waveform file is written to `directory`."""
    setup, instruments = SIGNALS[case.signal], BENCHES[case.bench]
    carriers = setup.carriers
    overrides = TRAINING_OVERRIDES | {
        "carrier": f"{carriers.carrier_hz} Hz",
        "signal": None,
        "signal.bandwidth": f"{carriers.bandwidth_hz} Hz",
        "signal.sample_rate": f"{setup.sample_rate_hz} Hz",
        "bench.generator.model": instruments.generator,
        "bench.analyzer.model": instruments.analyzer,
        "amplifier.output_power": f"{setup.output_power_dbm} dBm",
        "limits.preset": carriers.mask,
        "simulation.amplifier": setup.amplifier,
        "simulation.seed": case.seed,
    }
    if len(carriers.offsets_hz) > 1:
        overrides["signal.carrier_offsets"] = [f"{offset_hz} Hz" for offset_hz in carriers.offsets_hz]
    if setup.crest_factor_db:
        overrides["signal.crest_factor"] = f"{setup.crest_factor_db} dB"
    if carriers.is_nr:
        data = {"signal.test_model": carriers.test_model} if carriers.test_model else {"signal.modulation": "64qam"}
        overrides |= data | {"signal.standard": "nr", "signal.duplex": carriers.duplex, "signal.seed": case.seed}
    else:
        np.save(directory / "waveform.npy", _generate_file_samples(setup, case.seed))
        overrides["signal.file"] = str(directory / "waveform.npy")
    if instruments.sensor:
        overrides["bench.power_sensor"] = {"model": instruments.sensor, "loss": "40 dB"}
        overrides["simulation.output_loss_error"] = f"{ANALYZER_ERROR_DB} dB"
    if case.impairment == "strong-ripple":
        width_hz = np.ptp(carriers.offsets_hz) + carriers.bandwidth_hz
        overrides["simulation.impairments.analyzer_ripple"] = build_strong_ripple(width_hz, case.seed)
    return overrides


def _generate_file_samples(setup, seed):
    frequencies_hz = np.fft.fftfreq(FILE_LENGTH, 1 / setup.sample_rate_hz)
    amplitudes = sum(
        10 ** (index * CARRIER_STEP_DB / 20) * (np.abs(frequencies_hz - offset_hz) < setup.carriers.occupied_hz / 2)
        for index, offset_hz in enumerate(setup.carriers.offsets_hz)
    )
    return generate_gated_noise(np.random.default_rng(seed), amplitudes, np.ones(FILE_LENGTH, bool))
