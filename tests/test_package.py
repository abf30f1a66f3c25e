import subprocess
import sys

import pytest

import labdpd

SLOW_MODULES = {"numpy", "scipy", "pydantic", "pyvisa", "matplotlib", "numba"}
LOAD_STATEMENTS = {
    "package": "import labdpd",
    "pytest_plugin": "import labdpd.testing",
    "help": "import runpy; sys.argv[1:] = ['--help']; runpy.run_module('labdpd', run_name='__main__')",
}


def test_star_import_provides_exactly_public_names():
    namespace = {}
    exec("from labdpd import *", namespace)

    assert namespace.keys() - {"__builtins__"} == set(labdpd.__all__)
    assert eval("fit", namespace) is labdpd.fit


@pytest.mark.parametrize("name", labdpd.__all__)
def test_public_name_resolves_to_documented_object(name):
    assert getattr(labdpd, name).__doc__


def test_all_lists_every_imported_name():
    # Importing a subpackage also binds its name, so a new interpreter is required.
    script = "import labdpd; print(*(name for name in dir(labdpd) if not name.startswith('_')))"
    output = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout

    assert set(output.split()) == set(labdpd.__all__) - {"__version__"}


@pytest.mark.parametrize("name", LOAD_STATEMENTS)
def test_startup_imports_no_slow_library(name):
    script = f"import sys\ntry: {LOAD_STATEMENTS[name]}\nfinally: print(*sys.modules, file=sys.stderr)"
    modules = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stderr.split()

    assert "labdpd" in modules
    assert SLOW_MODULES.intersection(modules) == set()
