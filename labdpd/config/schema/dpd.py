"""The `dpd` and `tracking` sections."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypedDict

from pydantic import Field, model_validator

from labdpd.config.base import NORMALIZE_CHOICE, ConfigModel, Decibels, ScalarOrList, Seconds
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import build_key_error
lazy from labdpd.models.terms import Term, gmp

Selection = Literal["domp", "hc", "ls", "none"]
# The arguments of `gmp`: Ka, La, Kb, Lb, Mb, Kc, Lc, Mc.
GmpSizes = Annotated[tuple[Annotated[int, Field(ge=0, le=64)], ...], Field(min_length=8, max_length=8)]


class FitArguments(TypedDict):
    """The keyword arguments that a setup passes to `fit` and `linearize`."""

    terms: list[Term] | Literal["gmp"] | None
    stop: Literal["bic", "aic"] | float | None
    max_coefficients: int | None
    refine: bool
    estimator: str


class DpdSettings(ConfigModel):
    """The identification of the predistorter."""

    sweepable_keys = ("iterations", "max_coefficients", "samples", "stop")

    selection: Annotated[tuple[Annotated[Selection, NORMALIZE_CHOICE], ...], ScalarOrList()] = Field(
        default=("domp",),
        min_length=1,
        description="The term selection algorithm: doubly orthogonal matching pursuit (`domp`), hill climbing (`hc`), "
        "or least squares on all terms (`ls`). A list compares several. `none` measures the amplifier without DPD.",
    )
    learning: Annotated[Literal["ila", "ila-plain", "ilc"], NORMALIZE_CHOICE] = Field(
        default="ila",
        description="The learning rule. `ila` is indirect learning with a noise-free model input, and `ila-plain` is "
        "conventional indirect learning. `ilc` (iterative learning control) learns one drive waveform and no model, "
        "to estimate the best achievable linearization.",
    )
    iterations: int = Field(default=5, ge=1, le=100, description="The maximum number of predistorter updates.")
    max_coefficients: int | None = Field(default=None, ge=1, description="The maximum number of complex coefficients.")
    samples: int | None = Field(
        default=None, ge=256, description="The length in samples of the training segment around the highest peak."
    )
    terms: Annotated[Literal["auto", "gmp"], NORMALIZE_CHOICE] | GmpSizes = Field(
        default="auto",
        description="The candidate terms: expanded from the data (`auto`), causal generalized memory polynomial terms "
        "only (`gmp`), or the GMP with the sizes `[Ka, La, Kb, Lb, Mb, Kc, Lc, Mc]`.",
    )
    stop: Annotated[Literal["bic", "aic", "none"], NORMALIZE_CHOICE] | Annotated[Decibels, Field(ge=0)] = Field(
        default="bic",
        description="The stopping criterion of the selection, or the minimum NMSE reduction per added coefficient.",
    )
    refine: bool = Field(
        default=True, description="Whether to apply term exchange, pruning and frequency weighting in the fit."
    )
    estimator: Annotated[str, NORMALIZE_CHOICE] = Field(
        default="ls",
        description="The coefficient estimator: least squares (`ls`), or an adaptive rule such as `nlms` or `rls`.",
    )
    warm_start: bool = Field(
        default=True, description="Whether each sweep point starts from the model of the nearest completed point."
    )
    frozen: Annotated[bool | Path, Field(union_mode="left_to_right")] = Field(
        default=False,
        description="Disables retraining. `true` reuses the model of the first point, and a file supplies a model.",
    )
    joint: bool = Field(
        default=False,
        description="Whether to fit [one predistorter for all points](joint.md) of the sweep, and measure it at each.",
    )

    @property
    def row_names(self) -> tuple[str, ...]:
        """The `selection` value of each predistorted result row of an operating point."""
        if isinstance(self.frozen, Path):
            return ("frozen",)
        names = tuple(name for name in dict.fromkeys(self.selection) if name != "none")
        return ("ilc",) if names and self.learning == "ilc" else names

    def get_fit_arguments(self) -> FitArguments:
        """Return these settings as keyword arguments of `fit` and `linearize`."""
        terms: list[Term] | Literal["gmp"] | None = None
        if isinstance(self.terms, tuple):
            terms = gmp(*self.terms)
        elif self.terms == "gmp":
            terms = "gmp"
        return FitArguments(
            terms=terms,
            stop=None if self.stop == "none" else self.stop,
            max_coefficients=self.max_coefficients,
            refine=self.refine,
            estimator=self.estimator,
        )

    @model_validator(mode="after")
    def _validate_frozen(self) -> Self:
        if self.learning == "ilc" and self.frozen:
            message = "`learning: ilc` produces no model to freeze. Remove `frozen`, or use `learning: ila`."
            raise build_key_error("frozen", message, ConfigCode.CONFLICTING_KEYS)
        return self

    @model_validator(mode="after")
    def _validate_joint(self) -> Self:
        requirements = {
            "`frozen: false`": not self.frozen,
            "`learning: ila`": self.learning == "ila",
            "`estimator: ls`": self.estimator == "ls",
            "exactly one `selection`, such as `domp`": len(self.row_names) == 1,
        }
        if self.joint and (unmet := [text for text, is_met in requirements.items() if not is_met]):
            message = f"needs {' and '.join(unmet)}. Set that, or remove `joint`."
            raise build_key_error("joint", message, ConfigCode.CONFLICTING_KEYS)
        return self


class TrackingSettings(ConfigModel):
    """Adaptation to a drifting amplifier. Only `labdpd track` reads this section."""

    steps: int = Field(default=20, ge=1, le=10_000, description="The number of capture and update steps per rule.")
    rules: Annotated[tuple[Annotated[str, NORMALIZE_CHOICE], ...], ScalarOrList()] = Field(
        default=("nlms", "rls"), min_length=1, description="The estimators to compare with frozen coefficients."
    )
    interval_s: Seconds = Field(
        default=0.0, alias="interval", ge=0, le=3600, description="The delay before each step, with RF on."
    )
