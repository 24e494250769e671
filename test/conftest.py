from pathlib import Path

import pytest
from hypothesis import settings

from qiskit_qcnn_noise.hardware import budget, waiting
from qiskit_qcnn_noise.hardware.services import ibm
from test.hardware.clock import CLOCK

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def _journals_in_a_temporary_folder(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("QCNN_NOISE_JOURNALS", str(tmp_path_factory.getbasetemp() / "journals"))


@pytest.fixture(autouse=True, scope="session")
def _waits_take_no_time():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(waiting, "time", CLOCK)
        patch.setattr(ibm, "time", CLOCK)
        yield


@pytest.fixture(autouse=True)
def _default_budgets_as_in_a_new_process():
    for default in (budget.DEFAULT_SECONDS, budget.DEFAULT_SHOTS):
        default._entries.clear()


@pytest.fixture(scope="session")
def mnist_folder():
    if not (SHARED / "mnist").is_dir():
        pytest.skip("the MNIST files are not in ../shared/mnist")
    return SHARED / "mnist"
