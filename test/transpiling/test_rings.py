from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeSherbrooke

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.circuits.steps import with_instructions
from qiskit_qcnn_noise.transpiling.compiler import transpile_for_device
from qiskit_qcnn_noise.transpiling.targets import (
    check_supported,
    error_of,
    operations,
    two_qubit_depth,
)

STORED = Path(__file__).parents[1] / "stored"
fez = cache(FakeFez)


def task_of(width, **options):
    return qn.QMLP(width, 2, 2, reencode=True, **options).chain.first.task


def extra_gates(task, target):
    """The two-qubit gates beyond two a CRZ, and their depth."""
    circuit = transpile_for_device(task, target).circuit
    check_supported(circuit, target)
    pairs = [(gate.name, site) for gate, site in operations(circuit) if len(site) == 2]
    assert max(error_of(target, *pair) for pair in pairs) < 0.5
    return len(pairs) - 2 * task.circuit.count_ops()["crz"], two_qubit_depth(circuit)


@pytest.mark.parametrize(
    ("width", "swaps"), [(17, 7), (30, 4), (31, 2), (64, 0), (65, 2), (100, 0), (120, 32)]
)
def test_a_wide_ring_takes_few_swaps_and_stays_shallow(width, swaps):
    extra, depth = extra_gates(task_of(width), fez().target)
    assert extra <= 3 * swaps
    assert depth <= (20 if swaps else 8)


@pytest.mark.parametrize(
    ("backend", "width"),
    [
        (FakeSherbrooke, 40),
        (lambda: GenericBackendV2(36, coupling_map=CouplingMap.from_grid(6, 6), seed=0), 26),
        (lambda: GenericBackendV2(20, seed=0), 19),
    ],
    ids=["one-way couplers", "a grid", "every pair"],
)
def test_a_ring_that_fits_another_device_needs_no_swap(backend, width):
    assert extra_gates(task_of(width), backend().target)[0] == 0


def test_a_ring_is_routed_on_a_device_without_loops():
    line = GenericBackendV2(18, coupling_map=CouplingMap.from_line(18), seed=0)
    assert extra_gates(task_of(18), line.target)[0] > 0


def test_a_ring_is_found_whatever_its_qubits_are_called():
    task, order = task_of(24), np.random.default_rng(0).permutation(24).tolist()
    shuffled = with_instructions(task.circuit, []).compose(task.circuit, order)
    assert extra_gates(replace(task, circuit=shuffled), fez().target) == (0, 8)


@pytest.mark.parametrize("width", [5, 30, 100])
def test_a_line_or_the_devices_own_couplers_need_no_routing(width):
    target = fez().target
    own = [p for p in fez().coupling_map if p[0] < p[1] < width and error_of(target, "cz", p) < 1]
    assert extra_gates(task_of(width, entanglement="line"), target) == (0, 8)
    assert extra_gates(task_of(width, entanglement=own), target)[0] == 0


@pytest.mark.parametrize("width", [19, 21, 22])
def test_a_routed_ring_is_the_logical_one(width):
    rng, noise = np.random.default_rng(0), qn.noise.device_model(fez(), scale=0)
    plain, routed = (qn.QMLP(width, 2, 1, noise=each) for each in (None, noise))
    rows, weights = rng.normal(size=(1, width)), rng.normal(size=plain.num_weights)
    assert_allclose(routed.features(rows, weights), plain.features(rows, weights), atol=1e-9)


def test_a_wide_model_of_version_0_1_keeps_its_layout_and_noise(tmp_path):
    model = qn.load(STORED / "wide ring.qnn")
    row, expected = np.linspace(0, 1, 18)[None], np.loadtxt(STORED / "wide ring.txt")
    assert_allclose(model.predict_proba(row)[0], expected, atol=1e-10)
    qn.save(model, tmp_path / "again.qnn")
    assert_allclose(qn.load(tmp_path / "again.qnn").predict_proba(row)[0], expected, atol=1e-10)
    model.noise.is_former = False
    assert np.abs(model.using(noise=model.noise).predict_proba(row)[0] - expected).max() > 1e-6
