"""The run folder as a stream."""

import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from shopfloor.errors import DataError
from shopfloor.evaluation.compare import compare_runs
from shopfloor.evaluation.export import export_run
from shopfloor.evaluation.report import write_report
from shopfloor.evaluation.report.sampling import listed_episodes
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import open_run
from shopfloor.progress import silent
from shopfloor.storage.json_lines import decode_json, encode_json
from tests.evaluation.runs import play


@given(st.lists(st.text(st.characters(exclude_categories=()))))
def test_any_text_is_written_as_the_standard_library_reads_it(texts):
    line = encode_json(texts)
    assert line.isascii()
    assert len(line.decode().splitlines()) == 1
    assert decode_json(line, list[str]) == json.loads(line) == json.loads(json.dumps(texts))


def test_the_run_that_evaluate_returns_is_the_one_on_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = play("run", agent="random", max_tasks=6, trials=2, concurrency=3)
    saved = open_run("run")
    monkeypatch.chdir(tmp_path.parent)
    assert (run.trajectories.summaries, run.metrics) == (saved.trajectories.summaries, saved.metrics)
    assert run.trajectories[-2:] == list(saved.trajectories)[10:] == [run.trajectories[10], run.trajectories[11]]
    path = tmp_path / "run/episodes.jsonl"
    path.write_bytes(path.read_bytes()[7:])
    with pytest.raises(DataError, match="Open the run again"):
        run.trajectories[0]


def test_no_reader_holds_the_trajectories(tmp_path):
    play(tmp_path, agent="random", max_tasks=5, trials=60)
    size = (tmp_path / "episodes.jsonl").stat().st_size
    readers = [
        lambda run: play(tmp_path, resume=True),
        lambda run: compare_runs(run, run),
        lambda run: rescore_run(run, silent),
        lambda run: write_report(run, None, 3),
        *(lambda run, form=form: export_run(run, form) for form in ("chat", "csv")),
    ]
    for read in readers:
        read(open_run(tmp_path))
        tracemalloc.start()
        read(open_run(tmp_path))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < size / 2


def test_the_report_lists_episodes_of_the_whole_run_and_of_every_outcome(tmp_path):
    played = play(tmp_path, agent="oracle", max_tasks=1).trajectories
    reasons = {17_000: "rare", 19_999: "rare"} | dict.fromkeys(range(1, 20_000, 4), "common")
    long_run = played.of(replace(played.summaries[0], task=n, reason=reasons.get(n)) for n in range(20_000))
    listed = listed_episodes(long_run, 100).summaries
    assert [each.task for each in listed if each.reason == "rare"] == [17_000, 19_999]
    for reason in (None, "common"):
        tasks = [each.task for each in listed if each.reason == reason]
        assert (len(tasks), {task // 2000 for task in tasks}) == (49, set(range(10)))
    assert 1000 <= len(listed_episodes(long_run)) <= 5000
    assert listed_episodes(long_run[:900]).summaries == long_run.summaries[:900]
