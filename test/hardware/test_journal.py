import pytest

from qiskit_qcnn_noise.hardware.journal import Journal


def left_open(folder):
    journal = Journal(folder, "call", {"seed": 1})
    journal.write("first", tag="a")
    journal.write("first", tag="a", id="x")
    journal.release()
    return journal.path


def test_an_open_journal_gives_its_seed_and_each_jobs_latest_state(tmp_path):
    left_open(tmp_path)
    journal = Journal(tmp_path, "call", {"seed": 2})
    assert (journal.header["seed"], journal.jobs) == (1, {"first": {"tag": "a", "id": "x"}})
    assert Journal(tmp_path, "other", {"seed": 3}).jobs == {}


def test_half_a_line_is_dropped(tmp_path):
    with left_open(tmp_path).open("ab") as file:
        file.write(b'{"job": "first", "values": [[0.')
    journal = Journal(tmp_path, "call", {})
    journal.write("second", tag="b")
    journal.release()
    assert Journal(tmp_path, "call", {}).jobs == {
        "first": {"tag": "a", "id": "x"},
        "second": {"tag": "b"},
    }


def test_a_journal_in_use_is_not_shared(tmp_path):
    left_open(tmp_path)
    first, second = (Journal(tmp_path, "call", {}) for _ in range(2))
    assert first.jobs
    assert not second.jobs
    assert first.path != second.path


@pytest.mark.parametrize("keep", [False, True])
def test_a_closed_journal_is_never_taken_over(tmp_path, keep):
    path = left_open(tmp_path)
    journal = Journal(tmp_path, "call", {})
    journal.close(keep)
    journal.release()
    assert list(tmp_path.rglob("*.*")) == [tmp_path / "closed" / path.name] * keep
    assert Journal(tmp_path, "call", {}).jobs == {}


@pytest.mark.parametrize("text", ["", "nonsense\n", '{"format": 3}\n', '{"format": 1}\n[1]\n'])
def test_a_damaged_or_newer_journal_is_refused_and_kept(tmp_path, text):
    path = left_open(tmp_path)
    path.write_text(text)
    with pytest.raises(ValueError, match=f"{path.name} is damaged or from a newer version"):
        Journal(tmp_path, "call", {})
    assert path.read_text() == text
