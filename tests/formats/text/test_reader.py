import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labdpd.formats.codes import FormatCode
from labdpd.formats.reader import open_recording
from tests.formats.support import raises_code

SAMPLES = np.round(np.random.default_rng(0).standard_normal(60).view(complex), 6)
COLUMN_TEMPLATES = [
    {"I": "{i}", "Q": "{q}"},
    {"q": "{q}", "i": "{i}"},
    {"Real": "{i:.16e}", "Imag": "{q:.16e}"},
    {"index": "{n}", "I": "{i}", "Q": "{q}"},
    {"time": "{t:.7f}", "re": "{i}", "im": "{q}"},
    {"label": "ok", "I": "{i}", "Q": "{q}"},
    {"x": "{i}{q:+}i"},
]


def format_rows(template, samples=SAMPLES):
    return "".join(template.format(n=n, t=n / 1e6, i=x.real, q=x.imag) + "\n" for n, x in enumerate(samples))


IQ_ROWS = format_rows("{i},{q}")


@pytest.fixture
def open_csv(tmp_path):
    def open_content(text, encoding="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return open_recording(tmp_path / "a.csv", **options)

    return open_content


@st.composite
def generate_dialects(draw):
    """Return samples, and their text in a random dialect."""
    components = st.floats(-1e6, 1e6)
    samples = draw(st.lists(st.builds(complex, components, components), min_size=2, max_size=12))
    samples[0] = 0.125 - 0.0625j  # shows that the separator marks decimals, not thousands
    delimiter = draw(st.sampled_from([",", ";", "\t", " ", ", ", "|"]))
    columns = draw(st.sampled_from(COLUMN_TEMPLATES))
    quote = draw(st.sampled_from(["", '"']))
    body = format_rows(delimiter.join(quote + template + quote for template in columns.values()), samples)
    if delimiter in (";", "\t") and draw(st.booleans()):
        body = body.replace(".", ",")
    lines = body.splitlines()
    lines.insert(draw(st.integers(1, len(lines))), draw(st.sampled_from(["", "# comment", delimiter.strip()])))
    byte_order_mark = draw(st.sampled_from(["", "\ufeff"]))
    title = draw(st.sampled_from(["", "Capture of 3 March\n", "# gain 51, Idq 50\n\n"]))
    ending = draw(st.sampled_from(["", "\n", "\n\n"]))
    text = byte_order_mark + title + "\n".join([delimiter.join(columns), *lines]) + ending
    return samples, text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(dialect=generate_dialects())
def test_read_text_accepts_csv_dialects(tmp_path_factory, dialect):
    samples, text = dialect
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(text.encode())
    assert open_recording(path).read_samples().tolist() == samples


VALID_TABLES = {
    "unnamed": IQ_ROWS,
    "unnamed_with_index": format_rows("{n}\t{i}\t{q}"),
    "python_complex": format_rows("({i}{q:+}j)"),
    "printf_complex": format_rows("{i}+{q}i"),
    "matlab_display": format_rows("  {i} + {q}i").replace("+ -", "- "),
    "pandas": ",0,1\n" + format_rows("{n},{i},{q}"),
    "commented_names": "# Q I\n" + format_rows("{q} {i}"),
    "comment_title": "# capture 3\n" + IQ_ROWS,
    "unit_row": "I,Q\n[V],[V]\n" + IQ_ROWS,
    "title_with_iq_names": "I and Q samples\nCapture of 3 March\nI,Q\n" + IQ_ROWS,
    "commented_out_row": "label,I,Q\n" + format_rows("a,{i},{q}") + "#a,1,2\n",
    "unicode_minus": "I,Q\n" + IQ_ROWS.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("name", VALID_TABLES)
def test_read_text_accepts_table_layouts(name, open_csv):
    np.testing.assert_array_equal(open_csv(VALID_TABLES[name]).read_samples(), SAMPLES)


def test_read_text_accepts_title_in_legacy_encoding(open_csv):
    np.testing.assert_array_equal(open_csv("25 °C\nI,Q\nµV,µV\n" + IQ_ROWS, "cp1252").read_samples(), SAMPLES)


@pytest.mark.parametrize("selector", ["out", "3,4", "I_out, q out"])
def test_read_text_selects_columns(selector, open_csv):
    recording = open_csv("I_in,Q_in,I_out,Q_out\n" + format_rows("{q},{i},{i},{q}"), variable=selector)
    np.testing.assert_array_equal(recording.read_samples(), SAMPLES)


def test_read_text_parses_89600_metadata(open_csv):
    recording = open_csv("InputZoom,TRUE\nInputCenter,850000000\nXStart,0\nXDelta,1.0850694E-08\nY\n" + IQ_ROWS)
    assert (recording.sample_rate_hz, recording.carrier_hz, recording.unit) == (92.16e6, 850e6, "V")
    np.testing.assert_array_equal(recording.read_samples(), SAMPLES)


@pytest.mark.parametrize(
    ("text", "expected_rate_hz"),
    [
        ("# Sample rate: 92.16 MHz\nI,Q\n" + IQ_ROWS, 92.16e6),
        ("fs (MHz);30,72\nI,Q\n" + IQ_ROWS, 30.72e6),
        ("fs = 100\nI,Q\n" + IQ_ROWS, None),
        ("fs (kHz);122,880\nI,Q\n" + IQ_ROWS, None),
        ("Time (s),I,Q\n" + format_rows("{t},{i},{q}"), 1e6),
        ("n,t_ns,I,Q\n" + format_rows("{n},{n}0,{i},{q}"), 100e6),
        ("Time,I,Q\n" + format_rows("{t},{i},{q}"), None),
    ],
    ids=range(7),
)
def test_read_text_uses_only_unambiguous_rate(text, expected_rate_hz, open_csv):
    assert open_csv(text).sample_rate_hz == expected_rate_hz


def test_read_text_uses_rounded_times_only_to_check_rate(open_csv):
    text = "Time (us),I,Q\n" + "".join(f"{n / 92.16:.4f},0.5,0.25\n" for n in range(30))
    assert open_csv(text).sample_rate_hz is None
    assert open_csv(text, sample_rate_hz=92.16e6).sample_rate_hz == 92.16e6
    with raises_code(FormatCode.FILE_SAMPLE_RATE_MISMATCH):
        open_csv(text, sample_rate_hz=100e6)


@pytest.mark.parametrize(
    ("last_row", "code"),
    [
        ("0.5", FormatCode.INVALID_TEXT_ROW),
        ("0.5,0.5,7", FormatCode.INVALID_TEXT_ROW),
        (",0.5", FormatCode.INVALID_TEXT_ROW),
        ("#N/A,0.5", FormatCode.INVALID_TEXT_ROW),
        ("0.5,nan", FormatCode.NON_FINITE_VALUE),
        ("0.5,(0.25)", FormatCode.AMBIGUOUS_NUMBER_FORMAT),
        ("0.5,0.25-", FormatCode.AMBIGUOUS_NUMBER_FORMAT),
        ('0.5,"1,921.27"', FormatCode.AMBIGUOUS_NUMBER_FORMAT),
        ('0.5,"1\xa0921,27"', FormatCode.AMBIGUOUS_NUMBER_FORMAT),
        ('0.5,"0,25"', FormatCode.AMBIGUOUS_NUMBER_FORMAT),
        ("0.5,1+2i", FormatCode.INVALID_TEXT_ROW),
    ],
)
def test_read_text_reports_line_number_of_invalid_row(last_row, code, open_csv, monkeypatch):
    monkeypatch.setattr("labdpd.formats.text.tokenizer._CHUNK_LENGTH", 100)
    with raises_code(code, "a.csv", " 32"):
        open_csv("I,Q\n" + IQ_ROWS + last_row + "\n").read_samples()


INVALID_TABLES = {
    "index_gap": ("n,I,Q\n" + format_rows("{n},{i},{q}") + "31,0.1,0.2\n", FormatCode.TEXT_ROWS_MISSING),
    "time_reversal": ("t,I,Q\n" + format_rows("{t},{i},{q}") * 2, FormatCode.TEXT_ROWS_MISSING),
    "four_unnamed_columns": (format_rows("{i},{q},{q},{i}"), FormatCode.SELECTOR_REQUIRED),
    "other_names": ("a,b\n" + IQ_ROWS, FormatCode.SELECTOR_REQUIRED),
    "two_pairs": ("I_in,Q_in,I_out,Q_out\n" + format_rows("{i},{q},{q},{i}"), FormatCode.SELECTOR_REQUIRED),
    "duplicate_names": ("I,Q,I,Q\n" + format_rows("{i},{q},{q},{i}"), FormatCode.DUPLICATE_IQ_NAME),
    "polar": ("Magnitude,Phase\n" + IQ_ROWS, FormatCode.UNSUPPORTED_FILE_CONTENT),
    "single_line": ("1+2i,3+4i,5+6i\n", FormatCode.UNSUPPORTED_FILE_CONTENT),
    "long_line": ("0.5," * 20000, FormatCode.UNSUPPORTED_FILE_CONTENT),
    "thousands": ("I;Q\n1,234;12\n5;2,100\n", FormatCode.AMBIGUOUS_NUMBER_FORMAT),
    "one_column": (format_rows("{i}"), FormatCode.NO_IQ_DATA),
    "one_column_with_index": (format_rows("{n},{i}"), FormatCode.NO_IQ_DATA),
    "one_column_with_decimal_comma": (format_rows("{i}").replace(".", ","), FormatCode.NO_IQ_DATA),
    "names_only": ("I,Q\n", FormatCode.NO_IQ_DATA),
    "pandas_names_only": (",0,1\n", FormatCode.EMPTY_FILE),
    "pandas_names_or_sample": ("0,1\n" + IQ_ROWS, FormatCode.AMBIGUOUS_TEXT_HEADER),
    "sample_above_names": ("0.5,0.5\nI,Q\n" + IQ_ROWS, FormatCode.AMBIGUOUS_TEXT_HEADER),
    "invalid_first_row": ("0.5,#N/A\n" + IQ_ROWS, FormatCode.AMBIGUOUS_TEXT_HEADER),
    "invalid_first_row_below_names": ("I,Q\nn/a,n/a\n" + IQ_ROWS, FormatCode.INVALID_TEXT_ROW),
}


@pytest.mark.parametrize("name", INVALID_TABLES)
def test_read_text_rejects_ambiguous_table(name, open_csv):
    text, code = INVALID_TABLES[name]
    with raises_code(code):
        open_csv(text).read_samples()


@pytest.mark.parametrize("missing_row", range(8, 16))
def test_read_text_detects_index_gap_at_chunk_boundary(missing_row, open_csv, monkeypatch):
    monkeypatch.setattr("labdpd.formats.text.tokenizer._CHUNK_LENGTH", 100)
    rows = format_rows("{n},{i},{q}").splitlines(keepends=True)
    del rows[missing_row]
    with raises_code(FormatCode.TEXT_ROWS_MISSING):
        open_csv("n,I,Q\n" + "".join(rows)).read_samples()


def test_open_text_rejects_oversized_file_before_parsing(open_csv, monkeypatch):
    monkeypatch.setattr("labdpd.formats.text.reader._MAX_LINES", 10)
    with raises_code(FormatCode.RECORDING_TOO_LARGE):
        open_csv(IQ_ROWS)
