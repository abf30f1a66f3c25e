"""The settings that a previous user left on a supply, and the behaviors that differ between units of one model."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

# Arbitrary: most states combine several settings, and few have a latched trip, which ends a run at once.
_SETTING_PROBABILITY = 0.5
_TRIP_PROBABILITY = 0.05
_MAX_CHANNEL_COUNT = 4


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ChannelState(_StrictModel):
    """The initial settings of one channel. Its output is off. A model ignores the settings that it lacks."""

    voltage_ratio: float = Field(default=0.0, ge=0, le=1, description="The setpoint, relative to the rating.")
    current_ratio: float = Field(default=1.0, ge=0, le=1, description="The current limit, relative to the rating.")
    protection_ratio: float | None = Field(
        default=None, ge=0, le=1, description="Arms every protection at this fraction of its highest level."
    )
    is_tripped: bool = Field(default=False, description="Whether an overvoltage trip is latched.")
    is_preselected: bool = Field(default=False, description="Whether the master switch would turn the output on.")
    fuse_links: frozenset[int] = Field(default=frozenset(), description="The channels that its fuse also trips.")
    turn_on_delay_s: float = Field(default=0.0, ge=0)
    ramp_duration_s: float = Field(default=0.0, ge=0)


class SupplyState(_StrictModel):
    """The initial settings of a supply. A model ignores the settings and the channels that it lacks."""

    channels: dict[int, ChannelState] = Field(default={}, description="The settings by channel number, from 1.")
    selected_channel: int = Field(default=1, ge=1)
    is_tracking: bool = Field(default=False, description="Whether one voltage setpoint also sets another.")
    is_paired: bool = Field(default=False, description="Whether two outputs operate as one.")
    has_coupled_outputs: bool = Field(default=False, description="Whether one output switch operates all outputs.")
    has_coupled_protection: bool = Field(default=False, description="Whether one trip disables all outputs.")
    is_high_range: bool = False
    watchdog_timeout_s: float | None = Field(default=None, gt=0, description="Enables the I/O watchdog, in wall time.")
    bipolar_channels: frozenset[int] = Field(default=frozenset(), description="The N6705's four-quadrant modules.")
    min_message_interval_s: float = Field(
        default=0.0, ge=0, description="A message that follows another sooner, in wall time, is lost."
    )
    unsupported_headers: tuple[str, ...] = Field(
        default=(), description="Headers that this unit rejects with error -113, as sent, such as `OUTP:GEN?`."
    )


def generate_supply_state(seed: int) -> SupplyState:
    """Return random settings that a previous user could have left on any model."""
    rng = np.random.default_rng(seed)
    channel_numbers = range(1, _MAX_CHANNEL_COUNT + 1)

    def draw_flag(probability: float = _SETTING_PROBABILITY) -> bool:
        return rng.random() < probability

    def draw_channel_state() -> ChannelState:
        return ChannelState(
            voltage_ratio=rng.random(),
            current_ratio=rng.random() ** 4,
            protection_ratio=rng.random() ** 4 if draw_flag() else None,
            is_tripped=draw_flag(_TRIP_PROBABILITY),
            is_preselected=draw_flag(),
            fuse_links=frozenset(number for number in channel_numbers if draw_flag()),
            turn_on_delay_s=rng.uniform(0, 10) if draw_flag() else 0.0,
            ramp_duration_s=rng.uniform(0, 10) if draw_flag() else 0.0,
        )

    return SupplyState(
        channels={number: draw_channel_state() for number in channel_numbers},
        selected_channel=int(rng.choice(channel_numbers)),
        is_tracking=draw_flag(),
        is_paired=draw_flag(),
        has_coupled_outputs=draw_flag(),
        has_coupled_protection=draw_flag(),
        is_high_range=draw_flag(),
        watchdog_timeout_s=rng.uniform(30, 60) if draw_flag() else None,
    )
