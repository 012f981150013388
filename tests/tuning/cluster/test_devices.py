"""Which of a cluster's devices a wish names, and who may use them. The machines are described."""

import pickle
from concurrent.futures import Future

import pytest

import workbench as wb
from workbench.runtime.devices import Device
from workbench.tuning.cluster import devices as remotes
from workbench.tuning.cluster.service import Survey

H100 = Device("NVIDIA H100", "NVIDIA", "SM9.0", "GPU", "cuda", "13.0", address="0000:01")
A10 = H100._replace(name="NVIDIA A10", address="0000:02")
H100_CL, A10_CL = (card._replace(backend="opencl", driver="580") for card in (H100, A10))
RADEON = Device("Radeon", "AMD", "gfx1100", "GPU", "opencl", "6", address="0")
CPU = Device("Xeon", "Intel", "", "CPU", "opencl", "3", address="0")
MACHINE = (H100, A10, H100_CL, A10_CL, RADEON, CPU)
BOTH = ("cuda", "opencl")


class Described:
    """Stands in for the link to a scheduler: a worker for each machine."""

    address = "the scheduler"

    def __init__(self, machines):
        self.machines = {f"tcp://m{index}:1": devices for index, devices in enumerate(machines)}

    def workers(self, now=False):
        return set(self.machines)

    def submit(self, worker, function):
        devices, future = self.machines[worker], Future()
        future.set_result(
            pickle.dumps(Survey(wb.__version__, worker, devices, (1,) * len(devices)))
        )
        return future


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(remotes, "Link", Described)
    return lambda *machines: remotes.Cluster(machines)


@pytest.mark.parametrize(
    ("wanted", "backends", "expected"),
    [
        (None, BOTH, [H100, A10, RADEON]),
        (None, ["opencl"], [H100_CL, A10_CL, RADEON]),
        ("GPU", BOTH, [H100, A10, RADEON]),
        ("h100", BOTH, [H100]),
        ("h100", ["opencl"], [H100_CL]),
        ("cuda", BOTH, [H100, A10]),
        ("opencl", BOTH, [H100_CL, A10_CL, RADEON]),
        ("cuda:1", BOTH, [A10]),
        ("OpenCL:3", BOTH, [CPU]),
        ("opencl:nvidia", BOTH, [H100_CL, A10_CL]),
        ("cuda:1", ["opencl"], [A10_CL]),
        (1, ["opencl"], [A10_CL]),
        (4, ["opencl"], [RADEON]),  # as `workbench devices` counts there
        (2, ["cuda"], [H100]),
        ("GPU", ["cuda"], [H100, A10]),
    ],
)
def test_a_wish_names_each_card_once_on_a_back_end_that_suits(cluster, wanted, backends, expected):
    found = cluster(MACHINE).kinds(wanted, backends)
    assert sorted(found, key=str) == sorted(map(remotes.kind_of, expected), key=str)


def test_a_back_end_alone_takes_cpus_only_if_there_is_no_gpu(cluster):
    assert cluster((RADEON,), (CPU,)).kinds("opencl", BOTH) == [remotes.kind_of(RADEON)]
    assert cluster((CPU,)).kinds("opencl", BOTH) == [remotes.kind_of(CPU)]


def test_a_wish_that_nothing_meets_is_explained(cluster):
    with pytest.raises(wb.InputError, match=r"'cuda:2'.*NVIDIA A10 \(cuda\)"):
        cluster(MACHINE).kinds("cuda:2", BOTH)
    with pytest.raises(wb.InputError, match=r"'Radeon' for cuda.*Radeon \(opencl\)"):
        cluster(MACHINE).kinds("Radeon", ["cuda"])
    with pytest.raises(wb.WorkbenchError, match="has a device for cuda"):
        cluster((CPU,)).kinds(None, ["cuda"])


def test_a_card_that_two_back_ends_reach_serves_one_at_a_time(cluster):
    two = cluster((H100, H100_CL), (H100_CL,))
    two.kinds(None, BOTH)
    first = two.try_take(H100)
    assert two.try_take(H100_CL).host != first.host
    assert two.try_take(H100_CL) is None
    two.give_back(first)
    assert two.try_take(H100_CL).host == first.host
    assert two.try_take(H100) is None
