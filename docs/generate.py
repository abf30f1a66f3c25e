"""Generate the reference pages that are derived from the code: `python -m docs.generate`."""

import importlib
import inspect
import json
import textwrap
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from types import ModuleType

import labdpd
import labdpd_instruments
from labdpd.config.json_schema import build_json_schema
from labdpd.config.key_index import SetupKey, get_setup_keys, list_sweepable_keys
from labdpd.config.sweep_axes import MAX_POINTS

SETUP_INTRODUCTION = f"""\
# Setup file reference

<!-- Generated from labdpd/config/schema by `python -m docs.generate`. Do not edit. -->

A setup is a YAML file that describes the signal, the bench, the amplifier and the measurement. `labdpd init` writes a
commented one. No safety limit, loss, bias value or address has a default. Unknown keys, duplicate keys and wrong units
are errors that give the line and a remedy.

For completion in an editor, start the file with `# yaml-language-server: $schema=PATH/setup.schema.json`, where the
path leads to [the JSON Schema](setup.schema.json).

## Units

Unit symbols are case-insensitive, and the space before them is optional. The decimal separator is a point.

| Quantity | Examples | A number without a unit |
|---|---|---|
| Frequency, sample rate | `850 MHz`, `0.85GHz`, `92.16 MS/s`, `850e6` | is in Hz, and an error below 10000 |
| Power | `31 dBm`, `1.26 W`, `500 mW` | is in dBm |
| Ratio | `40 dB`, `-50 dBc`, `2 %` | is in the unit of the key |
| Voltage | `28 V`, `-2400 mV` | is in V |
| Current | `2 A`, `50mA`, `100 uA` | is an error |
| Time | `5 s`, `0.5 ms`, `500 us` | is an error |

## Inheritance and overrides

```yaml
extends: classj              # a preset, or a file
amplifier:
  output_power: 28 dBm       # the other keys of the section are inherited
limits:
  nmse: null                 # removes the inherited key
```

- A relative path is resolved against the file that contains it.
- `--set KEY=VALUE` applies last, as in `--set amplifier.drain.voltage=26V`. Its paths are relative to the working
  directory.
- Setting `signal.file` discards the inherited NR keys and `sample_rate`. Setting `signal.standard` discards the
  inherited file keys.
- Setting a key removes it from an inherited `sweep`.

## Sweeps

```yaml
sweep:
  amplifier.drain.quiescent_current: [30 mA, 50 mA, 80 mA]
  amplifier.output_power: {{from: 27 dBm, to: 31 dBm, step: 2 dB}}
```

A range includes `to` if a step lands on it, and may descend. The step of a power is in dB. A grid has at most
{MAX_POINTS:,} points, and all are validated before the first is measured.

Wiring, losses, limits and keys that are read once per run cannot be swept. These keys can:

{textwrap.fill(", ".join(f"`{key}`" for key in list_sweepable_keys()), 120)}.
"""

TROUBLESHOOTING_INTRODUCTION = """\
# Troubleshooting

<!-- Generated from the codes.py of each package by `python -m docs.generate`. Do not edit. -->

Every error and notice has a code. Codes are stable across releases and messages are not, so scripts should test the
code. A severity is `info`, `warning` or `error`. Search this page for a code to find its cause and remedy.

| Where | Contents |
|---|---|
| `diagnostics` in results and `--json` output | A list of `{code, severity, message}` |
| `error_code` in results and `--json` output | The code of the error that ended the command |
| `.code` of a labdpd exception | The same code in Python |
| `.issues` of a `SetupError` | One entry per error in the setup, each with `code`, `key` and `location` |
"""

# These sections repeat the keys of `bench.supply`.
_OMITTED_KEY_PREFIXES = ("amplifier.gate.supply.", "amplifier.drain.supply.")


def render_pages() -> dict[str, str]:
    """Return the text of each generated file by its name in docs/."""
    return {
        "setup.md": render_setup_reference(),
        "setup.schema.json": json.dumps(build_json_schema(), indent=1) + "\n",
        "troubleshooting.md": render_troubleshooting_page(),
    }


def render_setup_reference() -> str:
    """Return the Markdown page with one table of keys per setup section."""
    keys = [key for key in get_setup_keys().values() if not key.name.startswith(_OMITTED_KEY_PREFIXES)]
    top_level_keys = [key for key in keys if "." not in key.name]
    blocks = [
        SETUP_INTRODUCTION,
        "## Top-level keys\n",
        _render_key_table((key for key in top_level_keys if not key.is_section), ""),
    ]
    for section in top_level_keys:
        if section.is_section:
            prefix = f"{section.name}."
            blocks.append(f"## `{section.name}`\n\n{section.description}\n")
            blocks.append(_render_key_table((key for key in keys if key.name.startswith(prefix)), prefix))
    return "\n".join(blocks)


def render_troubleshooting_page() -> str:
    """Return the Markdown page with one table of diagnostic codes per package."""
    blocks = [TROUBLESHOOTING_INTRODUCTION]
    for enumeration in find_code_enumerations():
        title = inspect.cleandoc(enumeration.__doc__ or enumeration.__name__).splitlines()[0].removesuffix(".")
        package_name = enumeration.__module__.rpartition(".")[0]
        rows = [(f"`{code.value}`", code.description) for code in enumeration]
        blocks += [f"## {title} (`{package_name}`)\n", _render_table(("Code", "Cause and remedy"), rows)]
    return "\n".join(blocks)


def find_code_enumerations() -> list[type[StrEnum]]:
    """Return the enumerations in every codes.py of labdpd and labdpd_instruments, with the general codes first."""
    modules = [module for package in (labdpd, labdpd_instruments) for module in _import_code_modules(package)]
    modules.sort(key=lambda module: module.__name__ != "labdpd.core.codes")
    return [
        member
        for module in modules
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, StrEnum) and member.__module__ == module.__name__ and len(member) > 0
    ]


def _import_code_modules(package: ModuleType) -> Iterator[ModuleType]:
    root = Path(inspect.getfile(package)).parent
    for path in sorted(root.rglob("codes.py")):
        yield importlib.import_module(".".join([package.__name__, *path.relative_to(root).with_suffix("").parts]))


def _render_key_table(keys: Iterable[SetupKey], section_prefix: str) -> str:
    rows = [
        (f"`{key.name.removeprefix(section_prefix)}`", key.format_valid_values(), _format_default(key), key.description)
        for key in keys
    ]
    return _render_table(("Key", "Value", "Default", "Description"), rows)


def _format_default(key: SetupKey) -> str:
    if key.is_required:
        return "required"
    if key.is_section or key.default in (None, (), {}):
        return ""
    if key.unit and isinstance(key.default, float):
        return f"`{key.unit.format(key.default)}`"
    yaml_text = json.dumps(key.default).replace('"', "")
    return f"`{yaml_text}`"


def _render_table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines) + "\n"


def write_pages() -> None:
    """Write every generated file to the directory of this script."""
    for name, text in render_pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    write_pages()
