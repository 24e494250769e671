import os
import subprocess
import sys
from unittest import mock

import pytest
from sklearn.datasets import load_iris

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.simulator.assembly import program
from qiskit_qcnn_noise.simulator.simulator import CompiledTask

OFFLINE = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("reached for the network")
        raise OSError(event)

sys.addaudithook(refuse)
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
import qiskit_qcnn_noise as qn

for name in qn.__all__:
    getattr(qn, name)
model = qn.QMLPClassifier(noise=qn.noise.readout_model(0.01)).fit([[0], [1]], ["a", "b"])
print(*model.using(backend=FakeManilaV2()).predict([[0], [1]]))
"""


def test_importing_and_simulating_need_no_account_and_no_network(tmp_path):
    settings = {key: value for key, value in os.environ.items() if "QISKIT" not in key}
    printed = subprocess.check_output(
        [sys.executable, "-c", OFFLINE], env=settings | {"HOME": str(tmp_path)}, text=True
    )
    assert printed == "a b\n"


@pytest.mark.parametrize("gradient", ["adjoint", "finite_difference", "parameter_shift"])
def test_more_epochs_compile_nothing_more(gradient):
    def compilations(epochs):
        with (
            mock.patch.object(
                CompiledTask, "__init__", autospec=True, side_effect=CompiledTask.__init__
            ) as tasks,
            mock.patch.object(
                ErrorTable, "__init__", autospec=True, side_effect=ErrorTable.__init__
            ) as tables,
            mock.patch.object(program, "assemble", wraps=program.assemble) as programs,
        ):
            qn.QMLPClassifier(
                noise=qn.noise.depolarizing_model(0.01, 0.02),
                gradient=gradient,
                batch_size=50,
                max_iter=epochs,
            ).fit(*load_iris(return_X_y=True))
        return tasks.call_count, tables.call_count, programs.call_count

    once = compilations(1)
    assert min(once) > 0
    assert compilations(4) == once
