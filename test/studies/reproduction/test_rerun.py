from functools import partial

import numpy as np
import pandas as pd
import pytest

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.studies import recipes, reproduce
from qiskit_qcnn_noise.studies.reproduction import qcnn, qmlp, study
from qiskit_qcnn_noise.studies.reproduction.catalog import EXPERIMENTS


@pytest.fixture
def miniature(monkeypatch):
    """The full definitions on short chains and small images, for six epochs and two seeds."""
    short_chain = partial(qn.datasets.load_phase_states, num_qubits=5, grid_size=5)
    X, y = np.random.default_rng(0).uniform(size=(12, 8)), np.arange(12) % 2
    for module in (study, qcnn):
        monkeypatch.setattr(module, "load_phase_states", short_chain)
    monkeypatch.setattr(study, "fetch_mnist", lambda: qn.datasets.Split(X, X, y, y))
    monkeypatch.setattr(study.Study, "digits", qn.datasets.Split(X, X, y, y))
    monkeypatch.setitem(recipes._BOTH_PAPERS, "max_iter", 6)
    run = study.Study.run

    def run_two_seeds(self, recipe, levels, data, seeds, *conditions, **labels):
        return run(self, recipe, levels, data, seeds[:2], *conditions, **labels)

    monkeypatch.setattr(study.Study, "run", run_two_seeds)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_runs_and_reports(name, miniature, tmp_path):
    quick = name.endswith(("gaussian", "epsilon", "variance")) or name.startswith("stand-ins")
    (section,) = reproduce([name], quick=quick, out=tmp_path, n_jobs=1, verbose=False)
    assert section.tables
    assert not any("nan" in claim.evidence for claim in section.claims)
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") == len(section.pictures)


def test_pairs_are_matched_and_the_closest_are_picked(tmp_path, monkeypatch):
    def runs(_, conditions):
        rows = [
            (model, "disc", 4, seed, scale, loss, 0.5)
            for seed in range(20)
            for model, loss in (("QMLP", 1.0), ("DeepQMLP", 0.9 if seed > 2 else 0.1))
            for scale in conditions
        ]
        names = ["model", "set", "depth", "seed", "condition", "train_loss", "train_score"]
        return pd.DataFrame(rows, columns=names)

    monkeypatch.setattr(qmlp, "_stand_in_runs", runs)
    section = qmlp.stand_ins_gate_noise(study.Study(tmp_path))
    every, closest = section.tables.values()
    assert {claim.verdict for claim in section.claims} == {"inconclusive"}  # accuracies are equal
    assert every["loss: ours"][0].startswith("-22.0 ")
    assert closest["loss: ours"][0] == "-10.0 ± 0.0%"
