import copyreg
import json
import os
import random
import subprocess
import sys
import threading
from collections import defaultdict
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.primitives import StatevectorEstimator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix, Operator, Pauli, Statevector, random_statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import EstimatorV2
from qiskit_ibm_runtime import IBMBackend, Sampler, Session
from qiskit_ibm_runtime.fake_provider import FakeLimaV2, FakeManilaV2
from scipy.sparse import csr_array
from sklearn.preprocessing import StandardScaler

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.primitives import exact_primitive
from qiskit_qcnn_noise.storage import UnidentifiableError, fingerprint
from test.storage.samples import samples

ROOT = Path(__file__).parents[2]


def test_plain_data_keeps_the_fingerprints_of_the_first_release():
    stored = json.loads((ROOT / "test/stored/fingerprints.json").read_text())
    assert {name: fingerprint(value) for name, value in samples().items()} == stored


def scaled(factor):
    return lambda x: factor * x


def recalibrated():
    backend = FakeLimaV2()
    backend.target["cx"][0, 1].error *= 2
    return backend


class OwnBackend(GenericBackendV2):
    def __init__(self, p):
        super().__init__(2, seed=0)
        self.noise = qn.noise.depolarizing_model(p, p)


def test_values_are_told_apart():
    weak, strong = (qn.noise.depolarizing_model(0.1, p) for p in (0.1, 0.2))
    lima, gaussian = FakeLimaV2(), qn.GaussianNoise(0.1)
    values = [
        *(1, 1.5, "1", None, [1], (1,), {1}, {2}, np.ones(2), np.ones((2, 1)), np.ones(2, int)),
        *(np.ma.array([1.0, 1.0], mask=mask) for mask in ([0, 1], [1, 0])),
        *(pd.DataFrame({name: [1.0]}) for name in "ab"),
        *(gaussian, qn.DepolarizingNoise(0.1), qn.DepolarizingNoise(0.2), weak, strong),
        *(lambda x: x + 1, lambda x: x + 2, partial(max, 1), partial(max, 2), np.sin, np.cos),
        *map(scaled, (1, 2, [1], [2], {"p": 1}, {"p": 2}, np.sum, np.mean)),
        *map(scaled, ({"p": 1, "q": 2}, {"q": 2, "p": 1}, defaultdict(int), defaultdict(list))),
        *(OwnBackend(0.1), OwnBackend(0.2)),
        *(lima, recalibrated(), FakeManilaV2(), Session(lima), Session(recalibrated())),
        *(Sampler(lima), Sampler(recalibrated()), Sampler(lima, {"default_shots": 5})),
        *(csr_array(np.eye(2)), csr_array(2 * np.eye(2))),
        *(random_statevector(2, seed=seed) for seed in (0, 1)),
        *(DensityMatrix.from_label(label) for label in "01"),
        *(StandardScaler().fit([[0], [high]]) for high in (1, 2)),
        *(StatevectorEstimator(seed=seed) for seed in (0, 1)),
        *(AerSimulator(noise_model=noise) for noise in (None, weak, strong)),
        *(EstimatorV2(options={"backend_options": {"noise_model": n}}) for n in (weak, strong)),
        *(qn.ExactEstimator(noise) for noise in (None, weak, strong)),
        *(qn.NoisyEstimator(qn.ExactEstimator(noise), gaussian, 0) for noise in (weak, strong)),
        *(qn.AdjointGradient(qn.ExactEstimator(noise)) for noise in (weak, strong)),
    ]
    assert len(set(map(fingerprint, values))) == len(values)


def test_what_decides_nothing_does_not_count():
    assert fingerprint({"a": np.int64(1), "b": np.float64(0.5)}) == fingerprint({"b": 0.5, "a": 1})
    assert fingerprint(np.eye(3)[:, ::-1]) == fingerprint(np.asfortranarray(np.eye(3)[:, ::-1]))
    assert fingerprint(samples()) == fingerprint(samples())
    noise = qn.noise.depolarizing_model(0.1, 0.1)
    estimator = qn.ExactEstimator(noise)
    before = fingerprint(estimator)
    estimator.run([(library.real_amplitudes(2, reps=1), "ZZ", np.ones(4))])
    noise.add_quantum_error(depolarizing_error(0.5, 1), "id", [0], warnings=False)
    assert fingerprint(estimator) == before


CELL = """
import dataclasses, enum, functools, typing
import numpy as np
import qiskit_qcnn_noise as qn

RATE, TABLE, UNUSED, mean = 0.11, {"a": [0.12]}, 0.99, 0.98

@functools.cache
def helper(depth=0.13):
    return [RATE for _ in "a"][0] * helper(depth - 1) * TABLE["a"][0]

class Mode(enum.Enum):
    FAST = 0.14

class Pair(typing.NamedTuple):
    left: float
    def twice(self):
        return 0.15 * self.left

class Base:
    factor = 0.16
    @property
    def size(self):
        return helper() * Pair(1).twice() * Mode.FAST.value
    @staticmethod
    def offset():
        return settings.SHIFT + 0.17

@qn.register
@dataclasses.dataclass
class Noise(Base):
    strength: float = 0.18
    def apply(self, values):
        return np.tanh(values).mean() * self.size * super().offset() * 0.19

value = Noise()
"""


