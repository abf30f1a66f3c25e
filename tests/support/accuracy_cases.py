"""The matrix of amplifiers, impairments, signals, bandwidths and seeds on which reported figures are checked."""

import itertools
import math
import random
from dataclasses import astuple, dataclass

import numpy as np

from tests.support.true_values import KnownSignal

OVERSAMPLING = 4.608
OUTPUT_LOSS_DB = 40  # of the preset `classj`
# The average power at which the peaks of every signal stay below saturation.
OUTPUT_POWERS_DBM = {"classj": 31, "doherty": 30, "strong-memory": 28, "nearly-linear": 31}
BANDWIDTHS_MHZ = (5, 20)
SEEDS = (0, 1, 2)
DUTY_CYCLES = {"duty-5": 0.05, "duty-20": 0.2, "duty-50": 0.5, "duty-75": 0.75}
SIGNALS = ("nr", *DUTY_CYCLES, "two-tone", "off-center", "partly-filled")
FILE_LENGTH = 11520
MIN_BURST_LENGTH = 2304  # 100 us at 23.04 MS/s: three OFDM symbols
MAX_FILE_PAPR_DB = 10.5
STRONG_RIPPLE_PERIODS = (1.5, 0.31, 0.77)  # in channel bandwidths

# The code that must name each impairment. None means that docs/method.md states no threshold for it.
EXPECTED_CODES = {
    "clean": None,
    "phase-noise": "phase_noise",
    "iq-imbalance": "iq_imbalance",
    "lo-leakage": "dc_offset",
    "generator-ripple": None,
    "analyzer-ripple": "analyzer_ripple_corrected",
    "strong-ripple": "analyzer_ripple_corrected",
    "analyzer-toi": "analyzer_intermodulation",
    "spur": "spur",
    "residual-spur": "rf_off_tone",
    "oscillation": "rf_off_tone",
    "gain-drift": "gain_drift",
    "trapping": None,
    "self-heating": None,
    "supply-meters": None,
    "realistic": None,
}
IMPAIRMENTS = tuple(EXPECTED_CODES)
# These describe the amplifier's output, with or without an impairment.
EMISSION_CODES = {"emission_above_acpr", "emission_outside_generator_bandwidth"}
# The other warnings that are true of an impairment.
OPTIONAL_CODES = {
    "analyzer-toi": {"biased_by_analyzer"},
    "residual-spur": {"spur"},
    "gain-drift": {"training_gain_drift"},
    "self-heating": {"gain_drift", "training_gain_drift"},
    "realistic": {*EXPECTED_CODES.values(), "training_gain_drift"} - {None},
}
FACTORS = (tuple(OUTPUT_POWERS_DBM), IMPAIRMENTS, SIGNALS, BANDWIDTHS_MHZ, SEEDS)


@dataclass(frozen=True)
class Case:
    """One run. `seed` sets the signal's data, the position of its burst or carrier, and the simulator's noise."""

    amplifier: str
    impairment: str
    signal: str
    bandwidth_mhz: int = 5
    seed: int = 0

    def __str__(self):
        return ",".join(map(str, astuple(self)))

    @property
    def bandwidth_hz(self):
        return self.bandwidth_mhz * 1e6

    @property
    def sample_rate_hz(self):
        return float(round(OVERSAMPLING * self.bandwidth_hz))

    @property
    def expected_codes(self):
        # Symmetric tones are a real signal times a constant, so their I/Q image is only a change of gain.
        if (self.impairment, self.signal, self.seed) == ("iq-imbalance", "two-tone", 0):
            return set()
        return {EXPECTED_CODES[self.impairment]} - {None}

    @property
    def optional_codes(self):
        return OPTIONAL_CODES.get(self.impairment, set())


def parse_case(text):
    """Return the case whose `str` is `text`. The seed may be any nonnegative integer."""
    amplifier, impairment, signal, bandwidth_mhz, seed = text.split(",")
    case = Case(amplifier, impairment, signal, int(bandwidth_mhz), int(seed))
    for level, levels in zip(astuple(case)[:-1], FACTORS[:-1], strict=True):
        if level not in levels:
            raise ValueError(f"{level!r} is not one of {levels}.")
    return case


def list_all_cases():
    return list(itertools.starmap(Case, itertools.product(*FACTORS)))


def list_factor_pairs(case):
    """Return each pair of the case's factor levels. A level is paired with its factor's index."""
    return set(itertools.combinations(enumerate(astuple(case)), 2))


def list_covering_cases(design_seed=0):
    """Return one case per impairment and signal, chosen greedily so that every pair of factor levels occurs."""
    rng = random.Random(design_seed)
    cases, covered_pairs = [], set()
    for impairment, signal in itertools.product(IMPAIRMENTS, SIGNALS):
        levels = itertools.product(OUTPUT_POWERS_DBM, [impairment], [signal], BANDWIDTHS_MHZ, SEEDS)
        case = max(
            itertools.starmap(Case, levels),
            key=lambda case: (len(list_factor_pairs(case) - covered_pairs), -case.bandwidth_mhz, rng.random()),
        )
        cases.append(case)
        covered_pairs |= list_factor_pairs(case)
    return cases


