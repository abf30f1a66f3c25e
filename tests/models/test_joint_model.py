import json
from dataclasses import replace

import numpy as np
import pytest

import labdpd
from labdpd.models.codes import ModelCode
from labdpd.models.joint_model import JointModel, resolve_model
from labdpd.models.serialization import load_joint_model, load_single_model
from tests.support.example_model import create_example_joint_model, create_example_model, create_example_point

CENTER = {"output_power_dbm": 25.0, "carrier_hz": 850e6}


@pytest.fixture
def joint_model():
    return create_example_joint_model()


def get_error_code(function, *arguments):
    with pytest.raises(labdpd.InputError) as error:
        function(*arguments)
    return error.value.code


@pytest.mark.parametrize(("power_dbm", "carrier_hz"), [(20, 800e6), (30, 900e6), (22.5, 870e6), (30, 810e6)])
def test_interpolate_reproduces_bilinear_coefficients(joint_model, power_dbm, carrier_hz):
    model = joint_model.interpolate({"output_power_dbm": power_dbm, "carrier_hz": carrier_hz})

    expected = create_example_point(power_dbm, carrier_hz)
    np.testing.assert_allclose(model.coefficients, expected.coefficients)
    assert model.input_rms == pytest.approx(expected.input_rms)
    assert model.origin["acpr_dbc"] == pytest.approx(expected.origin["acpr_dbc"])
    assert model.operating_point == expected.operating_point


@pytest.mark.parametrize(
    ("operating_point", "expected_code"),
    [
        (CENTER | {"output_power_dbm": 30.01}, ModelCode.OUTSIDE_TRAINED_RANGE),
        (CENTER | {"carrier_hz": 799e6}, ModelCode.OUTSIDE_TRAINED_RANGE),
        (CENTER | {"drain_v": 26}, ModelCode.OUTSIDE_TRAINED_RANGE),
        (CENTER | {"quiescent_a": 0.05}, ModelCode.INVALID_OPERATING_POINT),
        (CENTER | {"carrier_hz": np.nan}, ModelCode.INVALID_OPERATING_POINT),
        (CENTER | {"carrier_hz": "850 MHz"}, ModelCode.INVALID_OPERATING_POINT),
        ({"carrier_hz": 850e6}, ModelCode.INVALID_OPERATING_POINT),
    ],
)
def test_interpolate_rejects_point(joint_model, operating_point, expected_code):
    assert get_error_code(joint_model.interpolate, operating_point) == expected_code


def test_interpolate_accepts_rounding_error_at_range_end(joint_model):
    model = joint_model.interpolate({"output_power_dbm": 30 + 1e-12, "carrier_hz": 900e6})
    np.testing.assert_array_equal(model.coefficients, joint_model.models[-1].coefficients)


def test_interpolate_clamps_each_axis_on_request(joint_model):
    model = joint_model.interpolate(CENTER | {"output_power_dbm": 35}, clamp=True)
    np.testing.assert_allclose(model.coefficients, create_example_point(30, 850e6).coefficients)
    assert model.operating_point["output_power_dbm"] == 30


def test_missing_grid_point_excludes_only_its_cells(joint_model):
    incomplete = JointModel(joint_model.models[:-1])

    assert incomplete.describe_range_violation(CENTER | {"carrier_hz": 800e6}) is None
    assert get_error_code(incomplete.interpolate, CENTER) == ModelCode.OUTSIDE_TRAINED_RANGE
    assert incomplete.interpolate({"output_power_dbm": 21, "carrier_hz": 890e6}, clamp=True) is joint_model.models[1]


@pytest.mark.parametrize(
    "changes",
    [
        {"input_scale": 2.0},
        {"operating_point": {"output_power_dbm": 25.0, "gain_db": 44.0}},
        {"operating_point": create_example_point(20.0, 8e8).operating_point},
        {"operating_point": create_example_point(25.0, 8e8).operating_point | {"gain_db": None}},
    ],
)
def test_joint_model_rejects_inconsistent_models(joint_model, changes):
    models = (joint_model.models[0], replace(joint_model.models[1], **changes))
    assert get_error_code(JointModel, models) == ModelCode.INVALID_MODEL


def test_file_round_trip_is_exact_and_holds_ordinary_documents(joint_model, tmp_path):
    joint_model.save(tmp_path / "joint.json")
    joint_model.models[2].save(tmp_path / "point.json")

    content = json.loads((tmp_path / "joint.json").read_bytes())
    assert (content["format"], content["points"][2]["format"]) == (2, 1)
    assert content["points"][2] == json.loads((tmp_path / "point.json").read_bytes())
    assert labdpd.load_model(tmp_path / "joint.json").to_document() == joint_model.to_document()
    assert get_error_code(load_single_model, tmp_path / "joint.json") == ModelCode.JOINT_MODEL_MISMATCH
    assert get_error_code(load_joint_model, tmp_path / "point.json") == ModelCode.JOINT_MODEL_MISMATCH


@pytest.mark.parametrize("indices", [[], [0, 0]])
def test_load_rejects_missing_or_duplicate_points(joint_model, tmp_path, indices):
    content = json.loads(joint_model.to_document().to_json())
    content["points"] = [content["points"][index] for index in indices]
    (tmp_path / "joint.json").write_text(json.dumps(content))
    assert get_error_code(labdpd.load_model, tmp_path / "joint.json") == ModelCode.CORRUPT_MODEL_FILE


def test_ordinary_model_rejects_operating_point():
    assert get_error_code(resolve_model, create_example_model(), CENTER) == ModelCode.INVALID_OPERATING_POINT


def test_divide_gain_keeps_drive(generate_noise):
    model, x = create_example_model(), 0.2 * generate_noise(512)
    np.testing.assert_allclose(model.divide_gain(1.5)(1.5 * x), model(x))
