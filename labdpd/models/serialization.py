"""`labdpd.load_model`: reading and validation of model files."""

import json
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from labdpd.core.codes import CoreCode
from labdpd.core.errors import InputError
from labdpd.models.codes import ModelCode
from labdpd.models.joint_model import JointModel
from labdpd.models.model import Model
from labdpd.models.schema import (
    DOCUMENT_KIND,
    FORMAT_VERSION,
    JOINT_FORMAT_VERSION,
    JointModelDocument,
    ModelDocument,
    describe_validation_error,
)

# Rejects a recording that was passed by mistake before it is parsed. A term takes about 220 bytes.
MAX_FILE_SIZE_BYTES = 20_000_000

_REMEDY = "Use a model file from `labdpd fit` or from a run directory."


def load_model(path: str | PathLike[str]) -> Model | JointModel:
    """Read a model file.

    Args:
        path: A file that `Model.save`, `labdpd fit` or a run wrote.

    Returns:
        The model, with every number exactly as it was saved. The file of `dpd.joint` gives a `JointModel`.

    Raises:
        InputError: If the file cannot be read, is not a model file, has a newer format, or is corrupt.
    """
    content = _read_json(Path(path))
    if not isinstance(content, dict) or content.get("kind") != DOCUMENT_KIND:
        raise InputError(
            f"{path} is not a model file: its `kind` is not {DOCUMENT_KIND!r}. {_REMEDY}",
            code=ModelCode.NOT_A_MODEL_FILE,
        )
    is_joint = content.get("format") == JOINT_FORMAT_VERSION and "points" in content
    if not is_joint and content.get("format") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {content.get('format')!r}, and this labdpd reads format {FORMAT_VERSION}, or "
            f"{JOINT_FORMAT_VERSION} for a joint model. Upgrade labdpd.",
            code=CoreCode.UNSUPPORTED_FORMAT_VERSION,
        )
    try:
        if is_joint:
            return JointModel(tuple(map(Model.from_document, JointModelDocument.model_validate(content).points)))
        return Model.from_document(ModelDocument.model_validate(content))
    except ValidationError as error:
        raise InputError(
            f"{path} is corrupt at {describe_validation_error(error)}. {_REMEDY}", code=ModelCode.CORRUPT_MODEL_FILE
        ) from None
    except InputError as error:
        raise InputError(f"{path} is corrupt. {error} {_REMEDY}", code=ModelCode.CORRUPT_MODEL_FILE) from None


def load_single_model(path: str | PathLike[str]) -> Model:
    """Read a model file as `load_model` does, and raise `InputError` if it has a joint model."""
    model = load_model(path)
    if isinstance(model, JointModel):
        message = f"{path} has a joint predistorter. Give the model of one operating point."
        raise InputError(message, code=ModelCode.JOINT_MODEL_MISMATCH)
    return model


def load_joint_model(path: str | PathLike[str]) -> JointModel:
    """Read a model file as `load_model` does, and raise `InputError` unless it has a joint model."""
    model = load_model(path)
    if not isinstance(model, JointModel):
        message = f"{path} has the model of one operating point. Give models/joint.json of a run with `dpd.joint`."
        raise InputError(message, code=ModelCode.JOINT_MODEL_MISMATCH)
    return model


def load_reference_model(path: str | PathLike[str]) -> Model:
    """Read a model file for its structure. A joint model gives that of its first point."""
    model = load_model(path)
    return model.models[0] if isinstance(model, JointModel) else model


def _read_json(path: Path) -> object:
    try:
        size_bytes = path.stat().st_size
        if size_bytes > MAX_FILE_SIZE_BYTES:
            raise InputError(
                f"{path} is not a model file: it has {size_bytes} bytes, and the limit is {MAX_FILE_SIZE_BYTES}. "
                f"{_REMEDY}",
                code=ModelCode.NOT_A_MODEL_FILE,
            )
        encoded = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. {_REMEDY}", code=CoreCode.FILE_NOT_READABLE
        ) from None
    try:
        return json.loads(encoded)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a model file: it is not valid JSON ({error}). {_REMEDY}", code=ModelCode.NOT_A_MODEL_FILE
        ) from None
