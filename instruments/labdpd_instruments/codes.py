"""Stable codes of instrument, link and driver errors."""

from enum import StrEnum
from typing import Self


class InstrumentCode(StrEnum):
    """Instruments and drivers."""

    description: str

    # This package cannot import labdpd, so it repeats the constructor of labdpd's DiagnosticCode.
    def __new__(cls, value: str, description: str = "") -> Self:
        """Create a member whose string value is `value` and whose troubleshooting entry is `description`."""
        member = str.__new__(cls, value)
        member._value_ = value
        member.description = description
        return member

    DRIVER_NOT_FOUND = (
        "driver_not_found",
        "No built-in or installed driver has this `model` name. Correct the name, or install the driver's package.",
    )
    DRIVER_AMBIGUOUS = (
        "driver_ambiguous",
        "Several installed packages register this `model` name. Name the class as `package.module:Class`.",
    )
    DRIVER_IMPORT_FAILED = (
        "driver_import_failed",
        "A third-party driver cannot be imported. Install its package in the same environment as labdpd.",
    )
    DRIVER_INVALID = (
        "driver_invalid",
        "A third-party driver does not subclass the interface of its role, or leaves an abstract method undefined.",
    )

    VISA_BACKEND_UNSUPPORTED = (
        "visa_backend_unsupported",
        "The installed pyvisa-py lacks a private attribute that labdpd patches to enforce timeouts. Reinstall "
        "labdpd, which selects a supported version.",
    )
    LINK_OPEN_FAILED = (
        "link_open_failed",
        "The VISA session cannot be opened. Check the address, the cable and `bench.visa_library`.",
    )
    LINK_TIMEOUT = (
        "link_timeout",
        "The instrument did not accept a command or reply within the timeout. Check that it is powered on, connected "
        "and not in use by another program.",
    )
    LINK_LOST = (
        "link_lost",
        "The instrument refused or closed the connection. Check its address, power and cable, and that no other "
        "program is connected to it.",
    )
    MALFORMED_REPLY = (
        "malformed_reply",
        "A reply or binary block cannot be parsed. Check the cable, and that no other program is using the instrument.",
    )
    INSTRUMENT_MODEL_MISMATCH = (
        "instrument_model_mismatch",
        "The reply to `*IDN?` does not match the driver. Correct the instrument's `address` or `model`.",
    )
    INSTRUMENT_REPLACED = (
        "instrument_replaced",
        "After a reconnection, another unit replied at the address, and was sent no command. Give each instrument a "
        "fixed address, and check the outputs of the original one.",
    )
    INSTRUMENT_STATE_CHANGED = (
        "instrument_state_changed",
        "After a reconnection, a setting no longer had its programmed value. The instrument restarted, or another "
        "program changed it. Check its power.",
    )
    COMMAND_REJECTED = (
        "command_rejected",
        "The instrument's error queue reported an error after a command. Check that the instrument supports the "
        "setting, and that no other program is using it.",
    )
    OPTIONAL_COMMAND_REJECTED = (
        "optional_command_rejected",
        "The instrument rejected a command that not every unit supports, and the driver continued without it. Check "
        "that setting on the front panel.",
    )
    ERROR_QUEUE_NOT_CLEARED = (
        "error_queue_not_cleared",
        "The instrument's error queue does not become empty. Restart the instrument.",
    )
    SETTING_READBACK_MISMATCH = (
        "setting_readback_mismatch",
        "A setting reads back with another value, usually because the instrument clamped it. Keep the setup within "
        "the instrument's range.",
    )
    OUTPUT_SWITCH_FAILED = (
        "output_switch_failed",
        "An RF or DC output did not change to the requested state. Check the instrument's front panel.",
    )

    RF_SETTING_UNSAFE = (
        "rf_setting_unsafe",
        "The generator or the analyzer keeps a setting that changes the level, the frequency or the signal, such as a "
        "user correction. Disable it on the front panel.",
    )
    RF_COMMAND_REJECTED = (
        "rf_command_rejected",
        "The generator or the analyzer did not apply a safety command or answer a check, and the run continued. Check "
        "that setting on its front panel.",
    )
    RF_SETTING_NOT_RESTORED = (
        "rf_setting_not_restored",
        "A setting of the generator or the analyzer could not be returned to its value before the run. Restore it on "
        "the front panel.",
    )

    GENERATOR_PEAK_MISMATCH = (
        "generator_peak_mismatch",
        "The generator's peak envelope power differs from that of the waveform at the set level, so RF was not "
        "switched on. Preset the generator, and check that no other program is using it.",
    )
    GENERATOR_PEAK_ABOVE_RANGE = (
        "generator_peak_above_range",
        "The peak envelope power exceeds the generator's specified range, so a predistorter may learn the generator's "
        "compression. Reduce the input loss, or add a linear preamplifier.",
    )
    GENERATOR_DAC_OVER_RANGE = (
        "generator_dac_over_range",
        "The waveform exceeds the full scale of the generator's DAC between samples, so it is clipped. Raise the "
        "sample rate, or lower the drive.",
    )
    GENERATOR_LEVEL_LIMITED = (
        "generator_level_limited",
        "The generator's own level limit reduced its output. Lower the drive, or reduce the ripple of the input path.",
    )
    GENERATOR_LEVEL_OFFSET = (
        "generator_level_offset",
        "The generator has a nonzero level offset. Set it to 0 dB, and declare the loss in `bench.input_loss`.",
    )
    GENERATOR_LEVEL_REJECTED = (
        "generator_level_rejected",
        "The requested level is not finite, or exceeds the generator's level limit. Request a lower level.",
    )
    GENERATOR_WAVEFORM_REJECTED = (
        "generator_waveform_rejected",
        "The generator cannot play the waveform's sample rate, length or values. The message gives the valid range.",
    )
    GENERATOR_UPLOAD_MISMATCH = (
        "generator_upload_mismatch",
        "The generator selected a waveform other than the uploaded one. Check its free disk space.",
    )

    ANALYZER_CONDITION = (
        "analyzer_condition",
        "The analyzer reported a condition that rejects no command, and the run continued. Check its message list.",
    )
    ANALYZER_NOT_TUNED = "analyzer_not_tuned", "`capture` was called before `tune`. Call `tune` first."
    ANALYZER_CAPTURE_TOO_LONG = (
        "analyzer_capture_too_long",
        "The requested sample count exceeds the analyzer's capture memory. Use a shorter waveform.",
    )
    ANALYZER_PRESELECTOR_ACTIVE = (
        "analyzer_preselector_active",
        "The analyzer cannot bypass its preselector, which would distort the capture. Lower the carrier frequency or "
        "the sample rate.",
    )
    ANALYZER_INPUT_PROTECTION = (
        "analyzer_input_protection",
        "The analyzer's input protection disconnected its mixer, because the input power was near the damage level. "
        "Check the attenuator after the amplifier, and `bench.output_loss`.",
    )
    ANALYZER_DATA_INVALID = (
        "analyzer_data_invalid",
        "The analyzer returned results with an impossible length or value. Check that no other program is using it, "
        "and restart its I/Q application.",
    )
    ANALYZER_DATA_STALE = (
        "analyzer_data_stale",
        "The analyzer repeatedly returned stale or short acquisitions. Check that no other program is using it, and "
        "that it supports the capture length.",
    )
    ANALYZER_POWER_MISMATCH = (
        "analyzer_power_mismatch",
        "The analyzer's mean power differs from the power of its I/Q samples. Turn off its amplitude corrections and "
        "external gain, and declare them in `bench.output_loss`.",
    )

    SENSOR_NOT_TUNED = "sensor_not_tuned", "`measure_power` was called before `tune`. Call `tune` first."
    SENSOR_ZEROING_FAILED = (
        "sensor_zeroing_failed",
        "The power sensor could not be zeroed, usually because it receives power with RF off. Remove any other source, "
        "and switch a manual bias on only when labdpd asks for it.",
    )
    SENSOR_DATA_STALE = (
        "sensor_data_stale",
        "The power sensor repeatedly returned stale or invalid readings. Check that no other program is using it.",
    )

    SUPPLY_CHANNEL_NOT_FOUND = (
        "supply_channel_not_found",
        "The supply has no channel with this number. Correct the rail's `channel`.",
    )
    SUPPLY_CHANNEL_NOT_SELECTED = (
        "supply_channel_not_selected",
        "The supply did not select the requested channel. Check that no other program or operator is using it.",
    )
    SUPPLY_SETPOINT_OUT_OF_RANGE = (
        "supply_setpoint_out_of_range",
        "A voltage or current limit is outside the channel's rating. Use another channel or supply.",
    )
    SUPPLY_SETTING_UNSAFE = (
        "supply_setting_unsafe",
        "Tracking, a coupling or a protection that could remove the gate bias stays enabled, so the drain was not "
        "switched on. Disable it on the supply's front panel.",
    )
    SUPPLY_COMMAND_REJECTED = (
        "supply_command_rejected",
        "The supply did not apply a safety command, and the run continued. Check that setting on its front panel.",
    )
    SUPPLY_SETTING_NOT_RESTORED = (
        "supply_setting_not_restored",
        "A supply setting could not be returned to its value before the run. Restore it on the front panel.",
    )

    INSTRUMENT_ERROR = "instrument_error", "A third-party driver reported a fault. The message gives the cause."
    LINK_ERROR = "link_error", "A third-party driver lost its connection. Check the instrument's power and cable."
