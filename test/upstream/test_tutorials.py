"""Each of upstream's tutorials gives on our primitives what it gives on its own and on Aer's."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from test.upstream import primitives, tutorials

pytestmark = pytest.mark.filterwarnings("ignore:Unknown solver options")

# Some weights have no effect. Beyond COBYLA's first step, rounding would choose among equal losses.
SIZES = {
    "02": {"rows": 6, "steps": 0},
    "02a": {"rows": 6, "features": 2, "steps": 0},
    "03": {"rows": 6},
    "04": {"qubits": 3, "layers": 1, "steps": 2},
    "05": {"rows": 3, "steps": 2},
    "07": {"rows": 6, "steps": 12},
    "08": {"rows": 4, "steps": 1},
    "09": {"rows": 4, "steps": 0},
    "10": {"rows": 3, "samples": 2},
    "11": {"qubits": 4, "rows": 2},
    "12": {"kept": 1, "dropped": 1, "layers": 1},
    "13": {"nodes": "ABCD", "limit": 1},
}
CASES = [
    *((number, primitives.ours) for number in tutorials.TUTORIALS),
    *((number, primitives.OurClasses) for number in tutorials.ON_KERNELS + tutorials.ON_TORCH),
]
DISCRETE = {"clusters", "labels", "score"}


@cache
def outputs(number, make, *arguments, **options):
    if number in tutorials.ON_TORCH:
        pytest.importorskip("torch")
    on = make(*arguments, **options)
    found = tutorials.run(tutorials.TUTORIALS[number], on, **SIZES.get(number, {}))
    return {name: np.array(np.asarray(value), float) for name, value in found.items()}


def assert_same(number, found, expected):
    tolerance = 1e-5 if number in tutorials.ON_TORCH else 1e-7  # single precision, and double
    for name, value in expected.items():
        assert_allclose(found[name], value, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(("number", "make"), CASES)
def test_clean_it_gives_upstreams_answer(number, make):
    # On its own sampler, SamplerQNN pools the autoencoder's rows, as its register is not "meas".
    reference = (primitives.on_aer, False) if number == "12" else (primitives.stock,)
    assert_same(number, outputs(number, make, False), outputs(number, *reference))


@pytest.mark.parametrize(("number", "make"), CASES)
def test_under_noise_it_gives_the_answer_of_aers_density_matrices(number, make):
    noisy, clean = outputs(number, make, True), outputs(number, make, False)
    assert_same(number, noisy, outputs(number, primitives.on_aer, True))
    for name in noisy.keys() - DISCRETE:
        assert np.abs(noisy[name] - clean[name]).max() > 1e-5, name


@pytest.mark.parametrize(
    ("number", "name"), [("01", "parity"), ("03", "matrices"), ("13", "joint")]
)
def test_shots_scatter_around_the_exact_answer(number, name):
    drawn = outputs(number, primitives.ours, True, default_shots=10_000, seed=0)[name]
    assert 1e-4 < np.abs(drawn - outputs(number, primitives.ours, True)[name]).max() < 0.02


def test_the_beliefs_are_those_of_the_chain_rule():
    def chance(values):
        given = dict(zip("DCBA", values, strict=True))
        ones = {n: tutorials.chance_of_one(map(given.get, tutorials.PARENTS[n])) for n in given}
        return np.prod([one if given[node] else 1 - one for node, one in ones.items()])

    found = outputs("13", primitives.ours, False)
    assert_allclose(found["joint"], list(map(chance, product((0, 1), repeat=4))))
    assert found["B given A"] == pytest.approx(tutorials.chance_of_one([1]))
