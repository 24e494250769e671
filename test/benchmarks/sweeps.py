"""Time what a sweep adds to its runs, how fast it resumes, and how it scales to two workers.

Run it on an idle machine: ``python -m test.benchmarks.sweeps``.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import tempfile
import time

import numpy as np
from sklearn.base import clone

import qiskit_qcnn_noise as qn

RUNS = 2000


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def bookkeeping():
    X, _, y, _ = qn.datasets.make_stand_in("disc", size=8)
    model = qn.QMLPClassifier(mix_features=False, num_layers=1, max_iter=1, optimizer=qn.Adagrad())
    alphas, seeds = np.linspace(0, 1, RUNS // 10), range(10)

    def by_hand():
        for alpha in alphas:
            for seed in seeds:
                fitted = clone(model).set_params(alpha=alpha, random_state=seed).fit(X, y)
                fitted.mean_loss(X, y), fitted.score(X, y)

    clone(model).fit(X, y).score(X, y)
    with tempfile.TemporaryDirectory() as out:

        def swept():
            qn.sweep(model, {"alpha": alphas}, X, y, seeds=seeds, out=out, n_jobs=1, progress=False)

        bare, first, again = seconds(by_hand), seconds(swept), seconds(swept)
    print(f"{RUNS} tiny runs: {bare:.1f} s in a plain loop, {first:.1f} s as a sweep")
    print(f"bookkeeping: {1000 * (first - bare) / RUNS:.1f} ms a run; resuming: {again:.1f} s")


def scaling():
    X, _, y, _ = qn.datasets.load_phase_states()
    model = qn.studies.recipes.phase_qcnn(qn.GaussianNoise(1e-4))
    one, two = (
        seconds(lambda n=n_jobs: qn.sweep(model, {}, X, y, seeds=6, n_jobs=n, progress=False))
        for n_jobs in (1, 2)
    )
    print(f"6 noisy QCNN fits: {one:.1f} s on one worker, {two:.1f} s on two, start-up included")
    print(f"speed-up: {one / two:.2f}x")


if __name__ == "__main__":
    bookkeeping()
    scaling()