def build_strong_ripple(width_hz, seed):
    """Return an analyzer ripple for a signal's width. At 20 MHz and seed 0, it is 0.5 dB and 2 ns every 30 MHz."""
    period_hz = STRONG_RIPPLE_PERIODS[seed % len(STRONG_RIPPLE_PERIODS)] * width_hz
    return {"gain": "0.5 dB", "group_delay": f"{2e-9 * 20e6 / width_hz} s", "period": f"{period_hz} Hz"}


def build_impairment_overrides(case):
    """Return the setup overrides of the case's impairment. Each tone is in an adjacent channel."""
    bandwidth_hz, power_dbm = case.bandwidth_hz, OUTPUT_POWERS_DBM[case.amplifier]
    # The simulator's dBc refers to the whole period, and the thresholds refer to the on-period.
    duty_db = 10 * math.log10(DUTY_CYCLES.get(case.signal, 1))
    tone_offset = f"{(-1) ** case.seed * 0.8713 * bandwidth_hz} Hz"
    ripple_period = f"{1.5 * bandwidth_hz} Hz"
    sections = {
        "phase-noise": {"phase_noise": {"rms": "0.5 deg"}},
        "iq-imbalance": {"iq_imbalance": {"gain": "0.15 dB", "phase": "1 deg"}},  # an image at -38 dBc
        "lo-leakage": {"lo_leakage": f"{-38 - duty_db} dBc"},
        "generator-ripple": {"generator_ripple": {"gain": "0.5 dB", "group_delay": "3 ns", "period": ripple_period}},
        "analyzer-ripple": {"analyzer_ripple": {"gain": "0.2 dB", "group_delay": "1 ns", "period": ripple_period}},
        "strong-ripple": {"analyzer_ripple": build_strong_ripple(bandwidth_hz, case.seed)},
        "analyzer-toi": {"analyzer_toi": "5 dBm"},
        "spur": {"spur": {"offset": tone_offset, "level": f"{-52 - duty_db} dBc"}},
        "residual-spur": {"residual_spur": {"offset": tone_offset, "level": f"{power_dbm - OUTPUT_LOSS_DB - 52} dBm"}},
        "oscillation": {"oscillation": {"offset": tone_offset, "level": f"{power_dbm - 45} dBm"}},
        "gain-drift": {"gain_drift": f"{(-1) ** case.seed * 0.05} dB"},
        "trapping": {"trapping": {"depth": "1 dB"}},
        "self-heating": {"self_heating": {"thermal_resistance": "4 K/W"}},
        "supply-meters": {
            "supply_meters": {"refresh_rate": "3 Hz", "voltage_noise": "3 mV", "current_noise": "0.5 mA"}
        },
    }
    return {"simulation.impairments": sections[case.impairment]} if case.impairment in sections else {}


def generate_file_signal(case):
    """Return the waveform of a case whose signal is not "nr"."""
    rng = np.random.default_rng([case.seed, SIGNALS.index(case.signal)])
    bandwidth_hz, sign = case.bandwidth_hz, (-1) ** case.seed
    duty_cycle = DUTY_CYCLES.get(case.signal, 1)
    sample_count = max(FILE_LENGTH, round(MIN_BURST_LENGTH / duty_cycle))
    burst_length = round(duty_cycle * sample_count)
    # By seed: at the start of the file, at a random position, or wrapped around its end.
    starts = (0, rng.integers(sample_count - burst_length + 1), -burst_length // 3)
    mask = np.roll(np.arange(sample_count) < burst_length, starts[case.seed % 3])
    frequencies_hz = np.fft.fftfreq(sample_count, 1 / case.sample_rate_hz)
    center_hz, low_hz, high_hz = 0.0, -0.44 * bandwidth_hz, 0.44 * bandwidth_hz
    if case.signal == "off-center":
        center_hz = sign * rng.uniform(0.25, 0.7) * bandwidth_hz
    elif case.signal == "partly-filled":
        low_hz, high_hz = sorted((sign * rng.uniform(0.0, 0.25) * bandwidth_hz, sign * 0.4 * bandwidth_hz))
    if case.signal == "two-tone":
        low_hz, high_hz = -(0.2 + 0.012 * (case.seed % 8)) * bandwidth_hz, 0.2 * bandwidth_hz
        time_s = np.arange(sample_count) / case.sample_rate_hz
        samples = np.exp(2j * np.pi * low_hz * time_s) + np.exp(2j * np.pi * high_hz * time_s)
    else:
        is_occupied = (frequencies_hz >= center_hz + low_hz) & (frequencies_hz <= center_hz + high_hz)
        samples = generate_gated_noise(rng, is_occupied, mask)
    return KnownSignal(
        samples=samples,
        active_mask=mask,
        sample_rate_hz=case.sample_rate_hz,
        bandwidth_hz=bandwidth_hz,
        occupied_hz=2 * max(-low_hz, high_hz) + frequencies_hz[1],
        center_hz=center_hz,
    )


def generate_gated_noise(rng, amplitudes, mask):
    """Return noise with the spectrum `amplitudes` and the on-period `mask`, at unit RMS and with a limited PAPR."""
    while True:
        samples = mask * np.fft.ifft(amplitudes * np.exp(2j * np.pi * rng.random(len(mask))))
        power = np.abs(samples[mask]) ** 2
        if power.max() <= 10 ** (MAX_FILE_PAPR_DB / 10) * power.mean():
            return samples / np.sqrt(power.mean())
