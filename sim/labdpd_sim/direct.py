"""The simulated amplifiers as functions on arrays, without instruments or sockets."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from labdpd_sim.config import AmplifierName
from labdpd_sim.impairments import Impairments
from labdpd_sim.physics.amplifiers import AMPLIFIERS, OperatingConditions
from labdpd_sim.physics.arrays import Samples
from labdpd_sim.physics.converters import Receiver, reconstruct_signal
from labdpd_sim.physics.decibels import convert_db_to_amplitude
from labdpd_sim.physics.instrument_errors import apply_generator_errors
from labdpd_sim.physics.periodic_signal import PeriodicSignal
from labdpd_sim.physics.trapping import apply_trapping
from labdpd_sim.physics.truth import AmplifierTruth, TruthLog

_BIAS_DEPENDENT_IMPAIRMENTS = ("self_heating", "supply_meters", "oscillation")


class DirectBench:
    """The generator's reconstruction filter, an amplifier at nominal bias and an optimally ranged analyzer.

    Args:
        amplifier: The name of a built-in amplifier, such as `classj`. It operates at its band center.
        sample_rate_hz: The sample rate of both the drive and the capture.
        seed: The seed of the noise, delays and phases.
        impairments: `Impairments`, or a mapping of its fields such as `{"phase_noise": {"rms_deg": 0.5}}`.
        output_loss_db: The loss from the amplifier to the analyzer. It refers the analyzer's intercept and residual
            spur to the amplifier's output, and has no other effect.
        attenuation_db: The analyzer's attenuation. It only raises the intercept.
        truth_capacity: The number of latest captures whose truth is retained.

    Attributes:
        capture_count: The number of completed captures.

    Raises:
        ValueError: If an impairment is invalid, or needs the supplies of a `SimulatedBench`.
    """

    def __init__(
        self,
        amplifier: AmplifierName,
        sample_rate_hz: float,
        *,
        seed: int = 1,
        impairments: Impairments | Mapping[str, object] | None = None,
        output_loss_db: float = 40.0,
        attenuation_db: float = 10.0,
        truth_capacity: int = 1,
    ) -> None:
        self.capture_count = 0
        self._impairments = Impairments.model_validate(impairments or {})
        if names := [name for name in _BIAS_DEPENDENT_IMPAIRMENTS if getattr(self._impairments, name)]:
            raise ValueError(f"DirectBench has no supplies, so it cannot simulate {names}. Use SimulatedBench.")
        self._amplifier = AMPLIFIERS[amplifier]
        self._receiver = Receiver(
            sample_rate_hz=sample_rate_hz,
            impairments=self._impairments,
            connector_loss_db=output_loss_db,
            attenuation_db=attenuation_db,
        )
        self._rng = np.random.default_rng(seed)
        self._truth_log = TruthLog[AmplifierTruth](truth_capacity)

    def __call__(self, x: ArrayLike) -> Samples:
        """Play a periodic drive and capture one period of the output.

        Args:
            x: One period of the drive in sqrt(mW) at the amplifier's input, shape (N,).

        Returns:
            The output in sqrt(mW) at the amplifier's output, shape (N,), with a random circular delay, a random phase
            and an SNR of 55 dB.
        """
        samples = np.array(x, np.complex64)
        _, output = self._compute_signals(samples, self.capture_count)
        self._truth_log.record_capture(partial(self._compute_truth, samples, self.capture_count))
        self.capture_count += 1
        start_s = self._rng.random() * output.period_s
        return self._receiver.capture_samples(output, samples.size, start_s, self._rng).astype(np.complex128)

    def compute_truth(self, x: ArrayLike) -> AmplifierTruth:
        """Return the amplifier's true signals if `x` were played now. This does not affect any capture."""
        return self._compute_truth(x, self.capture_count)

    def compute_capture_truth(self, index: int = -1) -> AmplifierTruth:
        """Return the amplifier's true signals in a capture, counted from 0, or from the end if `index` is negative.

        Raises:
            IndexError: If the capture is not among the last `truth_capacity`.
        """
        return self._truth_log.get_entry(index)()

    def _compute_truth(self, x: ArrayLike, capture_index: int) -> AmplifierTruth:
        return AmplifierTruth.from_signals(*self._compute_signals(x, capture_index))

    def _compute_signals(self, x: ArrayLike, capture_index: int) -> tuple[PeriodicSignal, PeriodicSignal]:
        """Return the amplifier's input and output."""
        impairments = self._impairments
        drive = apply_generator_errors(reconstruct_signal(x, self._receiver.sample_rate_hz), impairments)
        output = self._amplifier.amplify(drive, OperatingConditions())
        if impairments.trapping:
            output = apply_trapping(output, impairments.trapping, self._amplifier.saturated_power_dbm)
        return drive, output.apply_gain(convert_db_to_amplitude(impairments.gain_drift_db * capture_index))
