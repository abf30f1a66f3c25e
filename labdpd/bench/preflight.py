"""Tests of a bench's instruments with RF off and the bias unchanged."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from labdpd.bench.bias.rails import Rail, build_rails
from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import SENSOR_ROLE, InstrumentSet
from labdpd.bench.playback import validate_playback
from labdpd.bench.rf.acquisition import REFERENCE_UNLOCKED, CaptureController
from labdpd.bench.rf.drive_limiter import DriveLimiter
from labdpd.bench.rf.path_loss import PathLoss, compute_path_loss
from labdpd.bench.rf.power_reference import MIN_ACCURATE_MARGIN_DB, MIN_USABLE_MARGIN_DB
from labdpd.bench.safety.ownership import own_instruments
from labdpd.bench.tuning import Tuning
from labdpd.config.schema.setup import Setup
from labdpd.core.decibels import convert_power_to_db
from labdpd.core.diagnostics import Diagnostic, Severity
from labdpd.core.errors import LabdpdError
from labdpd.dsp.power import compute_power_db
from labdpd.dsp.resampling import generate_phasor
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError

TEST_SAMPLE_COUNT = 4096
TEST_TONE_FREQUENCY = 1 / 64  # cycles per sample; the test waveform holds whole cycles


def run_preflight(setup: Setup, instruments: InstrumentSet, tunings: Sequence[Tuning]) -> list[Diagnostic]:
    """Test every instrument. Supplies are only read, and the generator receives a waveform with RF off.

    Returns:
        A diagnostic of severity `info` for each test that passed, and of severity `error` for each problem.
    """
    preflight = _Preflight(setup, instruments, tunings)
    with preflight.record_failure(), own_instruments(instruments):
        preflight.check_instruments()
    return list(dict.fromkeys(preflight.diagnostics))


class _Preflight:
    def __init__(self, setup: Setup, instruments: InstrumentSet, tunings: Sequence[Tuning]) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._setup = setup
        self._instruments = instruments
        self._tunings = tunings

    @contextmanager
    def record_failure(self) -> Iterator[None]:
        """Convert an exception to a diagnostic, so that the remaining tests run."""
        try:
            yield
        except (InstrumentError, LabdpdError) as error:
            self._add_problem(error.code, str(error))

    def check_instruments(self) -> None:
        self.diagnostics += self._instruments.connect_all()
        identities = self._instruments.identities
        for role, identity in identities.items():
            self._add_pass(
                f"The {role.replace('_', ' ')} is {identity.maker} {identity.model}, serial {identity.serial}."
            )
        for tuning in self._tunings:
            for issue in validate_playback(self._instruments, tuning):
                self._add_problem(issue.code, str(issue))
        if "generator" in identities:
            with self.record_failure():
                self._check_generator()
        if "analyzer" in identities:
            with self.record_failure():
                self._check_analyzer()
        if SENSOR_ROLE in identities:
            with self.record_failure():
                self._check_power_sensor()
        self.diagnostics += self._instruments.pop_rf_diagnostics()
        rails = build_rails(self._setup.bench, self._setup.amplifier, self._instruments)
        for rail in (rails.gate, rails.drain) if rails else ():
            if rail.role in identities and rail.channel in rail.supply.ratings:
                with self.record_failure():
                    self._check_rail(rail)

    def _check_generator(self) -> None:
        generator = self._instruments.generator
        if generator.rf_is_on():
            generator.set_rf(False)
            message = "The generator's RF output was on, and is now off. Check that nobody else is using the bench."
            self._add_problem(BenchCode.OUTPUT_ALREADY_ON, message)
        for tuning in _select_extreme_tunings(self._tunings):
            if generator.bandwidth_hz(tuning.sample_rate_hz):
                input_loss = compute_path_loss(self._setup.bench.input_loss, tuning)
                DriveLimiter(generator, self._setup.amplifier).tune_generator(tuning, input_loss)
                generator.load(generate_phasor(TEST_TONE_FREQUENCY, TEST_SAMPLE_COUNT), tuning.sample_rate_hz)
                self._add_pass(f"The generator accepted a test waveform at {_format_tuning(tuning)}, with RF off.")

    def _check_analyzer(self) -> None:
        analyzer = self._instruments.analyzer
        supported_tunings = [
            tuning for tuning in self._tunings if analyzer.bandwidth_hz(tuning.sample_rate_hz) >= tuning.span_hz
        ]
        for tuning in _select_extreme_tunings(supported_tunings):
            acquisition = CaptureController(analyzer, self.diagnostics.append)
            acquisition.tune_analyzer(tuning, PathLoss(0.0), None)
            capture = analyzer.capture(TEST_SAMPLE_COUNT)
            self._add_pass(
                f"The analyzer measured {compute_power_db(capture.samples):.1f} dBm at {_format_tuning(tuning)}. It "
                f"samples at {capture.sample_rate_hz / 1e6:g} MS/s, and passes "
                f"{acquisition.bandwidth_hz / 1e6:.1f} MHz."
            )
            if capture.overloaded:
                message = "The analyzer is overloaded with RF off. Check for oscillation or another source."
                self._add_problem(BenchCode.ANALYZER_OVERLOAD, message)
        if analyzer.reference_is_locked() is False:
            self._add_problem(REFERENCE_UNLOCKED.code, REFERENCE_UNLOCKED.message)

    def _check_power_sensor(self) -> None:
        sensor, settings = self._instruments.power_sensor, self._setup.bench.power_sensor
        assert sensor
        assert settings
        tunings = _select_extreme_tunings(self._tunings)
        for tuning in tunings:
            sensor.tune(tuning.carrier_hz)
        # A zeroing with RF on would spoil later readings.
        if not tunings or "generator" not in self._instruments.identities or self._instruments.generator.rf_is_on():
            return
        sensor.run_zeroing()
        reading = sensor.measure_power(TEST_SAMPLE_COUNT / tunings[-1].sample_rate_hz)
        description = f"After zeroing with RF off, the power sensor reads {1e6 * reading.power_mw:z.3g} nW."
        if (
            reading.overloaded
            or convert_power_to_db(abs(reading.power_mw)) > sensor.min_power_dbm + MIN_USABLE_MARGIN_DB
        ):
            self._add_problem(InstrumentCode.SENSOR_ZEROING_FAILED, f"{description} Check for another source.")
            return
        loss_db = max(compute_path_loss(settings.loss, tuning).loss_db for tuning in tunings)
        min_output_dbm = sensor.min_power_dbm + MIN_ACCURATE_MARGIN_DB + loss_db
        self._add_pass(f"{description} It is accurate above a mean output of {min_output_dbm:+.1f} dBm.")

    def _check_rail(self, rail: Rail) -> None:
        if rail.is_output_on():
            self._add_problem(
                BenchCode.OUTPUT_ALREADY_ON,
                f"The {rail.name} is on, at {rail.measure_voltage():.2f} V and {1e3 * rail.measure_current():.1f} mA, "
                "and was not changed. Run `labdpd safe-off` to shut the bench down.",
            )
        else:
            self._add_pass(
                f"The {rail.name} (channel {rail.channel}) is off, and reads {rail.measure_voltage():z.2f} V."
            )
        rail.check_regulation()

    def _add_pass(self, message: str) -> None:
        self.diagnostics.append(Diagnostic(BenchCode.CHECK_PASSED, message, Severity.INFO))

    def _add_problem(self, code: str, message: str) -> None:
        self.diagnostics.append(Diagnostic(code, message, Severity.ERROR))


def _select_extreme_tunings(tunings: Sequence[Tuning]) -> list[Tuning]:
    """Return the tunings with the lowest carrier, the highest carrier and the highest sample rate."""
    if not tunings:
        return []
    by_carrier = sorted(tunings, key=lambda tuning: tuning.carrier_hz)
    fastest = max(tunings, key=lambda tuning: tuning.sample_rate_hz)
    return list(dict.fromkeys([by_carrier[0], by_carrier[-1], fastest]))


def _format_tuning(tuning: Tuning) -> str:
    return f"{tuning.carrier_hz / 1e6:g} MHz and {tuning.sample_rate_hz / 1e6:g} MS/s"
