"""Stored runs, and readers for the files of a report."""

from collections import defaultdict
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from labdpd import load_run
from labdpd.results.records import PointRecord

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "compatibility" / "format_1"
MARKUP_TEXT = "<script>alert('$x^$')</script> & \u653e\u5927\u5668"


class ParsedPage(HTMLParser):
    """The text of an HTML file by its innermost tag, and the values of all attributes by name."""

    def __init__(self, path):
        super().__init__()
        self.tags = set()
        self.texts = defaultdict(list)
        self.attributes = defaultdict(list)
        self._current_tag = None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._current_tag = tag
        for name, value in attrs:
            self.attributes[name].append(value)

    def handle_endtag(self, tag):
        self._current_tag = None

    def handle_data(self, data):
        self.texts[self._current_tag].append(data)


def load_stored_run(name):
    return load_run(FIXTURE_DIRECTORY / name)


def replace_manifest(run, **changes):
    return replace(run, manifest=run.manifest.model_copy(update=changes))


def replace_setup(run, **changes):
    return replace_manifest(run, setup=run.manifest.setup | changes)


def replace_rows(run, rows):
    """Return `run` with one point that has `rows`."""
    return replace(run, points=[PointRecord(index=0, label="", bias=None, rows=rows)])


def list_svg_texts(svg):
    return ["".join(element.itertext()) for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def list_plot_names(directory):
    return {path.stem for path in directory.glob("*.svg")}


def get_labeled_lines(axes):
    return {line.get_label(): line for line in axes.lines if not line.get_label().startswith("_")}
