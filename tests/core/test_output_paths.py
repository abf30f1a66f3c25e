import pytest

from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.core.output_paths import validate_output_directory, validate_output_file


@pytest.mark.parametrize("validate", [validate_output_file, validate_output_directory])
def test_validation_leaves_nothing_on_disk(validate, tmp_path):
    validate(tmp_path / "new" / "output")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("validate", [validate_output_file, validate_output_directory])
def test_validation_rejects_path_below_file(validate, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError) as error:
        validate(tmp_path / "file" / "new" / "output")
    assert error.value.code == CoreCode.FILE_NOT_WRITABLE


def test_validate_output_file_rejects_directory(tmp_path):
    with pytest.raises(InputError) as error:
        validate_output_file(tmp_path)
    assert error.value.code == CoreCode.FILE_NOT_WRITABLE


def test_validate_output_file_accepts_existing_unprotected_file(tmp_path):
    (tmp_path / "output").write_text("previous")
    (tmp_path / "input").touch()
    validate_output_file(tmp_path / "output", [tmp_path / "input"])
    assert (tmp_path / "output").read_text() == "previous"


@pytest.mark.parametrize("exists", [False, True])
def test_validate_output_file_rejects_other_spelling_of_protected_path(exists, tmp_path):
    (tmp_path / "subdirectory").mkdir()
    if exists:
        (tmp_path / "input").touch()
    with pytest.raises(InputError) as error:
        validate_output_file(tmp_path / "subdirectory" / ".." / "input", [tmp_path / "input"])
    assert error.value.code == CoreCode.OUTPUT_EXISTS
