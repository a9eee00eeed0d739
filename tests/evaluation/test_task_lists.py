"""`--tasks` with the lists that people have."""

import json

import pytest

from shopfloor.errors import DataError, ShopfloorError
from shopfloor.evaluation.export import export_run
from shopfloor.evaluation.run_config import RunConfig
from tests.evaluation.runs import play
from tests.support import needs, shared

TASKS = [17, 0, 42]


def listed(path, content=None, **options):
    if content is not None:
        path = path / "tasks"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    config = RunConfig.from_settings(tasks=path, agent="random", **options)
    return [task for task, _ in config.jobs()]


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("objects_with_item_id.json", [12, 40]),
        ("session_names.txt", [3, 4]),
        ("one_repeat.json", [21, 8, 5]),
        ("from_pandas.csv", [17, 42, 99]),
    ],
)
def test_the_reported_lists(tmp_path, name, tasks):
    run = play(tmp_path, tasks=shared(f"cases/task-lists/{name}"), max_tasks=None)
    assert sorted(episode.task for episode in run.trajectories) == sorted(tasks)
    assert any("repeats tasks" in notice for notice in run.metrics["notices"]) == (name == "one_repeat.json")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("bad_first_row.csv", "line 2: 'n/a' is not a task"), ("two_columns_no_heading.csv", "the heading `task`")],
)
def test_the_reported_lists_that_are_refused(name, cause):
    with pytest.raises(DataError, match=cause):
        listed(shared(f"cases/task-lists/{name}"))


@pytest.mark.parametrize(
    "content",
    [
        # Plain text.
        "task\r\n17\r\n0\r\n42\r\n",
        "17 0 # two\n\nwebshop_000042",
        "# the hard ones, from Monday\n17,\n0,\n42,\n",
        "17,0,42".encode("utf-16"),
        "17;0;42".encode("utf-8-sig"),
        "fixed_17\nfixed_1001_0\nfixed_42",
        "['webshop_17', 'webshop_0', 'webshop_42']",
        "17.0\n0.0\n42.0",
        # JSON and JSON Lines.
        "[17, 0, 42]",
        '["17", "fixed_0", "webshop-42"]',
        '{"note": "hard", "tasks": [17, 0, 42]}',
        '17\n"webshop_0"\n42\n',
        '{"task": 17, "steps": 3}\n{"task": 0, "steps": 5}\n\n{"task": 42, "steps": 4}\n',
        '[{"id": "fixed_17", "steps": 3}, {"id": "fixed_0", "steps": 5}, {"id": "fixed_42", "steps": 4}]',
        '[{"which": 17}, {"which": 0}, {"which": 42}]',
        "\n".join(json.dumps({"prompt": [{"role": "user"}], "extra_info": {"task_index": task}}) for task in TASKS),
        '{"0": 17, "1": 0, "2": 42}',
        '{"task": {"0": 17, "1": 0, "2": 42}, "reward": {"0": 1.0, "1": 0.5, "2": 0.0}}',
        '{"columns": ["steps", "task"], "index": [0, 1, 2], "data": [[3, 17], [5, 0], [4, 42]]}',
        # Tables.
        "Task ID\n17\n0\n42\n",
        "id\n17\n0\n42\n",
        ",task\n5,17\n9,0\n2,42\n",
        "Unnamed: 0,session,reward\n0,17,1.0\n1,0,0.0\n2,42,1.0\n",
        "index,goal_idx,steps\n0,17,3\n1,0,5\n2,42,4\n",
        "goal,task_id\nfind a mug,17\nfind a cup,0\nfind a pan,42\n",
        "task,session\n17,fixed_17\n0,abc\n42,\n",
        "Tasks\ntask,note\n17,goal\n0,\n42,\n",
        'note;Task ID;score\n"hard; long";17;0,5\ncafé;0;1\n;42;0\n;;\n'.encode("cp1252"),
        "Hard tasks of 2026\n\n#\tTask\tTrial\n1\t17\t1\n2\t0\t1\n3\t42\t1\n",
        '"task"\n"1",17\n"2",0\n"3",42\n',
        "   task  steps\n0    17      3\n1     0      5\n2    42      4\n",
    ],
)
def test_each_form_gives_the_same_tasks(tmp_path, content):
    assert listed(tmp_path, content) == TASKS


