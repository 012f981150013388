import gzip
from statistics import mean

import pytest

from workbench.runtime.errors import InputError
from workbench.tuning.search.replay import Recording
from workbench.tuning.search.surrogate import Surrogate


def test_each_run_lists_its_trials_as_recorded(command, tmp_path):
    rows = [f"{a},{b},{a + b},ok" for a in range(1, 9) for b in range(1, 9) if a != b]
    text = "\n".join(["a,b,time_ms,status", *rows, "1,1,,compile_failed"])
    (path := tmp_path / "space.csv.gz").write_bytes(gzip.compress(text.encode()))
    answer = command("replay", path, "--evals", 100, "--seeds", 2)
    assert (answer["optimum_ms"], answer["fraction"]) == (3, 1)
    first, second = (run["trials"] for run in answer["runs"])
    assert first != second
    assert len(first) == len(second) == 57
    assert {"config": {"a": 1, "b": 1}, "time_ms": None, "status": "compile_failed"} in first
    assert {"config": {"a": 2, "b": 5}, "time_ms": 7, "status": "ok"} in first
    (run,) = command("replay", path, "--evals", 1, "--prior", path)["runs"]
    assert run["fraction"] == 1
    assert "absent.csv" in command("replay", "absent.csv", status=2)["error"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "first line"),
        (b"a,b\n1,2", "time_ms"),
        (b"a,time_ms\n1,2\n3", "line 3"),
        (b"a,time_ms\n1,fast", "line 2"),
        (b"a,time_ms\n1,0", "positive"),
        (b"a,time_ms\n1,", "no configuration"),
        (gzip.compress(b"a,time_ms\n" + b"1,2\n" * 50, mtime=0)[:-12], "ended"),
    ],
)
def test_a_bad_file_is_explained(content, cause, tmp_path):
    (path := tmp_path / "space.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Recording(path)


def test_a_real_space_is_searched_well(shared):
    recording = Recording(shared / "data/search-spaces/dedispersion_milo_MI250X.csv.gz")
    runs = [recording.replay(Surrogate, seed, 50, [], 1) for seed in range(3)]
    assert mean(recording.fraction(run.trials) for run in runs) > 0.9