def run_cell(source, shift=0.2):
    settings = ModuleType("my_settings")
    settings.SHIFT = shift
    namespace = {"__name__": "__main__", "settings": settings}
    exec(source, namespace)
    return fingerprint(namespace["value"])


def test_all_that_a_users_code_reaches_counts_and_nothing_else():
    edited = [run_cell(CELL.replace(f"0.{number}", "0.5")) for number in range(11, 20)]
    assert len({run_cell(CELL), run_cell(CELL, shift=0.3), *edited}) == 11
    assert run_cell("\n\n" + CELL.replace("0.99", "0").replace("0.98", "0")) == run_cell(CELL)


@pytest.mark.parametrize(
    "value",
    [
        scaled(threading.Lock()),
        scaled(number for number in range(3)),
        lambda: np.load("rates.npy"),
        lambda: float(os.environ["RATE"]),
        lambda: globals()["RATE"],
    ],
)
def test_what_cannot_be_seen_into_has_no_fingerprint(value):
    with pytest.raises(UnidentifiableError, match="<lambda> cannot be identified"):
        fingerprint({"noise": value})


def test_a_qiskit_outside_site_packages_is_still_a_library(monkeypatch):
    before = fingerprint(library.n_local)
    monkeypatch.setattr("qiskit.__file__", "/checkout/qiskit/__init__.py")
    assert fingerprint(library.n_local) == before


def test_a_real_backend_counts_by_its_name_alone():
    def bare(name):
        backend = IBMBackend.__new__(IBMBackend)  # anything but its name would raise
        backend.name = name
        return backend

    assert fingerprint(bare("ibm_a")) == fingerprint(bare("ibm_a")) != fingerprint(bare("ibm_b"))


def across_processes():
    noise = qn.noise.depolarizing_model(0.1, 0.2)
    runners = qn.ExactEstimator(noise), AerSimulator(noise_model=noise), Session(FakeLimaV2())
    return fingerprint(samples(), {"a", "b", "c"}, runners, run_cell(CELL), StandardScaler())


def test_a_new_process_finds_the_same_fingerprint():
    script = "from test.storage.test_fingerprints import *; print(across_processes())"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT)
    assert printed.strip() == across_processes()


def gate_of(name, *angles):
    circuit = QuantumCircuit(1, name=name)
    for angle in angles:
        circuit.ry(angle, 0)
    return circuit.to_gate()


def split(circuit, choice):
    circuit.append(gate_of("before", *[0.4] * (1 + choice)), [0])
    circuit.z(0)
    circuit.append(gate_of("after", *[0.4] * (3 - choice)), [0])


def loops(circuit, choice):
    for turns in (1 + choice, 3 - choice):
        with circuit.for_loop(range(turns)):
            circuit.ry(0.4, 0)
        circuit.z(0)


def branch(circuit, bit=0, value=1, otherwise=False):
    circuit.measure([0, 1], [0, 1])
    with circuit.if_test((circuit.clbits[bit], value)) as other:
        circuit.ry(0.7, 0)
    if otherwise:
        with other:
            circuit.rx(0.5, 0)
    circuit.h(1)


def nested(circuit, name="outer", label=None):
    inner = QuantumCircuit(1, name="wrapper")
    inner.append(gate_of(name, 0.3), [0])
    circuit.append(inner.to_gate(label=label), [0])


