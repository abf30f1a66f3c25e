import json
import os
from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd import InputError, Model, Term, load_model
from labdpd.core.codes import CoreCode
from labdpd.models.codes import ModelCode
from labdpd.models.search_history import SearchHistory
from labdpd.models.serialization import MAX_FILE_SIZE_BYTES
from labdpd.signals.channel_plan import ChannelPlan

FINITE_FLOATS = st.floats(allow_nan=False, allow_infinity=False)
POSITIVE_FLOATS = st.floats(min_value=0, exclude_min=True, allow_infinity=False)
CURVES = st.lists(st.tuples(st.integers(0, 10**7), FINITE_FLOATS), max_size=3).map(tuple)
METADATA = st.dictionaries(st.text(max_size=5), st.none() | FINITE_FLOATS | st.text(max_size=5), max_size=3)
SEARCH_HISTORIES = st.builds(
    SearchHistory,
    selection=st.sampled_from(["domp", "hc", "ls"]),
    sample_count=st.integers(1, 10**7),
    tolerance_db=st.none() | FINITE_FLOATS,
    stopped=st.text(max_size=5),
    pursuit=CURVES,
    neighbors=CURVES,
    optima=CURVES,
    structure=st.tuples(st.integers(0, 15), st.integers(0, 15)),
    held_out=CURVES,
    estimator=st.sampled_from(["ls", "rls"]),
    learning_curve=CURVES,
)
TERM_RECORD = {**Term()._asdict(), "coefficient": [1, 0]}


def get_load_error(path):
    with pytest.raises(InputError) as raised:
        load_model(path)
    assert str(path) in str(raised.value)
    return raised.value


@settings(derandomize=True, deadline=None, max_examples=40)
@given(data=st.data())
def test_round_trip_preserves_every_field_exactly(term_lists, tmp_path_factory, data):
    terms = tuple(data.draw(term_lists))
    coefficient_parts = data.draw(st.lists(FINITE_FLOATS, min_size=2 * len(terms), max_size=2 * len(terms)))
    model = Model(
        terms=terms,
        coefficients=np.array(coefficient_parts).view(complex),
        input_scale=data.draw(POSITIVE_FLOATS),
        input_rms=data.draw(POSITIVE_FLOATS),
        max_peak=data.draw(st.none() | POSITIVE_FLOATS),
        role=data.draw(st.sampled_from([None, "dpd", "pa"])),
        sample_rate_hz=data.draw(st.none() | POSITIVE_FLOATS),
        channel_plan=data.draw(st.none() | st.builds(ChannelPlan, st.floats(2e6, 1e9), st.floats(1e3, 2e6))),
        operating_point=data.draw(METADATA),
        origin=data.draw(METADATA),
        search=data.draw(st.none() | SEARCH_HISTORIES),
    )
    path = tmp_path_factory.getbasetemp() / "round-trip.json"

    model.save(path)
    loaded = load_model(path)

    assert loaded.coefficients.tobytes() == model.coefficients.tobytes()
    for name in {field.name for field in fields(Model)} - {"coefficients"}:
        assert getattr(loaded, name) == getattr(model, name)


def test_save_creates_parent_directories(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    model.save("no/dir/m.json")

    assert load_model(tmp_path / "no" / "dir" / "m.json").terms == model.terms


def test_save_uses_stored_key_spelling(model, tmp_path):
    replace(model, search=SearchHistory("hc", 500, 0.1, "", neighbors=((1, -3.0),))).save(tmp_path / "m.json")

    document = json.loads((tmp_path / "m.json").read_bytes())

    assert document["channel"] == {"bandwidth_hz": 20e6, "occupied_hz": 18e6}
    assert document["search"]["samples"] == 500
    assert document["search"]["neighbours"] == [[1, -3.0]]


def test_save_accepts_numpy_scalars(tmp_path):
    model = Model((Term(delay=np.int64(2)),), np.ones(1, np.complex64), np.float64(2), np.float32(1))

    model.save(tmp_path / "m.json")

    assert load_model(tmp_path / "m.json").terms == (Term(delay=2),)


@pytest.mark.parametrize(
    "changes",
    [{"coefficients": np.full(10, np.nan + 0j)}, {"origin": {"nmse_db": np.nan}}, {"origin": {"gain": 1j}}],
    ids=["nan coefficient", "nan metadata", "complex metadata"],
)
def test_save_rejects_unloadable_model_and_preserves_file(changes, model, tmp_path):
    path = tmp_path / "m.json"
    path.write_text("previous")

    with pytest.raises(InputError) as raised:
        replace(model, **changes).save(path)

    assert raised.value.code == ModelCode.INVALID_MODEL
    assert path.read_text() == "previous"


@pytest.mark.parametrize(
    ("changes", "expected_code"),
    [
        ({"format": 2}, CoreCode.UNSUPPORTED_FORMAT_VERSION),
        ({"kind": "x"}, ModelCode.NOT_A_MODEL_FILE),
        ({"terms": []}, ModelCode.CORRUPT_MODEL_FILE),
        ({"terms": [TERM_RECORD | {"window": 0}]}, ModelCode.CORRUPT_MODEL_FILE),
        ({"terms": [TERM_RECORD | {"coefficient": [np.nan, 0]}]}, ModelCode.CORRUPT_MODEL_FILE),
        ({"input_scale": 0}, ModelCode.CORRUPT_MODEL_FILE),
        ({"unknown_key": 1}, ModelCode.CORRUPT_MODEL_FILE),
    ],
)
def test_load_model_rejects_invalid_key(changes, expected_code, model, tmp_path):
    path = tmp_path / "m.json"
    model.save(path)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))

    error = get_load_error(path)

    assert error.code == expected_code
    assert next(iter(changes)) in str(error)


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "ki', b"[1]", b"\x93NUMPY\xff"])
def test_load_model_rejects_other_content(content, tmp_path):
    (tmp_path / "m.json").write_bytes(content)

    assert get_load_error(tmp_path / "m.json").code == ModelCode.NOT_A_MODEL_FILE


def test_load_model_rejects_oversized_file(model, tmp_path):
    path = tmp_path / "m.json"
    model.save(path)
    os.truncate(path, MAX_FILE_SIZE_BYTES + 1)

    error = get_load_error(path)

    assert error.code == ModelCode.NOT_A_MODEL_FILE
    assert str(MAX_FILE_SIZE_BYTES + 1) in str(error)


def test_load_model_reports_missing_file(tmp_path):
    assert get_load_error(tmp_path / "m.json").code == CoreCode.FILE_NOT_READABLE
