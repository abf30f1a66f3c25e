import re
from collections import Counter
from pathlib import Path

import pytest

from docs import generate
from labdpd.config.codes import ConfigCode
from labdpd.config.loader import load_setup
from labdpd.config.sweep import expand_sweep
from labdpd.core.codes import CoreCode
from labdpd_instruments.codes import InstrumentCode


@pytest.fixture(scope="module")
def codes():
    """Every declared code, including those that an enumeration would hide as aliases."""
    return [code for enumeration in generate.find_code_enumerations() for code in enumeration.__members__.values()]


@pytest.mark.parametrize("name", ["setup.md", "setup.schema.json"])
def test_setup_reference_is_current(name):
    assert Path(generate.__file__).with_name(name).read_text(encoding="utf-8") == generate.render_pages()[name]


def test_setup_reference_examples_are_valid(write_file):
    examples = re.findall(r"```yaml\n(.*?)```", generate.render_setup_reference(), re.DOTALL)
    points, issues = expand_sweep(load_setup(write_file("example.yaml", "".join(examples))).setup)
    assert (len(points), issues) == (9, [])


def test_find_code_enumerations_searches_both_packages():
    assert {CoreCode, ConfigCode, InstrumentCode} <= set(generate.find_code_enumerations())


def test_code_values_are_unique_across_packages(codes):
    assert [value for value, count in Counter(code.value for code in codes).items() if count > 1] == []


def test_every_code_has_description(codes):
    assert [code for code in codes if not code.description] == []


def test_troubleshooting_page_has_one_row_per_code(codes):
    page = generate.render_troubleshooting_page()
    assert [code for code in codes if page.count(f"\n| `{code.value}` | ") != 1] == []
