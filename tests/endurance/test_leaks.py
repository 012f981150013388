"""Long use leaves no process, file or shared memory behind, and memory stays level."""

import os
from pathlib import Path

import psutil
import pytest
from jupyter_client.manager import start_new_kernel

pytestmark = pytest.mark.slow
MB = 1 << 20
JOURNAL = Path("db.sqlite-journal")
#: Each array of this size is 4 MB, so a problem that was kept would show at once.
CELL = """%%gpukernel
#pragma wb size n = 1048576
#pragma wb tune WG = 64, 128
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(__global const float *x, __global float *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
"""


class Notebook:
    """A real kernel, with a temporary folder and a cache of its own."""

    def __init__(self, folder):
        self.scratch, self.cache = folder / "scratch", folder / "cache"
        self.scratch.mkdir()
        own = {"TMPDIR": str(self.scratch), "WORKBENCH_CACHE": str(self.cache)}
        self.manager, self.client = start_new_kernel(startup_timeout=120, env=os.environ | own)

    def run(self, code, cell="other"):
        """What the cell printed. A wait for the CPU, which other tests use, is told on stderr."""
        content = {"code": code, "silent": False, "allow_stdin": True, "store_history": False}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell})
        self.client.shell_channel.send(request)
        printed = ""
        while True:
            message = self.client.get_iopub_msg(timeout=600)
            if message["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                assert message["msg_type"] != "error", message["content"]
                if message["content"].get("name") == "stdout":
                    printed += message["content"]["text"]
                if message["content"].get("execution_state") == "idle":
                    return printed

    @property
    def process(self):
        return psutil.Process(self.manager.provisioner.pid)

    def workers(self):
        return self.process.children()

    def usage(self):
        """Of the kernel, and of its workers together."""
        # ipykernel keeps a socket for each thread that has printed, and looks every 10 s.
        self.run("await get_ipython().kernel.iopub_thread._event_pipe_gc()\nimport gc")
        live = self.run("gc.collect(); print(len(gc.get_objects()))")
        own, workers = self.process, self.workers()
        return {
            "memory": own.memory_info().rss,
            "objects": int(live),
            "files": own.num_fds(),
            "threads": own.num_threads(),
            "workers": len(workers),
            "workers' memory": sum(worker.memory_info().rss for worker in workers),
            "workers' files": sum(worker.num_fds() for worker in workers),
        }

    def shared_memory(self):
        """Named segments outlive their processes, so none may be in use to begin with."""
        paths = (m.path for p in (self.process, *self.workers()) for m in p.memory_maps())
        return [path for path in paths if path.startswith(("/dev/shm", "/SYSV"))]

    def litter(self):
        kept = [*self.cache.glob("in-flight/*"), *self.cache.glob("builds/tmp*")]
        return [*self.scratch.iterdir(), *kept, *Path().glob("db.sqlite-*")]


@pytest.fixture
def notebook(tmp_path):
    notebook = Notebook(tmp_path)
    notebook.run("%load_ext workbench\nimport workbench as wb")
    yield notebook
    notebook.client.stop_channels()
    notebook.manager.shutdown_kernel(now=True)


def assert_level(before, after, **allowed):
    print(before, after, sep="\n")
    slack = {"memory": 8 * MB, "workers' memory": 16 * MB, "objects": 1000, "threads": 2} | allowed
    assert {n: after[n] - before[n] for n in before if after[n] > before[n] + slack.get(n, 0)} == {}


def test_two_thousand_trials_leave_nothing(notebook, spread, survivors, writers):
    tune = f"""
study = wb.load({str(spread)!r}).at(cache="hot").tune(
    evals={{}}, strategy="random", fresh=True, progress=False)
print(sum(trial.ok for trial in study.trials))
del study
"""
    assert int(notebook.run(tune.format(200))) == 200
    before = notebook.usage()
    assert int(notebook.run(tune.format(2000))) == 2000
    assert_level(before, notebook.usage())
    assert writers.rows("SELECT count(*) FROM trials WHERE phase = 'search'") == [(2200,)]
    assert notebook.shared_memory() == []
    workers = notebook.workers()
    notebook.manager.shutdown_kernel()
    assert survivors(workers) == []
    assert notebook.litter() == []


def test_fifty_runs_of_a_cell_and_restarts_leave_nothing(notebook, spread, survivors):
    def rerun(times):
        for _ in range(times):
            notebook.run(CELL, "kernel")
        notebook.run("from workbench.widgets import frontend")
        # IPython would keep a value, and the problem with it, as `_`.
        notebook.run("frontend._tenants[-1].explorer.wait(); None")
        # The wide check follows, and then the thread that draws its verdict.
        notebook.run("frontend._tenants[-1].explorer._deepener.wait(); import time; time.sleep(2)")
        return notebook.usage()

    # Dropped problems are collected 64 MB at a time. Fifty of them would take 800.
    assert_level(rerun(10), rerun(50), **{"memory": 96 * MB, "workers' memory": 96 * MB})
    assert notebook.shared_memory() == []

    # The ordinary restart, then the one for a kernel that hangs. Both fall in a study.
    for now in (False, True):
        notebook.run(f"""
import time, workbench as wb
study = wb.load({str(spread)!r}).at(cache="hot").tune(evals=4000, fresh=True, wait=False)
while len(study.trials) < 3 and study.running: time.sleep(0.01)
assert study.running
""")
        assert (workers := notebook.workers())
        notebook.manager.restart_kernel(now=now)
        assert survivors(workers) == []
        notebook.client.wait_for_ready(120)
        if now:  # a journal, and the note of what was running, are meant to outlive a death
            assert [p for p in notebook.litter() if p.parent.name != "in-flight"] in ([], [JOURNAL])
        else:
            assert notebook.litter() == []
