"""A minimal SCPI client and `.wv` writer, so that the simulator is tested without any of the drivers' code."""

import contextlib
import socket

import numpy as np

from labdpd_sim.bench import SimulatedBench
from labdpd_sim.physics.violations import drain_violations

SAMPLE_RATE_HZ = 92.16e6
SAMPLE_COUNT = 4608


def generate_noise_signal():
    """Return one period of noise with a bandwidth of 18 MHz and unit RMS."""
    spectrum = np.random.default_rng(0).standard_normal(2 * SAMPLE_COUNT).view(complex)
    samples = np.fft.ifft(spectrum * (np.abs(np.fft.fftfreq(SAMPLE_COUNT, 1 / SAMPLE_RATE_HZ)) < 9e6))
    return samples / np.sqrt(np.mean(np.abs(samples) ** 2))


def generate_tone(bin_index, sample_count=SAMPLE_COUNT):
    return np.exp(2j * np.pi * bin_index * np.arange(sample_count) / sample_count)


def compute_power_db(samples):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2))


def estimate_tone_hz(samples, sample_rate_hz=SAMPLE_RATE_HZ):
    phase = np.unwrap(np.angle(np.asarray(samples, complex)))
    return np.polyfit(np.arange(len(phase)), phase, 1)[0] * sample_rate_hz / (2 * np.pi)


def encode_wv(samples, level_offsets_db=None, extra_tags=b""):
    data = np.rint(32767 * np.asarray(samples, complex).view(float)).astype("<i2").tobytes()
    level_offsets_db = level_offsets_db or (-compute_power_db(samples), -20 * np.log10(np.abs(samples).max()))
    header = b"{TYPE: SMU-WV,0}{CLOCK:%f}{LEVEL OFFS:%f,%f}" % (SAMPLE_RATE_HZ, *level_offsets_db)
    return header + extra_tags + b"{WAVEFORM-%d:#%s}" % (len(data) + 1, data)


class ScpiClient:
    def __init__(self, address):
        _, host, port, _ = address.split("::")
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.stream = self.socket.makefile("rb")

    def close(self):
        self.stream.close()
        self.socket.close()

    def write(self, message):
        self.socket.sendall((message.encode() if isinstance(message, str) else message) + b"\n")

    def read_line(self):
        return self.stream.readline().decode().rstrip("\n")

    def query(self, message):
        self.write(message)
        return self.read_line()

    def query_number(self, message):
        return float(self.query(message))

    def query_block(self, message):
        self.write(message)
        digit_count = int(self.stream.read(2)[1:])
        data = self.stream.read(int(self.stream.read(digit_count)))
        assert self.stream.read(1) == b"\n"
        return data

    def read_error_code(self):
        return int(self.query("SYST:ERR?").split(",")[0])

    def try_command(self, message):
        """Send a message that has no reply, and return its error code."""
        self.write(message)
        return self.read_error_code()

    def execute(self, *messages):
        for message in messages:
            assert self.try_command(message) == 0, message


class BenchHarness:
    """A running `simulator`, with a client for each instrument in an attribute named after its role."""

    def __init__(self, stack, config):
        self._stack = stack
        self.simulator = stack.enter_context(SimulatedBench(config))
        for role in self.simulator.addresses:
            self.connect(role)

    def connect(self, role):
        client = self._stack.enter_context(contextlib.closing(ScpiClient(self.simulator.addresses[role])))
        setattr(self, role, client)

    def enable_output(self, channel, voltage_v, current_limit_a=2):
        self.supply.execute(f"INST:NSEL {channel}", f"VOLT {voltage_v}", f"CURR {current_limit_a}", "OUTP ON")
        return self

    def apply_bias(self):
        return self.enable_output(1, 2.9, 0.01).enable_output(2, 28)

    def upload_file(self, data, name="a.wv"):
        return self.generator.try_command(f"MMEM:DATA '{name}',#{len(str(len(data)))}{len(data)}".encode() + data)

    def play_waveform(self, samples=None, level_dbm=-20, **wv_options):
        """Play `samples`, by default the noise signal, with a peak of half of full scale."""
        samples = generate_noise_signal() if samples is None else samples
        assert self.upload_file(encode_wv(samples / np.abs(samples).max() * 0.5, **wv_options)) == 0
        self.generator.execute("FREQ 850 MHz", "BB:ARB:WAV:SEL 'a.wv'", "BB:ARB:STAT ON", f"POW {level_dbm}", "OUTP ON")
        return self

    def tune_analyzer(self, sample_count=SAMPLE_COUNT, sample_rate_hz=SAMPLE_RATE_HZ, attenuation_db=10):
        self.analyzer.execute(
            "INST:SEL BASIC",
            "CONF:WAV",
            "FREQ:CENT 850e6",
            f"WAV:SRAT {sample_rate_hz};SWE:TIME {(sample_count - 1) / sample_rate_hz}",
            f"POW:ATT {attenuation_db}",
            "INIT:CONT OFF;:FORM REAL,32",
        )
        return self

    def capture_samples(self, query="READ:WAV0?"):
        """Return samples in sqrt(mW) at the analyzer."""
        return np.frombuffer(self.analyzer.query_block(query), ">f4").astype(float).view(complex) * 10**0.5

    def measure_power_dbm(self):
        return compute_power_db(self.capture_samples())

    def drain_violation_codes(self):
        """Return the codes of the violations that a test caused on purpose, so that they do not fail it."""
        assert drain_violations() == self.simulator.safety_violations
        return [violation.code for violation in self.simulator.safety_violations]
