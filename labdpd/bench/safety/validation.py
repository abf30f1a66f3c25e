"""Checks of an operating point against the instruments' ratings. None of them does I/O with an instrument."""

from pathlib import Path

from labdpd.bench.bias.rails import BiasRails, Rail
from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.playback import validate_playback
from labdpd.bench.rf.path_loss import compute_path_loss
from labdpd.bench.tuning import Tuning
from labdpd.config.issues import SetupError, ValidationIssue
from labdpd.config.schema.amplifier import AmplifierSettings
from labdpd.config.schema.bench import BenchSettings
from labdpd.core.errors import InputError
from labdpd_instruments.interfaces import Analyzer, PowerSensor

DAMAGE_MARGIN_DB = 10.0  # covers an understated saturated power or an overstated loss


def raise_if_invalid(issues: list[ValidationIssue]) -> None:
    """Raise one `SetupError` for all `issues`, if there are any."""
    if issues:
        raise SetupError(issues)


def validate_bias(rails: BiasRails | None) -> list[ValidationIssue]:
    """Return the bias settings that exceed the ratings of their supply channels."""
    if rails is None:
        return []
    gate, drain = rails.gate_settings, rails.drain_settings
    return [
        *_validate_channel(rails.gate, {"pinch_off": gate.pinch_off_v, "max": gate.max_v}, gate.current_limit_a),
        *_validate_channel(rails.drain, {"voltage": drain.voltage_v}, drain.current_limit_a),
    ]


def validate_rf_path(
    settings: BenchSettings, amplifier: AmplifierSettings, instruments: InstrumentSet, tuning: Tuning
) -> list[ValidationIssue]:
    """Return the issues of `validate_playback`, the loss files and the receivers' damage levels."""
    issues = validate_playback(instruments, tuning)
    try:
        compute_path_loss(settings.input_loss, tuning)
    except InputError as error:
        issues.append(ValidationIssue("bench.input_loss", str(error), error.code))
    issues += _validate_receiver_path(amplifier, instruments.analyzer, settings.output_loss, tuning)
    if settings.power_sensor and instruments.power_sensor:
        issues += _validate_receiver_path(amplifier, instruments.power_sensor, settings.power_sensor.loss, tuning)
    return issues


def validate_peak_drive(amplifier: AmplifierSettings, papr_db: float) -> list[ValidationIssue]:
    """Return an issue if the target power exceeds the drive limit at every gain within the tolerance."""
    peak_dbm = amplifier.output_power_dbm - amplifier.gain_db + papr_db
    if peak_dbm - amplifier.gain_tolerance_db <= amplifier.max_input_peak_dbm:
        return []
    message = (
        f"{amplifier.output_power_dbm:g} dBm at a gain of {amplifier.gain_db:g} dB needs input peaks of "
        f"{peak_dbm:+.1f} dBm, far above amplifier.max_input_peak ({amplifier.max_input_peak_dbm:g} dBm). Lower "
        "output_power, or check gain and max_input_peak."
    )
    return [ValidationIssue("amplifier.output_power", message, BenchCode.DRIVE_INSUFFICIENT)]


def _validate_receiver_path(
    amplifier: AmplifierSettings, receiver: Analyzer | PowerSensor, loss: float | Path, tuning: Tuning
) -> list[ValidationIssue]:
    """Check the loss from the amplifier's output to `receiver`, and the margin to its damage level."""
    if isinstance(receiver, PowerSensor):
        name, loss_key, code = "power sensor", "bench.power_sensor.loss", BenchCode.SENSOR_DAMAGE_MARGIN
    else:
        name, loss_key, code = "analyzer", "bench.output_loss", BenchCode.ANALYZER_DAMAGE_MARGIN
    try:
        loss_db = compute_path_loss(loss, tuning).min_loss_db
    except InputError as error:
        return [ValidationIssue(loss_key, str(error), error.code)]
    input_dbm, damage_dbm = amplifier.saturated_power_dbm - loss_db, receiver.max_input_dbm
    excess_db = input_dbm - (damage_dbm - DAMAGE_MARGIN_DB)
    if excess_db <= 0:
        return []
    message = (
        f"{amplifier.saturated_power_dbm:g} dBm through {loss_key} ({loss_db:.1f} dB) gives {input_dbm:+.1f} dBm at "
        f"the {name}, which must stay {DAMAGE_MARGIN_DB:g} dB below its damage level of {damage_dbm:+g} dBm. Add an "
        f"attenuator of at least {excess_db:.1f} dB, and include it in the loss."
    )
    return [ValidationIssue("amplifier.saturated_power", message, code)]


def _validate_channel(rail: Rail, voltages_v: dict[str, float], current_a: float) -> list[ValidationIssue]:
    """Check one channel. `voltages_v` holds its voltages by setup key."""

    def build_issue(name: str, message: str) -> ValidationIssue:
        return ValidationIssue(f"amplifier.{rail.name}.{name}", message, BenchCode.SUPPLY_RATING_EXCEEDED)

    ratings = rail.supply.ratings
    if rail.channel not in ratings:
        channels = ", ".join(map(str, ratings))
        return [build_issue("channel", f"the supply has no channel {rail.channel}. Choose one of: {channels}.")]
    rating = ratings[rail.channel]
    channel = f"channel {rail.channel} of the {rail.role.replace('_', ' ')}"
    issues = []
    for name, voltage_v in voltages_v.items():
        setpoint_v = rail.polarity * voltage_v
        if not rating.min_v <= setpoint_v <= rating.max_v:
            remedy = "Choose another channel or supply."
            if rail.name == "gate" and rating.min_v <= -setpoint_v <= rating.max_v:
                remedy = "`reversed: true` is for a positive channel that is wired in reverse: check the wiring."
            voltage_range = f"{rating.min_v:g} to {rating.max_v:g} V"
            issues.append(
                build_issue(name, f"the setpoint is {setpoint_v:g} V, but {channel} gives {voltage_range}. {remedy}")
            )
            break
    highest_v = max(map(abs, voltages_v.values()))
    power_w = current_a * highest_v
    remedy = "Lower it, or choose another channel or supply."
    max_a = rail.supply.get_max_current_a(rail.channel, highest_v)
    if current_a > max_a:
        message = f"{current_a:g} A exceeds {max_a:g} A of {channel} at {highest_v:g} V. {remedy}"
        issues.append(build_issue("current_limit", message))
    elif power_w > rating.max_w:
        message = f"{current_a:g} A allows {power_w:g} W, which exceeds {rating.max_w:g} W of {channel}. {remedy}"
        issues.append(build_issue("current_limit", message))
    return issues
