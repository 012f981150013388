"""Outside programs keep to a deadline, however short each of them is."""

import time

import pytest

from workbench.inspection.programs import run_program
from workbench.tuning.workers.worker import Cancelled


def test_a_quick_program_is_not_let_past_a_deadline_or_a_cancel(tmp_path):
    now = time.monotonic()
    assert run_program(["echo", "done"], tmp_path, now + 60) == (0, "done\n")
    with pytest.raises(TimeoutError):
        run_program(["true"], tmp_path, now - 1)
    with pytest.raises(Cancelled):
        run_program(["true"], tmp_path, now + 60, lambda: True)
