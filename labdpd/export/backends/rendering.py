"""Rendering of the text templates in `labdpd/export/templates`."""

lazy import jinja2

from labdpd.export.fixed_point import GUARD_BITS
from labdpd.export.result import ExportResult
from labdpd.export.vectors import RAMP_LENGTH


def render_template(name: str, result: ExportResult) -> bytes:
    """Return the template `name`, filled in from `result`, as ASCII."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("labdpd.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    text = environment.get_template(name).render(
        result=result, model=result.fixed_point_model, guard_bits=GUARD_BITS, ramp_length=RAMP_LENGTH
    )
    return text.encode("ascii")
