"""The `optimize` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from labdpd.config.base import ConfigModel, normalize_choice

Objective = Literal["drain_efficiency", "output_power", "pae"]


def _normalize_objective(value: object) -> object:
    """Convert spellings such as "PAE" and "output-power" to "pae" and "output_power"."""
    normalized = normalize_choice(value)
    return normalized.replace("-", "_") if isinstance(normalized, str) else value


class OptimizeSettings(ConfigModel):
    """The [search for the best operating point](optimization.md). Only `labdpd optimize` runs it."""

    objective: Annotated[Objective, BeforeValidator(_normalize_objective)] = Field(
        default="drain_efficiency", description="The figure to maximize within `limits`, after predistortion."
    )
    variables: dict[str, object] = Field(
        default={}, description="Sweepable dotted keys, each with its bounds `{min, max}`. At least one is required."
    )
    max_points: int = Field(
        default=30,
        ge=3,
        le=200,
        description="The maximum number of operating points, including those that confirm the optimum.",
    )
