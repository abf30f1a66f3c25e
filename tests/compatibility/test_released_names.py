"""The Python names, parameters and command-line options that the manual of release 0.1.0 shows."""

import inspect
from pkgutil import resolve_name

import pytest

FIT_OPTIONS = "terms selection stop max_coefficients refine estimator periodic"
RELEASED_PARAMETERS = {
    "labdpd:linearize": f"amplifier x sample_rate_hz bandwidth_hz gain max_peak iterations learning samples "
    f"occupied_hz passband_hz reference start first_capture on_update {FIT_OPTIONS}",
    "labdpd:fit": f"x y weights regularization {FIT_OPTIONS}",
    "labdpd:align": "x y sample_rate_hz periodic",
    "labdpd:gmp": "ka la kb lb mb kc lc mc",
    "labdpd:read": "path sample_rate_hz variable",
    "labdpd:write": "path waveform full_scale",
    "labdpd:load_model": "path",
    "labdpd:run": "setup simulate out overrides progress confirm",
    "labdpd:resume": "folder progress confirm",
    "labdpd:Waveform": "samples sample_rate_hz carrier_hz",
    "labdpd:Term": "delay order lag knot window harmonic partner",
    "labdpd:Model.save": "path",
    "labdpd.signals.nr:generate": "bandwidth_hz subcarrier_spacing_hz modulation sample_rate_hz seed duration_s "
    "max_papr_db",
    "labdpd.adaptive:adapt": "regressors desired rule taps weights state constellation statistics",
    "labdpd.adaptive:least_squares": "regressors desired weighting regularization",
    "labdpd_sim.direct:DirectBench": "amplifier sample_rate_hz seed",
    "labdpd_instruments.interfaces:Rating": "min_v max_v max_a max_w",
    "labdpd_instruments.interfaces:Connection": "role address timeout_s visa_library transcript",
    "labdpd_instruments.interfaces:Capture": "samples sample_rate_hz overloaded",
    "labdpd_instruments.interfaces:Identity": "maker model serial firmware options",
    "labdpd_instruments.interfaces:Passband": "sample_rate_hz bandwidth_hz",
    "labdpd_instruments.interfaces:Generator": "connection path",
    "labdpd_instruments.link:Link": "connection model",
    "labdpd_instruments.link:Link.set_number": "tolerance",
}
RELEASED_ATTRIBUTES = {
    "labdpd": "BenchFault InputError LabdpdError Model adaptive __version__",
    "labdpd.adaptive": "Divergence",
    "labdpd.testing": "simulated_bench start_simulated_bench",
    "labdpd_instruments.errors": "InstrumentError LinkError",
    "labdpd_instruments.replies": "flag number integer",
    "labdpd_instruments.link:Link": "open close command ask set_number switch",
}
# A new abstract method would break every driver that users have written.
RELEASED_ABSTRACT_METHODS = {
    "Generator": "connect close bandwidth_hz prepare tune load set_level set_rf rf_is_on",
    "Analyzer": "connect close bandwidth_hz tune attenuation_for set_attenuation capture",
    "Supply": "connect close set_voltage set_current_limit set_output output_is_on measure_voltage measure_current "
    "state",
}
RELEASED_OPTIONS = {
    "run": "--simulate --out --set --junit --json",
    "resume": "--junit --json",
    "track": "--simulate --out --set --junit --json",
    "report": "--out",
    "init": "--out",
    "check": "--simulate --set --log --json",
    "safe-off": "--set",
    "sim": "--set",
    "fit": "--role --sample-rate --output-rate --bandwidth --selection --max-coefficients --estimator --out --report "
    "--json",
    "analyze": "--sample-rate --output-rate --bandwidth --qam --symbol-rate --report --json",
    "apply": "--out --sample-rate --scale --loop --no-loop --full-scale --json",
    "export": "--out --data-bits --coefficient-bits --entries --acpr --max-cost --json",
}


@pytest.mark.parametrize("name", RELEASED_PARAMETERS)
def test_callable_accepts_released_parameters(name):
    assert inspect.signature(resolve_name(name)).parameters.keys() >= set(RELEASED_PARAMETERS[name].split())


@pytest.mark.parametrize("name", RELEASED_ATTRIBUTES)
def test_namespace_has_released_attributes(name):
    namespace = resolve_name(name)
    assert [attribute for attribute in RELEASED_ATTRIBUTES[name].split() if not hasattr(namespace, attribute)] == []


@pytest.mark.parametrize("name", RELEASED_ABSTRACT_METHODS)
def test_driver_interface_requires_only_released_methods(name):
    interface = resolve_name(f"labdpd_instruments.interfaces:{name}")
    assert interface.__abstractmethods__ == set(RELEASED_ABSTRACT_METHODS[name].split())


@pytest.mark.parametrize("command", RELEASED_OPTIONS)
def test_command_accepts_released_options(command, run_cli):
    assert set(run_cli(command, "--help").stdout.split()) >= set(RELEASED_OPTIONS[command].split())