def test_a_workbook_and_parquet(tmp_path):
    book = needs("openpyxl").Workbook()
    for row in [["Hard tasks"], [], ["steps", "task"], *([3, task] for task in TASKS)]:
        book.active.append(row)
    book.save(tmp_path / "tasks.xlsx")
    table = needs("pyarrow").table({"__index_level_0__": [5, 6, 7], "task": TASKS})
    needs("pyarrow.parquet").write_table(table, tmp_path / "tasks.parquet")
    assert listed(tmp_path / "tasks.xlsx") == listed(tmp_path / "tasks.parquet") == TASKS


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_a_run_s_own_files_list_its_tasks(tmp_path, suite):
    (tmp_path / "tasks").write_text(str(TASKS))
    run = play(tmp_path / "run", agent="oracle", suite=suite, tasks=tmp_path / "tasks", trials=2)
    export_run(run, "csv")
    for name in ("episodes.csv", "episodes.jsonl", "webshop-detailed.json"):
        assert sorted(listed(run.path / name, suite=suite)) == sorted(TASKS)


@pytest.mark.parametrize("other", [{"seed": 5}, {"suite": "cart"}, {"suite": "errands"}, {"goals": "human"}])
def test_ids_are_refused_where_they_would_name_other_tasks(tmp_path, other):
    run = play(tmp_path / "run", agent="random", max_tasks=5)
    with pytest.raises(DataError, match="of the run that gave this id"):
        listed(run.path / "episodes.jsonl", **other)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no tasks"),
        ("task\n", "no tasks"),
        ("[]", "no tasks"),
        ("1\n-2", "line 2"),
        ("l7\n3", "line 1: 'l7'"),
        ("1.5", "'1.5'"),
        ("[1, null]", "entry 2"),
        ("[true]", "'true'"),
        ('// hard\n[{"task": 17}]', "not valid JSON"),
        ("[1, 2", "not valid JSON"),
        ("3\n999999", "line 2, lists task 999999"),
        ("n/a\n12\n17", "line 1: 'n/a'"),
        ("12\n#N/A\n17", "line 2: '#N/A'"),
        ("task,note\n#REF!,lost\n17,fine", "line 2: '#REF!'"),
        ("task,note\nn/a,lost\n?,lost\n-,lost\n-,lost\n17,fine", "line 2: 'n/a'"),
        ("12\ntask\n17", "line 1: a task stands above"),
        ("task,score\n17,0,5\n42,1,5", "line 2: this row has more values"),
        ("task,which\nfind a mug,17", "line 2: 'find a mug'"),
        ('{"task": 17}\n\n{"note": "lost"}', "line 3: ''"),
        ('{"17": 1.0, "42": 0.0}', "either could be the tasks"),
        ("[[1 10]\n [2 20]]", "not valid JSON"),
        ("17,3\n42,5", "one on each line"),
        ("17\nwebshop_000042_B000000000", "line 2, lists webshop_000042_B000000000, but task 42 is webshop_000042_"),
        ("natural_000003", "lists natural_000003, but task 3 is .* --protocol"),
        ("task,task_id\n3,errand_000003", "lists errand_000003"),
        ("task,goal\n17,3\n42,5", "'task' or 'goal'"),
        ("task,steps\n17,3\n4z,5", "line 3: '4z'"),
        ("task,steps\n17,3\n,5", "line 3: ''"),
        ("task,steps\n17,3\n999999,5", "lists task 999999"),
        ('{"train": [1, 2, 3], "test": [4]}', "several lists"),
    ],
)
def test_a_doubtful_list_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(ShopfloorError, match=cause):
        listed(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        "first,second\n17,3\n42,5",
        "which,tokens\n17,91000\n0,85000\n",
        ",name,reward\n0,mug,1.0\n1,cup,0.0",
        ",steps\n17,3\n42,5",
        ",0\n0,17\n",
        "index,which\n5,17\n9,42",
        "0,17\n1,0\n2,42\n",
        "17 3\n42 5\n",
        "17,3\n42\n",
        "[[17, 3], [42, 5]]",
        '{"id": 17, "steps": 3}\n{"id": 0, "steps": 5}',
    ],
)
def test_no_column_is_taken_for_the_tasks_without_its_heading(tmp_path, content):
    with pytest.raises(DataError, match="Give that column the heading `task`"):
        listed(tmp_path, content)
