from dataclasses import replace

import pytest

from labdpd.bench.bias.rails import build_rails
from labdpd.bench.bias.sequence import power_up
from labdpd.bench.codes import BenchCode
from labdpd.bench.simulation import create_simulator, is_simulator, provide_instruments, validate_simulation
from labdpd.config.loader import load_setup
from labdpd_instruments.transport.traffic_log import TrafficLog
from labdpd_sim.physics.violations import drain_violations
from tests.support.example_model import create_example_model
from tests.support.fake_instruments import load_test_setup


def list_issues(overrides):
    return [(issue.key, issue.code) for issue in validate_simulation(load_test_setup(overrides))]


@pytest.mark.parametrize(
    ("overrides", "expected_key"),
    [
        ({"simulation.amplifier": "classk"}, "simulation.amplifier"),
        ({"simulation.faults": ["pulled_cabel"]}, "simulation.faults"),
        ({"simulation.impairments.oscillation": {"offset": "0 Hz", "level": "0 dBm"}}, "simulation.impairments"),
        ({"simulation.faults": [{"hang": {"size": 3}}]}, "simulation.faults"),
        ({"simulation.faults": [{"hang": {"instrument": "gate_supply"}}]}, "simulation"),
    ],
    ids=str,
)
def test_validate_simulation_names_invalid_key(overrides, expected_key):
    assert list_issues(overrides) == [(expected_key, BenchCode.INVALID_SIMULATION)]


@pytest.mark.parametrize(
    ("role", "expected_issues"), [("pa", []), ("dpd", [("simulation.amplifier", BenchCode.INVALID_SIMULATION)])]
)
def test_validate_simulation_accepts_only_amplifier_model(role, expected_issues, tmp_path):
    replace(create_example_model(), role=role).save(tmp_path / "model.json")
    assert list_issues({"simulation.amplifier": tmp_path / "model.json"}) == expected_issues


def test_create_simulator_follows_setup(tmp_path):
    path = tmp_path / "output.s2p"
    path.write_text("# MHz S DB R 50\n830 -30 0 -38 0 -90 0 -30 0\n870 -30 0 -44 0 -90 0 -30 0\n")
    overrides = {
        "bench.supply.model": "ngp804",
        "bench.input_loss": "3 dB",
        "bench.output_loss": path,
        "simulation.analyzer_options": ["b40"],
    }
    config = create_simulator(load_test_setup(overrides)).config
    assert config.supplies == {"supply": "ngp"}
    assert list(config.analyzer_options) == ["B40"]
    assert (config.input_loss_db, config.output_loss_db) == pytest.approx((3, 38))
    assert abs(config.output_response(870e6)) == pytest.approx(10 ** (-6 / 20))


def test_create_simulator_receives_every_impairment_of_realistic_preset():
    impairments = create_simulator(load_setup("realistic").setup).config.impairments
    assert [name for name, value in impairments if not value] == ["oscillation"]
    assert impairments.generator_ripple.group_delay_s == 1e-9
    assert impairments.self_heating.time_constants_s == (2, 30)


@pytest.mark.parametrize(
    ("preset", "allow_virtual_time", "expected"),
    [("realistic", True, True), ("realistic", False, False), ("classj", True, False)],
)
def test_create_simulator_uses_virtual_time_only_if_allowed_and_needed(preset, allow_virtual_time, expected):
    simulator = create_simulator(load_setup(preset).setup, allow_virtual_time=allow_virtual_time)
    assert simulator.config.has_virtual_time is expected


def test_bias_repeats_exactly_in_virtual_time_with_slow_noisy_meters():
    setup = load_setup("realistic", {"simulation.impairments.supply_meters.refresh_rate": "2 Hz"}).setup

    def apply_bias():
        with provide_instruments(setup, TrafficLog(), pytest.fail, simulate=True) as instruments:
            instruments.connect_all()
            point = power_up(build_rails(setup.bench, setup.amplifier, instruments))
            elapsed_s = instruments.clock.get_time_s()
            instruments.close()
        return point, elapsed_s

    point, elapsed_s = apply_bias()
    assert point.gate_v == pytest.approx(-2.9, abs=0.012)  # 3.7 % of the current
    assert 25 < elapsed_s < 60
    assert apply_bias() == (point, elapsed_s)


def test_is_simulator_distinguishes_simulator_from_other_instruments(fake):
    with provide_instruments(fake.setup, TrafficLog(), pytest.fail, simulate=True) as instruments:
        instruments.connect_all()
        assert is_simulator(instruments.identities)
        instruments.close()
    fake.instruments.connect_all()
    assert not is_simulator(fake.instruments.identities)


def test_provide_instruments_reports_damage_to_simulated_bench():
    diagnostics = []
    with provide_instruments(load_test_setup(), TrafficLog(), diagnostics.append, simulate=True) as instruments:
        supply = instruments.supplies["supply"]
        supply.set_current_limit(2, 2.0)
        supply.set_voltage(2, 28.0)
        supply.set_output(2, True)
        instruments.close()
    assert [diagnostic.code for diagnostic in diagnostics] == [BenchCode.SIMULATED_DAMAGE]
    assert drain_violations()
