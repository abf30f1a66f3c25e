"""The members of the NGP800 series that differ from the NGP804 in their channels."""

from labdpd_sim.devices.rohde_schwarz.supplies import NGP
from labdpd_sim.physics.supply_output import Rating

_RATING_32_V = NGP.ratings[0]
_RATING_64_V = Rating(64.05, 10.01)
_TWO_CHANNEL_NAMES = tuple(name for name in NGP.channel_names if name.endswith(("1", "2")))


class NGP802(NGP):
    """Two 32 V channels."""

    identity = NGP.identity.replace("NGP804", "NGP802")
    ratings = (_RATING_32_V,) * 2  # type: ignore[assignment]  # mypy infers a fixed length from the base class
    channel_names = _TWO_CHANNEL_NAMES


class NGP814(NGP):
    """Two 32 V channels and two 64 V channels."""

    identity = NGP.identity.replace("NGP804", "NGP814")
    ratings = (_RATING_32_V, _RATING_32_V, _RATING_64_V, _RATING_64_V)


class NGP822(NGP802):
    """Two 64 V channels."""

    identity = NGP.identity.replace("NGP804", "NGP822")
    ratings = (_RATING_64_V,) * 2


class NGP824(NGP):
    """Four 64 V channels."""

    identity = NGP.identity.replace("NGP804", "NGP824")
    ratings = (_RATING_64_V,) * 4