a, b, c = map(Parameter, "abc")
TURNS = [Operator(library.RYGate(angle)) for angle in (0.3, 0.6)]
DIFFERENCES = {
    "steps of a gate": split,
    "turns of a loop": loops,
    "bit tested": lambda circuit, i: branch(circuit, bit=i),
    "value tested": lambda circuit, i: branch(circuit, value=i),
    "else": lambda circuit, i: branch(circuit, otherwise=i),
    "label": lambda circuit, i: circuit.ry(0.3, 0, label=["noisy", "louder"][i]),
    "label of a gate": lambda circuit, i: nested(circuit, label=["noisy", None][i]),
    "inner name": lambda circuit, i: nested(circuit, name=["noisy", "quiet"][i]),
    "serial number": lambda circuit, i: nested(circuit, name=f"circuit-{i}"),
    "brackets": lambda circuit, i: circuit.ry([a / (-b * c), a / -b * c][i], 0),
    "inner brackets": lambda circuit, i: circuit.append(
        gate_of("g", [a / (-b * c), a / -b * c][i]), [0]
    ),
    "tower": lambda circuit, i: circuit.ry([(a**b) ** c, a ** (b**c)][i], 0),
    "matrix": lambda circuit, i: circuit.unitary(TURNS[i], 0),
    "control state": lambda circuit, i: circuit.cry(0.9, 0, 1, ctrl_state=i),
    "qubit order": lambda circuit, i: circuit.append(library.QFTGate(2), [i, 1 - i]),
    "power": lambda circuit, i: circuit.append(library.SXGate().power(1 + i, annotated=True), [0]),
    "evolution": lambda circuit, i: circuit.append(
        library.PauliEvolutionGate(Pauli("XY"[i]), 0.3), [0]
    ),
    "block": lambda circuit, i: circuit.append(qn.SpecialUnitaryGate([a, b, c][:: 1 - 2 * i]), [0]),
}


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_circuits_that_differ_in_one_spot_share_neither_fingerprint_nor_values(difference):
    noise = NoiseModel()
    for name, strength in {"noisy": 0.1, "louder": 0.3, "circuit-0": 0.2, "u": 0.01}.items():
        noise.add_all_qubit_quantum_error(depolarizing_error(strength, 1), name)
    shared, rng = qn.ExactEstimator(noise), random.Random(difference)
    angles = [[rng.uniform(0.3, 1.2) for _ in range(3)] for _ in range(4)]
    pubs = []
    for choice in (0, 1):
        circuit = QuantumCircuit(2, 2)
        for layer in (angles[:2], angles[2:]):
            for qubit, each in enumerate(layer):
                circuit.u(*each, qubit)
            if len(circuit) == 2:
                DIFFERENCES[difference](circuit, choice)
        pubs.append((circuit, ["IZ", "ZI", "XX"], [0.7, 1.3, 1.9][: circuit.num_parameters]))
    assert fingerprint(pubs[0][0], noise) != fingerprint(pubs[1][0], noise)
    alone = [qn.ExactEstimator(noise).run([pub]).result()[0].data.evs for pub in pubs]
    assert np.abs(alone[0] - alone[1]).max() > 1e-4
    together = [result.data.evs for result in shared.run(pubs).result()]
    np.testing.assert_allclose(together, alone, atol=1e-12)


def random_step(rng):
    gate = rng.choice([library.RYGate, library.CRXGate, library.RZZGate, library.RXGate])
    step = gate(rng.choice([0.4, 0.9, a, a * b, a / (-b * c)]))
    return rng.choice(["plain", "wrapped", "loop"]), step, rng.sample(range(3), step.num_qubits)


def circuit_of(steps):
    """The circuit, and the same without loops."""
    circuit, unrolled = QuantumCircuit(3), QuantumCircuit(3)
    for form, gate, qubits in steps:
        inner = QuantumCircuit(gate.num_qubits, name="inner")
        inner.append(gate, inner.qubits)
        if form == "loop":
            circuit.for_loop(range(2), None, inner, qubits, [])
        else:
            circuit.append(gate if form == "plain" else inner.to_gate(), qubits)
        for _ in range(1 + (form == "loop")):
            unrolled.append(gate, qubits)
    return circuit, unrolled


def test_one_estimator_gives_each_of_many_near_circuits_qiskits_value():
    rng, estimator, given = random.Random(0), qn.ExactEstimator(), {a: 0.7, b: 1.3, c: 1.9}
    steps, paulis = [random_step(rng) for _ in range(5)], ["IIZ", "IXY", "ZYI"]
    for _ in range(150):
        steps[rng.randrange(5)] = random_step(rng)
        circuit, unrolled = circuit_of(steps)
        values = [given[parameter] for parameter in circuit.parameters]
        state = Statevector(unrolled.assign_parameters(values))
        expected = [state.expectation_value(Pauli(pauli)) for pauli in paulis]
        pubs = [(circuit, paulis, values), (circuit.assign_parameters(values), paulis)]
        for result in estimator.run(pubs).result():
            np.testing.assert_allclose(result.data.evs, expected, atol=1e-10)


def test_bound_circuits_of_one_shape_share_a_compilation(monkeypatch):
    made, shape = [], exact_primitive.Shape
    monkeypatch.setattr(exact_primitive, "Shape", lambda *a: made.append(a) or shape(*a))
    estimator = qn.ExactEstimator()
    for angle in (0.2, 0.9):
        circuit = QuantumCircuit(1, global_phase=angle)
        circuit.ry(angle, 0)
        circuit.barrier()
        circuit.append(gate_of("fixed", 0.1), [0])
        expected = Statevector(circuit).expectation_value(Pauli("X"))
        circuit.measure_all()  # which an estimator drops
        assert estimator.run([(circuit, "X")]).result()[0].data.evs == pytest.approx(expected)
    assert len(made) == 1


