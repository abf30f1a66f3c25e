"""The bound on the power servo's gain compression, and the output powers that were found unreachable."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from labdpd.bench.rf.gain_check import MAX_DRIVE_STEP_DB, PowerReading
from labdpd.bench.rf.signal_chain import MIN_SNR_DB, SignalChain
from labdpd.core.errors import PowerUnreachableError
from labdpd.dsp.arrays import Samples

# Empirical, on the simulated amplifiers, whose gain is within 0.5 dB of its maximum at 25 dB below the bound.
SCAN_STEP_DB = 5.0
SCAN_STEP_COUNT = 5
MAX_GAIN_DIP_DB = 1.0  # heuristic: a scan continues through the dip of a Doherty amplifier
# A scan ends this far below the highest permitted gain, so that it never causes a gain fault itself.
SCAN_GAIN_MARGIN_DB = 2.0
# A step may exceed the bound by this much. Without it, the steps would shrink and never reach the bound.
MAX_OVERSHOOT_DB = 0.2
RETRY_POWER_MARGIN_DB = 0.5  # heuristic: a lower target this close to an earlier stop may be reachable
PAPR_TOLERANCE_DB = 0.05  # a waveform with a lower PAPR may reach more power


class _Ceiling(NamedTuple):
    """The output power at which the servo stopped, and the lowest target that is therefore unreachable."""

    output_dbm: float
    min_target_dbm: float
    papr_db: float


class CompressionGuard:
    """Keeps the servo within `amplifier.max_compression`, separately for each carrier and bias.

    Compression is the highest average gain at any lower drive minus the present average gain. The former takes a scan
    of several captures, which is made only when the amplifier compresses enough for the bound to matter.
    """

    def __init__(self, chain: SignalChain) -> None:
        self._chain = chain
        self._max_gains_db: dict[Hashable, float] = {}
        self._ceilings: defaultdict[Hashable, list[_Ceiling]] = defaultdict(list)
        self._has_scanned = False

    @property
    def max_compression_db(self) -> float:
        """The bound."""
        return self._chain.limiter.amplifier.max_compression_db

    def start_leveling(self, waveform: Samples, target_power_dbm: float) -> None:
        """Begin one run of the servo.

        Raises:
            PowerUnreachableError: If an earlier run with no higher PAPR stopped below `target_power_dbm`.
        """
        self._has_scanned = False
        for ceiling in self._ceilings[self._conditions]:
            if (
                target_power_dbm >= ceiling.min_target_dbm
                and self._chain.compute_drive_papr_db(waveform) > ceiling.papr_db - PAPR_TOLERANCE_DB
            ):
                raise PowerUnreachableError(
                    f"Cannot reach {target_power_dbm:+.1f} dBm: the servo has already stopped at "
                    f"{ceiling.output_dbm:+.1f} dBm with this bias and carrier, so the amplifier was not driven there "
                    "again. Lower amplifier.output_power."
                )

    def record_unreachable_power(self, waveform: Samples, target_power_dbm: float) -> None:
        """Remember that the servo stopped at the chain's last reading."""
        assert self._chain.last_reading
        output_dbm = self._chain.last_reading.output_dbm
        min_target_dbm = min(target_power_dbm, output_dbm + RETRY_POWER_MARGIN_DB)
        ceiling = _Ceiling(output_dbm, min_target_dbm, self._chain.compute_drive_papr_db(waveform))
        self._ceilings[self._conditions].append(ceiling)

    def compute_compression_db(self, reading: PowerReading) -> float:
        """Return the compression of `reading`, or minus infinity before the first scan."""
        return self._max_gains_db.get(self._conditions, -math.inf) - reading.gain_db

    def limit_step_db(self, reading: PowerReading, step_db: float) -> float:
        """Return `step_db`, reduced so that the bound holds even if the output does not rise at all."""
        headroom_db = self.max_compression_db + MAX_OVERSHOOT_DB - self.compute_compression_db(reading)
        return min(step_db, max(headroom_db, 0.0))

    def update_max_gain(self, drive: Samples, reading: PowerReading, step_db: float, slope: float) -> None:
        """Scan the gain at lower drives if a step up from `reading` may reach the bound.

        Args:
            drive: The drive that is playing. After a scan it plays at a lower level.
            reading: Its reading.
            step_db: The intended step.
            slope: The change of output per change of drive, in dB/dB.
        """
        if self._conditions in self._max_gains_db:
            # An amplifier may expand above the drive of the scan. A new scan allows for drift since then.
            self._max_gains_db[self._conditions] = max(self._max_gains_db[self._conditions], reading.gain_db)
            is_near_bound = self.compute_compression_db(reading) + step_db >= self.max_compression_db
        else:
            # The slope falls as the drive rises, so this overestimates the compression within the range of a scan.
            is_near_bound = (1 - slope) * SCAN_STEP_DB * SCAN_STEP_COUNT >= self.max_compression_db
            is_near_bound |= self.max_compression_db <= MAX_DRIVE_STEP_DB
        if is_near_bound and not self._has_scanned:
            self._max_gains_db[self._conditions] = self._scan_max_gain_db(drive, reading)
            self._has_scanned = True

    @property
    def _conditions(self) -> Hashable:
        limiter = self._chain.limiter
        return limiter.carrier_hz, limiter.amplifier.drain

    def _scan_max_gain_db(self, drive: Samples, reading: PowerReading) -> float:
        """Lower the drive until the gain has passed its maximum, or the output nears the noise."""
        chain, amplifier = self._chain, self._chain.limiter.amplifier
        verified_reading, max_gain_db = chain.last_reading, reading.gain_db
        for step_index in range(1, SCAN_STEP_COUNT + 1):
            if max_gain_db > amplifier.gain_db + amplifier.gain_tolerance_db - SCAN_GAIN_MARGIN_DB:
                break
            drive_dbm = reading.drive_dbm - step_index * SCAN_STEP_DB
            reduced_drive = chain.scale_drive(drive, drive_dbm)
            chain.ramp_to_drive(reduced_drive, reading.output_dbm)
            capture = chain.measure_output(reduced_drive, capture_two_periods=False)
            gain_db = capture.power_dbm - drive_dbm
            if -capture.noise_dbc < MIN_SNR_DB or gain_db < max_gain_db - MAX_GAIN_DIP_DB:
                break
            max_gain_db = max(max_gain_db, gain_db)
        chain.last_reading = verified_reading  # the servo continues from there without a ramp
        return max_gain_db
