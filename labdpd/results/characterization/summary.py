"""A characterization as one line of text, and as the rows of `results.csv`."""

from collections.abc import Iterator

from labdpd.core.formatting import format_optional
from labdpd.results.characterization.records import FIGURE_KEYS, PRODUCT_HARMONICS, Characterization
from labdpd.results.run import Run

_READING_KEYS = (
    *("frequency_hz", "spacing_hz", "input_power_dbm", "output_power_dbm", "gain_db", "compression_db", "drain_v"),
    *("drain_a", "drain_efficiency_percent", "pae_percent", *PRODUCT_HARMONICS, "noise_floor_dbc", "near_floor"),
)
_MEASUREMENTS = ("power_sweep", "frequency_response", "two_tone")


def format_characterization_status(run: Run) -> str:
    """Return the outcome of a complete characterization in one line."""
    record = run.characterization
    if len(run.points) > 1 or record is None:
        return f"Completed at {len(run.points)} points."
    points = (
        f"{name} {'not reached' if power_dbm is None else f'{power_dbm:+.2f} dBm'}"
        for name, power_dbm in (("P1dB", record.p1db_dbm), ("P3dB", record.p3db_dbm))
    )
    return (
        f"Completed: small-signal gain {format_optional(record.small_signal_gain_db, '.2f')} dB, {', '.join(points)}."
    )


def list_stop_messages(run: Run) -> list[str]:
    """Return why the CW sweep of each point stopped."""
    return [
        f"{label}: {record.stop_message}" if label else record.stop_message
        for label, record in list_characterizations(run)
    ]


def list_characterizations(run: Run) -> list[tuple[str, Characterization]]:
    """Return the label and the characterization of each point."""
    return [(point.label, row.characterization) for point in run.points for row in point.rows if row.characterization]


def iterate_csv_rows(run: Run) -> Iterator[list[object]]:
    """Yield the header, then for each point a row of its figures and one row per reading."""
    sweep_keys = list(run.manifest.setup["sweep"])
    keys = ["point", *sweep_keys, "measurement", *_READING_KEYS, *FIGURE_KEYS, "simulated", "name"]
    yield list(keys)
    for row in run.rows:
        shared = {"point": row["point"], **row["sweep"], "simulated": run.simulated, "name": run.name}
        record = row["characterization"]
        entries = [("summary", record), *((name, reading) for name in _MEASUREMENTS for reading in record[name])]
        for measurement, values in entries:
            cells = values | shared | {"measurement": measurement}
            yield [cells.get(key) for key in keys]
