"""Diagnostic codes of the bench."""

from labdpd.core.diagnostics import DiagnosticCode


class BenchCode(DiagnosticCode):
    """Bench, bias and safety."""

    # Validation, before any output is switched on
    ADDRESS_MISSING = "address_missing", "An instrument has no VISA address. Add one, or use `--simulate`."
    ADDRESS_INVALID = "address_invalid", "An address is not a VISA resource name, such as `TCPIP::HOST::5025::SOCKET`."
    INVALID_SIMULATION = "invalid_simulation", "The `simulation` section names an unknown amplifier, fault or option."
    SUPPLY_RATING_EXCEEDED = (
        "supply_rating_exceeded",
        "A supply channel does not exist, or cannot deliver the bias voltage, current or power. Choose another one.",
    )
    GENERATOR_BANDWIDTH_TOO_LOW = (
        "generator_bandwidth_too_low",
        "At this sample rate the generator does not cover the channel and its adjacent channels. The message "
        "gives its limits, and settings that the bench can play.",
    )
    ANALYZER_BANDWIDTH_TOO_LOW = (
        "analyzer_bandwidth_too_low",
        "The analyzer's options do not cover the channel and its adjacent channels. The message gives its limit, "
        "and settings that the bench can play.",
    )
    WAVEFORM_TOO_LONG = (
        "waveform_too_long",
        "The waveform exceeds the memory of the generator or the analyzer. The message gives the limit, and settings "
        "that the bench can play.",
    )
    ANALYZER_DAMAGE_MARGIN = (
        "analyzer_damage_margin",
        "The saturated amplifier would come within 10 dB of the analyzer's damage level. Add an attenuator.",
    )
    SENSOR_DAMAGE_MARGIN = (
        "sensor_damage_margin",
        "The saturated amplifier would come within 10 dB of the power sensor's damage level. Add an attenuator.",
    )
    DRIVE_INSUFFICIENT = (
        "drive_insufficient",
        "The target power needs peaks far above `amplifier.max_input_peak`. Lower the target, or correct the gain.",
    )
    INVALID_PATH_LOSS = (
        "invalid_path_loss",
        "A Touchstone file does not cover the sampled band, shows gain, or varies by over 20 dB. Measure it again.",
    )
    MANUAL_BIAS_NOT_CONFIRMED = (
        "manual_bias_not_confirmed",
        "With `amplifier.bias: manual`, RF stays off until the bias is confirmed at the terminal or by `confirm`.",
    )
    PORT_UNAVAILABLE = "port_unavailable", "The simulator cannot listen on a port in the setup. Change the address."

    # Connection and shutdown
    BENCH_LOCKED = "bench_locked", "Another labdpd process uses an instrument. Wait for it, or stop it with Ctrl-C."
    BENCH_REVOKED = (
        "bench_revoked",
        "`labdpd safe-off`, or the supervisor of a suspended run, shut the bench down. Continue with `labdpd resume`.",
    )
    SUPERVISOR_UNAVAILABLE = (
        "supervisor_unavailable",
        "The supervisor process did not start, so a killed run leaves the bench on. Define a custom driver in an "
        "importable module instead of the main script.",
    )
    BENCH_CLOSED = "bench_closed", "The bench was used after a fault or after its `with` block. Open it again."
    OUTPUT_ALREADY_ON = (
        "output_already_on",
        "RF or a supply output was on at connection, for example after a killed process. `run` shuts the bench down "
        "first; after `check`, use `labdpd safe-off`.",
    )
    SHUTDOWN_INCOMPLETE = (
        "shutdown_incomplete",
        "An instrument did not confirm a shutdown step. Switch off manually in the order RF, drain, gate, or restore "
        "the connection and run `labdpd safe-off`.",
    )
    CHECK_PASSED = "check_passed", "One test of `labdpd check` succeeded. No action is needed."
    SIMULATED_DAMAGE = (
        "simulated_damage",
        "The setup's limits allowed a condition that would damage the simulated hardware. Correct them before using "
        "real hardware.",
    )

    # Bias
    VOLTAGE_NOT_REACHED = "voltage_not_reached", "A supply channel does not reach its setpoint. Check its wiring."
    SUPPLY_TRIPPED = "supply_tripped", "A supply's protection has tripped. Find the cause, and clear it on the supply."
    SUPPLY_CURRENT_LIMIT = (
        "supply_current_limit",
        "A supply channel is in current limit. Check for a short circuit, a failed device, oscillation or overdrive.",
    )
    GATE_BIAS_LOST = (
        "gate_bias_lost",
        "The gate left pinch-off while the drain was rising. Check the supply for tracking or coupled outputs, and the "
        "device for a short circuit from drain to gate.",
    )
    DRAIN_PROTECTION_NOT_ARMED = (
        "drain_protection_not_armed",
        "The drain's supply has no overvoltage trip, or rejected its level. The run continued without it. Set it on "
        "the front panel, or use another supply.",
    )
    NOT_PINCHED_OFF = (
        "not_pinched_off",
        "Drain current flows with the gate at `pinch_off`. Check the gate lead, its polarity and the device.",
    )
    QUIESCENT_CURRENT_UNREACHABLE = (
        "quiescent_current_unreachable",
        "The gate reached `amplifier.gate.max` below the quiescent current. Check the drain lead and that limit.",
    )
    QUIESCENT_CURRENT_UNSTABLE = (
        "quiescent_current_unstable",
        "The quiescent current does not converge. Check for oscillation, and the supply's current resolution.",
    )
    OSCILLATION = (
        "oscillation",
        "The biased amplifier emits a tone with RF off. Check the bias decoupling and the terminations.",
    )
    RF_OFF_TONE = (
        "rf_off_tone",
        "A tone is present with RF off: an analyzer spur, interference or a weak oscillation. Disconnect the "
        "analyzer's input: if the tone remains, it is the analyzer's.",
    )

    # RF path
    PEAK_DRIVE_LIMIT = "peak_drive_limit", "A waveform's peak exceeds `amplifier.max_input_peak`. It was not played."
    AVERAGE_DRIVE_LIMIT = (
        "average_drive_limit",
        "A waveform's average power would saturate the amplifier continuously. It was not played.",
    )
    GAIN_TOO_HIGH = (
        "gain_too_high",
        "The gain exceeds `amplifier.gain`. Check for a missing attenuator, and the losses.",
    )
    GAIN_TOO_LOW = "gain_too_low", "The gain is below `amplifier.gain`. Check the cables and any preamplifier."
    GAIN_JUMP = "gain_jump", "The gain changed abruptly between two captures. Check the cables and the device."
    GAIN_DRIFT = (
        "gain_drift",
        "The gain changes steadily between captures of one drive. Let the amplifier and the instruments warm up.",
    )
    SERVO_NOT_CONVERGED = (
        "servo_not_converged",
        "The output power does not settle. Let the amplifier warm up, or increase `bench.settling`.",
    )
    SNR_TOO_LOW = (
        "snr_too_low",
        "The output is under 15 dB above noise. Check for interference, excess attenuation or an unlocked reference.",
    )
    REFERENCE_UNLOCKED = (
        "reference_unlocked",
        "The analyzer has no external frequency reference. Connect the generator's 10 MHz output to it.",
    )
    ANALYZER_OVERLOAD = (
        "analyzer_overload",
        "The analyzer is overloaded, and more attenuation is not available. Check the output attenuator.",
    )
    ANALYZER_ALIGNED = (
        "analyzer_aligned",
        "The analyzer's alignment had expired, and was repeated before this point with RF off. No action is needed.",
    )
    ANALYZER_ALIGNMENT_FAILED = (
        "analyzer_alignment_failed",
        "The analyzer's alignment has expired and could not be repeated, so its power readings may have drifted. Run "
        "Align Now All on its front panel, without an input signal.",
    )
    ANALYZER_INTERMODULATION = (
        "analyzer_intermodulation",
        "The analyzer distorts the signal. labdpd raises the attenuation, which raises the noise floor. If "
        "`bench.analyzer.attenuation` is set, the marked figures may read better than they are: raise or remove it.",
    )
    SENSOR_DISAGREEMENT = (
        "sensor_disagreement",
        "The power sensor and the analyzer differ by over 0.3 dB. The results rest on the sensor. Measure "
        "`bench.output_loss` and `bench.power_sensor.loss` again, and filter harmonics ahead of the sensor.",
    )
    SENSOR_IMPLAUSIBLE = (
        "sensor_implausible",
        "The power sensor and the analyzer differ by over 2.5 dB, or their difference moved by over 1 dB, so the drive "
        "was not raised. Check both paths against `bench.output_loss` and `bench.power_sensor.loss`.",
    )
    SENSOR_OVERLOAD = "sensor_overload", "The power sensor is overloaded. Check its path for a missing attenuator."
    SENSOR_NEAR_FLOOR = (
        "sensor_near_floor",
        "The power sensor receives under 20 dB above the lower end of its range, so its reading is uncertain. Under "
        "10 dB it is not used. Reduce the loss to the sensor, or use a more sensitive one.",
    )
    ANALYZER_RIPPLE_CORRECTED = (
        "analyzer_ripple_corrected",
        "Retuned captures showed a ripple in the analyzer's IF response, and every capture is corrected for it.",
    )
    ANALYZER_CALIBRATION_FAILED = (
        "analyzer_calibration_failed",
        "The analyzer's IF response could not be measured, so a predistorter learns it, and the NMSE and the EVM may "
        "read better than they are. Lower the noise, or give `bench.analyzer_response`.",
    )
    INVALID_ANALYZER_RESPONSE = (
        "invalid_analyzer_response",
        "The file of `bench.analyzer_response` does not cover the band, or is ambiguous or implausible. Give S21 over "
        "the offset from the analyzer's center frequency.",
    )
    CAPTURES_INVALID = "captures_invalid", "The analyzer repeatedly returns stale or invalid data. Check its trigger."
    CAPTURES_INCONSISTENT = (
        "captures_inconsistent",
        "Over a quarter of the captures of an average are outliers. Check connectors, interference and the reference.",
    )
    OVERLOADED_CAPTURE_REPEATED = "overloaded_capture_repeated", "An overloaded capture was discarded and repeated."
    STALE_CAPTURE_REPEATED = "stale_capture_repeated", "A stale or non-finite capture was discarded and repeated."
    NOISY_CAPTURE_REPEATED = "noisy_capture_repeated", "A capture with a noise burst was discarded and repeated."
    OUTLIER_CAPTURE_REPEATED = "outlier_capture_repeated", "An outlier was excluded from an average and repeated."
    NOISE_FLOOR_INCREASED = (
        "noise_floor_increased",
        "The noise floor rose during the run and stayed high. Check for interference or a loose connector.",
    )
    LINK_RECOVERED = (
        "link_recovered",
        "A link failed, and the operation was repeated after the instrument was verified. The results are valid. If "
        "`cost.link_recoveries` is high, check the cables and the network.",
    )
    POINT_REPEATED = (
        "point_repeated",
        "A fault left an instrument's state in doubt, so the bench was shut down and the point was measured again. The "
        "results are valid. `cost.point_repeats` has the count.",
    )
