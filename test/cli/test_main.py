import subprocess
import sys
from urllib.error import URLError

import pandas as pd
import pytest

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.cli.main import main
from qiskit_qcnn_noise.datasets import mnist

DIGITS = ["reproduce", "digits", "--jobs", "1"]


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(monkeypatch, tmp_path):
    def fetch_openml(**_):
        raise URLError("no network")

    monkeypatch.setattr(mnist, "fetch_openml", fetch_openml)
    monkeypatch.chdir(tmp_path)


def status(arguments):
    try:
        return main(arguments)
    except SystemExit as stop:
        return stop.code


def test_a_second_run_trains_nothing_and_says_the_same(tmp_path, capsys, monkeypatch):
    assert main(DIGITS) == 0
    printed, results = capsys.readouterr().out, pd.read_csv("results/results.csv")
    assert results["seed"].tolist() == list(range(10))
    assert set(results["qiskit_qcnn_noise"]) == {qn.__version__}
    accuracy = f"{results['test_score'].mean():.4f}"
    assert accuracy in printed
    assert accuracy in (tmp_path / "results/report.html").read_text("utf-8")
    monkeypatch.setattr(qn.QCNNClassifier, "fit", None)
    assert main(DIGITS) == 0
    assert capsys.readouterr().out == printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required: command"),
        (["reproduce", "--fast"], "unrecognized arguments: --fast"),
        (["reproduce", "table-9"], "no experiment 'table-9'"),
        (["reproduce", "--jobs", "0"], "at least 1"),
        (["reproduce", "--mnist", "nowhere"], "train-images-idx3-ubyte.gz) is not in nowhere"),
        (["reproduce", "--quick", "--mnist", "."], "train-images-idx3-ubyte is damaged"),
        (["reproduce"], "Name a folder of its IDX files with --mnist"),
        (["reproduce", "--out", "train-images-idx3-ubyte/x"], "Cannot write to the folder"),
    ],
)
def test_a_mistake_gives_one_line_before_any_training(tmp_path, capsys, arguments, message):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(b"cut")
    assert status(arguments) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.rglob("*.run"))


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [(KeyboardInterrupt, 130, "goes on from here"), (MemoryError, 1, "Runs failed in digits")],
)
def test_an_interrupt_or_a_failed_run_is_no_success(capsys, monkeypatch, error, code, message):
    def fit(*_):
        raise error

    monkeypatch.setattr(qn.QCNNClassifier, "fit", fit)
    assert main(DIGITS) == code
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_help_lists_the_experiments_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "qiskit_qcnn_noise", "reproduce", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "phases-gaussian" in done.stdout
    assert "argparse" in done.stderr
    assert "numpy" not in done.stderr
