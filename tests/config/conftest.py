import pytest

from labdpd.config.issues import SetupError
from labdpd.config.loader import load_setup
from labdpd.config.presets import list_presets


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes UTF-8 text below the working directory and returns the path."""

    def write_text(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write_text


@pytest.fixture
def write_edited_preset(write_file):
    """Return a function that writes the preset `classj` with one text replacement."""

    def write_preset(old_text, new_text):
        text = list_presets()["classj"].read_text(encoding="utf-8")
        assert old_text in text
        return write_file("mine.yaml", text.replace(old_text, new_text))

    return write_preset


@pytest.fixture
def collect_issues():
    """Return a function that loads an invalid setup and returns its issues."""

    def load_invalid_setup(*arguments, **options):
        with pytest.raises(SetupError) as error:
            load_setup(*arguments, **options)
        return error.value.issues

    return load_invalid_setup
