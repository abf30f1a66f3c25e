"""The `limits` and `measurement` sections."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from labdpd.config.base import NORMALIZE_CHOICE, ConfigModel, Dbc, Decibels, Hertz, Percent
from labdpd.config.codes import ConfigCode
from labdpd.core.errors import InputError


class LimitSettings(ConfigModel):
    """Pass/fail limits for each predistorted result row. A violation sets the exit status to 1."""

    acpr_dbc: Dbc | None = Field(
        default=None,
        alias="acpr",
        description="The maximum ACPR of either first adjacent channel, and of any position in a gap between carriers. "
        "It is negative.",
    )
    evm_percent: Percent | None = Field(
        default=None, alias="evm", gt=0, description="The maximum RMS EVM of any carrier."
    )
    nmse_db: Decibels | None = Field(default=None, alias="nmse", description="The maximum NMSE. It is negative.")
    acpr2_dbc: Dbc | None = Field(
        default=None, alias="acpr2", description="The maximum ACPR of either second adjacent channel. It is negative."
    )
    preset: Annotated[Literal["nr-wide-area-a", "nr-wide-area-b", "wifi-ax"], NORMALIZE_CHOICE] | None = Field(
        default=None,
        description="A standard's [emission and EVM limits](emissions.md#presets). The other keys override it.",
    )

    @field_validator("acpr_dbc", "acpr2_dbc", "nmse_db")
    @classmethod
    def _validate_sign(cls, limit_db: float | None) -> float | None:
        if limit_db is not None and limit_db >= 0:
            raise InputError(
                f"every amplifier meets a limit of {limit_db:+g} dB. Give the limit as a negative number.",
                code=ConfigCode.VALUE_OUT_OF_RANGE,
            )
        return limit_db


class MeasurementSettings(ConfigModel):
    """Repeated captures, their frequency span, and drift detection during a sweep."""

    sweepable_keys = ("repeats",)

    repeats: int = Field(
        default=3, ge=1, le=100, description="The number of captures per result row, from which `spread` is computed."
    )
    span_hz: Hertz | None = Field(
        default=None,
        alias="span",
        ge=0,
        description="The width of each row's spectrum, for which the analyzer is retuned. By default, it reaches the "
        "second adjacent channels, the fifth-order products of the carriers, and the products just outside the "
        "generator's bandwidth. With 0 Hz, one capture sets it.",
    )
    reference_every: int = Field(
        default=10,
        ge=0,
        description="The number of points between drift checks, which measure the first point again. One more check "
        "follows the last point. 0 disables them.",
    )
    max_gain_drift_db: Decibels = Field(
        default=0.1, alias="max_gain_drift", gt=0, description="The gain change above which a check reports drift."
    )
    max_acpr_drift_db: Decibels = Field(
        default=1.0, alias="max_acpr_drift", gt=0, description="The ACPR change above which a check reports drift."
    )
