import shutil
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from qiskit_aer import AerSimulator
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.storage.envelope import pack
from qiskit_qcnn_noise.studies import load_sweep, sweeps

LAYERS = {"num_layers": [1, 2]}


@pytest.fixture
def fits(monkeypatch):
    """The layers and seed of each fit made so far."""
    made, fit = [], qn.QMLPClassifier.fit

    def counted(self, X, y):
        made.append((self.num_layers, self.random_state))
        return fit(self, X, y)

    monkeypatch.setattr(qn.QMLPClassifier, "fit", counted)
    return made


@pytest.fixture
def run(tiny, data, tmp_path):
    def run(grid=LAYERS, estimator=tiny, **options):
        defaults = {"out": tmp_path, "n_jobs": 1, "progress": False}
        return qn.sweep(estimator, grid, **(data | defaults | options))

    return run


def test_each_row_is_the_fit_that_a_user_would_make(results, tiny, data):
    assert list(results) == [
        *("noise", "num_layers", "seed", "train_loss", "train_score", "test_loss", "test_score"),
        *("error", "run"),
    ]
    assert len(results) == 18
    assert not hasattr(tiny, "weights_")
    for row in results[::5].itertuples():
        model = clone(tiny).set_params(
            noise=qn.DepolarizingNoise(row.noise), num_layers=row.num_layers, random_state=row.seed
        )
        model.fit(data["X"], data["y"])
        assert row.train_loss == model.mean_loss(data["X"], data["y"])
        assert row.test_score == model.score(data["X_test"], data["y_test"])
        np.testing.assert_array_equal(row.run.model.weights_, model.weights_)
        pd.testing.assert_frame_equal(row.run.history, model.history_)
        assert row.run.record.settings["noise"] == f"DepolarizingNoise(p={row.noise})"
        assert row.run.record.versions["qiskit_qcnn_noise"] == qn.__version__


def test_the_same_call_fits_nothing_and_a_larger_one_only_what_is_new(run, fits):
    first = run()
    pd.testing.assert_frame_equal(run(), first, check_exact=True)
    run({"num_layers": np.arange(3, 0, -1)}, seeds=[1, 0])
    assert fits == [(1, 0), (2, 0), (3, 1), (3, 0), (2, 1), (1, 1)]


def test_a_default_spelt_out_is_the_same_run(run, fits, tiny):
    run({})
    run({"num_layers": [1]}, clone(tiny).set_params(verbose=1, random_state=5))
    assert fits == [(1, 0)]


def test_other_data_settings_or_versions_reuse_nothing(run, fits, tiny, data, monkeypatch):
    nudged = data["X"].copy()
    nudged[-1, -1] += 1e-12
    run({})
    run({}, X=nudged)
    run({}, y_test=data["y_test"][::-1])
    run({}, clone(tiny).set_params(optimizer=qn.Adagrad(0.4)))
    run({"noise": {"same label": qn.noise.depolarizing_model(0.1, 0.1)}})
    run({"noise": {"same label": qn.noise.depolarizing_model(0.1, 0.2)}})
    monkeypatch.setattr(sweeps, "VERSION", "another")
    run({})
    assert len(fits) == 7


@pytest.mark.parametrize("suffix", ["run", "qnn"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"\x1f\x8b")])
def test_a_lost_or_damaged_run_is_redone(run, fits, tmp_path, suffix, damage):
    first = run()
    damage(tmp_path / f"{first['run'][1]}.{suffix}")
    pd.testing.assert_frame_equal(run(), first, check_exact=True)
    assert fits == [(1, 0), (2, 0), (2, 0)]


def test_new_conditions_score_the_stored_models_as_a_fresh_sweep_would(run, fits):
    grid = {"noise": [qn.GaussianNoise(0.01)]}
    conditions = {"fitted": None, "shots": {"shots": 20}, "exact": {}}
    run(grid, conditions={"exact": {}})
    extended = run(grid, conditions=conditions)
    assert len(fits) == 1
    fresh = run(grid, conditions=conditions, out=None)
    pd.testing.assert_frame_equal(extended, fresh, check_exact=True)
    assert fresh["condition"].tolist() == list(conditions)
    assert fresh["test_loss"].nunique() == 3


