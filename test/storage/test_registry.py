from dataclasses import make_dataclass

import pytest

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.storage import (
    NotPlainError,
    UnregisteredError,
    from_plain,
    registry,
    to_plain,
)


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    qn.Adam()
    monkeypatch.setattr(registry, "REGISTERED", dict(registry.REGISTERED))


def defined(name, module):
    cls = make_dataclass(name, [("strength", float)])
    cls.__module__ = module
    return qn.register(cls)


def test_namesakes_stay_apart_from_ours_and_from_each_other():
    values = [qn.Adam(0.1), defined("Adam", "mine")(0.2), defined("Adam", "yours")(0.3)]
    assert from_plain(to_plain(values)) == values


def test_a_rerun_cell_replaces_the_class_and_its_earlier_objects_still_save():
    earlier = defined("Drift", "__main__")(0.2)
    again = defined("Drift", "__main__")
    assert from_plain(to_plain(earlier)) == again(0.2)


def test_a_class_is_found_in_another_module_unless_it_has_a_namesake():
    stored = to_plain(defined("Drift", "__main__")(0.2))
    del registry.REGISTERED["__main__.Drift"]
    with pytest.raises(UnregisteredError, match="__main__.Drift is not registered"):
        from_plain(stored)
    moved = defined("Drift", "mine")
    assert from_plain(stored) == moved(0.2)
    defined("Drift", "yours")
    with pytest.raises(UnregisteredError, match="any of mine.Drift, yours.Drift"):
        from_plain(stored)


def test_what_could_not_be_built_again_is_not_stored():
    @qn.register
    class Forgetful:
        def __init__(self, strength):
            self.twice = 2 * strength

    class Child(defined("Drift", "mine")):
        pass

    with pytest.raises(NotPlainError, match="no attribute for its argument 'strength'"):
        to_plain(Forgetful(1))
    with pytest.raises(NotPlainError, match="Child"):
        to_plain(Child(1))
