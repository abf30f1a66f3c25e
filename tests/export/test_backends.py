import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import loadmat

from labdpd import Term, export_model
from labdpd.export.backends.memory_files import pack_hex_words
from tests.support.example_model import create_example_model

COEFFICIENT_BITS = 18


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    export_model(create_example_model(), directory, coefficient_bits=COEFFICIENT_BITS)
    return directory


def read_hex_file(path, bits):
    halves = np.array([divmod(int(word, 16), 2**bits) for word in path.read_text().split()])
    return ((halves + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)) @ [1, 1j]


@pytest.mark.skipif(not shutil.which("cc"), reason="requires a C compiler")
@pytest.mark.parametrize(
    "options", [{}, {"data_bits": 24, "coefficient_bits": 24}, {"data_bits": 12, "entry_count": 32}]
)
@pytest.mark.parametrize("variant", ["all_term_types", "no_tables", "large_gain"])
def test_c_reference_reproduces_vectors_bit_exactly(options, variant, model, tmp_path):
    if variant == "no_tables":
        model = replace(model, terms=(Term(), Term(delay=-1)), coefficients=np.array([1, 0.2j]))
    if variant == "large_gain":
        model = replace(model, coefficients=model.coefficients * 300, max_peak=None, role="pa")
    export_model(model, tmp_path, acpr_dbc=-45, **options)
    compiler_flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run(["cc", *compiler_flags, "reference.c", "-o", "reference"], cwd=tmp_path, check=True)
    input_text = (tmp_path / "vectors/input.txt").read_text()
    process = subprocess.run([tmp_path / "reference"], input=input_text, capture_output=True, text=True, check=True)
    assert process.stdout.split() == (tmp_path / "vectors/output.txt").read_text().split()


@pytest.mark.skipif(not shutil.which("cc"), reason="requires a C compiler")
def test_c_reference_provides_released_symbols(export_directory, tmp_path):
    (tmp_path / "testbench.c").write_text("""
#define DPD_NO_MAIN
#include "reference.c"
int main(void) {
    const iq x[1] = {{0, 0}};
    const dpd_table *table = dpd_tables;
    const dpd_branch *branch = dpd_branches;
    (void)dpd_output(x, 1, 0);
    (void)(table->delay + table->window + table->gain[0][0]);
    (void)(branch->delay + branch->harmonic + branch->partner + branch->shift + branch->tables + branch->constant[0]);
    printf("%d %d %d %d %d %d %d %d %d", DPD_DATA_BITS, DPD_COEFFICIENT_BITS, DPD_FRACTION_BITS, DPD_ENTRIES,
           DPD_GUARD_BITS, DPD_LIMIT, DPD_LATENCY, DPD_BRANCHES, DPD_TABLES);
    return 0;
}
""")
    subprocess.run(["cc", "-I", export_directory, "testbench.c", "-o", "testbench"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "testbench"], text=True) == "16 18 14 256 4 25746 3 7 4"


def test_pack_hex_words_puts_twos_complement_i_in_high_half():
    assert pack_hex_words(np.array([[1, -1], [-2, 3]]), bits=7) == ["00FE", "3F83"]


@pytest.mark.parametrize("index", range(4))
def test_hex_table_matches_matlab_table(index, export_directory):
    gains = loadmat(export_directory / "model.mat", simplify_cells=True)["tables"]["gains"]
    actual = read_hex_file(export_directory / f"tables/{index:03d}.hex", COEFFICIENT_BITS)
    np.testing.assert_array_equal(actual, gains[:, index])


@pytest.mark.parametrize("index", range(4))
def test_coe_table_matches_hex_table(index, export_directory):
    words = (export_directory / f"tables/{index:03d}.hex").read_text().split()
    coe_text = "".join((export_directory / f"tables/{index:03d}.coe").read_text().split())
    assert coe_text == f"memory_initialization_radix=16;memory_initialization_vector={','.join(words)};"


@pytest.mark.parametrize("name", ["input", "output"])
def test_vectors_match_in_all_formats(name, export_directory):
    expected = np.loadtxt(export_directory / f"vectors/{name}.txt") @ [1, 1j]
    np.testing.assert_array_equal(read_hex_file(export_directory / f"vectors/{name}.hex", 16), expected)
    np.testing.assert_array_equal(loadmat(export_directory / "model.mat")[f"vector_{name}"].ravel(), expected)


def test_manifest_assigns_tables_to_same_branches_as_matlab(export_directory):
    branches = json.loads((export_directory / "export.json").read_text())["branches"]
    tables = loadmat(export_directory / "model.mat", simplify_cells=True)["tables"]
    actual = [
        (table["table"], number, table["delay"], table["window"])
        for number, branch in enumerate(branches, start=1)
        for table in branch["tables"]
    ]
    assert actual == list(zip(range(4), tables["branch"], tables["delay"], tables["window"], strict=True))
