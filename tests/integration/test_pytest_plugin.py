import subprocess
import sys
from xml.etree import ElementTree

USER_TEST = """
import pyvisa

def test_drain_without_gate(simulated_bench):
    address = simulated_bench.addresses["supply"]
    with pyvisa.ResourceManager("@py").open_resource(address, read_termination="\\n") as supply:
        for command in ("INST:NSEL 2", "VOLT 28", "CURR 2", "OUTP ON"):
            supply.write(command)
        supply.query("*OPC?")
"""


def test_fixture_fails_user_test_that_violates_safety_limit(tmp_path):
    (tmp_path / "test_user.py").write_text(USER_TEST)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "labdpd.testing", "--junitxml=j.xml"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    case = ElementTree.parse(tmp_path / "j.xml").find("testsuite/testcase")
    assert process.returncode == 1, process.stdout
    assert [child.tag for child in case] == ["error"]  # the test body passes, and the fixture's teardown fails
