"""The stored schemas of a characterization. Powers refer to the amplifier's ports."""

from typing import Literal

from labdpd.results.stored_record import StoredRecord

type StopLimit = Literal[
    "max_compression",
    "max_input_peak",
    "average_drive",
    "drain_current",
    "saturated_power",
    "analyzer_range",
    "sensor_range",
    "reading_count",
]

# The frequency of each product, in units of the upper tone's offset from the center.
PRODUCT_HARMONICS = {"im3_lower_dbc": -3, "im3_upper_dbc": 3, "im5_lower_dbc": -5, "im5_upper_dbc": 5}


class ToneReading(StoredRecord):
    """One interval with RF on. The attributes from `output_power_dbm` on are computed from the captures.

    Attributes:
        frequency_hz: The RF frequency of the tone, or the center between two tones.
        input_power_dbm: The drive, summed over both tones.
        rf_on_s: The duration of the interval.
        sequence_index: The position among the readings of the operating point, in the order of measurement.
        tone_offset_hz: The offset of the tone, or of the upper tone, from the generator's frequency.
        sample_rate_hz: The sample rate of the captures.
        capture_files: The captures, on the analyzer's power scale.
        capture_offsets_hz: The center of each capture, relative to the generator's frequency.
        attenuation_db: The analyzer's attenuation.
        level_correction_db: What is added to a power in the captures, such as the correction by a power sensor.
        output_power_dbm: The power of the tones alone, or None if they are in the noise.
        gain_db: The output power minus the input power, or None.
        snr_db: The power of the weaker tone relative to the noise in its estimate.
        is_mirrored: Whether the captures have I and Q swapped.
        near_floor: The keys of the figures that noise or the analyzer's intermodulation may have changed.
    """

    frequency_hz: float
    input_power_dbm: float
    rf_on_s: float
    sequence_index: int
    tone_offset_hz: float
    sample_rate_hz: float
    capture_files: list[str]
    capture_offsets_hz: list[float]
    attenuation_db: float
    level_correction_db: float = 0.0
    output_power_dbm: float | None = None
    gain_db: float | None = None
    snr_db: float = 0.0
    is_mirrored: bool = False
    near_floor: list[str] = []


class CwReading(ToneReading):
    """A reading of the CW power sweep. With manual bias, the DC figures are None.

    Attributes:
        drain_v: The drain voltage.
        drain_a: The drain current.
        compression_db: The highest gain at any lower drive minus this gain, both corrected for drift.
        drain_efficiency_percent: P_out / P_dc.
        pae_percent: (P_out - P_in) / P_dc.
    """

    drain_v: float | None = None
    drain_a: float | None = None
    compression_db: float | None = None
    drain_efficiency_percent: float | None = None
    pae_percent: float | None = None


class TwoToneReading(ToneReading):
    """A reading with two equal tones. A product is relative to the tone on its side, or None if it was not observed.

    Attributes:
        spacing_hz: The distance between the tones.
        im3_lower_dbc: The product at 2 f1 - f2.
        im3_upper_dbc: The product at 2 f2 - f1.
        im5_lower_dbc: The product at 3 f1 - 2 f2.
        im5_upper_dbc: The product at 3 f2 - 2 f1.
        noise_floor_dbc: The highest noise in the estimate of a product, relative to one tone.
    """

    spacing_hz: float
    im3_lower_dbc: float | None = None
    im3_upper_dbc: float | None = None
    im5_lower_dbc: float | None = None
    im5_upper_dbc: float | None = None
    noise_floor_dbc: float | None = None


class Characterization(StoredRecord):
    """The sweeps at one bias point. A figure that was not reached is None.

    Attributes:
        small_signal_gain_db: The gain of the first reading of `power_sweep`.
        max_gain_db: The highest gain of `power_sweep`.
        p1db_dbm: The output power at 1 dB of compression.
        p3db_dbm: The output power at 3 dB of compression.
        max_output_power_dbm: The highest CW output power.
        peak_drain_efficiency_percent: The highest drain efficiency of `power_sweep`.
        peak_pae_percent: The highest PAE of `power_sweep`.
        stop_limit: The limit that ended the CW sweep.
        stop_message: That limit and the last reading, as a sentence.
        gain_drift_db: The largest change of the small-signal gain during the CW sweep, or None if it was not repeated.
        analyzer_intercept_dbm: A lower bound of the analyzer's third-order intercept at the amplifier's output.
        power_reference: The instrument on which the absolute power rests.
        rf_on_s: The total time with RF on.
        max_rf_on_s: The longest interval with RF on.
        power_sweep: The CW readings, by ascending drive.
        frequency_response: The small-signal readings, one per frequency.
        two_tone: The two-tone readings, by spacing and then by drive.
        drift_readings: The repetitions of the first CW reading.
        attenuated_reading: The last reading of the narrowest spacing, repeated with more attenuation.
    """

    small_signal_gain_db: float | None = None
    max_gain_db: float | None = None
    p1db_dbm: float | None = None
    p3db_dbm: float | None = None
    max_output_power_dbm: float | None = None
    peak_drain_efficiency_percent: float | None = None
    peak_pae_percent: float | None = None
    stop_limit: StopLimit
    stop_message: str
    gain_drift_db: float | None = None
    analyzer_intercept_dbm: float | None = None
    power_reference: Literal["analyzer", "power_sensor"]
    rf_on_s: float
    max_rf_on_s: float
    power_sweep: list[CwReading]
    frequency_response: list[ToneReading]
    two_tone: list[TwoToneReading]
    drift_readings: list[ToneReading]
    attenuated_reading: TwoToneReading | None

    @property
    def two_tone_by_spacing(self) -> dict[float, list[TwoToneReading]]:
        """The two-tone readings of each spacing in Hz."""
        groups: dict[float, list[TwoToneReading]] = {}
        for reading in self.two_tone:
            groups.setdefault(reading.spacing_hz, []).append(reading)
        return groups

    @property
    def strongest_common_readings(self) -> list[TwoToneReading]:
        """One two-tone reading per spacing, at the highest step that all spacings reached."""
        groups = self.two_tone_by_spacing.values()
        count = min(map(len, groups), default=0)
        return [readings[count - 1] for readings in groups]


# The single figures of a `Characterization`, in the order of the result files.
FIGURE_KEYS = (
    *("small_signal_gain_db", "max_gain_db", "p1db_dbm", "p3db_dbm", "max_output_power_dbm"),
    *("peak_drain_efficiency_percent", "peak_pae_percent", "stop_limit", "rf_on_s"),
)
