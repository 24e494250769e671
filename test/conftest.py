from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def _journals_in_a_temporary_folder(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("QCNN_NOISE_JOURNALS", str(tmp_path_factory.getbasetemp() / "journals"))


@pytest.fixture(scope="session")
def mnist_folder():
    if not (SHARED / "mnist").is_dir():
        pytest.skip("the MNIST files are not in ../shared/mnist")
    return SHARED / "mnist"