def test_a_stored_model_is_scored_with_a_loss_that_its_file_lacks(run, fits):
    class Doubled(qn.CrossEntropy):
        def rows(self, outputs, targets):
            return tuple(2 * part for part in super().rows(outputs, targets))

    grid = {"loss": [Doubled()], "estimator": [qn.ExactEstimator()]}
    first, later = run(grid, conditions={"exact": {}}), run(grid)
    assert len(fits) == 1
    assert later["test_loss"][0] == pytest.approx(first["test_loss"][0])


def test_a_failing_run_is_reported_and_the_rest_go_on(run, fits):
    for _ in range(2):
        with pytest.warns(FitFailedWarning, match="(?s)1 of 3 runs failed.*num_layers"):
            results = run({"num_layers": [1, -1, 2]})
    assert results["error"].notna().tolist() == results["test_loss"].isna().tolist() == [0, 1, 0]
    assert fits[3:] == [(-1, 0)]
    assert "Traceback" in results["run"][1].record.traceback
    with pytest.raises(ValueError, match="has no model: .*num_layers"):
        results["run"][1].model  # noqa: B018


def test_warnings_of_the_fits_reach_the_caller_once(run):
    grid = {"gradient": ["finite_difference"], "epsilon": [1e-6], "shots": [10]}
    with pytest.warns(UserWarning, match="SmallStepWarning") as caught:
        run(grid, seeds=2)
    assert len(caught) == 1


def test_a_failing_condition_keeps_the_fit(run, fits):
    with pytest.warns(FitFailedWarning):
        results = run({}, conditions={"bad": {"noise": qn.AdversarialNoise(0.1)}, "exact": {}})
    assert results["error"].notna().tolist() == [True, False]
    run({}, conditions={"exact": {}})
    assert len(fits) == 1


def test_values_without_labels_get_readable_ones(run):
    models = [qn.noise.readout_model(0.1), qn.noise.readout_model(0.2)]
    results = run([{"noise": [None, [qn.DepolarizingNoise(0.1)], *models]}, {"shots": [50]}])
    assert results["noise"][:2].tolist() == ["None", "[DepolarizingNoise(p=0.1)]"]
    assert results["noise"].nunique() == 4
    assert results["shots"].tolist() == ["None"] * 4 + [50]


def test_pipelines_and_baselines_are_scored_too(run, tiny, data):
    pipeline = make_pipeline(StandardScaler(), tiny)
    results = run(
        {"qmlpclassifier__num_layers": [2]}, pipeline, seeds=[3], conditions={"exact": {}}
    )
    model = clone(pipeline).set_params(qmlpclassifier__num_layers=2, qmlpclassifier__random_state=3)
    model.fit(data["X"], data["y"])
    pd.testing.assert_frame_equal(results["run"][0].history, model[-1].history_)
    assert results["test_score"][0] == model.score(data["X_test"], data["y_test"])
    baseline = LogisticRegression(alpha=2).fit(data["X"], data["y"]).score(data["X"], data["y"])
    assert run({"alpha": [2]}, LogisticRegression())["train_score"][0] == baseline