@pytest.mark.parametrize("reader", [np.loadtxt, np.fromfile, open])
def test_a_library_function_that_reads_a_file_cannot_be_identified_under_any_name(reader):
    with pytest.raises(UnidentifiableError, match=reader.__name__):
        fingerprint(lambda: reader("data"))


NEW_SYNTAX = """
import dataclasses, functools, typing

FAST, SLOW, RATE = sentinel("FAST"), sentinel("SLOW"), 0.11
TABLE, TEXT = frozendict(a=0.12, b=1), t"{0.13:.2f}"
type Rate = typing.Literal[0.14]

@dataclasses.dataclass
class Scaled[T: float]:
    unknown: NotDefinedAnywhere = dataclasses.field(default=1, metadata={"scale": 0.15})
    type Inner = typing.Literal[RATE]
    def size(self, x: AlsoUnknown) -> T:
        return x[1:3] * 7

def noise[T](mode: T):
    class Local:
        type Deep = typing.Literal[DEEP]
    return mode is FAST, SLOW, TABLE, TEXT, t"{0.17}", Rate.__value__, Scaled(), Local.Deep

DEEP = 0.16
value = functools.partial(noise, FAST)
"""


def test_what_the_newest_syntax_says_counts_and_annotations_do_not():
    edits = [(f"0.{number}", "0.5") for number in range(11, 18)]
    edits += [("* 7", "* 8"), ("1:3", "1:4"), (".2f", ".3f"), ("noise, FAST", "noise, SLOW")]
    edits += [("a=0.12, b=1", "b=1, a=0.12"), ("(mode: T)", "(*mode)"), ("(mode: T)", "(**mode)")]
    keys = {run_cell(NEW_SYNTAX.replace(*edit)) for edit in edits}
    assert len(keys | {run_cell(NEW_SYNTAX)}) == len(edits) + 1
    assert run_cell(NEW_SYNTAX.replace("Unknown", "Other")) == run_cell(NEW_SYNTAX)


@pytest.mark.parametrize(
    "holder", ["partial(print, {})", "type('Own', (), dict(table={}))", "MappingProxyType({})"]
)
def test_the_order_of_a_dict_counts_wherever_a_users_code_gets_it(holder):
    cell = f"from functools import *\nfrom types import *\nvalue = {holder}"
    assert run_cell(cell.format("dict(a=1, b=2)")) != run_cell(cell.format("dict(b=2, a=1)"))


def test_bare_objects_are_told_apart_by_where_else_they_stand():
    cell = "A, B = object(), object()\nvalue = lambda mode={}: (mode is A, B)"
    assert run_cell(cell.format("A")) == run_cell(cell.format("A")) != run_cell(cell.format("B"))


@pytest.mark.parametrize("reading", ["x.__annotations__", "typing.get_type_hints(x)"])
def test_code_that_reads_annotations_cannot_be_identified(reading):
    with pytest.raises(UnidentifiableError, match=r"annotations|hints"):
        run_cell(f"import typing\nvalue = lambda x: {reading}")


@pytest.mark.parametrize(
    "cell",
    [
        "lazy from own.rates import RATE\nvalue = lambda: RATE",
        "lazy from own import rates\nvalue = lambda: rates.RATE",
        "lazy import own.rates\nlazy import own.other\nvalue = lambda: own.rates.RATE",
        "import own.other\nvalue = lambda: own.other.RATE",
        "def value():\n    from own import rates\n    return rates.RATE",
    ],
)
def test_a_late_import_counts_alike_before_and_after_its_first_use(cell, tmp_path, monkeypatch):
    def key(rate):
        folder = tmp_path / str(rate) / "own"
        folder.mkdir(parents=True)
        (folder / "__init__.py").touch()
        (folder / "rates.py").write_text(f"RATE = {rate}")
        (folder / "other.py").write_text("lazy from own.rates import RATE")
        monkeypatch.syspath_prepend(folder.parent)
        try:
            exec(cell, namespace := {"__name__": "__main__"})
            before = fingerprint(namespace["value"])
            assert namespace["value"]() == rate
            assert fingerprint(namespace["value"]) == before
            return before
        finally:
            for name in ("own", "own.rates", "own.other"):
                sys.modules.pop(name, None)

    assert key(0.1) != key(0.2)


def test_a_lazy_import_that_fails_cannot_be_identified():
    with pytest.raises(UnidentifiableError, match="no_such_module"):
        run_cell("lazy import no_such_module\nvalue = lambda: no_such_module.RATE")


def test_a_librarys_object_counts_alike_in_another_release_of_python(monkeypatch):
    before, maker = fingerprint(StandardScaler()), copyreg.__newobj__
    monkeypatch.setattr(maker, "__code__", maker.__code__.replace(co_firstlineno=1))
    assert fingerprint(StandardScaler()) == before
