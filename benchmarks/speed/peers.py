"""The time of labdpd's algorithms, each against a baseline that is timed in the same run."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from padasip.filters import FilterNLMS, FilterRLS
from scipy.linalg.blas import zherk
from sklearn.linear_model import orthogonal_mp

import labdpd
from benchmarks.markdown_table import print_header, print_row
from benchmarks.timing import format_duration, measure_time_s, run_cli
from labdpd.adaptive import adapt
from labdpd.models.basis import build_regressor_matrix
from tests.support.amplifiers import generate_class_j_pair
from tests.support.memory import measure_peak_memory_mb
from tests.support.oracles import build_gmp_matrix, run_published_domp

# The problem size of Becerra et al., 2020: DOMP selects 137 of 206 terms on 5500 samples.
PAPER_TERMS = labdpd.gmp(5, 7, 3, 2, 2, 4, 4, 7)
PAPER_SAMPLE_COUNT = 5500
PAPER_COEFFICIENT_COUNT = 137

SHORT_TASK_RUN_COUNT = 30  # for tasks of under 0.1 s, whose minimum needs more runs to be repeatable
GRAM_BLOCK_LENGTH = 4000  # rows; a block of 2400 complex columns then takes 154 MB


def print_comparison(task: str, labdpd_time_s: float, baseline: str, baseline_time_s: float) -> None:
    """Print both times and the speedup, which is `baseline_time_s / labdpd_time_s`."""
    speedup = baseline_time_s / labdpd_time_s
    print_row(task, format_duration(labdpd_time_s), baseline, format_duration(baseline_time_s), f"{speedup:.3g}")


def benchmark_term_selection() -> None:
    """Time DOMP and hill climbing on a post-inverse fit. Only labdpd's time includes building the regressors."""
    x, y = generate_class_j_pair(PAPER_SAMPLE_COUNT)
    matrix = build_gmp_matrix(y / np.abs(y).max(), PAPER_TERMS)

    # scikit-learn accepts only real data with unit-norm columns. One complex coefficient is two real ones.
    real_matrix = np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])
    real_matrix = np.asfortranarray(real_matrix / np.linalg.norm(real_matrix, axis=0))
    real_target = np.append(x.real, x.imag)

    domp_time_s = measure_time_s(
        lambda: labdpd.fit(y, x, terms=PAPER_TERMS, stop=None, max_coefficients=PAPER_COEFFICIENT_COUNT, refine=False),
        SHORT_TASK_RUN_COUNT,
    )
    omp_time_s = measure_time_s(
        lambda: orthogonal_mp(real_matrix, real_target, n_nonzero_coefs=2 * PAPER_COEFFICIENT_COUNT, precompute=True),
        SHORT_TASK_RUN_COUNT,
    )
    published_time_s = measure_time_s(lambda: run_published_domp(matrix, x, PAPER_COEFFICIENT_COUNT))
    task = f"DOMP: {PAPER_COEFFICIENT_COUNT} of {len(PAPER_TERMS)} terms, {len(x)} samples"
    print_comparison(task, domp_time_s, "scikit-learn's `orthogonal_mp`", omp_time_s)
    print_comparison(task, domp_time_s, "DOMP as published, in NumPy", published_time_s)

    print_comparison(
        f"Hill climbing: {len(x)} samples",
        measure_time_s(lambda: labdpd.fit(y, x, selection="hc", refine=False)),
        f"One `lstsq` with {len(PAPER_TERMS)} terms",
        measure_time_s(lambda: np.linalg.lstsq(matrix, x)),
    )


def benchmark_candidate_scaling() -> None:
    """Time a whole fit with many candidates against only the Gram matrix X^H X, computed directly."""
    x, y = generate_class_j_pair(100_000)
    terms = labdpd.gmp(7, 29, 3, 29, 12, 3, 29, 12)

    def compute_gram_matrix() -> None:
        gram_matrix = np.zeros((len(terms), len(terms)), complex, order="F")
        for start in range(0, len(x), GRAM_BLOCK_LENGTH):
            block = build_regressor_matrix(x[start : start + GRAM_BLOCK_LENGTH], terms)
            gram_matrix = zherk(alpha=1, a=block, beta=1, c=gram_matrix, trans=2, overwrite_c=True)

    print_comparison(
        f"`fit`: {len(terms)} candidates, {len(x):,} samples",
        measure_time_s(lambda: labdpd.fit(x, y, terms=terms, max_coefficients=100, refine=False)),
        "The Gram matrix by blockwise `zherk`",
        measure_time_s(compute_gram_matrix, run_count=1),
    )


