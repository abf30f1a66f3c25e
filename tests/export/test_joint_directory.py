import json

import numpy as np
import pytest

import labdpd
from labdpd.core.codes import CoreCode
from labdpd.models.joint_model import JointModel
from tests.support.example_model import create_example_joint_model, create_example_point

FAST_OPTIONS = {"coefficient_bits": 18}  # skips the search for the word length


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def test_export_writes_each_point_with_common_structure(tmp_path, generate_noise):
    joint_model = create_example_joint_model()
    result = labdpd.export_model(joint_model, tmp_path, entry_count=64, acpr_dbc=-50)

    assert list_files(tmp_path) == list(result.files)
    index = json.loads((tmp_path / "export.json").read_bytes())
    structures = []
    for entry, model, point in zip(index["points"], joint_model.models, result.points, strict=True):
        manifest = json.loads((tmp_path / entry["directory"] / "export.json").read_bytes())
        assert manifest["operating_point"] == entry["operating_point"] == model.operating_point
        assert manifest["predicted_acpr_cost_db"] <= index["predicted_acpr_cost_db"] <= 0.5
        branches = [branch | {"constant": None} for branch in manifest["branches"]]
        structures.append([branches, *(manifest[key] for key in ("coefficient_bits", "entries", "output_lsb"))])
        x = model.input_rms * generate_noise(1024, 0.2)
        np.testing.assert_allclose(point.fixed_point_model(x), model(x), atol=0.01)
    assert structures == [structures[0]] * 4


def test_export_at_operating_point_equals_export_of_that_model(tmp_path, run_cli):
    create_example_joint_model().save(tmp_path / "joint.json")
    options = ["--output-power", "25dBm", "--carrier", "0.85GHz", "--coefficient-bits", "18"]
    run_cli("export", "joint.json", "--out", "joint", *options)

    labdpd.export_model(create_example_point(25.0, 850e6), tmp_path / "single", **FAST_OPTIONS)
    for name in ("tables/000.hex", "vectors/output.hex"):
        assert (tmp_path / "joint" / name).read_text() == (tmp_path / "single" / name).read_text()


def test_export_deletes_points_of_earlier_export_and_keeps_other_files(tmp_path):
    joint_model = create_example_joint_model()
    labdpd.export_model(JointModel(joint_model.models[:3]), tmp_path, **FAST_OPTIONS)
    (tmp_path / "points/002/notes.txt").touch()

    result = labdpd.export_model(JointModel(joint_model.models[:2]), tmp_path, **FAST_OPTIONS)
    assert list_files(tmp_path) == [*result.files, "points/002/notes.txt"]


@pytest.mark.parametrize("point_counts", [(1, 2), (2, 1)])
def test_export_does_not_mix_joint_and_ordinary_files(tmp_path, point_counts):
    first, second = (JointModel(create_example_joint_model().models[:count]) for count in point_counts)
    labdpd.export_model(first, tmp_path, **FAST_OPTIONS)
    with pytest.raises(labdpd.InputError) as error:
        labdpd.export_model(second, tmp_path, **FAST_OPTIONS)
    assert error.value.code == CoreCode.OUTPUT_EXISTS
