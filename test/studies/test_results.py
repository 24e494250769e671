import numpy as np
import pytest
from scipy.stats import sem

from qiskit_qcnn_noise.studies import histories, summarize


def test_summaries_are_means_and_standard_errors_over_the_seeds(results):
    summary = summarize(results)
    losses = results["test_loss"].to_numpy().reshape(6, 3)
    assert summary["noise"].tolist() == [0.5, 0.5, 0, 0, 0.2, 0.2]
    np.testing.assert_allclose(summary["test_loss"], losses.mean(axis=1))
    np.testing.assert_allclose(summary["test_loss_se"], sem(losses, axis=1))
    assert summarize(results, "num_layers")["runs"].tolist() == [9, 9]
    assert summarize(results, [])["test_loss"].item() == pytest.approx(losses.mean())


def test_failed_runs_are_counted_apart(results):
    results = results.copy()
    results.loc[0, ["error", "test_loss"]] = "ValueError", np.nan
    first = summarize(results).iloc[0]
    assert (first["runs"], first["failed"]) == (2, 1)
    assert first["test_loss"] == pytest.approx(results["test_loss"][1:3].mean())


def test_histories_carry_their_settings(results):
    epochs = histories(results).query("noise == 0.2 and num_layers == 2 and seed == 2")
    assert epochs["loss"].tolist() == results["run"].iloc[-1].history["loss"].tolist()