def benchmark_sample_scaling() -> None:
    """Time a fit to a long capture against a fit to a tenth of it, and measure its peak memory."""
    x, y = generate_class_j_pair(921_600)
    terms = labdpd.gmp(5, 21, 3, 21, 4, 3, 21, 4)
    short_length = len(x) // 10
    fit_long = partial(labdpd.fit, x, y, terms=terms, refine=False)
    fit_short = partial(labdpd.fit, x[:short_length], y[:short_length], terms=terms, refine=False)
    print_comparison(
        f"`fit`: {len(terms)} candidates, {len(x):,} samples, in {measure_peak_memory_mb(fit_long):.0f} MB",
        measure_time_s(fit_long),
        f"The same on {short_length:,} samples",
        measure_time_s(fit_short),
    )


def benchmark_model_evaluation() -> None:
    """Time a model on a long signal against a direct sum of its terms, and measure its memory beyond the output."""
    x, y = generate_class_j_pair(46_080)
    model = labdpd.fit(x, y, terms=PAPER_TERMS, stop=None, max_coefficients=68, refine=False)
    long_signal = np.resize(x, 10_000_000)

    def sum_terms() -> None:
        normalized = long_signal / model.input_scale
        envelope = np.abs(normalized)
        output = np.zeros_like(long_signal)
        for term, coefficient in zip(model.terms, model.coefficients, strict=True):
            delayed_envelope = np.roll(envelope, term.delay + term.lag)
            output += coefficient * np.roll(normalized, term.delay) * delayed_envelope**term.order

    working_memory_mb = measure_peak_memory_mb(lambda: model(long_signal)) - long_signal.nbytes / 1e6
    print_comparison(
        f"`model(x)`: {len(model.terms)} terms, {len(long_signal):,} samples, in {working_memory_mb:.0f} MB",
        measure_time_s(lambda: model(long_signal)),
        "A NumPy sum, term by term",
        measure_time_s(sum_terms, run_count=1),
    )


def benchmark_adaptive_filters() -> None:
    """Time NLMS and RLS on real and complex regressors. padasip accepts only real ones."""
    sample_count, weight_count = 20_000, 40
    step_size, forgetting_factor = 0.5, 0.999
    rng = np.random.default_rng(0)
    real_regressors = rng.standard_normal((sample_count, weight_count))
    desired = real_regressors @ rng.standard_normal(weight_count) + 0.01 * rng.standard_normal(sample_count)
    complex_regressors = real_regressors + 1j * np.roll(real_regressors, 1000, axis=0)
    cases = [
        ("nlms", {"step": step_size}, lambda: FilterNLMS(weight_count, mu=step_size).run(desired, real_regressors)),
        (
            "rls",
            {"forgetting": forgetting_factor},
            lambda: FilterRLS(weight_count, mu=forgetting_factor).run(desired, real_regressors),
        ),
    ]
    for algorithm, options, run_padasip in cases:
        padasip_time_s = measure_time_s(run_padasip)
        for data_type, regressors in (("real", real_regressors), ("complex", complex_regressors)):
            print_comparison(
                f"{algorithm.upper()}, {data_type}: {weight_count} weights, {sample_count:,} samples",
                measure_time_s(partial(adapt, regressors, desired, algorithm, **options)),
                "padasip, on real data",
                padasip_time_s,
            )


def benchmark_csv_reader(output_directory: Path) -> None:
    """Time `read` against `numpy.loadtxt`, which is given the delimiter and the header length."""
    path = output_directory / "samples.csv"
    iq_columns = np.random.default_rng(0).standard_normal((1_000_000, 2))
    np.savetxt(path, iq_columns, fmt="%.9f", delimiter=",", header="I,Q", comments="")
    print_comparison(
        f"`read`: a CSV file of {len(iq_columns):,} rows",
        measure_time_s(lambda: labdpd.read(path, sample_rate_hz=1e6)),
        "`numpy.loadtxt`",
        measure_time_s(lambda: np.loadtxt(path, delimiter=",", skiprows=1)),
    )


def benchmark_startup() -> None:
    """Time `labdpd --help` against a process that only imports NumPy."""
    print_comparison(
        "`labdpd --help`",
        measure_time_s(lambda: run_cli("--help")),
        '`python -c "import numpy"`',
        measure_time_s(lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True)),
    )


def benchmark_peers(output_directory: Path) -> None:
    """Print the table of all comparisons. Temporary files are written to `output_directory`."""
    print_header("Task", "Time", "Baseline", "Baseline time", "Speedup")
    benchmark_term_selection()
    benchmark_candidate_scaling()
    benchmark_sample_scaling()
    benchmark_model_evaluation()
    benchmark_adaptive_filters()
    benchmark_csv_reader(output_directory)
    benchmark_startup()
