"""The memory of containers and batch jobs, read from copies of Linux's files."""

import psutil
import pytest

from qiskit_qcnn_noise.utils.memory import installed_memory

UNLIMITED = "9223372036854771712"
MACHINES = {
    "no control groups": (None, {}, None),
    "a container, version 2": ("0::/", {"memory.max": "1000"}, 1000),
    "one without a limit": ("0::/", {"memory.max": "max"}, None),
    "a step of a batch job": (
        "0::/jobs/7/step",
        {"jobs/7/step/memory.max": "max", "jobs/7/memory.max": "2000", "jobs/8/memory.max": "5"},
        2000,
    ),
    "version 1, where a container sees its own group as the top": (
        "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/",
        {"memory/memory.limit_in_bytes": "3000"},
        3000,
    ),
    "version 1 without a limit": ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, None),
}


@pytest.mark.parametrize(("groups", "files", "granted"), MACHINES.values(), ids=MACHINES)
def test_memory_is_the_least_that_is_granted(tmp_path, groups, files, granted):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert installed_memory(tmp_path) == (granted or psutil.virtual_memory().total)
