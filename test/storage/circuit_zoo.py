"""One of every gate and circuit in Qiskit's library, on few qubits."""

import inspect
import warnings

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.quantum_info import Pauli, SparsePauliOp, random_statevector, random_unitary

TERMS = SparsePauliOp(["XX", "ZZ"], [0.5, -1])
U, V = (random_unitary(2, seed=seed).data for seed in (0, 1))
ORACLE = QuantumCircuit(2, name="oracle")
ORACLE.cz(0, 1)
ARGUMENTS = {
    **dict.fromkeys(("C3XGate", "C4XGate"), ()),
    **dict.fromkeys(("BitFlipOracleGate", "PhaseOracleGate", "PhaseOracle"), ("a & ~b",)),
    **dict.fromkeys(("DiagonalGate", "Diagonal"), (np.exp(1j * np.arange(4)),)),
    **dict.fromkeys(("ExactReciprocalGate", "ExactReciprocal"), (2, 0.25)),
    **dict.fromkeys(("GraphStateGate", "GraphState"), ([[0, 1], [1, 0]],)),
    **dict.fromkeys(("hidden_linear_function", "HiddenLinearFunction"), ([[0, 1], [1, 0]],)),
    **dict.fromkeys(("iqp", "IQP"), ([[1, 2], [2, 3]],)),
    **dict.fromkeys(("Initialize", "StatePreparation"), (random_statevector(4, seed=0),)),
    **dict.fromkeys(("IntegerComparatorGate", "IntegerComparator", "BitwiseXorGate"), (2, 1)),
    **dict.fromkeys(
        ("LinearAmplitudeFunctionGate", "LinearAmplitudeFunction"), (2, 1, 0, (0, 3), (0, 3))
    ),
    **dict.fromkeys(("MCMTGate", "MCMT", "MCMTVChain"), (library.HGate(), 2, 2)),
    **dict.fromkeys(("MCPhaseGate", "MCU1Gate"), (0.7, 3)),
    **dict.fromkeys(("MCXGate", "MCXGrayCode", "MCXRecursive", "MCXVChain", "QFTGate"), (3,)),
    **dict.fromkeys(("MultiplierGate", "HRSCumulativeMultiplier", "RGQFTMultiplier"), (1,)),
    **dict.fromkeys(("FullAdderGate", "CDKMRippleCarryAdder", "VBERippleCarryAdder"), (1,)),
    **dict.fromkeys(("UCRXGate", "UCRYGate", "UCRZGate"), ([0.3, 0.9],)),
    **dict.fromkeys(("MSGate", "GRX", "GRY", "GRZ"), (2, 0.7)),
    "PiecewiseChebyshevGate": (np.sin, 2, 1),
    **dict.fromkeys(("evolved_operator_ansatz", "EvolvedOperatorAnsatz"), (TERMS,)),
    **dict.fromkeys(("hamiltonian_variational_ansatz", "qaoa_ansatz", "QAOAAnsatz"), (TERMS,)),
    **dict.fromkeys(("fourier_checking", "FourierChecking"), ([1, -1, -1, -1], [1, 1, -1, -1])),
    **dict.fromkeys(("grover_operator", "GroverOperator"), (ORACLE,)),
    **dict.fromkeys(("phase_estimation", "PhaseEstimation"), (2, ORACLE)),
    **dict.fromkeys(("unitary_overlap", "UnitaryOverlap"), (ORACLE, ORACLE)),
    **dict.fromkeys(("n_local", "TwoLocal"), (2, "ry", "cx")),
    **dict.fromkeys(("WeightedSumGate", "WeightedAdder"), (2, [1, 1])),
    **dict.fromkeys(("QuadraticFormGate", "QuadraticForm"), (2, [[1]], [1], 1)),
    "GMS": (2, [[0, 0.7], [0.7, 0]]),
    "GR": (2, 0.7, 0.2),
    "HamiltonianGate": (TERMS.to_matrix(), 0.7),
    "Isometry": (U, 0, 0),
    "LinearFunction": ([[1, 1, 0], [0, 1, 0], [1, 0, 1]],),
    "MCGupDiag": (U, 1, 0, 0),
    "NLocal": (2, library.RYGate(Parameter("t")), library.CXGate()),
    "PauliEvolutionGate": (TERMS, Parameter("t")),
    "PauliGate": ("XY",),
    "PauliProductMeasurement": (Pauli("-XZ"),),
    "PauliProductRotationGate": (Pauli("XY"), Parameter("t")),
    "PermutationGate": ([2, 0, 1],),
    "PiecewiseChebyshev": (np.sin, 1, None, 2),
    "PiecewisePolynomialPauliRotationsGate": (2, [0, 2], [[0, 1], [1, 1]]),
    "RVGate": (0.1, 0.2, 0.3),
    "UCGate": ([U, V],),
    "UCPauliRotGate": ([0.3, 0.9], "Y"),
    "UniformSuperpositionGate": (3,),
    "UnitaryGate": (U,),
    "XOR": (2, 1),
    "random_bitwise_xor": (2, 0),
}
_NO_CIRCUITS = ("get_standard_gate_name_mapping", "BlueprintCircuit", "FunctionalPauliRotations")
_STANDARD = {
    gate.base_class.__name__: gate for gate in library.get_standard_gate_name_mapping().values()
}
NAMES = sorted(
    name
    for name, maker in vars(library).items()
    if (inspect.isfunction(maker) or inspect.isclass(maker)) and name not in _NO_CIRCUITS
)


def made(name):
    """The library's gate or circuit of that name, inside a circuit."""
    is_template = name.startswith(("clifford_", "template_", "rzx_"))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        piece = _STANDARD.get(name)
        if piece is None:
            piece = getattr(library, name)(*ARGUMENTS.get(name, () if is_template else (2,)))
        circuit = QuantumCircuit(max(piece.num_qubits, 1), piece.num_clbits)
        for qubit in circuit.qubits:
            circuit.u(0.4, 0.5, 0.6, qubit)
        wires = range(piece.num_qubits), range(piece.num_clbits)
        return circuit.compose(piece, *wires)
