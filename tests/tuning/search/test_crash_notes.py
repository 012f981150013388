from workbench.tuning.search.crash_notes import CrashNotes


def test_searches_that_still_live_or_ended_well_leave_no_strike(tmp_path):
    searches = [CrashNotes(str(tmp_path), durable) for durable in (False, True)]
    for search in searches:
        search.note({"K": "x" * 5000})
        search.note({"K": 1})
    assert CrashNotes(str(tmp_path), False).culprits() == []
    for search in searches:
        search.close()
    assert CrashNotes(str(tmp_path), False).culprits() == []


def test_a_folder_that_cannot_be_written_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "file"))
    search = CrashNotes("", True)
    search.note({"K": 1})
    search.close()
