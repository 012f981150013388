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
        (b"", "names the columns"),
        (b"a,b\n1,2", "time_ms"),
        (b"a,time_ms\n1,2\n3", "csv:3: This line has 1"),
        (b"a,time_ms\n1,fast", "csv:2: time_ms is 'fast'"),
        (b"a;time_ms\n1;0,5", "no comma"),
        (b"a,time_ms\n1,2\n1,3", "csv:3: a=1 is also at .*csv:2"),
        (b"a,time_ms,status\n1,2,ok.", "neither ok nor"),
        ("a,time_ms".encode("utf-16"), "UTF-8"),
        (b"a,time_ms\n1,0", "positive"),
        (b"a,time_ms\n1,", "no configuration"),
        (gzip.compress(b"a,time_ms\n" + b"1,2\n" * 50, mtime=0)[:-12], "ended"),
    ],
)
def test_a_bad_file_is_explained(content, cause, tmp_path):
    (path := tmp_path / "space.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Recording(path)


def test_a_space_as_a_spreadsheet_saves_it_gives_the_same_results(tmp_path):
    text = "A100, 3 May\r\n\r\na; Time_ms; STATUS;\r\n1; 2.5; OK;\r\n;;;\r\n2; ; wrong;\r\n"
    (path := tmp_path / "space.csv").write_bytes(text.encode("utf-8-sig"))
    assert Recording(path).results == [({"a": 1}, 2.5), ({"a": 2}, None)]


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    (path := tmp_path / "space.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**18) * 1000)
    with pytest.raises(InputError, match="limit of 64 MB"):
        Recording(path)


def test_a_prior_about_other_knobs_is_refused(command, tmp_path):
    (tmp_path / "a.csv").write_text("WG,time_ms\n1,2")
    (tmp_path / "b.csv").write_text("wg,time_ms\n1,2")
    assert "none of the knobs" in command("replay", "a.csv", "--prior=b.csv", status=2)["error"]


def test_a_real_space_is_searched_well(shared):
    recording = Recording(shared / "data/search-spaces/dedispersion_milo_MI250X.csv.gz")
    runs = [recording.replay(Surrogate, seed, 50, [], 1) for seed in range(3)]
    assert mean(recording.fraction(run.trials) for run in runs) > 0.9