def test_progress_shows_the_count_and_the_time_left(run, capsys):
    run(progress="my study")
    assert "my study: 100%" in (shown := capsys.readouterr().err)
    assert "2/2 [" in shown
    assert "<00:00" in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"layers": [1]}}, "Invalid parameter 'layers'"),
        ({"grid": {"num_layers": 2}}, "must be a list"),
        ({"grid": {"gradient": "adjoint"}}, "must be a list"),
        ({"grid": {"num_layers": []}}, "has no values"),
        ({"grid": {"num_layers": [1, 1]}}, "same settings"),
        ({"grid": {"backend": [AerSimulator(), AerSimulator()]}}, "same settings"),
        ({"grid": {"random_state": [1]}}, "Pass seeds"),
        ({"grid": {"checkpoint": ["fit.qnn"]}}, "cannot share a checkpoint"),
        ({"seeds": [1, 1]}, "different integers"),
        ({"seeds": 0}, "at least 1"),
        ({"y_test": None}, "together"),
        ({"conditions": {"noisy": qn.GaussianNoise(0.1)}}, "arguments of using"),
        ({"conditions": {"noisy": {"sigma": 0.1}}}, "'sigma'"),
        ({"out": Path(__file__) / "folder"}, "Cannot write to the folder"),
    ],
)
def test_bad_arguments_are_refused_before_any_fit(run, fits, options, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        run(**options)
    assert not fits


def test_a_folder_gives_its_table_back_wherever_it_is_moved(run, tmp_path):
    results = run(conditions={"exact": {}, "shots": {"shots": 10}}, out=tmp_path / "here")
    shutil.move(tmp_path / "here", tmp_path / "there")
    pd.testing.assert_frame_equal(load_sweep(tmp_path / "there"), results)


@pytest.mark.parametrize("folder", ["sweep", "format_2/sweep"])
def test_a_sweep_of_each_format_version_still_loads(folder):
    results = load_sweep(Path(__file__).parents[1] / "stored" / folder)
    X, _, y, _ = qn.datasets.make_stand_in("disc")
    assert results["noise"].tolist() == [0.0, 0.2]
    for row in results.itertuples():
        assert row.run.model.mean_loss(X, y) == pytest.approx(row.train_loss, abs=1e-10)
        assert row.run.history["epoch"].iloc[-1] == 5


@pytest.mark.parametrize(
    "damage", [b"", b"\x1f\x8b", pack("run", []), pack("run", {"seed": 1})], ids=range(4)
)
def test_a_damaged_run_is_named_and_the_others_load(run, tmp_path, damage):
    lost, kept = run()["run"]
    (tmp_path / f"{lost}.run").write_bytes(damage)
    with pytest.warns(UserWarning, match=f"{lost}.run is damaged"):
        assert load_sweep(tmp_path)["run"].tolist() == [kept]


def test_an_estimators_noise_is_part_of_a_run_and_of_a_condition(run, fits):
    def losses(p):
        estimator = qn.ExactEstimator(qn.noise.depolarizing_model(p, p))
        fitted = run({"estimator": [estimator]})
        scored = run({}, conditions={"noisy": {"estimator": estimator}})
        return fitted["train_loss"][0], scored["train_loss"][0]

    weak, strong, again = map(losses, (0.001, 0.3, 0.001))
    assert again == weak
    assert np.abs(np.subtract(weak, strong)).min() > 1e-3
    assert len(fits) == 3


def test_a_folders_table_keeps_apart_runs_that_share_their_labels(run, tiny, data, tmp_path):
    run({}, seeds=2, conditions={"few": {"shots": 10}})
    assert list(load_sweep(tmp_path))[:2] == ["condition", "seed"]
    run({}, seeds=2, conditions={"few": {"shots": 20}})
    run({}, clone(tiny).set_params(alpha=7), seeds=2, conditions={"few": {"shots": 10}})
    run({}, X=-data["X"], seeds=2, conditions={"few": {"shots": 10}})
    summary = qn.studies.summarize(load_sweep(tmp_path))
    assert list(summary)[:3] == ["alpha", "data", "condition"]
    assert summary["runs"].tolist() == [2] * 4


def test_a_changed_closure_is_a_new_run(run, tiny):
    factors = [1]

    def losses():
        steps = FunctionTransformer(lambda X: X ** factors[0]), tiny
        return run({}, make_pipeline(*steps))[["train_loss", "run"]].iloc[0].tolist()

    first, same = losses(), losses()
    factors[0] = 2
    assert first == same
    assert losses()[0] != first[0]


def test_what_cannot_be_identified_is_never_reused(run, fits, tiny):
    lock, calls = threading.Lock(), []

    class Locked(qn.ExactEstimator):
        def run(self, pubs, *, precision=None):
            with lock:
                calls.append(pubs)
            return super().run(pubs, precision=precision)

    for count in (1, 2):
        with pytest.warns(UserWarning, match="No stored result is reused.*lock"):
            run({"callback": [lambda *_: lock.locked(), lambda *_: lock.locked()]})
        assert len(fits) == 2 * count
    for _ in range(2):
        calls.clear()
        with pytest.warns(UserWarning, match="No stored result is reused.*Locked"):
            run({}, conditions={"locked": {"estimator": Locked()}})
        assert calls
    assert len(fits) == 5


def test_warnings_stay_with_their_run_on_threads(run):
    class Wary(LogisticRegression):
        def fit(self, X, y):
            time.sleep(0.05)
            warnings.warn(f"alpha is {self.alpha}", stacklevel=1)
            warnings.warn("of all", stacklevel=1)
            time.sleep(0.05)
            return super().fit(X, y)

    with parallel_config("threading"), pytest.warns(UserWarning, match="Runs of the sweep warned"):
        results = run({"alpha": [1, 2, 3, 4]}, Wary(), n_jobs=2)
    for row in results.itertuples():
        own = f"UserWarning: alpha is {row.alpha}"
        assert row.run.record.warnings == [own, "UserWarning: of all"]
