"""Wide circuits beside the peers' at equal real error, and our own steps under a device's noise.

Name sections to run only those. ``peers`` and ``optimiser`` need the packages of
``../shared/peers/wide/requirements.txt``; run them on one thread, as the peers were tuned.
"""

import sys
from dataclasses import replace
from functools import cache
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from qiskit_ibm_runtime.fake_provider import FakeFez
from sklearn import datasets
from sklearn.model_selection import train_test_split

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import SHARED, best_time, duration, factor, print_table

sys.path.append(str(SHARED / "peers"))
LADDER = [0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4]


def ours(max_error, gradient):
    def build(w):
        parameters = w.input_params, w.weight_params
        options = {"noise": w.noise_model, "max_error": max_error}
        network = qn.CircuitNetwork(w.circuit, *parameters, w.observables, **options)
        if gradient:
            return lambda weights: (None, network.loss_and_gradient(w.X, w.y, weights)[1])
        return lambda weights: (network.forward(w.X, weights), None)

    return build


@cache
def tuned(case):
    """The peers' rule: the loosest setting whose error, like that of the next two, is tolerated."""
    from wide import peers

    w, wanted, gradient = peers.CASES[case].make(), peers.CASES[case].tolerance, "gradient" in case
    errors = [
        peers.error(case, ours(each, False)(w)(w.weights)[0], ours(each, gradient)(w)(w.weights)[1])
        for each in LADDER
    ]
    return next(
        (LADDER[i], errors[i]) for i in range(len(LADDER)) if max(errors[i : i + 3]) < wanted
    )


def peers():
    from wide import peers

    leads = {}

    def row(case):
        rivals = [peers.run(case, name, 1.0) for name in peers.CASES[case].peers if name != "aer"]
        steady, first = (min(rivals, key=lambda r, k=k: r[k]) for k in ("steady_s", "first_call_s"))
        (max_error, error), w = tuned(case), peers.CASES[case].make()
        start = perf_counter()
        step = ours(max_error, peers.CASES[case].gradient)(w)
        step(w.weights)
        our_first, our_steady = perf_counter() - start, best_time(lambda: step(w.weights), 1.0)
        leads[case] = steady["steady_s"] / our_steady
        return [
            *(case, f"{max_error:g}", f"{error:.0e}", duration(our_steady)),
            f"{duration(steady['steady_s'])}, {steady['peer']}",
            *(factor(leads[case]), duration(our_first)),
            f"{duration(first['first_call_s'])}, {first['peer']}",
        ]

    header = ["case", "`max_error`", "real error", "ours", "fastest peer", "lead"]
    print_table([*header, "our first call", "the fastest first call"], map(row, peers.CASES))
    others = [lead for case, lead in leads.items() if "chain" not in case]
    print(f"Without the chains, the geometric mean is {factor(geometric_mean(others))}.\n")


def optimiser(case="grid-gradient", steps=100, rate=0.003):
    """Adam moves every weight by up to ``rate`` a step. A replayed graph lasts for 0.02."""
    from wide import peers

    w = peers.CASES[case].make()
    exact = ours(0, True)(w)

    def row(name, build, lasts_for):
        rule, weights, start = qn.Adam(rate), w.weights, perf_counter()
        state, anchor, step = rule.start(len(weights)), weights, build(w)
        for _ in range(steps):
            if np.abs(weights - anchor).max() > lasts_for:
                anchor, step = weights, build(replace(w, weights=weights))
            last, gradient = weights, step(weights)[1]
            state, change = rule.step(state, gradient)
            weights = weights - change
        seconds, error = perf_counter() - start, np.abs(gradient - exact(last)[1]).max()
        return [name, duration(seconds), f"{error:.0e}"]

    replay = peers.builder("monoprop-replay", True, **peers.tuned(case, "monoprop-replay"))
    runs = [("ours", ours(tuned(case)[0], True), np.inf)]
    runs += [
        ("monoprop, recorded again", replay, 0.02),
        ("monoprop, recorded once", replay, np.inf),
    ]
    print_table([f"{steps} steps", "time", "the last gradient's error"], (row(*r) for r in runs))


def widths(counts=(2, 4, 5, 6, 7, 8, 10, 12, 16, 22, 30, 50, 64, 100, 120)):
    noise, rng = qn.noise.device_model(FakeFez()), np.random.default_rng(0)

    def row(width):
        start = perf_counter()
        noisy = qn.QMLP(width, 2, 2, reencode=True, noise=noise)
        built, clean = perf_counter() - start, qn.QMLP(width, 2, 2, reencode=True)
        X, y = rng.uniform(0, np.pi, (128, width)), rng.normal(size=(128, 2))
        weights, start = rng.uniform(-1, 1, noisy.num_weights), perf_counter()
        noisy.loss_and_gradient(X, y, weights)
        first = perf_counter() - start
        step, base = (
            best_time(lambda n=n: n.loss_and_gradient(X, y, weights)) for n in (noisy, clean)
        )
        bound = noisy.error_bound(X, weights).max()
        times = map(duration, (built, first, step))
        return [width, *times, factor(step / base), f"{bound:.0e}" if bound else "exact"]

    row(16)  # which loads the kernels
    header = ["qubits", "building", "first step", "a step", "over noiseless", "bound"]
    print_table(header, map(row, counts))


def training(scales=(1, 2, 4, 8)):
    def rows(name, load):
        X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
        blind = qn.QMLPClassifier(mix_features=False, random_state=0).fit(X, y)
        yield [name, "none", f"{blind.score(X_test, y_test):.1%}", "", "", ""]
        for scale in scales:
            noise, start = qn.noise.device_model(FakeFez(), scale), perf_counter()
            aware = qn.QMLPClassifier(mix_features=False, noise=noise, random_state=0).fit(X, y)
            seconds, on_fake = perf_counter() - start, ""
            if scale == 1:
                start, score = perf_counter(), aware.using(backend=FakeFez()).score(X_test, y_test)
                on_fake = f"{score:.1%} in {duration(perf_counter() - start)}"
            scores = (model.score(X_test, y_test) for model in (blind.using(noise=noise), aware))
            yield [name, f"{scale}x", *(f"{s:.1%}" for s in scores), duration(seconds), on_fake]

    header = ["test accuracy", "noise", "trained without it", "under it", "that fit", "on FakeFez"]
    sets = {"breast cancer": datasets.load_breast_cancer, "digits": datasets.load_digits}
    print_table(header, (row for each in sets.items() for row in rows(*each)))


def qcnn():
    noise, (images, y) = (
        qn.noise.device_model(FakeFez()),
        datasets.load_digits(n_class=2, return_X_y=True),
    )
    small = images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)
    X, X_test, y, y_test = train_test_split(small, y, train_size=48, random_state=0)
    options = {"encoding": "angle", "blocks": "two_qubit", "pool_size": 2, "noise": noise}
    start, model = perf_counter(), qn.QCNNClassifier(max_iter=15, random_state=0, **options)
    seconds = model.fit(X, y) and perf_counter() - start
    print(f"4 x 4: 15 steps on 48 rows in {duration(seconds)}, {model.score(X_test, y_test):.1%}")
    for pool_size in (3, 2):
        network, rng = qn.QCNN(25, **options | {"pool_size": pool_size}), np.random.default_rng(0)
        start, weights = perf_counter(), rng.normal(size=network.num_weights)
        network.loss_and_gradient(rng.uniform(0, np.pi, (1, 25)), [1], weights)
        print(f"5 x 5, pool size {pool_size}, one row: {duration(perf_counter() - start)}")


if __name__ == "__main__":
    for section in (peers, optimiser, widths, training, qcnn):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
