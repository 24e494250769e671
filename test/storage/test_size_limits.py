import gzip
import tracemalloc
from functools import reduce

import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ControlModifier, ParameterVector, library
from qiskit.quantum_info import Pauli, SparseObservable
from qiskit.synthesis import SuzukiTrotter

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.storage import NotPlainError, envelope, size_limits, to_plain

HUGE = 10**9


def refusal(path, data):
    """The error of loading these bytes, which must take little memory."""
    path.write_bytes(data)
    load = qn.load
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{path.name} is (too large|damaged)") as caught:
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "repeats", "message"),
    [
        (b" " * 2**20, 4096, "256 MiB"),
        (b"[]," * 2**18, 64, "8,000,000 values"),
        (b"[" * 100_000, 1, "200 levels"),
        (b"[" * 300 + b"]" * 300, 1, "200 levels"),
    ],
    ids=["long", "many", "bottomless", "deep"],
)
def test_text_past_a_limit_is_refused(tmp_path, text, repeats, message):
    assert message in refusal(tmp_path / "bomb.qnn", gzip.compress(text) * repeats)


def with_huge(value, marker):
    def swap(data):
        if isinstance(data, dict):
            return {key: swap(item) for key, item in data.items()}
        if isinstance(data, list):
            return list(map(swap, data))
        return HUGE if type(data) is int and data == marker else data

    return swap(to_plain(value))


def nested_loops():
    circuit = QuantumCircuit(1)
    with circuit.for_loop(range(500)), circuit.for_loop(range(500)), circuit.for_loop(range(500)):
        circuit.x(0)
    return circuit


@pytest.mark.parametrize(
    "data",
    [
        with_huge(ParameterVector("w", 8)[7], 7),
        with_huge(QuantumCircuit(7), 7),
        with_huge(QuantumCircuit(1, 7), 7),
        with_huge(range(7), 7),
        with_huge(SparseObservable.identity(7), 7),
        with_huge(ControlModifier(7, ctrl_state=0), 7),
        with_huge(library.SXGate().power(7, annotated=True), 7),
        with_huge(library.PauliEvolutionGate(Pauli("X"), synthesis=SuzukiTrotter(reps=7)), 7),
        with_huge(qn.noise.coherent_model(0.1, 0.1), 1),
        to_plain(library.QFTGate(2)) | {"recipe": ["QFTGate", 10**5]},
        to_plain(nested_loops()),
        {"$": "range index", "start": 0, "stop": HUGE, "step": 1, "name": None},
        {"$": "pandas array", "data": ["a"], "dtype": "U500000000"},
        {"$": "object array", "shape": [HUGE], "items": [1]},
        {"$": "array", "dtype": "<f8", "shape": [HUGE], "data": to_plain(bytes(8))},
    ],
    ids=lambda data: data["$"],
)
def test_a_small_file_cannot_ask_for_much(tmp_path, data):
    message = refusal(tmp_path / "greedy.qnn", envelope.pack("model", data))
    assert ("too large" in message) != data["$"].endswith("array")


def test_what_would_be_refused_is_not_written(monkeypatch):
    def nested(depth):
        return reduce(lambda inner, _: [inner], range(depth - 1), [])

    deepest = nested(size_limits.MAX_DEPTH - 1)  # the envelope is a level too
    assert envelope.unpack("run", envelope.pack("run", deepest), "")[0] == deepest
    with pytest.raises(ValueError, match="too large to save: .* deeper"):
        envelope.pack("run", [deepest])
    with pytest.raises(NotPlainError, match="nested too deeply"):
        to_plain(nested(5000))
    monkeypatch.setattr(envelope, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="too large to save"):
        envelope.pack("run", "x" * 1000)
