"""Run experiments, print their comparisons, and write the report and the results."""

import textwrap
import warnings
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import pandas as pd
from sklearn.exceptions import FitFailedWarning

from qiskit_qcnn_noise.studies.assignments import versions
from qiskit_qcnn_noise.studies.pages import Section, cell, write_page
from qiskit_qcnn_noise.studies.reproduction.catalog import EXPERIMENTS, QUICK
from qiskit_qcnn_noise.studies.reproduction.study import ReproductionError, Study
from qiskit_qcnn_noise.studies.results import METRICS
from qiskit_qcnn_noise.studies.store import make_folder
from qiskit_qcnn_noise.utils.checks import check_choice
from qiskit_qcnn_noise.utils.writing import StrPath, write_atomically

_SOURCES = (
    "The experiments are those of Fan, Lau and Kwek on a QCNN under noise, and of Alam and Ghosh "
    "on QMLP and DeepQMLP. Every number of ours comes from simulation; ± is a standard error over "
    "seeds, and an effect within two of them of zero is inconclusive."
)


def reproduce(
    names: Sequence[str] = (),
    *,
    quick: bool = False,
    mnist: StrPath | None = None,
    out: StrPath = "results",
    n_jobs: int | None = -1,
    verbose: bool = True,
) -> list[Section]:
    """Rerun the papers' experiments, going on from whatever ``out`` already holds.

    Writes ``report.html`` and ``results.csv`` there, and returns the report's sections.

    Args:
        names: The experiments to run. By default all, or with ``quick`` a few.
        quick: Use fewer seeds and noise levels.
        mnist: The folder of MNIST's IDX files. Without it they are downloaded, if needed.
        out: The folder for the report, the results and the runs.
        n_jobs: How many processes to use, as in joblib.
        verbose: Show progress and print the comparisons.

    Raises:
        ReproductionError: MNIST cannot be had, before any training; or, after all the rest is
            done and reported, runs failed.

    Example:
        >>> (section,) = qn.studies.reproduce(["iris-depth"])
    """
    default = (*QUICK, *(["mnist-gaussian"] if mnist else [])) if quick else EXPERIMENTS
    chosen = [check_choice("experiment", name, EXPERIMENTS) for name in names or default]
    study = Study(make_folder(out), quick, None if mnist is None else Path(mnist), n_jobs, verbose)
    make_folder(Path(out) / "runs")
    if mnist is not None or any(EXPERIMENTS[name].data == "mnist" for name in chosen):
        _require_mnist(study)

    sections, failures = [], []
    for name in dict.fromkeys(chosen):
        try:
            section = _run(study, name)
        except ReproductionError as error:
            failures.append(name)
            section = Section(EXPERIMENTS[name].title, f"A run failed: {error}")
        sections.append(section)
        if verbose:
            print(_as_text(section), flush=True)

    counts = Counter(claim.verdict for section in sections for claim in section.claims)
    verdict = (
        f"{counts['held']} of {counts.total()} claims held, {counts['inconclusive']} "
        f"inconclusive, {counts['did not hold']} did not hold."
    )
    title = "Quantum neural networks under noise: " + ("a quick cut" if quick else "reproduction")
    report, table = study.out / "report.html", study.out / "results.csv"
    write_page(report, title, f"{_SOURCES} {verdict}", sections, versions())
    write_atomically(table, _results(study).to_csv(index=False).encode())
    if verbose:
        print(f"{verdict}\nReport: {report}\nData:   {table}")
    if failures:
        raise ReproductionError(f"Runs failed in {', '.join(failures)}; the report says why.")
    return sections


def _require_mnist(study: Study) -> None:
    try:
        study.mnist  # noqa: B018
    except (OSError, ValueError) as error:
        if study.mnist_folder is not None:
            raise ReproductionError(str(error)) from error
        raise ReproductionError(
            f"MNIST could not be downloaded ({error}). Name a folder of its IDX files with --mnist."
        ) from error


def _run(study: Study, name: str) -> Section:
    title, path, data = EXPERIMENTS[name]
    module, function = path.split(".")
    experiment = getattr(import_module(f"{__package__}.{module}"), function)
    study.experiment = name
    with warnings.catch_warnings(action="ignore", category=FitFailedWarning):  # raised instead
        # The paper's step is drowned by its noise, which is the very effect that it studies.
        warnings.filterwarnings("ignore", ".*SmallStepWarning")
        section = experiment(study, data) if data else experiment(study)
    section.title = title
    return section


def _as_text(section: Section) -> str:
    lines = ["", section.title, "=" * len(section.title), textwrap.fill(section.text, 100)]
    for caption, table in section.tables.items():
        lines += ["", *filter(None, [caption]), _table_as_text(table)]
    lines += [""] if section.claims else []
    for statement, verdict, evidence in section.claims:
        line = f"{verdict:14}{statement} {evidence}"
        lines += textwrap.wrap(line, 100, subsequent_indent=" " * 14)
    return "\n".join([*lines, ""])


def _table_as_text(table: pd.DataFrame) -> str:
    """A heading such as "test loss: paper" takes two lines, to fit a terminal."""
    texts = table.map(cell)
    if any(": " in name for name in texts):
        texts.columns = pd.MultiIndex.from_tuples(name.partition(": ")[::2] for name in texts)
    return texts.to_string(index=False, justify="right", sparsify=False)


def _results(study: Study) -> pd.DataFrame:
    """A row for each run and condition, with what is needed to repeat it."""
    if not study.results:
        return pd.DataFrame(columns=["experiment", "seed"])
    results = pd.concat(study.results, ignore_index=True)
    last = [name for name in ("seed", "condition", *METRICS, "error", "run") if name in results]
    results = results[["experiment", *results.columns.drop(["experiment", *last]), *last]]
    details = pd.DataFrame(
        {f"fitted with {name}": run.record.settings[name] for name in ("noise", "gradient")}
        | {"seconds": run.record.seconds, **run.record.versions}
        for run in results["run"]
    )
    return results.join(details)
