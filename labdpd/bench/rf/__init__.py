"""The RF path: drive limiting, power leveling and acquisition."""
