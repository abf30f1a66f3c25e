"""The joint model: one set of terms whose coefficients are interpolated over the operating point."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from os import PathLike

import numpy as np

from labdpd.core.errors import InputError
from labdpd.core.units import AMPERES, DBM, HERTZ, VOLTS
from labdpd.models.codes import ModelCode
from labdpd.models.model import Model, save_document
from labdpd.models.terms import Term
lazy from labdpd.models.schema import DOCUMENT_KIND, JOINT_FORMAT_VERSION, JointModelDocument

POWER_AXIS = "output_power_dbm"
# The keys of `Model.operating_point` that are coordinates, with their units.
AXIS_UNITS = {POWER_AXIS: DBM, "carrier_hz": HERTZ, "drain_v": VOLTS, "quiescent_a": AMPERES}
# The options of `labdpd apply` and `labdpd export`.
AXIS_OPTIONS = {
    POWER_AXIS: "--output-power",
    "carrier_hz": "--carrier",
    "drain_v": "--drain-voltage",
    "quiescent_a": "--quiescent-current",
}

_COORDINATE_TOLERANCE = 1e-9  # relative; covers the rounding of a unit conversion


@dataclass(frozen=True, eq=False)
class JointModel:
    """A predistorter for a range of operating points.

    The models share their terms, their input scale and their target gain. An input amplitude therefore stands for
    the same output amplitude at every point, and the coefficients change only as far as the amplifier does.

    Attributes:
        models: The predistorter of each trained point, whose coordinates are in its `operating_point`.

    Raises:
        InputError: If the models differ in structure, lack `gain_db`, or have no distinct coordinates on equal axes.
    """

    models: tuple[Model, ...] = field(repr=False)

    def __post_init__(self) -> None:
        for model in self.models:
            values = [model.operating_point.get("gain_db"), *get_coordinates(model.operating_point).values()]
            if not all(map(_is_finite_number, values)):
                raise InputError(
                    f"The operating point {model.operating_point} needs a finite gain_db and finite coordinates.",
                    code=ModelCode.INVALID_MODEL,
                )
        structures = {
            (model.terms, model.input_scale, model.max_peak, model.sample_rate_hz, model.role) for model in self.models
        }
        axis_sets = {tuple(get_coordinates(model.operating_point)) for model in self.models}
        if len(structures) != 1 or len(axis_sets) != 1 or len(self._model_by_coordinates) != len(self.models):
            raise InputError(
                "The models of a joint model need equal terms, input_scale, max_peak, sample_rate_hz and role, and "
                "distinct coordinates on the same axes.",
                code=ModelCode.INVALID_MODEL,
            )

    @property
    def terms(self) -> tuple[Term, ...]:
        """The basis functions of every point."""
        return self.models[0].terms

    @cached_property
    def axes(self) -> dict[str, list[float]]:
        """The trained values of each coordinate, in increasing order."""
        names = get_coordinates(self.models[0].operating_point)
        return {name: sorted({model.operating_point[name] for model in self.models}) for name in names}

    def interpolate(self, operating_point: Mapping[str, float], *, clamp: bool = False) -> Model:
        """Return the predistorter for an operating point, by multilinear interpolation of the coefficients.

        Args:
            operating_point: Values of `output_power_dbm`, `carrier_hz`, `drain_v` and `quiescent_a`. An axis with one
                trained value may be omitted.
            clamp: Outside the trained range, return the predistorter of the nearest point inside it. Its
                `operating_point` gives that point.

        Raises:
            InputError: If a coordinate is unknown, missing or not finite, or is outside the trained range without
                `clamp`.
        """
        point = self._complete_coordinates(operating_point)
        if not clamp and (cause := self.describe_range_violation(point)):
            raise InputError(
                f"{cause} Specify a point within the range, or train on a wider sweep.",
                code=ModelCode.OUTSIDE_TRAINED_RANGE,
            )
        point = {name: min(max(point[name], values[0]), values[-1]) for name, values in self.axes.items()}
        corners = self._list_corners(point)
        if not corners:
            return min(self.models, key=lambda model: self._compute_distance(point, model))
        models, weights = [model for model, _ in corners], np.array([weight for _, weight in corners])
        acprs_dbc = [model.origin.get("acpr_dbc") for model in models]
        has_acprs = all(isinstance(acpr_dbc, float) for acpr_dbc in acprs_dbc)
        return replace(
            models[0],
            coefficients=weights @ np.array([model.coefficients for model in models]),
            input_rms=math.prod(model.input_rms**weight for model, weight in corners),
            operating_point=models[0].operating_point | point,
            origin=models[0].origin | {"acpr_dbc": float(np.dot(weights, np.array(acprs_dbc))) if has_acprs else None},
        )

    def describe_range_violation(self, operating_point: Mapping[str, float]) -> str | None:
        """Return why a point is outside the trained range, or None if it is inside."""
        point = self._complete_coordinates(operating_point)
        for name, values in self.axes.items():
            if not values[0] <= point[name] <= values[-1]:
                trained = " to ".join(dict.fromkeys(map(AXIS_UNITS[name].format, (values[0], values[-1]))))
                return f"{name} is {AXIS_UNITS[name].format(point[name])}, but the joint model covers {trained}."
        if self._list_corners(point):
            return None
        return (
            f"The joint model does not cover {format_coordinates(point)}, because a grid point at or next to it was "
            "unreachable or beyond saturation."
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model atomically as a JSON file, which `load_model` reads back exactly. See `Model.save`."""
        save_document(path, self.to_document)

    def to_document(self) -> JointModelDocument:
        """Return the model in the schema of a joint model file."""
        points = [model.to_document() for model in self.models]
        return JointModelDocument(format=JOINT_FORMAT_VERSION, kind=DOCUMENT_KIND, points=points)

    @cached_property
    def _model_by_coordinates(self) -> dict[tuple[float, ...], Model]:
        return {tuple(get_coordinates(model.operating_point).values()): model for model in self.models}

    def _complete_coordinates(self, operating_point: Mapping[str, float]) -> dict[str, float]:
        """Return a value for every axis. One that equals a trained value apart from rounding becomes that value."""
        for name, value in operating_point.items():
            if name not in self.axes or not _is_finite_number(value):
                raise InputError(
                    f"{name} is {value!r}. Specify finite numbers for the joint model's axes: {', '.join(self.axes)}.",
                    code=ModelCode.INVALID_OPERATING_POINT,
                )
        if missing := [name for name, values in self.axes.items() if len(values) > 1 and name not in operating_point]:
            raise InputError(
                "The joint model needs an operating point. Specify "
                f"{' and '.join(f'{name} ({AXIS_OPTIONS[name]})' for name in missing)}.",
                code=ModelCode.INVALID_OPERATING_POINT,
            )
        point = {}
        for name, values in self.axes.items():
            value = operating_point.get(name, values[0])
            point[name] = next(
                (item for item in values if math.isclose(item, value, rel_tol=_COORDINATE_TOLERANCE)), value
            )
        return point

    def _list_corners(self, point: Mapping[str, float]) -> list[tuple[Model, float]]:
        """Return the grid points around `point` with their nonzero weights, or nothing if one was not trained."""
        weights_by_axis = [
            {
                value: weight
                for value, indicator in zip(values, np.eye(len(values)), strict=True)
                if (weight := float(np.interp(point[name], values, indicator))) > 0
            }
            for name, values in self.axes.items()
        ]
        corners = []
        for coordinates in itertools.product(*weights_by_axis):
            if coordinates not in self._model_by_coordinates:
                return []
            weight = math.prod(weights[value] for weights, value in zip(weights_by_axis, coordinates, strict=True))
            corners.append((self._model_by_coordinates[coordinates], weight))
        return corners

    def _compute_distance(self, point: Mapping[str, float], model: Model) -> float:
        """Return the Manhattan distance, with each axis divided by its span."""
        return sum(
            abs(point[name] - model.operating_point[name]) / (values[-1] - values[0])
            for name, values in self.axes.items()
            if len(values) > 1
        )


def get_coordinates(operating_point: Mapping[str, float]) -> dict[str, float]:
    """Return the entries of a model's `operating_point` that are coordinates, in the order of `AXIS_UNITS`."""
    return {name: operating_point[name] for name in AXIS_UNITS if name in operating_point}


def format_coordinates(operating_point: Mapping[str, float]) -> str:
    """Return the coordinates as text, such as "31 dBm, 850 MHz"."""
    return ", ".join(AXIS_UNITS[name].format(value) for name, value in get_coordinates(operating_point).items())


def resolve_model(model: Model | JointModel, operating_point: Mapping[str, float] | None) -> Model:
    """Return a joint model's predistorter at `operating_point`, or an ordinary model itself.

    Raises:
        InputError: As `JointModel.interpolate` does, or if an ordinary model is given an operating point.
    """
    if isinstance(model, JointModel):
        return model.interpolate(operating_point or {})
    if operating_point:
        raise InputError(
            "The model is valid at one operating point only. Omit the operating point, or train with `dpd.joint`.",
            code=ModelCode.INVALID_OPERATING_POINT,
        )
    return model


def _is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
