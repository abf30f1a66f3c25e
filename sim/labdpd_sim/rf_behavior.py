"""The properties of the simulated generator and analyzer that differ between units, or that manuals leave open."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class GeneratorBehavior(BaseModel):
    """The stored data and the firmware variant of the generator."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    user_correction_db: float = Field(default=6.0, description="The level that `CORR:STAT ON` adds to the output.")
    alc_auto_holds: bool = Field(
        default=False, description="Whether `POW:ALC AUTO` selects sample-and-hold during I/Q modulation."
    )
    limit_acts_on_peak: bool = Field(
        default=False, description="Whether `POW:LIM` caps the peak, and queues error -221 when it does."
    )
    level_tag_reply: Literal["value", "empty", "error"] = Field(
        default="value", description="The response to `TAG? 'LEVEL OFFS'`."
    )
    waveform_directory: str = Field(
        default="", description="The directory in which `WAV:SEL` finds a bare file name. Empty for `MMEM:CDIR`."
    )
    has_table_leveling: bool = Field(
        default=True, description="Whether an SMW200A or SMBV100B accepts `POW:ALC OFFT` and `POW:ALC:SLEV`."
    )
    is_protection_tripped: bool = Field(
        default=False, description="Whether the reverse power protection of an SMW200A or SMBV100B starts tripped."
    )
    has_user_limit: bool = Field(default=True, description="Whether an MXG or EXG accepts `POW:USER:MAX`.")
    has_search_protection: bool = Field(default=True, description="Whether an MXG or EXG accepts `POW:PROT`.")
    search_includes_scaling: bool = Field(
        default=True, description="Whether the RMS reference of a power search includes the runtime scaling."
    )
    searches_at_rf_on: bool = Field(
        default=True, description="Whether switching RF on starts an automatic power search."
    )


class AnalyzerBehavior(BaseModel):
    """The stored data, the alignment and the firmware variant of the analyzer."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    amplitude_correction_db: float = Field(
        default=-3.0, description="The level that a user correction adds to all results."
    )
    alignment_interval: int | None = Field(
        default=None,
        ge=1,
        description="The number of captures with automatic alignment off after which the alignment expires.",
    )
    attenuation_step_db: float = Field(default=1.0, gt=0, description="The step of an R&S analyzer's attenuator.")
    yig_min_frequency_hz: float = Field(
        default=7.5e9, description="The center frequency above which an R&S analyzer's YIG filter is in the path."
    )
    is_big_endian: bool = Field(default=False, description="Whether an R&S analyzer sends big-endian values.")
    long_header_min_bytes: int = Field(
        default=2**23, description="The block length from which an R&S analyzer sends the header `#(<length>)`."
    )
