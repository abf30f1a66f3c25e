import pytest

from labdpd.config.issues import SetupError
from labdpd.config.loader import load_setup
from labdpd.config.shutdown_setup import load_shutdown_setup


def get_wiring(setup):
    gate, drain = setup.amplifier.gate, setup.amplifier.drain
    return setup.bench.generator, setup.bench.supply, gate.channel, gate.reversed, gate.pinch_off_v, drain.channel


@pytest.mark.parametrize(
    "override",
    [
        "dpd.iteratons=3",
        "dpd.terms=[1,",
        "carrier=null",
        "format=7",
        "colour=red",
        "sweep.amplifier.gate.channel=[1, 3]",
        "bench.analyzer=null",
        "bench.output_loss=-40 dB",
        "bench.averages=0",
        "bench.supply.timeout=5",
        "bench.generator.timout=5 s",
        "amplifier.output_power=90 dBm",
        "amplifier.gain_tolerance=99 dB",
        "amplifier.gate.max=null",
        "amplifier.gate.max=2.4 V",
        "amplifier.gate.current_limit=10",
        "amplifier.drain.voltage=high",
        "amplifier.drain.current_limit=null",
        "amplifier.drain.quiescent_current=50 A",
    ],
)
def test_load_shutdown_setup_ignores_error_in_unneeded_key(override):
    assert get_wiring(load_shutdown_setup("classj", [override]).setup) == get_wiring(load_setup("classj").setup)


def test_load_shutdown_setup_ignores_syntax_error_in_other_section(write_file):
    path = write_file("mine.yaml", "extends: classj\ndpd:\n\tterms: [1,\namplifier:\n  drain:\n    channel: 3\n")
    assert load_shutdown_setup(path).setup.amplifier.drain.channel == 3


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("amplifier.drain.channel=null", "amplifier.drain.channel"),
        ("amplifier.drain.channel=1", "amplifier.gate.channel"),
        ("amplifier.drain.suply.model=n6705", "amplifier.drain.suply"),
        ("amplifier.gate.pinch_off=-1 V", "amplifier.gate.pinch_off"),
        ("amplifier.bias=manual", "amplifier.bias"),
    ],
)
def test_load_shutdown_setup_rejects_doubtful_bias_key_only_with_bias(override, key):
    with pytest.raises(SetupError) as raised:
        load_shutdown_setup("classj", [override])
    assert [issue.key for issue in raised.value.issues] == [key]
    assert load_shutdown_setup("classj", [override], includes_bias=False).setup.amplifier.bias == "manual"
