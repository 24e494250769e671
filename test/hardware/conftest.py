import pytest

from test.hardware.stand_in import Cloud


@pytest.fixture(autouse=True)
def journals(tmp_path, monkeypatch):
    monkeypatch.setenv("QCNN_NOISE_JOURNALS", str(tmp_path / "journals"))
    return tmp_path / "journals"


@pytest.fixture
def cloud():
    return Cloud()
