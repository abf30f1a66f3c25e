import numpy as np
import pytest

from labdpd.core.codes import CoreCode
from labdpd.models.codes import ModelCode
from tests.support.example_model import SAMPLE_RATE_HZ, create_example_joint_model, create_example_point

APPLY_ARGUMENTS = ("apply", "joint.json", "x.npy", "--out", "y.npy", "--sample-rate", SAMPLE_RATE_HZ, "--json")


@pytest.fixture
def x(tmp_path, generate_noise):
    create_example_joint_model().save(tmp_path / "joint.json")
    samples = 0.1 * generate_noise(4096, 0.18)
    np.save(tmp_path / "x.npy", samples)
    return samples


def test_apply_uses_coefficients_of_operating_point(x, run_cli, tmp_path):
    run_cli(*APPLY_ARGUMENTS, "--output-power", "24dBm", "--carrier", "860MHz", "--drain-voltage", "28V")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), create_example_point(24, 860e6)(x), atol=1e-6)


@pytest.mark.usefixtures("x")
@pytest.mark.parametrize(
    ("options", "expected_code"),
    [
        ([], ModelCode.INVALID_OPERATING_POINT),
        (["--output-power", "2W", "--carrier", "860MHz"], ModelCode.OUTSIDE_TRAINED_RANGE),
        (["--output-power", "24V"], CoreCode.INVALID_ARGUMENT),
    ],
)
def test_apply_rejects_operating_point(options, expected_code, run_cli, tmp_path):
    assert run_cli(*APPLY_ARGUMENTS, *options, status=2).json["error_code"] == expected_code
    assert not (tmp_path / "y.npy").exists()
